//! Takes secrets out of a command line, and out of what a launcher printed.

use super::{by_shape, classify, is_option, is_secret_name};

const HIDDEN: &str = "[hidden]";

/// Makes text fit to show. It hides more than [`classify`] finds: every variable's value.
#[derive(Clone, Debug, Default)]
pub struct Redactor {
    known: Vec<String>,
}

impl Redactor {
    /// Also hides, wherever they turn up, the secrets among these variables and arguments.
    pub fn knowing(
        variables: impl IntoIterator<Item = (String, String)>,
        command: &[String],
    ) -> Self {
        let assigned = command.iter().flat_map(|it| it.split_whitespace().chain([it.as_str()]));
        let assigned =
            assigned.filter_map(|word| word.trim_start_matches("--env=").split_once('='));
        let named = command.windows(2).map(|pair| (pair[0].as_str(), pair[1].as_str()));
        let pairs = assigned.chain(named.filter(|(name, _)| !name.contains(['=', ' ', '/'])));
        let pairs = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).chain(variables);
        let is_secret = |(name, value): &(String, String)| {
            value.len() >= 6 && is_secret_name(name) && classify(name, value).is_some()
        };
        Self { known: pairs.filter(is_secret).map(|(_, value)| value).collect() }
    }

    /// A script or a header can hide a secret in too many ways, so only its first word is kept.
    pub fn command(&self, arguments: &[String]) -> Vec<String> {
        let before = |index: usize, back| index.checked_sub(back).map_or("", |at| &arguments[at]);
        let redact = |(index, argument): (usize, &String)| {
            // First, since a secret may hold the `=` or the space at which an argument is cut.
            let argument = &self.without_known(argument);
            let previous = before(index, 1);
            let is_cluster = |word: &str| word.starts_with('-') && !word.starts_with("--");
            let sets_variable = match argument.strip_prefix('-') {
                Some(_) if is_cluster(argument) => true,
                Some(_) => argument.starts_with("--env=") || argument.starts_with("--setenv="),
                None => {
                    !previous.starts_with("--")
                        || previous.contains('=')
                        || previous.ends_with("env")
                }
            };
            let flag =
                argument.strip_prefix("--").and_then(|it| it.find('=')).map_or(0, |at| at + 3);
            let first_word = argument.split(char::is_whitespace).next().unwrap_or_default();
            match first_word.get(flag..).and_then(|rest| rest.find('=')) {
                _ if before(index, 2) == "--setenv" && !previous.contains('=') => HIDDEN.to_owned(),
                _ if takes_secret(previous) && !argument.starts_with('-') => HIDDEN.to_owned(),
                Some(at) if sets_variable => {
                    format!("{}={HIDDEN}", self.text(&argument[..flag + at]))
                }
                _ if first_word != argument => format!("{} {HIDDEN}", self.text(first_word)),
                _ => self.text(argument),
            }
        };
        arguments.iter().enumerate().map(redact).collect()
    }

    pub fn text(&self, text: &str) -> String {
        if by_shape(text) == Some("a private key") {
            return HIDDEN.to_owned();
        }
        let text = self.without_known(text);
        let (mut shown, mut previous, mut open_quote) = (String::new(), "", None);
        for piece in text.split_inclusive(char::is_whitespace) {
            let word = piece.trim_end();
            if let Some(quote) = open_quote {
                open_quote = open_quote.filter(|_| !word.contains(quote));
                continue;
            }
            let fit = redact_word(previous, word);
            if fit != word {
                open_quote = ['\'', '"']
                    .into_iter()
                    .find(|it| word.contains(&format!("={it}")) && word.matches(*it).count() == 1);
            }
            shown.extend([&fit, &piece[word.len()..]]);
            previous = word;
        }
        shown
    }

    /// One secret may hold or overlap another, so all are found before any is replaced.
    fn without_known(&self, text: &str) -> String {
        let (mut shown, mut hidden_until) = (String::new(), 0);
        for (at, character) in text.char_indices() {
            let here = self.known.iter().filter(|secret| text[at..].starts_with(*secret));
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

fn redact_word(previous: &str, word: &str) -> String {
    let follows_label = takes_secret(previous) && !word.starts_with('-')
        || ["Bearer", "Basic", "Authorization:"].iter().any(|label| previous.ends_with(label));
    let mut names = word.match_indices('=').map(|(at, _)| &word[..at]);
    let last_part =
        |name: &str| name.rsplit(['=', ',', '?', '&', ';']).next().unwrap_or_default().to_owned();
    if follows_label {
        HIDDEN.to_owned()
    } else if let Some(name) =
        names.find(|name| is_variable(&last_part(name)) || is_secret_name(&last_part(name)))
    {
        format!("{}={HIDDEN}", redact_word("", name))
    } else if let Some((scheme, (_, host))) =
        word.split_once("://").and_then(|(a, b)| Some((a, b.rsplit_once('@')?)))
    {
        format!("{scheme}://{HIDDEN}@{host}")
    } else if by_shape(word).is_some() {
        HIDDEN.to_owned()
    } else {
        word.to_owned()
    }
}

fn takes_secret(word: &str) -> bool {
    is_option(word) && (is_secret_name(word) || word == "--creds")
}

fn is_variable(name: &str) -> bool {
    name.starts_with(|it: char| it.is_ascii_uppercase())
        && name.chars().all(|it| it.is_ascii_uppercase() || it.is_ascii_digit() || it == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_part_of_a_known_secret_is_left() {
        let secrets = ["abcdef", "abcdefghij", "hijklm", "dGVzdA==", "two words"];
        let redactor = Redactor::knowing(secrets.map(|it| ("TOKEN".into(), it.into())), &[]);
        assert_eq!(redactor.text("(abcdefghijklm)"), "([hidden])");
        assert_eq!(redactor.command(&["dGVzdA==".into(), "two words".into()]), [HIDDEN; 2]);
    }

    #[test]
    fn a_command_line_keeps_its_shape_and_loses_its_values() {
        let shown = |line: &str| {
            let arguments: Vec<String> = line.split('|').map(str::to_owned).collect();
            Redactor::knowing([], &arguments).command(&arguments).join("|")
        };
        assert_eq!(
            shown("-e|x=a b|--env=Y=c|-eZ=d"),
            "-e|x=[hidden]|--env=Y=[hidden]|-eZ=[hidden]"
        );
        assert_eq!(shown("--setenv|X|a|--password|b"), "--setenv|X|[hidden]|--password|[hidden]");
        assert_eq!(shown("sh|-c|bwrap --setenv KEY a"), "sh|-c|bwrap [hidden]");
        assert_eq!(shown("-ite|pw=a|env|pw=b"), "-ite|pw=[hidden]|env|pw=[hidden]");
        assert_eq!(shown("--health-cmd=curl -u a:b"), "--health-cmd=curl [hidden]");
        assert_eq!(shown("--proxy=http://a:b@host/"), "--proxy=http://[hidden]@host/");
        let plain = "--ulimit|nofile=32|--mount|type=bind,src=/a,dst=/b|--network=none";
        assert_eq!(shown(plain), plain);
    }

    #[test]
    fn a_known_secret_is_hidden_in_any_text() {
        let redactor = Redactor::knowing([("MY_TOKEN".to_owned(), "invented".to_owned())], &[]);
        assert_eq!(redactor.text("bad value 'invented'"), "bad value '[hidden]'");
        assert_eq!(redactor.text("X='a b'; run --token=c"), "X=[hidden] run --token=[hidden]");
    }
}
