//! The one way for outside text to reach an output. It shows only what is known to be safe.

use std::collections::BTreeSet;

use super::{
    HIDDEN, Purpose, Syntax, by_shape, classify, command,
    names::{is_path, is_setting, shown_name},
    naming::is_secret_name,
    output,
    quotes::{Quotes, replace_whole},
    words,
};

/// A shorter value would match all over a message.
const MIN_VALUE: usize = 4;
const MIN_SECRET: usize = 6;
/// Options of `k8s` and `compose` whose values a refusal must be able to quote.
const NAMING_OPTIONS: [&str; 7] =
    ["--as", "--container", "--context", "--namespace", "--node", "--project-name", "-n"];

/// Makes text fit to show. What it is told only adds to that: with no knowledge at all, it shows
/// no variable's value and no unknown word.
#[derive(Clone, Debug, Default)]
pub struct Redactor {
    /// Hidden wherever they turn up, even in a path.
    secrets: Vec<String>,
    /// What to put in place of each of these in a launcher's output, though its words are ordinary.
    values: Vec<(String, String)>,
    /// The words that the command shows.
    shown: BTreeSet<String>,
    quotes: Quotes,
}

impl Redactor {
    /// Also hides these variables' values and the command's hidden arguments in any text, and
    /// shows the words that the command shows.
    pub fn knowing(
        variables: impl IntoIterator<Item = (String, String)>,
        command: &[String],
    ) -> Self {
        let mut redactor = Self::default();
        variables.into_iter().for_each(|(name, value)| redactor.learn(&name, &value));
        let assigned = command.iter().flat_map(|it| it.split_whitespace().chain([it.as_str()]));
        let assigned =
            assigned.filter_map(|word| word.trim_start_matches("--env=").split_once('='));
        let named = command.windows(2).map(|pair| (pair[0].as_str(), pair[1].as_str()));
        let named = named.filter(|(name, _)| !name.contains(['=', ' ', '/']));
        // Podman's `--secret` takes a secret's name.
        let pairs = assigned
            .chain(named.filter(|(name, value)| *name != "--secret" && !value.starts_with('-')));
        let shown = redactor.command(command).join(" ");
        for (name, value) in pairs {
            if NAMING_OPTIONS.contains(&name) && shown_name(value) == value {
                redactor.shown.extend(words::split(value).map(str::to_owned));
            } else if classify(name, value).is_some() || !shown.contains(value) {
                redactor.learn(name, value);
            }
        }
        let shown = redactor.command(command);
        redactor.shown.extend(shown.iter().flat_map(|word| words::split(word)).map(str::to_owned));
        redactor
    }

    fn learn(&mut self, name: &str, value: &str) {
        let is_secret = is_secret_name(name) && classify(name, value).is_some();
        let is_word = value.bytes().all(|it| it.is_ascii_alphabetic()) && words::is_known(value);
        let is_harmless = is_word || is_path(value) || is_setting(name) || value.starts_with('-');
        if is_secret && !is_word && value.len() >= MIN_SECRET {
            self.secrets.push(value.to_owned());
        } else if value.len() >= MIN_VALUE && (is_secret || !is_harmless) {
            self.values.push((value.to_owned(), HIDDEN.to_owned()));
        }
    }

    /// What may be shown of a program and its arguments, or of the options of `docker run` and
    /// what follows them.
    pub fn command(&self, arguments: &[String]) -> Vec<String> {
        let is_run = arguments.first().is_some_and(|first| first.starts_with('-'));
        self.arguments(arguments, if is_run { Syntax::Run } else { Syntax::Program }, Purpose::Log)
    }

    /// What may be shown of a launcher's output.
    pub fn text(&self, text: &str) -> String {
        self.filtered(text, &words::is_known)
    }

    fn filtered(&self, text: &str, is_safe: &dyn Fn(&str) -> bool) -> String {
        if by_shape(text) == Some("a private key") {
            return HIDDEN.to_owned();
        }
        let text = self.without_secrets(text);
        let text = self.values.iter().fold(text, |text, it| replace_whole(&text, &it.0, &it.1));
        let is_safe = |word: &str| self.shown.contains(word) || is_safe(word);
        text.split('\n').map(|line| output::line(line, &is_safe)).collect::<Vec<_>>().join("\n")
    }
}

#[doc(hidden)]
impl Redactor {
    pub fn arguments(&self, arguments: &[String], syntax: Syntax, purpose: Purpose) -> Vec<String> {
        // First, since a secret may hold the `=` or the space at which an argument is cut.
        let arguments: Vec<String> = arguments.iter().map(|it| self.without_secrets(it)).collect();
        command::shown(&arguments, syntax, purpose)
    }

    /// What may be shown of the name of something that was not found.
    pub fn name(&self, name: &str) -> String {
        shown_name(&self.without_secrets(name))
    }

    /// What may be shown of serde's complaint, which quotes what it found.
    pub fn parser_error(&self, message: &str) -> String {
        // What was expected, and where, are the parser's own words.
        let own = [", expected ", " at line "].into_iter().find_map(|mark| message.rfind(mark));
        let (found, own) = message.split_at(own.unwrap_or(message.len()));
        match found.starts_with("missing field") {
            true => message.to_owned(),
            false => self.filtered(found, &words::is_name) + own,
        }
    }

    /// Also shows the words of these names, which are those of things that exist.
    pub fn showing<'a>(mut self, names: impl IntoIterator<Item = &'a str>) -> Self {
        self.shown.extend(names.into_iter().flat_map(words::split).map(str::to_owned));
        self
    }

    /// Also knows the values and the names that the other was given.
    pub fn and(mut self, other: &Self) -> Self {
        self.secrets.extend_from_slice(&other.secrets);
        self.values.extend_from_slice(&other.values);
        self.shown.extend(other.shown.iter().cloned());
        self
    }

    /// Also hides an env file's values, and gives a malformed line's place in place of its text.
    pub fn with_env_file(mut self, path: &str, text: &str) -> Self {
        let mut malformed = Vec::new();
        let text = text.trim_start_matches('\u{feff}');
        for (line, number) in text.lines().map(str::trim_start).zip(1..) {
            let (name, value) = line.split_once('=').unwrap_or((line, ""));
            let is_malformed = name.is_empty() || name.contains(char::is_whitespace);
            if is_malformed && !line.is_empty() && !line.starts_with('#') {
                let quoted = [line, name].into_iter().filter(|text| !text.is_empty());
                let quoted = quoted.flat_map(|text| [format!("'{text}'"), format!("{text:?}")]);
                malformed.extend(quoted.map(|text| (text, format!("'[line {number} of {path}]'"))));
            }
            self.learn(name, value);
        }
        self.values.splice(0..0, malformed);
        self.showing([path])
    }

    /// Prepares [`Self::message`] for text that may quote these arguments.
    pub fn quoting(mut self, arguments: &[String]) -> Self {
        let is_safe = |word: &str| self.shown.contains(word) || words::is_name(word);
        arguments.iter().for_each(|argument| self.quotes.add(argument, &is_safe));
        self
    }

    /// What may be shown of sandaudit's own text: all but the known secrets, and those parts of
    /// the arguments given to [`Self::quoting`] that could not be shown as a name.
    pub fn message(&self, message: &str) -> String {
        self.quotes.hide(&self.without_secrets(message))
    }

    /// Hides the known secrets. One may overlap another, so all are found before any is replaced.
    fn without_secrets(&self, text: &str) -> String {
        let (mut shown, mut hidden_until) = (String::new(), 0);
        for (at, character) in text.char_indices() {
            let here = self.secrets.iter().filter(|secret| text[at..].starts_with(*secret));
            match here.map(|secret| at + secret.len()).max() {
                Some(end) if at < hidden_until => hidden_until = end.max(hidden_until),
                Some(end) => (shown, hidden_until) = (shown + HIDDEN, end),
                None if at < hidden_until => {}
                None => shown.push(character),
            }
        }
        shown
    }
}

#[cfg(test)]
mod tests;
