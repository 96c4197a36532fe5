//! Drops what changes when a text is saved on Windows, indented anew, or quoted in JSON or CSV:
//! white space, the zeros and marks of UTF-16, double quotes, and escapes.

#[derive(Clone, Copy, Default)]
pub(super) enum Filter {
    #[default]
    Plain,
    /// After a backslash.
    Escape,
    /// Within `\uXXXX`, with the number of digits so far and their value.
    Unicode(u8, u32),
}

impl Filter {
    /// Appends the significant bytes of the next part of a text.
    pub fn add(&mut self, text: &[u8], kept: &mut Vec<u8>) {
        kept.reserve(text.len());
        for &byte in text {
            *self = match (*self, byte) {
                (Self::Plain, b'#'..=b'[' | b']'..=0xfd) => {
                    kept.push(byte);
                    continue;
                }
                (_, 0) => continue,
                (_, b'\\') => Self::Escape,
                (Self::Escape, b'n' | b'r' | b't') => Self::Plain,
                (Self::Escape, b'u') => Self::Unicode(0, 0),
                (Self::Unicode(count, value), _) if let Some(digit) = hex(byte) => match count {
                    3 => keep_character(value << 4 | digit, kept),
                    _ => Self::Unicode(count + 1, value << 4 | digit),
                },
                _ => keep(&[byte], kept),
            };
        }
    }
}

pub(super) fn of(text: &[u8]) -> Vec<u8> {
    let mut kept = Vec::new();
    Filter::default().add(text, &mut kept);
    kept
}

fn hex(byte: u8) -> Option<u32> {
    char::from(byte).to_digit(16)
}

/// Half of a surrogate pair is no character, and is dropped.
fn keep_character(value: u32, kept: &mut Vec<u8>) -> Filter {
    keep(char::from_u32(value).unwrap_or(' ').encode_utf8(&mut [0; 4]).as_bytes(), kept)
}

fn keep(bytes: &[u8], kept: &mut Vec<u8>) -> Filter {
    kept.extend(bytes.iter().filter(|byte| !matches!(byte, 0..=b' ' | b'"' | b'\\' | 0xfe..)));
    Filter::Plain
}
