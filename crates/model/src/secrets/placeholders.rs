//! Values that stand where a secret would, and open nothing.

use std::sync::LazyLock;

use base64::{Engine, engine::general_purpose::STANDARD};

use super::{randomness, rules};

/// A piece this long that looks generated outweighs a word such as `your` beside it.
const MIN_GENERATED: usize = 16;

static LISTS: LazyLock<[Vec<&str>; 5]> = LazyLock::new(|| {
    ["marker", "word", "part", "stock", "public"]
        .map(|label| rules::list(include_str!("placeholders.txt"), label))
});

pub(super) fn contains(text: &[u8], part: &str) -> bool {
    position(text, part).is_some()
}

pub(super) fn position(text: &[u8], part: &str) -> Option<usize> {
    let part = part.as_bytes();
    text.windows(part.len()).position(|window| window[0] == part[0] && window == part)
}

pub(super) fn is_among(word: &[u8], list: &[&str]) -> bool {
    list.iter()
        .any(|known| known.len() == word.len() && known.as_bytes().eq_ignore_ascii_case(word))
}

pub(super) fn is_placeholder(value: &[u8]) -> bool {
    let [markers, words, parts, ..] = &*LISTS;
    let lower = value.to_ascii_lowercase();
    if is_reference(value) || is_filler(value) || markers.iter().any(|it| contains(&lower, it)) {
        return true;
    }
    // By chance, a long token may spell a short word.
    let has_part = |text: &[u8], min: usize| {
        let lower = text.to_ascii_lowercase();
        parts.iter().any(|part| part.len() >= min && contains(&lower, part))
    };
    let is_generated = |piece: &[u8]| {
        piece.len() >= MIN_GENERATED && randomness::is_random(piece) && !has_part(piece, 7)
    };
    (has_part(value, 0) || randomness::pieces(value).any(|piece| is_among(piece, words)))
        && !randomness::pieces(value).any(is_generated)
}

pub(super) fn is_stock(value: &[u8]) -> bool {
    is_among(value, &LISTS[3])
}

pub(super) fn is_public(value: &[u8]) -> bool {
    LISTS[4].iter().any(|start| value.starts_with(start.as_bytes()))
}

/// Whether it is a placeholder or a stock value, as it stands or in base64.
pub(super) fn is_harmless(value: &[u8]) -> bool {
    let is_plain = |value: &[u8]| is_placeholder(value) || is_stock(value);
    let is_encoded = |text: Vec<u8>| {
        let password = text.rsplit(|byte| *byte == b':').next().unwrap_or_default();
        text.is_ascii() && is_plain(password.trim_ascii())
    };
    is_plain(value) || is_public(value) || STANDARD.decode(value).is_ok_and(is_encoded)
}

/// Whether a shell or a template is to fill it in.
fn is_reference(value: &[u8]) -> bool {
    let is_name = |name: &[u8]| {
        name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_.:-".contains(byte))
            && (name.len() < 12 || name.contains(&b'_') || !randomness::is_random(name))
    };
    let encloses = |(open, close): (&str, u8)| {
        position(value, open).is_some_and(|at| at == 0 || value[at..].contains(&close))
    };
    match value {
        [b'<', .., b'>'] | [b'[', .., b']'] | [b'`', .., b'`'] | [b'_', b'_', .., b'_', b'_'] => {
            true
        }
        [b'{', name @ .., b'}'] | [b'%', name @ .., b'%'] | [b'@', name @ .., b'@']
            if is_name(name) =>
        {
            true
        }
        [b'$' | b'<', name @ ..] if is_name(name) => true,
        [.., b'>'] if value.contains(&b'<') => true,
        _ => [("${", b'}'), ("{{", b'}'), ("#{", b'}'), ("$(", b')'), ("%(", b')'), ("<%", b'>')]
            .into_iter()
            .any(encloses),
    }
}

/// Whether one character makes up most of it.
fn is_filler(value: &[u8]) -> bool {
    let mut counts = [0; 256];
    value.iter().for_each(|byte| counts[usize::from(*byte)] += 1);
    counts.into_iter().any(|count: usize| count * 3 > value.len() * 2)
}
