//! A mistake in a policy, with its place. The line is never quoted, since it may hold a secret.

use std::{fmt, ops::Range};

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PolicyError {
    pub file: String,
    /// The line and the column, from 1.
    pub place: Option<(usize, usize)>,
    pub message: String,
}

/// A mistake, before its span has been turned into a line.
pub(crate) struct Invalid(pub Range<usize>, pub String);

impl PolicyError {
    pub(crate) fn in_file(file: &str, message: impl fmt::Display) -> Self {
        Self { file: file.to_owned(), place: None, message: message.to_string() }
    }

    pub(crate) fn locate(file: &str, text: &str, Invalid(span, mut message): Invalid) -> Self {
        let (before, after) = text.split_at(text.floor_char_boundary(span.start));
        let (head, tail) =
            (before.rsplit('\n').next().unwrap_or(""), after.lines().next().unwrap_or(""));
        let column = head.chars().count();
        if [head, tail].iter().any(|part| part.contains(['“', '”', '‘', '’', '\u{a0}'])) {
            message += "; this line has curly quotes or a no-break space, which TOML does not read as plain ones";
        }
        if [head, tail].iter().any(|part| part.contains(|c| ('！'..='～').contains(&c))) {
            message += "; this line has full-width characters, which are not the ASCII ones";
        }
        Self {
            place: Some((before.matches('\n').count() + 1, column + 1)),
            ..Self::in_file(file, message)
        }
    }
}

impl fmt::Display for PolicyError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place =
            self.place.map(|(line, column)| format!(":{line}:{column}")).unwrap_or_default();
        write!(formatter, "{}{place}: {}", self.file, self.message)
    }
}

impl std::error::Error for PolicyError {}
