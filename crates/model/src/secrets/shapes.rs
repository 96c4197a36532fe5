//! Tokens whose issuer gives them a prefix, an alphabet and a length.

use std::sync::LazyLock;

use super::{HIDDEN, randomness, rules};

pub(super) const WEB_TOKEN: &str = "a JSON web token";
/// A shorter prefix turns up by chance after a `-` or a `_` in base64.
const MIN_INNER_PREFIX: usize = 4;

struct Shape {
    prefix: &'static [u8],
    alphabet: fn(u8) -> bool,
    lengths: std::ops::RangeInclusive<usize>,
    kind: &'static str,
}

/// Indexed by the first byte of the prefix.
static SHAPES: LazyLock<Vec<Vec<Shape>>> = LazyLock::new(|| {
    let mut shapes: Vec<Vec<Shape>> = (0..128).map(|_| Vec::new()).collect();
    for line in rules::lines(include_str!("shapes.txt")) {
        let mut fields = line.splitn(5, ' ');
        let [prefixes, name, min, max, kind] =
            [(); 5].map(|()| fields.next().expect("a shape has five fields"));
        let [min, max] = [min, max].map(|length| length.parse().expect("a length is a number"));
        for prefix in prefixes.split(',').map(str::as_bytes) {
            let shape = Shape { prefix, alphabet: alphabet(name), lengths: min..=max, kind };
            shapes[usize::from(prefix[0])].push(shape);
        }
    }
    shapes
});

fn alphabet(name: &str) -> fn(u8) -> bool {
    match name {
        "hex" => |byte| byte.is_ascii_hexdigit(),
        "upper" => |byte| byte.is_ascii_uppercase() || byte.is_ascii_digit(),
        "alnum" => |byte| byte.is_ascii_alphanumeric(),
        "url" => is_url_safe,
        "dotted" => is_dotted,
        "base64" => is_base64,
        _ => unreachable!("shapes.txt names an unknown alphabet"),
    }
}

fn is_url_safe(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_'
}

pub(super) fn is_dotted(byte: u8) -> bool {
    is_url_safe(byte) || byte == b'.'
}

pub(super) fn is_base64(byte: u8) -> bool {
    is_url_safe(byte) || matches!(byte, b'+' | b'/' | b'=')
}

/// The longest start of `text` that is in an alphabet.
pub(super) fn run(text: &[u8], alphabet: fn(u8) -> bool) -> &[u8] {
    &text[..text.iter().position(|byte| !alphabet(*byte)).unwrap_or(text.len())]
}

pub(super) struct Token<'a> {
    pub kind: &'static str,
    /// What follows the prefix.
    pub body: &'a [u8],
    pub end: usize,
}

/// The token that starts at `at`, where a word or a part of one starts. It may be a placeholder.
pub(super) fn token_at(text: &[u8], at: usize) -> Option<Token<'_>> {
    let rest = &text[at..];
    if rest.len() < 20 {
        return None;
    }
    let is_inner = at > 0 && matches!(text[at - 1], b'-' | b'_');
    if rest[0] == b'e' && rest[1] == b'y' && rest[2] == b'J' && !is_inner {
        return web_token(rest).map(|body| Token { kind: WEB_TOKEN, body, end: at + body.len() });
    }
    for shape in SHAPES.get(usize::from(rest[0]))? {
        if shape.prefix[1] != rest[1] || is_inner && shape.prefix.len() < MIN_INNER_PREFIX {
            continue;
        }
        let Some(after) = rest.strip_prefix(shape.prefix) else { continue };
        let body = run(&after[..after.len().min(shape.lengths.end() + 1)], shape.alphabet);
        let is_whole = !after.get(body.len()).is_some_and(u8::is_ascii_alphanumeric);
        if is_whole && shape.lengths.contains(&body.len()) && is_issued(shape, body) {
            return Some(Token {
                kind: shape.kind,
                body,
                end: at + shape.prefix.len() + body.len(),
            });
        }
    }
    None
}

/// Tells a token from a name that happens to start as one does, such as `sk-ecdsa-sha2-nistp256`.
fn is_issued(shape: &Shape, body: &[u8]) -> bool {
    let has = |class: fn(&u8) -> bool| body.iter().any(class);
    let is_unbroken = body.iter().all(u8::is_ascii_alphanumeric);
    randomness::is_random(body)
        || has(u8::is_ascii_digit) && has(u8::is_ascii_uppercase) && is_unbroken
        || shape.prefix.len() > MIN_INNER_PREFIX
            && has(u8::is_ascii_uppercase)
            && has(u8::is_ascii_lowercase)
}

/// A header, claims and a signature. An unsigned token opens nothing.
fn web_token(text: &[u8]) -> Option<&[u8]> {
    let header = run(text, is_url_safe);
    let claims = run(text[header.len()..].strip_prefix(b".")?, is_url_safe);
    let start = header.len() + 1 + claims.len();
    let signature = run(text[start..].strip_prefix(b".")?, is_url_safe);
    (header.len() >= 10 && claims.len() >= 10 && signature.len() >= 16)
        .then(|| &text[..start + 1 + signature.len()])
}

/// Every token in a short text, with its start.
pub(super) fn tokens(text: &[u8]) -> impl Iterator<Item = (usize, Token<'_>)> {
    let starts = (0..text.len()).filter(|at| *at == 0 || !text[at - 1].is_ascii_alphanumeric());
    starts.filter_map(|at| Some((at, token_at(text, at)?)))
}

/// Replaces each token with [`HIDDEN`]. A file can have one in its name.
pub(crate) fn without_tokens(text: &str) -> String {
    let (mut shown, mut done) = (String::new(), 0);
    for (start, token) in tokens(text.as_bytes()) {
        if start >= done {
            shown = shown + &text[done..start] + HIDDEN;
        }
        done = done.max(token.end);
    }
    shown + &text[done..]
}
