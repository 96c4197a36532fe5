//! Where a command's result goes: `--output`, `--format` and `--verbose`.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::atomic::AtomicBool,
    time::Duration,
};

use clap::ValueEnum;
pub use sandaudit::Format;
use sandaudit_launch::process::bounded::{Resolver, Unresolved};
use sandaudit_report::{Drift, Report, terminal};

use crate::{
    files,
    outcome::{Failure, Result},
};

/// For all the lookups that tell an output from an input.
const LOOKUPS: Duration = Duration::from_secs(4);

#[derive(clap::Args)]
pub struct Output {
    /// With several outputs, the format of those whose extension names none [default: by the extension of --output, or else terminal]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// Write to this file, not to standard output, which is `-`. May be repeated
    #[arg(long, short, value_name = "FILE")]
    output: Vec<PathBuf>,
    /// Show every check with all its evidence
    #[arg(long, short)]
    verbose: bool,
}

impl Output {
    fn destinations(&self) -> Vec<(&Path, Format)> {
        let by_extension = |path: &Path| Format::from_str(path.extension()?.to_str()?, true).ok();
        let chosen = match self.output.as_slice() {
            [] => vec![(Path::new("-"), self.format)],
            [only] => vec![(only.as_path(), self.format.or(by_extension(only)))],
            all => all
                .iter()
                .map(|path| (path.as_path(), by_extension(path).or(self.format)))
                .collect(),
        };
        chosen
            .into_iter()
            .map(|(path, format)| (path, format.unwrap_or(Format::Terminal)))
            .collect()
    }

    /// Whether a person sees the terminal format, with no file to open.
    pub fn is_on_screen(&self) -> bool {
        let is_shown = |(path, format): &(&Path, Format)| {
            *format == Format::Terminal
                && ["-", "/dev/stdout", "/dev/stderr"].iter().any(|name| path == name)
        };
        self.destinations().iter().any(is_shown)
    }

    pub fn options(&self) -> terminal::Options {
        let mut options = terminal::Options::for_stdout();
        options.verbose = self.verbose;
        options
    }

    /// Refuses an output that would replace an input or another output. Call it before the work.
    pub fn check(&self) -> Result<()> {
        self.check_with(None)
    }

    /// The same where the command also writes a recording.
    pub fn check_with(&self, recording: Option<&Path>) -> Result<()> {
        let never = AtomicBool::new(false);
        let resolver = Resolver::new(LOOKUPS, &never);
        let mut earlier = Vec::new();
        if recording == Some(Path::new("-")) && self.output.is_empty() {
            let clash = "--record - and the report would both go to standard output";
            return Err(Failure::usage(clash).with_hint("give --output FILE"));
        }
        let outputs = self.output.iter().map(|path| ("--output", path.as_path()));
        for (flag, path) in outputs.chain(recording.map(|path| ("--record", path))) {
            let refuse = |why| {
                let hint = format!("nothing was written; give {flag} another file");
                Err(Failure::usage(format!("{flag} {} {why}", path.display())).with_hint(hint))
            };
            let real = resolver.real_path(path).ok().filter(|real| real.is_file());
            let name = real.clone().or_else(|| std::path::absolute(path).ok());
            if earlier.contains(&name) {
                return refuse("is given twice");
            }
            let directory = name.as_deref().and_then(Path::parent).map(|it| resolver.real_path(it));
            if flag == "--record" && matches!(directory, Some(Err(Unresolved::Absent))) {
                return refuse("is in a directory that does not exist");
            }
            earlier.push(name);
            let Some(real) = real.filter(|_| !files::is_stream(path)) else { continue };
            let is_it = |word: &PathBuf| resolver.real_path(word).is_ok_and(|other| other == real);
            if other_paths_on_the_command_line(path).iter().any(is_it) {
                return refuse("is also an input of this command");
            }
            if may_hold_settings(path) {
                return refuse("is not an earlier report, and may hold settings");
            }
        }
        Ok(())
    }

    /// The same for a command that has no page, test case or alert to give.
    pub fn check_for(&self, command: &str) -> Result<()> {
        let is_plain =
            |format| matches!(format, Format::Terminal | Format::Json | Format::Markdown);
        if !self.destinations().into_iter().all(|(_, format)| is_plain(format)) {
            return Err(Failure::usage(format!("`{command}` writes terminal, json or markdown")));
        }
        self.check()
    }

    pub fn render(&self, report: &Report, format: Format) -> String {
        match format {
            Format::Terminal => terminal::render(report, &self.options()),
            _ => format.render(report),
        }
    }

    /// Writes every output, even after one has failed.
    pub fn write(&self, render: impl Fn(Format) -> String) -> Result<()> {
        let write = |(path, format): (&Path, Format)| match render(format) {
            text if format == Format::Terminal && !self.output.is_empty() => {
                files::write(Some(path), &anstream::adapter::strip_str(&text).to_string())
            }
            text => files::write(Some(path), &text),
        };
        let written: Vec<_> = self.destinations().into_iter().map(write).collect();
        written.into_iter().collect()
    }
}

/// Every word, and every part of one, that could name a file, apart from the word that names `output`.
/// A target's arguments name files in more ways than sandaudit parses.
fn other_paths_on_the_command_line(output: &Path) -> Vec<PathBuf> {
    let mut words: Vec<_> = std::env::args_os().skip(1).collect();
    let position_after = |flags: &[&str]| {
        let flag_of = |word: &'_ OsStr| {
            word.as_bytes().strip_suffix(output.as_os_str().as_bytes()).map(<[u8]>::to_vec)
        };
        words.iter().position(|word| {
            flag_of(word).is_some_and(|flag| flags.iter().any(|known| known.as_bytes() == flag))
        })
    };
    let own = position_after(&["--output=", "--record=", "-o", "-o=", "-vo", "-vo="])
        .or(position_after(&[""]));
    own.map(|index| words.remove(index));
    // A variable's value names a file of the sandbox's, if any.
    let is_variable = |index: usize| {
        words[index].as_bytes().starts_with(b"--env=")
            || index > 0
                && ["-e", "--env"].iter().any(|flag| words[index - 1] == *flag)
                && words[index].as_bytes().contains(&b'=')
    };
    let words =
        (0..words.len()).filter(|index| !is_variable(*index)).map(|it| words[it].as_bytes());
    let parts = words.flat_map(|word| {
        let value = word.splitn(2, |byte| *byte == b'=').last();
        word.split(|byte| b"=,: ".contains(byte)).chain([word]).chain(value)
    });
    parts.map(|part| OsStr::from_bytes(part).into()).collect()
}

/// Compose reads files that no argument names, under any name: an override, an include, an env file.
fn may_hold_settings(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_suspect = name.starts_with(".env")
        || [".yaml", ".yml", ".toml", ".env"].iter().any(|end| name.ends_with(end))
        || std::env::args_os().any(|word| word == "compose");
    let is_report = |text: String| {
        let has = |mark: &&str| text.contains(*mark);
        text.trim().is_empty()
            || ["Not tested", "not-tested", "sandaudit_recording"]
                .iter()
                .chain(&Drift::TITLES)
                .any(has)
            || Report::from_json(&text).is_ok()
    };
    is_suspect && !std::fs::read_to_string(path).is_ok_and(is_report)
}
