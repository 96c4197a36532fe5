//! Tells generated text from words, by how many of its pairs of letters are common in English.

/// For each letter from `a` to `z`, the letters that often follow it.
const FOLLOWERS: &str = "bcdgiklmnprstuvy aeiloru acehiklortu aeiosu acdefglmnprstvwxy aefilosu \
    aehinoru aeio abcdefglmnoprstvz - ei adeilostuy aeimopuy acdefginostuv \
    bcdfgklmnoprstuvw aehiloprtu u acdegikmnorstuvy acehilopstuwy aehilorstuy \
    abcdeilmnprst aei aehnos p op e";
/// Names such as `ecdsa-sha2-nistp256` have no longer piece, and only one case.
const MAX_NAME_PIECE: usize = 11;

const COMMON: [u32; 26] = {
    let (mut table, mut letter, mut at) = ([0; 26], 0, 0);
    while at < FOLLOWERS.len() {
        match FOLLOWERS.as_bytes()[at] {
            b' ' => letter += 1,
            b'-' => {}
            next => table[letter] |= 1 << (next - b'a'),
        }
        at += 1;
    }
    table
};

pub(super) fn pieces(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| !byte.is_ascii_alphanumeric())
}

pub(super) fn is_random(text: &[u8]) -> bool {
    let has = |class: fn(&u8) -> bool| text.iter().any(class);
    let has_both_cases = has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
    let is_name = !has_both_cases && pieces(text).all(|piece| piece.len() <= MAX_NAME_PIECE);
    if is_name || !has(u8::is_ascii_alphabetic) {
        return is_uuid(text);
    }
    let (mut common, mut rare) = (0, 0);
    for (at, pair) in text.windows(2).enumerate() {
        let (first, second) = (pair[0], pair[1]);
        if !first.is_ascii_alphanumeric() || !second.is_ascii_alphanumeric() {
            continue;
        }
        let rises = first.is_ascii_lowercase() && second.is_ascii_uppercase();
        let is_word = |rest: &[u8]| rest.iter().all(u8::is_ascii_lowercase);
        if rises && text.get(at + 2..at + 4).is_some_and(is_word) {
            continue;
        }
        *(if !rises && is_common(first, second) { &mut common } else { &mut rare }) += 1;
    }
    // Words have about nine common pairs in ten, and random letters three.
    rare * 3 > common * 2
}

fn is_common(first: u8, second: u8) -> bool {
    let index = |letter: u8| letter.to_ascii_lowercase() - b'a';
    first.is_ascii_alphabetic()
        && second.is_ascii_alphabetic()
        && COMMON[usize::from(index(first))] >> index(second) & 1 == 1
}

fn is_uuid(text: &[u8]) -> bool {
    text.split(|byte| *byte == b'-').map(<[u8]>::len).eq([8, 4, 4, 4, 12])
}
