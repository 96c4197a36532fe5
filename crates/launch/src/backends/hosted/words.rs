//! A target's own options, and the command after them.

use sandaudit_model::secrets::{Purpose, Redactor, Syntax};

/// The target's own options come first, and each has a value. The rest is the command.
pub(super) fn split_off_options(words: &[String]) -> (&[String], &[String]) {
    let mut end = 0;
    while let Some(word) = words.get(end).filter(|word| word.starts_with("--")) {
        end += if word == "--" || word.contains('=') { 1 } else { 2 };
    }
    words.split_at(end.min(words.len()))
}

pub(in crate::backends) fn shown_arguments(words: &[String], redactor: &Redactor) -> Vec<String> {
    let (own, command) = split_off_options(words);
    let shown = |words, syntax| redactor.arguments(words, syntax, Purpose::Report);
    [shown(own, Syntax::Target), shown(command, Syntax::Program)].concat()
}
