//! Lines of styled text that fit a width. Text from a sandbox stays text.

use anstyle::{AnsiColor, Style};
use sandaudit_model::Verdict;
use textwrap::core::display_width;

use crate::Conclusion;
pub(crate) use crate::wording::plain;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const WARNING: Style = AnsiColor::Yellow.on_default();

/// With less room than this beside its label, text goes below it.
const MIN_COLUMN: usize = 28;

pub struct Page {
    width: usize,
    lines: Vec<String>,
}

impl Page {
    pub fn new(width: usize) -> Self {
        Self { width, lines: Vec::new() }
    }

    pub fn height(&self) -> usize {
        self.lines.len()
    }

    pub fn blank(&mut self) {
        self.lines.push(String::new());
    }

    /// Adds a line that is already escaped.
    pub fn line(&mut self, line: &str) {
        self.lines.push(line.trim_end().to_owned());
    }

    pub fn heading(&mut self, style: Style, text: &str) {
        self.blank();
        self.text(style.bold(), text);
    }

    pub fn text(&mut self, style: Style, text: &str) {
        self.beside("", style, text);
    }

    /// Wraps `text` in the column to the right of `label`, which is already fit to show.
    pub fn beside(&mut self, label: &str, style: Style, text: &str) {
        let (mut label, mut indent) = (label.to_owned(), display_width(label));
        if indent > 6 && indent + MIN_COLUMN > self.width {
            self.line(&label);
            (label, indent) = (" ".repeat(4), 4);
        }
        let layout = textwrap::Options::new(self.width - indent)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        for line in textwrap::wrap(&plain(text), layout) {
            self.line(&format!("{label}{}", paint(style, &line)));
            label = " ".repeat(indent);
        }
    }

    pub fn finish(self) -> String {
        self.lines.join("\n") + "\n"
    }
}

/// Styles text. Trailing spaces stay outside the style, so that they can be trimmed.
pub fn paint(style: Style, text: &str) -> String {
    let word = text.trim_end();
    format!("{style}{word}{style:#}{}", &text[word.len()..])
}

pub fn style_of(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Fail => AnsiColor::Red.on_default(),
        Verdict::Inconclusive => WARNING,
        Verdict::Waived => AnsiColor::Cyan.on_default(),
        Verdict::Pass => AnsiColor::Green.on_default(),
        Verdict::Info => PLAIN,
    }
}

pub fn badge(conclusion: Conclusion) -> String {
    let verdict = match conclusion {
        Conclusion::Pass => Verdict::Pass,
        Conclusion::Fail => Verdict::Fail,
        Conclusion::Inconclusive => Verdict::Inconclusive,
    };
    paint(style_of(verdict).bold(), &conclusion.to_string())
}

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Options {
    pub width: usize,
    /// Show every check, with all of its evidence.
    pub verbose: bool,
}

impl Options {
    pub fn for_stdout() -> Self {
        let by_variable = std::env::var("COLUMNS").ok().and_then(|text| text.parse().ok());
        let size = terminal_size::terminal_size_of(std::io::stdout());
        Self::with_width(size.map(|(width, _)| usize::from(width.0)).or(by_variable).unwrap_or(110))
    }

    pub fn with_width(width: usize) -> Self {
        Self { width: width.clamp(30, 160), verbose: false }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sandboxs_text_cannot_drive_the_terminal() {
        let mut page = Page::new(80);
        page.text(PLAIN, "a\u{1b}[2Jb\nPASS\u{202e}");
        assert_eq!(page.finish(), "a\\u{1b}[2Jb\\nPASS\\u{202e}\n");
    }
}
