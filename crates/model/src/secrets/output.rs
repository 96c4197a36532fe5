//! What may be shown of a launcher's output: the words that are known to be safe.

use super::{
    HIDDEN, by_shape,
    loose::is_option,
    names::{has_password, is_variable_name},
    naming::is_secret_name,
    words,
};

/// Docker prints a line that is not UTF-8 as a list of its bytes.
const MAX_NUMBERS_IN_A_ROW: usize = 2;
/// A name in quotes follows each of these in the messages of Kubernetes and Compose.
const NAMING: &str = "User claim configmap container namespace namespaces nodes pod pods secret service \
    serviceaccount volume webhook";
const QUOTES: [char; 2] = ['\'', '"'];

pub(super) fn line(line: &str, is_safe: &dyn Fn(&str) -> bool) -> String {
    let tokens: Vec<&str> = line.split_whitespace().collect();
    let is_number = |token: &&&str| token.trim_matches(['[', ']', ',']).parse::<u8>().is_ok();
    let (mut shown, mut at) = (Vec::<String>::new(), 0);
    while let [token, rest @ ..] = &tokens[at..] {
        let previous = at.checked_sub(1).map_or("", |at| tokens[at]);
        let numbers = tokens[at..].iter().take_while(is_number).count();
        let (text, length) = match value_in(previous, token) {
            _ if numbers > MAX_NUMBERS_IN_A_ROW => (HIDDEN.to_owned(), numbers),
            Some(start) => {
                let (name, value) = token.split_at(start);
                (words::masked(name, is_safe) + HIDDEN, 1 + quoted_length(value, rest))
            }
            None if token.starts_with('"') && NAMING.split(' ').any(|label| label == previous) => {
                (without_login(token, &|word| is_safe(word) || words::is_name(word)), 1)
            }
            None => (without_login(token, is_safe), 1),
        };
        if text != HIDDEN || shown.last().is_none_or(|last| last != HIDDEN) {
            shown.push(text);
        }
        at += length;
    }
    let indent = &line[..line.len() - line.trim_start().len()];
    indent.to_owned() + &shown.join(" ")
}

/// What may be shown of a sentence that was written to be read, such as a waiver's reason.
pub fn shown_prose(text: &str) -> String {
    let piece = |piece: &str| {
        let token = piece.trim_end();
        let shown = match token.split_once('=') {
            Some((name, _)) if is_secret_name(name) => {
                format!("{}={HIDDEN}", without_login(name, &words::is_prose))
            }
            _ if by_shape(token).is_some() => HIDDEN.to_owned(),
            _ => without_login(token, &words::is_prose),
        };
        shown + &piece[token.len()..]
    };
    text.split_inclusive(char::is_whitespace).map(piece).collect()
}

/// Where a value starts in a token. It is hidden even if it is made of ordinary words.
fn value_in(previous: &str, token: &str) -> Option<usize> {
    let follows_label = is_option(previous) && is_secret_name(previous) && !token.starts_with('-')
        || ["Bearer", "Basic", "Authorization:"].iter().any(|label| previous.ends_with(label));
    // This is how engines quote an env file's line.
    let bare = token.trim_matches(['\'', '"', ':', ',']);
    let is_quoted_line = ["variable", "line", "name"].contains(&previous)
        && token.starts_with(QUOTES)
        && !bare.starts_with("[line")
        && !(token.matches(QUOTES).count() == 2 && is_variable_name(bare, None));
    if follows_label || is_quoted_line || by_shape(token).is_some() && !has_password(token) {
        return Some(0);
    }
    let names_a_variable = |at: &usize| {
        let name = token[..*at].rsplit(|c: char| !c.is_alphanumeric() && c != '_').next();
        name.is_some_and(|name| is_capitals(name) || is_secret_name(name))
    };
    token.match_indices('=').map(|(at, _)| at).find(names_a_variable).map(|at| at + 1)
}

pub(super) fn is_capitals(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_uppercase()) && !name.contains(|c: char| c.is_lowercase())
}

/// How many of the tokens after a value are inside the quotes that it opens.
fn quoted_length(value: &str, rest: &[&str]) -> usize {
    let open =
        QUOTES.into_iter().find(|it| value.starts_with(*it) && value.matches(*it).count() == 1);
    open.map_or(0, |quote| {
        rest.iter().position(|token| token.contains(quote)).map_or(rest.len(), |at| at + 1)
    })
}

fn without_login(token: &str, is_safe: &dyn Fn(&str) -> bool) -> String {
    match token.rsplit_once('@').filter(|_| has_password(token)) {
        Some((login, host)) => {
            let scheme = login.find("://").map_or("", |at| &login[..at + 3]);
            format!("{}{HIDDEN}@{}", words::masked(scheme, is_safe), words::masked(host, is_safe))
        }
        None => words::masked(token, is_safe),
    }
}
