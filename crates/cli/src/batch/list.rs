//! The list that `--each` names.

use std::collections::BTreeSet;

use sandaudit_model::text;

use crate::{Error, Result};

/// A larger batch's report could not be opened again.
const MAX_ENTRIES: usize = 10_000;
const MAX_ENTRY_BYTES: usize = 1024;
/// What a name picks up when it is copied from a web page. The joiners are left out, as some scripts need them.
const INVISIBLE: [char; 4] = ['\u{ad}', '\u{200b}', '\u{2060}', '\u{feff}'];

/// What a [`Batch`](crate::Batch) puts in place of `{}`: images, services, manifests or the like.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BatchList {
    /// Each with its line. There is at least one, and none is repeated.
    pub(super) entries: Vec<(usize, String)>,
    /// The lines that repeat an earlier one.
    pub(super) repeats: Vec<usize>,
}

impl BatchList {
    /// The largest file that [`Self::from_bytes`] needs to be given.
    pub const MAX_BYTES: u64 = 4 << 20;

    /// Takes the entries as they are.
    pub fn new(entries: impl IntoIterator<Item: Into<String>>) -> Result<Self> {
        Self::numbered((1..).zip(entries.into_iter().map(Into::into)))
    }

    /// Reads one entry from each line. Blank lines, `#` comments, and the spaces and quotes around an
    /// entry are left out.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let text = text::decode(bytes).map_err(Error::usage)?;
        let entries = (1..).zip(text.lines().map(entry_in)).filter(|(_, entry)| !entry.is_empty());
        Self::numbered(entries.map(|(line, entry)| (line, entry.to_owned())))
    }

    fn numbered(all: impl Iterator<Item = (usize, String)>) -> Result<Self> {
        let (mut list, mut seen) =
            (Self { entries: Vec::new(), repeats: Vec::new() }, BTreeSet::new());
        for (line, entry) in all {
            // The line itself is not quoted: this may be a file of another kind, with secrets in it.
            if let Some(fault) = fault_of(&entry) {
                return Err(Error::usage(format!("line {line} {fault}")));
            }
            match seen.insert(entry.clone()) {
                true => list.entries.push((line, entry)),
                false => list.repeats.push(line),
            }
            if list.entries.len() > MAX_ENTRIES {
                let cause = format!("it has more than the limit of {MAX_ENTRIES} entries");
                return Err(Error::usage(cause).with_hint("split the list"));
            }
        }
        match list.entries.is_empty() {
            true => Err(Error::usage("it lists nothing").with_hint("write one entry on each line")),
            false => Ok(list),
        }
    }
}

fn entry_in(line: &str) -> &str {
    // Files that were joined keep their byte order marks.
    let line = line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let starts_comment = |at: &usize| *at == 0 || line[..*at].ends_with(char::is_whitespace);
    let quoted = ['"', '\''].into_iter().find_map(|quote| {
        let (inside, rest) = line.strip_prefix(quote)?.split_once(quote)?;
        (rest.is_empty() || rest.trim_start().starts_with('#')).then_some(inside)
    });
    let comment = line.match_indices('#').map(|(at, _)| at).find(starts_comment);
    quoted.unwrap_or(&line[..comment.unwrap_or(line.len())]).trim()
}

fn fault_of(entry: &str) -> Option<String> {
    Some(match entry {
        "" => "is empty".into(),
        _ if entry.starts_with('-') => {
            "starts with `-`, and would be taken for an option; write a path as `./-NAME`".into()
        }
        _ if entry.contains('\t') => "has a tab; keep only one column".into(),
        _ if entry.contains(char::is_control) => "has a control character".into(),
        _ if entry.contains(INVISIBLE) => "has an invisible character; type it again".into(),
        _ if entry.len() > MAX_ENTRY_BYTES => {
            format!("is longer than the limit of {MAX_ENTRY_BYTES} bytes")
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_read_as_people_save_it() {
        let text =
            "\u{feff}# tasks\r\n  a:1 \r\n\r\nb/c  # slow\r\n\"d # e\"\r\na:1\r\nmy task#2.yaml";
        let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &wide] {
            let list = BatchList::from_bytes(bytes).unwrap();
            let entries =
                Vec::from_iter(list.entries.iter().map(|(line, entry)| (*line, &**entry)));
            assert_eq!(entries, [(2, "a:1"), (4, "b/c"), (5, "d # e"), (7, "my task#2.yaml")]);
            assert_eq!(list.repeats, [6]);
        }
    }

    #[test]
    fn a_fault_names_its_line_and_quotes_nothing() {
        let many = String::from_iter((0..=MAX_ENTRIES).map(|number| format!("{number}\n")));
        for (text, cause) in [
            ("a\n--privileged", "line 2 starts with `-`"),
            ("a\n\n' --privileged'", "line 3 starts with `-`"),
            ("privileged\tlatest", "line 1 has a tab"),
            ("privileged\u{1b}[2J", "line 1 has a control"),
            ("a\nprivileged\u{200b}:1", "line 2 has an invisible"),
            (" \n# none\n", "lists nothing"),
            ("", "lists nothing"),
            (&many, "limit of 10000"),
        ] {
            let error = BatchList::from_bytes(text.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains("privileged"), "{error}");
        }
    }
}
