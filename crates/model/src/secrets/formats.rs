//! Secrets that a format marks as such: private keys, passwords in URLs, and Kubernetes Secrets.

use base64::{Engine, engine::general_purpose::STANDARD};

use super::{
    assignments::{Key, is_secret_value},
    placeholders::{contains, is_harmless, is_placeholder, position},
    rigor::Rigor,
    shapes::{is_base64, run},
};

pub(super) const PRIVATE_KEY: &str = "a private key";
pub(super) const URL: &str = "a URL with a password";
/// The shortest key, of Ed25519, has a line of 64.
const MIN_KEY_LINE: usize = 40;
/// Room for the headers of an encrypted key, and a line after them.
const KEY_START: usize = 400;

/// Whether `text` starts with a private key that has a body: in PEM, in base64 of PEM, or PuTTY's.
pub(super) fn is_private_key(text: &[u8]) -> bool {
    let start = &text[..text.len().min(KEY_START)];
    if text.starts_with(b"LS0tLS1CRUdJTi") {
        let encoded = run(start, is_base64);
        let decoded = STANDARD.decode(&encoded[..encoded.len() / 4 * 4]).unwrap_or_default();
        return decoded.get(5..).is_some_and(is_private_key);
    }
    if let Some(rest) = start.strip_prefix(b"Private-Lines: ") {
        return has_body(rest);
    }
    let Some(label) = start.strip_prefix(b"BEGIN ") else { return false };
    let name =
        run(label, |byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b' ');
    let rest = &label[name.len()..];
    (contains(name, "PRIVATE KEY") || contains(name, "SECRET KEY"))
        && rest.starts_with(b"----")
        && has_body(&rest[..position(rest, "--END").unwrap_or(rest.len())])
}

fn has_body(text: &[u8]) -> bool {
    let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/\\".contains(byte);
    let is_line = |line: &[u8]| {
        line.len() >= MIN_KEY_LINE && line.iter().any(u8::is_ascii_digit) && !is_placeholder(line)
    };
    !contains(text, "...") && text.split(|byte| !is_digit(byte)).any(is_line)
}

/// The part of a URL between `://` and its path.
pub(super) struct Authority<'a> {
    pub user: &'a [u8],
    pub password: Option<&'a [u8]>,
    pub host: &'a [u8],
}

impl<'a> Authority<'a> {
    /// `None` unless it has a user.
    pub fn parse(rest: &'a [u8]) -> Option<Self> {
        let all = run(rest, |byte| byte.is_ascii_graphic() && !b"/\"'`\\".contains(&byte));
        let at = all.iter().rposition(|byte| *byte == b'@')?;
        let mut login = all[..at].splitn(2, |byte| *byte == b':');
        let (user, password) = (login.next()?, login.next().filter(|it| !it.is_empty()));
        // In `://host:80,admin@example.org`, what looks like a password starts with a port.
        let is_port = |text: &[u8]| {
            let digits = run(text, |byte| byte.is_ascii_digit()).len();
            (2..=5).contains(&digits) && matches!(text.get(digits), Some(b',' | b'?' | b';'))
        };
        let is_user = !user.iter().any(|byte| b"?,#".contains(byte));
        (is_user && !password.is_some_and(is_port)).then(|| Self {
            user,
            password,
            host: &all[at + 1..],
        })
    }

    /// Whether it only names its parts, as a manual does.
    pub fn is_template(&self) -> bool {
        matches!((self.user, self.password), (b"user" | b"username", Some(b"password" | b"pass")))
    }

    pub fn has_secret(&self, rigor: Rigor) -> bool {
        // The key in a Sentry DSN is public.
        let is_token = !contains(self.host, "sentry")
            && self.user.iter().all(|byte| is_base64(*byte))
            && is_secret_value(self.user, Key::Vague, rigor);
        let is_password = |password| match rigor {
            Rigor::Variable => !is_placeholder(password) && !self.is_template(),
            Rigor::Login | Rigor::Settings => {
                password.len() >= 4 && password != self.user && !is_harmless(password)
            }
            Rigor::Text => is_secret_value(password, Key::Password, Rigor::Settings),
            Rigor::Strict => is_secret_value(password, Key::Password, Rigor::Text),
        };
        is_token || self.password.is_some_and(is_password)
    }
}

/// Where the first value of a Kubernetes Secret is, in YAML.
pub(super) fn kubernetes_secret(text: &[u8]) -> Option<usize> {
    position(text, "kind: Secret")?;
    let (mut is_secret, mut is_data, mut first, mut at) = (false, false, None, 0);
    for line in text.split(|byte| *byte == b'\n') {
        let (start, trimmed) = (at, line.trim_ascii_end());
        at += line.len() + 1;
        if trimmed.starts_with(b"---") {
            (is_secret, is_data, first) = (false, false, None);
        } else if !line.starts_with(b" ") && !trimmed.is_empty() {
            is_secret |= trimmed == b"kind: Secret";
            is_data = trimmed == b"data:" || trimmed == b"stringData:";
        } else if is_data && let Some(colon) = position(trimmed, ": ") {
            let value = trimmed[colon + 1..].trim_ascii();
            let value = if let [b'"' | b'\'', inner @ .., _] = value { inner } else { value };
            let is_comment = trimmed.trim_ascii().starts_with(b"#");
            first =
                first.or((!is_comment && value.len() >= 8 && !is_harmless(value)).then_some(start));
        }
        if is_secret && first.is_some() {
            return first;
        }
    }
    None
}
