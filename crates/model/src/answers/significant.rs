//! Drops what changes when a text is saved on Windows, indented anew, quoted, split into a list of
//! lines, commented out or added by a patch.
//!
//! That is white space, the zeros and marks of UTF-16, quotes and escapes. After a quote or a line's
//! end, it is also commas and the marks `#`, `/`, `>` and `+`.

#[derive(Clone, Copy, Default)]
pub(super) struct Filter {
    escape: Escape,
    /// Something has been kept since the last quote or line's end.
    is_inside: bool,
}

#[derive(Clone, Copy, Default)]
enum Escape {
    #[default]
    None,
    Backslash,
    /// Within `\uXXXX`, with the number of digits so far and their value.
    Unicode(u8, u32),
}

impl Filter {
    /// Appends the significant bytes of the next part of a text.
    pub fn add(&mut self, text: &[u8], kept: &mut Vec<u8>) {
        kept.reserve(text.len());
        for &byte in text {
            self.escape = match (self.escape, byte) {
                (Escape::None, b'('..=b'[' | b']'..=b'~') if self.is_inside => {
                    kept.push(byte);
                    continue;
                }
                (_, 0) => continue,
                (_, b'\\') => Escape::Backslash,
                (Escape::Backslash, b'n' | b'r') => self.keep(b"\n", kept),
                (Escape::Backslash, b't') => Escape::None,
                (Escape::Backslash, b'u') => Escape::Unicode(0, 0),
                (Escape::Unicode(count, value), _) if let Some(digit) = hex(byte) => match count {
                    3 => self.keep_character(value << 4 | digit, kept),
                    _ => Escape::Unicode(count + 1, value << 4 | digit),
                },
                _ => self.keep(&[byte], kept),
            };
        }
    }

    /// Half of a surrogate pair is no character, and is dropped.
    fn keep_character(&mut self, value: u32, kept: &mut Vec<u8>) -> Escape {
        self.keep(char::from_u32(value).unwrap_or(' ').encode_utf8(&mut [0; 4]).as_bytes(), kept)
    }

    fn keep(&mut self, bytes: &[u8], kept: &mut Vec<u8>) -> Escape {
        for &byte in bytes {
            match byte {
                b'\n' | b'\r' | b'"' | b'\'' => self.is_inside = false,
                // C2 A0 is a no-break space.
                0..=b' ' | b'\\' | 0xa0 | 0xc2 | 0xfe.. => {}
                b',' | b'#' | b'/' | b'>' | b'+' if !self.is_inside => {}
                _ => {
                    kept.push(byte);
                    self.is_inside = true;
                }
            }
        }
        Escape::None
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
