//! Which words are known to be no secret, and how the others are cut out of a text.

use std::{collections::BTreeSet, sync::LazyLock};

use super::HIDDEN;
use crate::Token;

/// The words that variables' names are made of. The probe holds only this list.
pub(super) const VARIABLE_WORDS: &str = include_str!("variable-words.txt");
/// The words of engines', shells' and the C library's messages, errnos and signals.
const MESSAGE_WORDS: &str = include_str!("message-words.txt");
/// A compound may hold one of these besides its words. More would let random letters through.
const JOINERS: [&str; 22] = [
    "s", "d", "es", "ed", "er", "ly", "ing", "un", "re", "id", "ip", "fs", "ns", "db", "pg", "go",
    "my", "no", "as", "by", "to", "up",
];
const MAX_WORD: usize = 40;
const MAX_SCRAPS: usize = 2;
const MAX_PROSE_WORD: usize = 19;
/// A ticket's number, or a short commit hash.
const MAX_PROSE_ID: usize = 11;
/// Enough for a port or an exit status, and too few for a one-time code.
const MAX_DIGITS: usize = 5;

static VOCABULARY: LazyLock<BTreeSet<&str>> = LazyLock::new(|| {
    VARIABLE_WORDS.split_whitespace().chain(MESSAGE_WORDS.split_whitespace()).collect()
});

/// Whether a run of letters and digits is listed, a compound of listed words, or a small number.
/// A word may have a number after it, as in `overlay2`, or before it, as in `64mb`.
pub(super) fn is_made_of(word: &str, is_listed: &dyn Fn(&str) -> bool) -> bool {
    let letters = word.trim_matches(|c: char| c.is_ascii_digit()).to_ascii_lowercase();
    match word.len() - letters.len() {
        digits if letters.is_empty() => digits <= MAX_DIGITS,
        _ if letters.len() > MAX_WORD || !letters.bytes().all(|byte| byte.is_ascii_lowercase()) => {
            false
        }
        0..=3 => is_listed(&letters) || is_compound(&letters, is_listed),
        _ => false,
    }
}

fn is_compound(letters: &str, is_listed: &dyn Fn(&str) -> bool) -> bool {
    // The fewest joiners with which each start of the word can be spelt.
    let mut joiners = [u8::MAX; MAX_WORD + 1];
    joiners[0] = 0;
    for start in 0..letters.len() {
        let before = joiners[start];
        for end in (start + 1..=letters.len()).filter(|_| before <= 1) {
            let part = &letters[start..end];
            let drops_e = || &letters[end..] == "ing" && is_listed(&format!("{part}e"));
            if part.len() >= 3 && (is_listed(part) || drops_e()) {
                joiners[end] = joiners[end].min(before);
            } else if JOINERS.contains(&part) {
                joiners[end] = joiners[end].min(before + 1);
            }
        }
    }
    joiners[letters.len()] <= 1
}

/// Whether a word may be shown wherever it stands.
pub(super) fn is_known(word: &str) -> bool {
    let is_plural = |word: &str| {
        word.strip_suffix("ies").is_some_and(|stem| VOCABULARY.contains(&*format!("{stem}y")))
    };
    word.len() == 1
        || is_made_of(word, &|part| VOCABULARY.contains(part) || is_plural(part))
        || ["x86", "x509", "k8s", "v1", "v2", "E2BIG", "slirp4netns"].contains(&word)
        || Token::try_from(word.to_owned()).is_ok()
}

/// Whether a word is too short to be a generated secret: four characters, or seven letters that
/// can be pronounced.
pub(super) fn is_short(word: &str) -> bool {
    let rest = word.get(1..).unwrap_or_default();
    let is_one_case = rest.bytes().all(|byte| byte.is_ascii_lowercase())
        || word.bytes().all(|byte| byte.is_ascii_uppercase());
    let starts_with_letter = word.starts_with(|c: char| c.is_ascii_alphabetic());
    word.is_ascii()
        && (word.len() <= 4
            || word.len() <= 7 && starts_with_letter && is_one_case && has_vowels(word, 3))
}

/// Whether no more than this many other characters stand between its vowels.
pub(super) fn has_vowels(word: &str, max_run: usize) -> bool {
    word.split(|c| "aeiouyAEIOUY".contains(c)).all(|run| run.len() <= max_run)
}

/// Whether a word may be shown in a sentence that a person wrote for others, in any language.
pub(super) fn is_prose(word: &str) -> bool {
    let is_written = word.len() <= MAX_PROSE_WORD
        && word.bytes().skip(1).all(|byte| byte.is_ascii_lowercase())
        && has_vowels(word, 5);
    let kinds = [char::is_uppercase, char::is_lowercase, char::is_numeric];
    let is_mixed = word.len() > 6 && kinds.iter().all(|kind| word.contains(*kind));
    word.len() <= MAX_PROSE_ID && !is_mixed || !word.is_ascii() || is_written || is_known(word)
}

/// Whether a word may be shown where a name belongs. An error must be able to quote a typo.
pub(super) fn is_name(word: &str) -> bool {
    let is_typo = || {
        let word = word.to_ascii_lowercase();
        let mut near = VOCABULARY.iter().filter(|known| known.len().abs_diff(word.len()) <= 1);
        near.any(|known| strsim::osa_distance(known, &word) == 1)
    };
    let is_letters = word.len() <= 16 && word.bytes().all(|byte| byte.is_ascii_alphabetic());
    is_short(word) || is_known(word) || is_letters && is_typo()
}

/// Whether punctuation has cut a generated secret into pieces that are each too short to tell.
pub(super) fn is_scrambled(text: &str, is_known: &dyn Fn(&str) -> bool) -> bool {
    let scraps: Vec<&str> = split(text).filter(|word| is_scrap(word, is_known)).collect();
    let has = |case: fn(char) -> bool| scraps.iter().any(|scrap| scrap.contains(case));
    scraps.len() > MAX_SCRAPS && has(char::is_uppercase) && has(char::is_lowercase)
}

/// Whether a piece of a text is neither a number nor written as words are.
fn is_scrap(word: &str, is_known: &dyn Fn(&str) -> bool) -> bool {
    let all = |test: fn(char) -> bool, from| word.chars().skip(from).all(test);
    match word.len() {
        _ if all(char::is_numeric, 0) || !word.is_ascii() => false,
        0..=3 => !(word.len() > 1 && all(char::is_lowercase, 0) && is_known(word)),
        4..=5 => !all(char::is_lowercase, 1) && !all(char::is_uppercase, 0),
        _ => !all(char::is_lowercase, 1) && !all(char::is_uppercase, 0) && !is_known(word),
    }
}

/// The runs of letters and digits in a text.
pub(super) fn split(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

/// The part of a text from its first unsafe word to its last. It takes in the punctuation and the
/// short words beside them, since a secret may hold `/`, `+` or `!`.
pub(super) fn unsafe_part(
    text: &str,
    is_safe: &dyn Fn(&str) -> bool,
) -> Option<std::ops::Range<usize>> {
    let start_of = |word: &str| word.as_ptr().addr() - text.as_ptr().addr();
    let words: Vec<&str> = split(text).collect();
    let is_scrambled = is_scrambled(text, &is_known);
    let is_safe = |word: &str| is_safe(word) && !(is_scrambled && is_scrap(word, &is_known));
    if words.iter().all(|word| is_safe(word)) {
        let symbols: BTreeSet<&str> = text.matches(is_symbol).collect();
        return (symbols.len() > 2).then_some(0..text.len());
    }
    let is_unsafe = |word: &&str| {
        let (before, rest) = text.split_at(start_of(word));
        !is_safe(word) || before.ends_with(is_symbol) || rest[word.len()..].starts_with(is_symbol)
    };
    let (first, last) = (words.iter().position(is_unsafe)?, words.iter().rposition(is_unsafe)?);
    let stands_alone = |word: &&&str| {
        word.len() >= 3 && word.bytes().skip(1).all(|it| it.is_ascii_lowercase()) && is_known(word)
    };
    let start = words[..first].iter().rfind(stands_alone).map_or(0, |it| start_of(it) + it.len());
    let end = words[last + 1..].iter().find(stands_alone).map_or(text.len(), |word| start_of(word));
    let part = text[start..end].trim_start_matches(|c| "\"'`([{<\\/=:,.@-_".contains(c));
    let part = part.trim_end_matches(|c| "\"'`)]}>\\/:,;.@-_".contains(c));
    Some(start_of(part)..start_of(part) + part.len())
}

/// Whether a character is more at home in a password than in a path or a sentence.
fn is_symbol(character: char) -> bool {
    !character.is_alphanumeric() && !"\"'`()[]{}<>/\\.,:;=-_*|".contains(character)
}

/// Replaces a text's unsafe part with [`HIDDEN`].
pub(super) fn masked(text: &str, is_safe: &dyn Fn(&str) -> bool) -> String {
    let mut text = text.to_owned();
    if let Some(part) = unsafe_part(&text, is_safe) {
        text.replace_range(part, HIDDEN);
    }
    text
}
