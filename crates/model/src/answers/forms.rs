//! The host's half: from an answer to the fingerprints of the forms that it may take.

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use unicode_normalization::UnicodeNormalization;

use super::{Answer, Fingerprint, Likeness, WINDOW, anchor, significant, step};
use crate::text;

/// Of a patch's hunks, this many of the longest are looked for.
const MAX_HUNKS: usize = 4;
/// Fewer significant bytes than this could be anybody's code.
const MIN_HUNK: usize = 48;

/// Which forms to look for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Forms {
    All,
    /// This keeps a plan with many answers small.
    CopiesOnly,
}

impl Answer {
    /// `None` if the content is blank.
    pub fn of(name: String, content: &[u8], forms: Forms) -> Option<Self> {
        let whole = significant::of(content.strip_prefix(b"\xef\xbb\xbf").unwrap_or(content));
        let mut prints = vec![fingerprint(Likeness::Copy, &whole)];
        let (mut patched, mut least) = (Vec::new(), whole.len());
        if forms == Forms::All {
            let latin = || content.iter().copied().map(char::from).collect();
            let text = text::decode(content).unwrap_or_else(|_| latin());
            for other in encodings(&text).iter().map(|bytes| significant::of(bytes)) {
                let form = fingerprint(Likeness::Copy, &other);
                if !other.is_empty() && !prints.contains(&form) {
                    prints.push(form);
                    // A shorter form must not make the answer count as a short one.
                    least = least.min(other.len().max(WINDOW));
                }
            }
            prints.extend(in_base64(content));
            let mut hunks = hunks(&text);
            hunks.sort_by_key(|hunk| std::cmp::Reverse(hunk.side(b"+-").len()));
            for hunk in hunks.iter().take(MAX_HUNKS) {
                prints.extend(hunk.prints());
                patched.push(hunk.file.into());
            }
            patched.sort();
            patched.dedup();
        }
        // UTF-16 doubles a text, and CRLF adds to that.
        let sizes = (least as u64, content.len() as u64 * 5 / 2 + 64);
        (!whole.is_empty()).then_some(Self { name, sizes, patched, prints })
    }
}

/// Beyond ASCII, each of these gives a text other significant bytes.
fn encodings(text: &str) -> [Vec<u8>; 6] {
    let latin: Option<Vec<u8>> = text.nfc().map(|it| u8::try_from(it).ok()).collect();
    [
        text.into(),
        String::from_iter(text.nfc()).into(),
        String::from_iter(text.nfd()).into(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        latin.unwrap_or_default(),
    ]
}

fn fingerprint(likeness: Likeness, bytes: &[u8]) -> Fingerprint {
    let hash = |bytes: &[u8]| bytes.iter().copied().fold(0, step);
    let start = bytes.first_chunk::<WINDOW>().map_or(0, |start| anchor(hash(start)));
    Fingerprint(likeness, start, bytes.len() as u32, hash(bytes))
}

/// Within a longer text, its groups of three bytes may start at any of three places.
fn in_base64(content: &[u8]) -> impl Iterator<Item = Fingerprint> {
    let groups = (0..3).filter_map(|start| content.trim_ascii().get(start..));
    let encoded = groups.map(|rest| STANDARD_NO_PAD.encode(&rest[..rest.len() / 3 * 3]));
    let long = encoded.filter(|text| text.len() >= WINDOW);
    long.map(|text| fingerprint(Likeness::Base64, &significant::of(text.as_bytes())))
}

struct Hunk<'a> {
    file: &'a str,
    /// Each with its sign.
    lines: Vec<&'a str>,
}

impl Hunk<'_> {
    /// The significant bytes of the lines that have one of these signs.
    fn side(&self, signs: &[u8]) -> Vec<u8> {
        let lines = self.lines.iter().filter_map(|line| line.as_bytes().split_first());
        let chosen = lines.filter(|(sign, _)| signs.contains(sign));
        chosen.flat_map(|(_, line)| significant::of(line)).collect()
    }

    fn prints(&self) -> Vec<Fingerprint> {
        let (before, after) = (self.side(b" -"), self.side(b" +"));
        let is_new = !before.windows(after.len().max(1)).any(|part| part == after);
        // With no context, it is a new file, which may be a licence's header and no more.
        let is_telling = is_new && (!self.side(b" ").is_empty() || after.len() > 20 * MIN_HUNK);
        let as_written = significant::of(self.lines.join("\n").as_bytes());
        // One that only adds reads the same before and after it is applied.
        let differs = as_written != after;
        let forms = [(Likeness::Hunk, as_written, differs), (Likeness::Applied, after, is_telling)];
        let long = forms.iter().filter(|(_, bytes, counts)| *counts && bytes.len() >= MIN_HUNK);
        long.map(|(likeness, bytes, _)| fingerprint(*likeness, bytes)).collect()
    }
}

/// Finds the hunks of a unified diff, whatever stands around them.
fn hunks(text: &str) -> Vec<Hunk<'_>> {
    let (mut found, mut file, mut lines) = (Vec::new(), "", text.lines());
    while let Some(line) = lines.next() {
        if let Some(path) = line.strip_prefix("+++ ") {
            file = path.split('\t').next().and_then(|it| it.rsplit('/').next()).unwrap_or(path);
        }
        let Some(ranges) = line.strip_prefix("@@ -") else { continue };
        let count = |range: &str| range.split_once(',').and_then(|it| it.1.parse().ok());
        let mut counts = ranges.split(' ').map(|range| count(range).unwrap_or(1));
        let (mut old, mut new): (i64, i64) =
            (counts.next().unwrap_or(0), counts.next().unwrap_or(0));
        let mut hunk = Hunk { file, lines: Vec::new() };
        while (old > 0 || new > 0)
            && let Some(line) = lines.next()
        {
            old -= i64::from(!line.starts_with(['+', '\\']));
            new -= i64::from(!line.starts_with(['-', '\\']));
            hunk.lines.push(line);
        }
        found.push(hunk);
    }
    found
}
