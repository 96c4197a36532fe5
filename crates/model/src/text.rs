//! Text as editors and shells save it.

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum EncodingError {
    #[error("line {0} is not UTF-8; save the file as UTF-8")]
    NotUtf8(usize),
    #[error("it starts as UTF-16 but is not valid UTF-16; save the file as UTF-8")]
    NotUtf16,
}

/// Reads UTF-8 or UTF-16, with or without a byte order mark, and ends each line with `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, EncodingError> {
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(bytes, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes.to_vec()).map_err(|error| {
            let valid = &bytes[..error.utf8_error().valid_up_to()];
            EncodingError::NotUtf8(valid.split(|byte| *byte == b'\n').count())
        })?,
    };
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, EncodingError> {
    let (pairs, []) = bytes.as_chunks() else { return Err(EncodingError::NotUtf16) };
    String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>())
        .map_err(|_| EncodingError::NotUtf16)
}

/// The candidate that is the fewest edits away. A shared start makes up for some.
pub fn nearest<'a>(text: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let text: String = text.to_lowercase().chars().take(80).collect();
    let distance = |candidate: &&str| {
        let shared = text.chars().zip(candidate.chars()).take_while(|(a, b)| a == b).count();
        strsim::osa_distance(&text, candidate) as isize - shared as isize
    };
    candidates.into_iter().min_by_key(distance)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_encoding_gives_the_same_text() {
        let units = || "\u{feff}a = 'é'\r\n".encode_utf16();
        let little: Vec<u8> = units().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = units().flat_map(u16::to_be_bytes).collect();
        for bytes in [&little, &little[2..], &big, &big[2..], "\u{feff}a = 'é'\r".as_bytes()] {
            assert_eq!(decode(bytes).unwrap(), "a = 'é'\n");
        }
        assert_eq!(decode(b"a\n\xe9"), Err(EncodingError::NotUtf8(2)));
    }
}
