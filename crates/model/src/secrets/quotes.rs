//! Finds the user's arguments in sandaudit's own text: whole, cut or in another case.

use std::collections::BTreeSet;

use super::{
    HIDDEN,
    names::{has_password, is_file_or_host, is_path, shown_name},
    naming::is_secret_name,
    output, words,
};

/// A shorter piece of an argument could turn up by chance.
const MIN_PIECE: usize = 8;

/// What may not be shown of some arguments.
#[derive(Clone, Debug, Default)]
pub(super) struct Quotes {
    /// Texts that are hidden though their words are safe, each with what to show in its place.
    phrases: BTreeSet<(String, String)>,
    /// In lower case.
    words: BTreeSet<String>,
}

impl Quotes {
    pub fn add(&mut self, argument: &str, is_safe: &dyn Fn(&str) -> bool) {
        for token in argument.split_whitespace() {
            let is_variable = |name| output::is_capitals(name) || is_secret_name(name);
            let assigns = token
                .split_once('=')
                .is_some_and(|(name, value)| is_variable(name) && !value.is_empty());
            if has_password(token) || assigns {
                self.phrases.insert((token.to_owned(), shown_name(token)));
            }
            let fields = token.split(['=', ',', ':']).map(|field| field.trim_matches(['"', '\'']));
            for field in fields.filter(|field| !is_path(field) && !is_file_or_host(field)) {
                let unknown = words::split(field).filter(|word| !is_safe(word));
                self.words.extend(unknown.map(str::to_lowercase));
                let part = words::unsafe_part(field, is_safe).map(|part| &field[part]);
                self.phrases.extend(part.map(|part| (part.to_owned(), HIDDEN.to_owned())));
            }
        }
    }

    pub fn hide(&self, text: &str) -> String {
        // A phrase sorts before those that start with it.
        let phrases = self.phrases.iter().rev();
        let text = phrases.fold(text.to_owned(), |text, (old, new)| replace_whole(&text, old, new));
        let is_safe = |word: &str| !self.holds(word);
        let piece = |piece: &str| {
            let token = piece.trim_end();
            match words::split(token).all(is_safe) {
                true => piece.to_owned(),
                false => words::masked(token, &is_safe) + &piece[token.len()..],
            }
        };
        text.split_inclusive(char::is_whitespace).map(piece).collect()
    }

    fn holds(&self, word: &str) -> bool {
        let word = word.to_lowercase();
        let overlaps =
            |own: &String| own.contains(&word) || own.len() >= MIN_PIECE && word.contains(own);
        self.words.contains(&word)
            || word.len() >= MIN_PIECE && self.words.iter().any(overlaps) && !words::is_known(&word)
    }
}

/// Replaces `old`, in any letter case, wherever it is not part of a longer word.
pub(super) fn replace_whole(text: &str, old: &str, new: &str) -> String {
    let (mut replaced, mut copied) = (String::new(), 0);
    for (at, _) in text.to_ascii_lowercase().match_indices(&old.to_ascii_lowercase()) {
        let (before, after) = (&text[..at], &text[at + old.len()..]);
        let joins = |left: &str, right: &str| {
            left.ends_with(char::is_alphanumeric) && right.starts_with(char::is_alphanumeric)
        };
        if !joins(before, old) && !joins(old, after) {
            replaced.extend([&text[copied..at], new]);
            copied = at + old.len();
        }
    }
    replaced + &text[copied..]
}
