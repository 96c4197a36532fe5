//! Finds the first secret in a text, and tells only its line and its kind.

pub use super::rigor::Rigor;
use super::{
    assignments::{self, Key},
    clients,
    formats::{self, Authority},
    placeholders::is_placeholder,
    shapes::{self, WEB_TOKEN},
};

/// How much of a file is searched.
pub const MAX_BYTES: usize = 64 << 10;

/// How a file is to be searched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reading {
    pub rigor: Rigor,
    /// Its name is a secret's, so it may hold nothing but the value.
    pub is_named: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hit {
    pub line: u32,
    pub kind: &'static str,
}

/// Searches the start of a file, in UTF-16 or any superset of ASCII.
pub fn in_file(bytes: &[u8], Reading { rigor, is_named }: Reading) -> Option<Hit> {
    // Programs hold the test keys of their libraries.
    if bytes.starts_with(b"\x7fELF") {
        return None;
    }
    let narrowed = from_utf16(bytes);
    let text = narrowed.as_deref().unwrap_or(bytes);
    let text = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text);
    let is_binary = text[..text.len().min(1024)].contains(&0);
    let rigor = if is_binary { rigor.max(Rigor::Text) } else { rigor };
    let alone = || {
        let value = text.trim_ascii();
        let is_value = value.len() >= 20 && value.iter().all(|byte| shapes::is_base64(*byte));
        (is_named && is_value && assignments::is_secret_value(value, Key::Secret, Rigor::Text))
            .then_some((0, assignments::NAMED))
    };
    let in_manifest = || {
        let at = (rigor <= Rigor::Settings).then(|| formats::kubernetes_secret(text))??;
        Some((at, "a Kubernetes Secret"))
    };
    let (at, kind) = first(text, rigor).or_else(alone).or_else(in_manifest)?;
    Some(Hit { line: text[..at].split(|byte| *byte == b'\n').count() as u32, kind })
}

/// Keeps the ASCII of UTF-16, which is all that a rule looks at.
fn from_utf16(bytes: &[u8]) -> Option<Vec<u8>> {
    let (text, low) = match bytes {
        [0xff, 0xfe, text @ ..] | text @ [1..=0x7f, 0, 1..=0x7f, 0, ..] => (text, 0),
        [0xfe, 0xff, text @ ..] | text @ [0, 1..=0x7f, 0, 1..=0x7f, ..] => (text, 1),
        _ => return None,
    };
    Some(
        text.chunks_exact(2)
            .map(|unit| if unit[1 - low] == 0 { unit[low] } else { 0xff })
            .collect(),
    )
}

const OTHER: u8 = 0;
const JOINER: u8 = 1;
const ALPHANUMERIC: u8 = 2;
/// A table, since this is the inner loop of the search and the probe is compiled for size.
static CLASSES: [u8; 256] = {
    let (mut table, mut byte) = ([OTHER; 256], 0_u8);
    while byte < 128 {
        if byte.is_ascii_alphanumeric() {
            table[byte as usize] = ALPHANUMERIC;
        } else if matches!(byte, b'_' | b'-' | b'.') {
            table[byte as usize] = JOINER;
        }
        byte += 1;
    }
    table
};

/// Finds the offset and the kind of the first secret.
pub(super) fn first(text: &[u8], rigor: Rigor) -> Option<(usize, &'static str)> {
    let mut at = 0;
    while at < text.len() {
        let start = at;
        if CLASSES[text[at] as usize] == OTHER {
            at += match text[at..] {
                // A word may follow an escape, as in JSON or a URL.
                [b'\\', b'n' | b'r' | b't', ..] => 2,
                [b'%', b'2' | b'3', _, ..] => 3,
                [b':', b'/', b'/', ..]
                    if Authority::parse(&text[at + 3..]).is_some_and(|it| it.has_secret(rigor)) =>
                {
                    return Some((at, formats::URL));
                }
                _ => 1,
            };
            continue;
        }
        while at < text.len() && CLASSES[text[at] as usize] != OTHER {
            if let Some(kind) = marked_at(text, at, rigor) {
                return Some((at, kind));
            }
            while at < text.len() && CLASSES[text[at] as usize] == ALPHANUMERIC {
                at += 1;
            }
            while at < text.len() && CLASSES[text[at] as usize] == JOINER {
                at += 1;
            }
        }
        if rigor < Rigor::Strict
            && let Some(kind) = clients::secret_at(text, start, at, rigor)
        {
            return Some((start, kind));
        }
        if rigor < Rigor::Strict
            && assignments::mentions_secret(&text[start..at])
            && let Some(kind) = assignments::secret_at(text, start, at, rigor)
        {
            // The value may say more than its name.
            let line = shapes::run(&text[at..], |byte| byte != b'\n');
            return Some((start, first(line, Rigor::Strict).map_or(kind, |(_, kind)| kind)));
        }
    }
    None
}

/// The kind of the token or the private key that starts here.
fn marked_at(text: &[u8], at: usize, rigor: Rigor) -> Option<&'static str> {
    if matches!(text[at..], [b'B', b'E', ..] | [b'L', b'S', ..] | [b'P', b'r', b'i', ..])
        && formats::is_private_key(&text[at..])
    {
        return Some(formats::PRIVATE_KEY);
    }
    let token = shapes::token_at(text, at)?;
    // Libraries quote expired web tokens, and manuals cut their examples short.
    let is_quoted =
        rigor == Rigor::Strict && token.kind == WEB_TOKEN || text[token.end..].starts_with(b"...");
    (!is_quoted && !is_placeholder(token.body)).then_some(token.kind)
}

#[cfg(test)]
pub(super) mod tests;
