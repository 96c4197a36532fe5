//! Keeps text from becoming Markdown.

use crate::wording::plain;

/// Puts a sandbox's text in a code span, where GitHub makes no link, mention or emoji.
pub fn code(text: &str) -> String {
    let text = plain(text);
    if text.trim().is_empty() {
        return String::new();
    }
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let padding = if longest_run > 0 { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// Puts text in a code span for a table, where a pipe would end the cell.
pub fn cell(text: &str) -> String {
    code(text).replace('|', r"\|")
}

/// Escapes a sentence, which must not start its line. What it holds in backticks stays code.
pub fn prose(text: &str) -> String {
    let is_balanced = text.matches('`').count().is_multiple_of(2) && !text.contains("``");
    if !is_balanced {
        return words(text);
    }
    let part = |(index, part)| if index % 2 == 1 { code(part) } else { words(part) };
    text.split('`').enumerate().map(part).collect()
}

fn words(text: &str) -> String {
    let escape = |c: char| if r"\`*_[]<>&|~#$!".contains(c) { format!(r"\{c}") } else { c.into() };
    let word = |word: &str| {
        let would_link = ["://", "www.", "@"].iter().any(|sign| word.contains(sign));
        if would_link { format!(" {} ", code(word)) } else { word.chars().map(escape).collect() }
    };
    plain(text).split(' ').map(word).collect::<Vec<_>>().join(" ")
}

pub(super) fn table(header: &[impl ToString], rows: impl Iterator<Item = Vec<String>>) -> String {
    let top =
        [header.iter().map(ToString::to_string).collect(), vec!["---".to_owned(); header.len()]];
    let lines = top.into_iter().chain(rows).map(|cells| format!("| {} |", cells.join(" | ")));
    lines.collect::<Vec<_>>().join("\n")
}
