//! A setting that is named as a secret, with a value that could be one.

use std::sync::LazyLock;

use super::{
    naming::{could_be_secret, is_about_secrets, is_secret_name},
    placeholders::{contains, is_among, is_harmless, is_placeholder, is_public},
    randomness::is_random,
    rigor::Rigor,
    rules,
    shapes::{is_base64, is_dotted, run},
};

pub(super) const NAMED: &str = "a value that is named as a secret";
const CONNECTION: &str = "a connection string with a secret";
const MAX_KEY: usize = 80;
const MAX_VALUE: usize = 8192;

static LISTS: LazyLock<[Vec<&str>; 5]> = LazyLock::new(|| {
    ["password", "secret", "password-word", "secret-word", "open"]
        .map(|label| rules::list(include_str!("keys.txt"), label))
});

/// What a key's name says of its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Key {
    /// A person may have chosen it.
    Password,
    Secret,
    /// It may as well be a key of a table, as in `MODEL_KEY`.
    Vague,
}

/// A quick test, which every name of a secret passes.
pub(super) fn mentions_secret(word: &[u8]) -> bool {
    let (mut last, mut at) = ([0; 3], 0);
    while at < word.len() {
        last = [last[1], last[2], word[at] | 0x20];
        if matches!(
            &last,
            b"key"
                | b"tok"
                | b"sec"
                | b"pas"
                | b"pwd"
                | b"aut"
                | b"cre"
                | b"pat"
                | b"psk"
                | b"bea"
                | b"sig"
        ) {
            return true;
        }
        at += 1;
    }
    last[1..] == *b"pw"
}

pub(super) fn key(name: &[u8], rigor: Rigor) -> Option<Key> {
    let [passwords, secrets, password_words, secret_words, open] = &*LISTS;
    let (mut spaced, mut joined) = (String::new(), String::new());
    for (at, byte) in name.iter().enumerate() {
        let rises = at > 0 && name[at - 1].is_ascii_lowercase() && byte.is_ascii_uppercase();
        if rises || !byte.is_ascii_alphabetic() {
            spaced.push('_');
        }
        if byte.is_ascii_alphabetic() {
            let letter = char::from(byte.to_ascii_lowercase());
            spaced.push(letter);
            joined.push(letter);
        }
    }
    let words = || spaced.split('_').filter(|word| !word.is_empty()).map(str::as_bytes);
    let last = words().next_back()?;
    let ends = |list: &[&str]| list.iter().any(|end| joined.ends_with(end));
    let is_open = words().rev().take(3).any(|word| is_among(word, open));
    let is_variable = !name.iter().any(u8::is_ascii_lowercase) || rigor <= Rigor::Login;
    match last {
        _ if ends(passwords) || is_among(last, password_words) => Some(Key::Password),
        b"secret" => Some(Key::Secret),
        _ if is_open && !joined.ends_with("apikey") || joined == "clienttoken" => None,
        _ if ends(secrets) || is_among(last, secret_words) => Some(Key::Secret),
        _ if joined == "key" && rigor > Rigor::Login => None,
        b"key" if rigor <= Rigor::Settings => Some(Key::Vague),
        _ => (is_variable && is_secret_name(&spaced) && !is_about_secrets(&spaced))
            .then_some(Key::Vague),
    }
}

/// Judges what follows the word at `start..end`.
pub(super) fn secret_at(
    text: &[u8],
    start: usize,
    end: usize,
    rigor: Rigor,
) -> Option<&'static str> {
    let (name, before) = (&text[start..end], &text[..start]);
    // Lists of checksums have paths for keys, and an ARN has `:secret:` before a name.
    let is_scoped =
        before.ends_with(b"::") || before.ends_with(b":") && text.get(end) == Some(&b':');
    if name.len() > MAX_KEY || before.ends_with(b"/") || is_scoped {
        return None;
    }
    let value = Value::after(&text[end..], rigor)?;
    let is_signature = name == b"sig" && matches!(before.last(), Some(b'&' | b'?' | b';'));
    let key = if is_signature { Key::Secret } else { key(name, rigor)? };
    let line = before.rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
    let line = &line[line.len().saturating_sub(200)..];
    // The token in a badge's URL shows only the badge.
    if matches!(before.last(), Some(b'&' | b'?' | b';')) && contains(line, "badge") {
        return None;
    }
    // Without quotes, a C macro stands for other code.
    if line.ends_with(b"define ") && !value.is_quoted {
        return None;
    }
    let is_connection =
        text[end] == b'=' && line.contains(&b'=') && line.trim_ascii_end().ends_with(b";");
    let is_netrc = name == b"password" && contains(&before[start.saturating_sub(80)..], "login ");
    let is_comment = matches!(line.trim_ascii_start().first(), Some(b'#' | b';'));
    let rigor = match rigor {
        _ if is_comment => rigor.max(Rigor::Text),
        Rigor::Settings if is_connection => Rigor::Login,
        Rigor::Text if is_connection => Rigor::Settings,
        _ if value.is_joined || is_netrc => rigor,
        // In a sentence, a commit's hash may follow any word.
        _ if key == Key::Vague || key == Key::Secret && value.is_hex() => return None,
        _ => Rigor::Text,
    };
    value.is_secret(key, rigor).then_some(if is_connection { CONNECTION } else { NAMED })
}

struct Value<'a> {
    text: &'a [u8],
    is_quoted: bool,
    /// A sign joins it to its key, and not only a space or a comma.
    is_joined: bool,
}

fn skip<'a>(text: &'a [u8], bytes: &[u8]) -> &'a [u8] {
    &text[text.iter().position(|byte| !bytes.contains(byte)).unwrap_or(text.len())..]
}

impl<'a> Value<'a> {
    fn after(rest: &'a [u8], rigor: Rigor) -> Option<Self> {
        let rest = &rest[..rest.len().min(MAX_VALUE)];
        // Kubernetes and .NET give the name in one field, and the value in the next.
        let field = skip(rest, b"\"', \t\r\n").strip_prefix(b"value");
        let closed = skip(field.unwrap_or(rest), b"\\\"']");
        let (is_joined, rest) = match skip(closed, b" \t") {
            [b'=', b'=', ..] | [b':', b':', ..] => return None,
            [b'=', b'>', rest @ ..] | [b':', b'=', rest @ ..] | [b'=' | b':' | b'>', rest @ ..] => {
                (true, rest)
            }
            [b',', rest @ ..] if matches!(skip(rest, b" "), [b'"' | b'\'', ..]) => (false, rest),
            rest if rest.len() < closed.len() => (false, rest),
            _ => return None,
        };
        let opened = skip(rest, b" \t\\");
        let quote = opened.first().copied().filter(|byte| b"\"'".contains(byte));
        let rest = &opened[usize::from(quote.is_some())..];
        let schemes = ["Bearer ", "Basic ", "token ", "Token "];
        let rest = schemes.iter().find_map(|it| rest.strip_prefix(it.as_bytes())).unwrap_or(rest);
        let is_end = |at: &usize| match rest[*at] {
            byte if Some(byte) == quote => true,
            b'\n' | b'\r' | 0 => true,
            b'\\' => matches!(rest.get(at + 1), Some(b'"' | b'n')),
            _ if quote.is_some() => false,
            b'<' => rest.get(at + 1) == Some(&b'/'),
            b'&' | b',' | b'`' => rigor >= Rigor::Text || *at >= 16,
            byte => b" \t\"';".contains(&byte),
        };
        let text = &rest[..(0..rest.len()).find(is_end).unwrap_or(rest.len())];
        // JSON with no spaces goes on right after a switch.
        let first = text.split(|byte| b",}]".contains(byte)).next().unwrap_or_default();
        let is_switch = quote.is_none() && matches!(first, b"true" | b"false" | b"null");
        (text.len() >= 4 && !is_switch).then_some(Self {
            text,
            is_quoted: quote.is_some(),
            is_joined,
        })
    }

    fn is_hex(&self) -> bool {
        self.text.iter().all(u8::is_ascii_hexdigit)
    }

    fn is_secret(&self, key: Key, rigor: Rigor) -> bool {
        let is_literal = |byte| is_base64(byte) || byte == b'%' || byte == b'~';
        let is_code = match rigor {
            Rigor::Variable | Rigor::Login => false,
            _ if self.is_quoted => {
                rigor >= Rigor::Text && key != Key::Password && !is_token(self.text)
            }
            Rigor::Settings => self.text.contains(&b'(') && self.text.ends_with(b")"),
            _ => run(self.text, is_literal).len() < self.text.len() || is_type(self.text),
        };
        !is_code && !is_other_thing(self.text) && is_secret_value(self.text, key, rigor)
    }
}

/// Whether it names a type, as in `key: Ed25519PrivateKey`.
fn is_type(value: &[u8]) -> bool {
    ["PrivateKey", "SecretKey", "Token", "Secret"].iter().any(|end| value.ends_with(end.as_bytes()))
}

fn is_token(value: &[u8]) -> bool {
    value.iter().all(|byte| is_base64(*byte) || b".~%:|".contains(byte))
}

/// Whether it is a path, a URL, a version or a number.
fn is_other_thing(value: &[u8]) -> bool {
    let is_path = ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start.as_bytes()))
        && (value.contains(&b'.') || !is_random(value));
    let number = skip(value, b"^~>=<v");
    let after_digits = skip(number, b"0123456789");
    let is_version = after_digits.len() < number.len()
        && matches!(after_digits, [b'.', b'0'..=b'9', ..])
        && run(number, is_dotted).len() < 32;
    let is_amount = after_digits.len() <= 2 && value.len() < 8;
    is_path || is_version || is_amount || contains(value, "://")
}

/// Whether a value is too unlike a word, a name or an example to pass, where `rigor` holds.
pub(super) fn is_secret_value(value: &[u8], key: Key, rigor: Rigor) -> bool {
    let has = |class: fn(&u8) -> bool| value.iter().any(class);
    let is_one_word = value.iter().all(u8::is_ascii_graphic);
    let is_generated = |min| is_one_word && value.len() >= min && is_random(value);
    let is_mixed = has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
    let is_unbroken = !has(|byte| b"-_./:".contains(byte));
    let is_chosen = is_one_word
        && value.len() >= 8
        && has(u8::is_ascii_digit)
        && has(u8::is_ascii_alphabetic)
        && (is_mixed || is_unbroken);
    let could_be = match (rigor, key) {
        (_, Key::Vague) | (Rigor::Strict, _) => is_generated(20),
        (Rigor::Variable, _) => {
            return could_be_secret(&String::from_utf8_lossy(value))
                && !is_placeholder(value)
                && !is_public(value);
        }
        (Rigor::Login, _) => value.len() >= 6 && could_be_secret(&String::from_utf8_lossy(value)),
        (Rigor::Settings, Key::Password) => is_chosen || is_generated(10),
        (Rigor::Settings, Key::Secret) => is_chosen && value.len() >= 16 || is_generated(12),
        (Rigor::Text, Key::Password) => is_generated(12),
        (Rigor::Text, Key::Secret) => is_generated(if is_mixed { 12 } else { 16 }),
    };
    could_be && !is_harmless(value)
}
