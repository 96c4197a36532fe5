//! Writes the code that carries the probe in.
//!
//! The plan and the probe are compressed together, and cut into parts. Each part is wrapped in
//! gzip once more, whose checksum then checks it with no other tool.

use std::io::Write;

use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::{Compression, write::GzEncoder};
use sandaudit_model::{Plan, Token};

use super::{HostedFault, Language, Terms};
use crate::{Architecture, Error, Result};

/// Bytes, which make a line of 76 characters.
const LINE: usize = 57;
/// More than gzip adds to a part that it only stores, apart from a thousandth of its size.
const WRAPPING: usize = 64;
const SMALLEST_LOAD: usize = 2048;

#[derive(Default)]
#[non_exhaustive]
pub struct Snippet {
    /// To be run in this order. The last one runs the probe.
    pub parts: Vec<String>,
    /// Prints the next page of an output that is too long for one call.
    pub more: String,
    /// Removes all that the parts left.
    pub remove: String,
    /// For WebAssembly, which has these in place of the rest, each with a name for its file.
    pub modules: Vec<(String, Vec<u8>)>,
}

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Action {
    Survey,
    Part,
    More,
    Remove,
}

impl Snippet {
    pub fn new(terms: Terms, plan: &Plan, probe: &[u8]) -> Result<Self> {
        Self::with_hold(terms, plan, probe, false)
    }

    /// A held probe waits for the file `hold` beside it to go. Its last part carries one byte, so
    /// the directory is there, and has been named, before anything runs.
    pub(super) fn with_hold(
        terms: Terms,
        plan: &Plan,
        probe: &[u8],
        is_held: bool,
    ) -> Result<Self> {
        if terms.is_portable() {
            return Err(Error::Usage("the native probe goes in only as Python or sh".into()));
        }
        let architecture = Architecture::of_program(probe)
            .ok_or_else(|| Error::Usage("the probe is no Linux program".into()))?;
        let part = |number: usize, count: usize, load: &[u8]| {
            let wrapped = gzip(load, Compression::none());
            let lines: Vec<String> = wrapped.chunks(LINE).map(|it| STANDARD.encode(it)).collect();
            code(terms, &plan.run, Action::Part)
                .replace("__ARCHITECTURE__", &architecture.to_string())
                .replace("__NUMBER__", &number.to_string())
                .replace("__COUNT__", &count.to_string())
                .replace("__HELD__", &u8::from(is_held).to_string())
                .replace("__DATA__", &lines.join("\n"))
        };
        let whole = [plan.to_argument().as_bytes(), b"\n", probe].concat();
        let whole = gzip(&whole, Compression::default());
        let size = match terms.most_code {
            Some(most) => load_within(most, part(99_999, 99_999, &[]).len())?,
            None => whole.len(),
        };
        let (bulk, rest) = whole.split_at(whole.len() - usize::from(is_held));
        let loads = Vec::from_iter(bulk.chunks(size).chain(rest.chunks(1)));
        let request = |action| request(terms, &plan.run, action);
        Ok(Self {
            parts: loads.iter().zip(1..).map(|(load, it)| part(it, loads.len(), load)).collect(),
            more: request(Action::More),
            remove: request(Action::Remove),
            modules: Vec::new(),
        })
    }
}

/// How much a part of `most` bytes can carry beside its code.
fn load_within(most: usize, code: usize) -> Result<usize, HostedFault> {
    let stored = most.saturating_sub(code) / (LINE / 3 * 4 + 1) * LINE;
    let least = (code + 2 * SMALLEST_LOAD).next_multiple_of(1024);
    let load = stored.saturating_sub(WRAPPING + stored / 1000);
    (most >= least).then_some(load).ok_or(HostedFault::TooSmall { most, least })
}

/// Code that carries nothing.
pub(super) fn request(terms: Terms, run: &Token, action: Action) -> String {
    let blanks = ["__ARCHITECTURE__", "__NUMBER__", "__COUNT__", "__HELD__", "__DATA__"];
    blanks.iter().fold(code(terms, run, action), |code, blank| code.replace(blank, "0"))
}

fn code(terms: Terms, run: &Token, action: Action) -> String {
    let template = match terms.language {
        Language::Sh => include_str!("snippet.sh"),
        _ => include_str!("snippet.py"),
    };
    // At Python's prompt an empty line ends a definition, so only the one that should is kept.
    let lines: Vec<&str> = template.lines().filter(|it| !it.trim().starts_with('#')).collect();
    let is_kept = |pair: &&[&str]| !pair[0].is_empty() || !pair[1].starts_with(' ');
    let kept = lines.windows(2).filter(is_kept).map(|pair| pair[0]).chain(lines.last().copied());
    kept.flat_map(|line| [line, "\n"])
        .collect::<String>()
        .replace("__ACTION__", &action.to_string())
        .replace("__TAG__", run.tag())
        .replace("__FOLDER__", &run.folder_name())
        .replace("__PROGRAM__", run.process_name())
        .replace("__PAGE__", &terms.most_output.to_string())
}

pub(crate) fn gzip(bytes: &[u8], level: Compression) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), level);
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("memory takes any write")
}
