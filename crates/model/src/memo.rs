//! What a scan has learnt of an image's directories, for a later audit of that image to start from.
//!
//! A memo is a line: a key of all that bears on the scan, and the scan's result with a checksum.
//! The probe sends new ones with its records, and finds old ones at the end of its own file.

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use serde::{Deserialize, Serialize};

/// Of all the memos of one image.
pub const MAX_BYTES: usize = 1 << 20;
const KEY_LENGTH: usize = 16;

/// Tells the probe that its root is an image's, in which nothing else has run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    /// How many bytes at the end of the probe's file are memos.
    pub length: usize,
    /// A directory that has changed since then is the container's own.
    pub since: crate::Stamp,
}

pub fn line(key: u64, content: &[u8]) -> String {
    let checked = [content, &checksum(key, content)].concat();
    format!("{key:016x}{}\n", STANDARD_NO_PAD.encode(checked))
}

/// The key and the content. `None` if the line is damaged.
pub fn read(line: &[u8]) -> Option<(u64, Vec<u8>)> {
    let key = key_of(line)?;
    let mut content = STANDARD_NO_PAD.decode(line.get(KEY_LENGTH..)?).ok()?;
    let sum = content.split_off(content.len().checked_sub(4)?);
    (sum == checksum(key, &content)).then_some((key, content))
}

pub fn find(lines: &[u8], key: u64) -> Option<Vec<u8>> {
    let line = lines.split(|byte| *byte == b'\n').find(|line| key_of(line) == Some(key))?;
    Some(read(line)?.1)
}

fn key_of(line: &[u8]) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(line.get(..KEY_LENGTH)?).ok()?, 16).ok()
}

fn checksum(key: u64, content: &[u8]) -> [u8; 4] {
    crc32fast::hash(&[&key.to_le_bytes(), content].concat()).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_memo_is_found_by_its_key_and_no_damaged_one_is() {
        let lines = line(1, b"one") + &line(2, b"two\0\xff");
        assert_eq!(find(lines.as_bytes(), 2).unwrap(), b"two\0\xff");
        assert_eq!(find(lines.as_bytes(), 3), None);
        let whole = line(2, b"two").trim_end().as_bytes().to_vec();
        for at in 0..whole.len() {
            let mut damaged = whole.clone();
            damaged[at] ^= 1;
            assert_eq!((read(&damaged), read(&whole[..at])), (None, None), "{at}");
        }
    }
}
