//! Feeds the matcher a file's bytes, and what is compressed in them.

use std::{os::fd::BorrowedFd, time::Instant};

use sandaudit_model::answers::{Answer, Likeness, Matcher};
use sandaudit_sys::{Result, fs};

use crate::{
    git::{Decoder, Pack},
    inflate::{self, Wrapping},
};

const BLOCK: usize = 64 << 10;
/// What inflates to more than this is searched as it passes, and is not unpacked further.
const MAX_HELD: usize = 8 << 20;
const MAX_DEPTH: u8 = 4;
/// Of a larger git pack, only the blobs of an answer's size are read.
const SMALL_PACK: usize = 2 << 20;
const ZIP_ENTRY: &[u8] = b"PK\x03\x04";
const TAR_BLOCK: usize = 512;

/// Compressed formats that there is no room in the probe for.
const OPAQUE: [(&[u8], &str); 9] = [
    (b"\xfd7zXZ\0", "xz"),
    (b"\x28\xb5\x2f\xfd", "Zstandard"),
    (b"BZh", "bzip2"),
    (b"7z\xbc\xaf\x27\x1c", "7z"),
    (b"\x04\x22\x4d\x18", "LZ4"),
    (b"Rar!\x1a\x07", "RAR"),
    (b"PAR1", "Parquet"),
    (b"PACK\0\0\0", "a git pack with no index"),
    (b"# v2 git bundle", "a git bundle"),
];

/// The format of a part that could not be searched.
pub type Unread = Option<&'static str>;

pub struct Reader<'a> {
    pub deadline: Instant,
    answers: &'a [Answer],
    matcher: Matcher<'a>,
    block: Vec<u8>,
}

enum Container {
    Deflate(Wrapping),
    Zip,
    Tar,
    Opaque(&'static str),
}

impl Container {
    fn of(start: &[u8]) -> Option<Self> {
        Some(match start {
            [0x1f, 0x8b, 8, ..] => Self::Deflate(Wrapping::Gzip),
            [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..] => Self::Deflate(Wrapping::Zlib),
            _ if start.starts_with(ZIP_ENTRY) => Self::Zip,
            _ if start.get(257..262) == Some(b"ustar") => Self::Tar,
            _ => Self::Opaque(OPAQUE.iter().find(|(magic, _)| start.starts_with(magic))?.1),
        })
    }
}

impl<'a> Reader<'a> {
    pub fn new(answers: &'a [Answer], deadline: Instant) -> Self {
        Self { deadline, answers, matcher: Matcher::new(answers), block: vec![0; BLOCK] }
    }

    pub fn take(&mut self) -> Option<(Likeness, &'a Answer)> {
        self.matcher.take()
    }

    /// Searches a file. A compiled program is read only if it `has_size` of an answer.
    pub fn file(&mut self, file: BorrowedFd, size: u64, has_size: bool) -> Result<Unread> {
        let mut left = size as usize;
        while left > 0 && Instant::now() < self.deadline {
            let part = fs::fill(file, &mut self.block[..left.min(BLOCK)])?;
            let is_start = left == size as usize;
            if part.is_empty() || is_start && !has_size && part.starts_with(b"\x7fELF") {
                break;
            }
            if is_start && Container::of(part).is_some() {
                return Ok(self.bytes(&fs::map(file)?, 0));
            }
            self.matcher.add(part);
            left -= part.len();
        }
        Ok(None)
    }

    pub fn text(&mut self, text: &[u8]) {
        for part in text.chunks(BLOCK).take_while(|_| Instant::now() < self.deadline) {
            self.matcher.add(part);
        }
        self.matcher.end();
    }

    pub fn pack(&mut self, pack: &Pack) -> Unread {
        let (mut decoder, mut blob, mut unread) = (Decoder::new(), Vec::new(), None);
        for index in 0..pack.count() {
            if Instant::now() > self.deadline {
                break;
            }
            let is_due = |size| {
                pack.size() < SMALL_PACK || self.answers.iter().any(|it| it.may_be_all_of(size))
            };
            match decoder.header(pack, index) {
                Some((_, size)) if !is_due(size) => {}
                Some(_) if decoder.read(pack, index, &mut blob).is_some() => {
                    unread = unread.or(self.bytes(&blob, 1))
                }
                _ => unread = Some("a damaged or very large git object"),
            }
        }
        unread
    }

    fn bytes(&mut self, bytes: &[u8], depth: u8) -> Unread {
        let Some(container) = Container::of(bytes) else {
            // A loose git object has its kind and size in front.
            let header =
                bytes.strip_prefix(b"blob ").and_then(|_| bytes.iter().position(|it| *it == 0));
            self.text(&bytes[header.unwrap_or(0)..]);
            return None;
        };
        // The answer may be the archive itself.
        self.text(bytes);
        match container {
            _ if depth == MAX_DEPTH => Some("archives that are nested so deep"),
            Container::Opaque(format) => Some(format),
            Container::Deflate(wrapping) => self.deflated(bytes, wrapping, depth),
            Container::Zip => self.zip(bytes, depth),
            Container::Tar => self.tar(bytes, depth),
        }
    }

    fn deflated(&mut self, mut bytes: &[u8], wrapping: Wrapping, depth: u8) -> Unread {
        let (mut held, mut is_whole) = (Vec::new(), true);
        let mut take = |part: &[u8]| {
            held.extend_from_slice(part);
            if held.len() > MAX_HELD || !is_whole {
                held.chunks(BLOCK).for_each(|part| self.matcher.add(part));
                held.clear();
                is_whole = false;
            }
            Instant::now() < self.deadline
        };
        // A gzip file may have several members. What is damaged is so for the code too.
        while let Some(length) = inflate::parts(bytes, wrapping, &mut take)
            && wrapping == Wrapping::Gzip
        {
            bytes = &bytes[length..];
        }
        self.matcher.end();
        self.bytes(&held, depth + 1)
    }

    /// Goes by the entries' own headers, which a recovery tool would find even with no directory.
    fn zip(&mut self, bytes: &[u8], depth: u8) -> Unread {
        let (mut unread, mut at) = (None, 0);
        while let Some(gap) = bytes[at..].windows(4).position(|it| it == ZIP_ENTRY)
            && let Some(header) = bytes[at + gap..].first_chunk::<30>()
            && Instant::now() < self.deadline
        {
            let field = |at: usize| usize::from(u16::from_le_bytes([header[at], header[at + 1]]));
            at = bytes.len().min(at + gap + header.len() + field(26) + field(28));
            // The size is 0 if it follows the data, and too large if it is in an extra field.
            let stored = bytes[at..].get(..field(18) | field(20) << 16).unwrap_or_default();
            let found = match (field(6) & 1, field(8)) {
                (0, 0) => self.bytes(stored, depth + 1),
                (0, 8) => self.deflated(&bytes[at..], Wrapping::None, depth),
                _ => Some("a zip entry that is encrypted, or not deflated"),
            };
            (unread, at) = (unread.or(found), at + stored.len());
        }
        unread
    }

    fn tar(&mut self, mut bytes: &[u8], depth: u8) -> Unread {
        let mut unread = None;
        while let Some((header, rest)) = bytes.split_first_chunk::<TAR_BLOCK>() {
            let digits = header[124..136].iter().filter(|byte| matches!(byte, b'0'..=b'7'));
            let size = digits.fold(0, |size, digit| size * 8 + usize::from(digit - b'0'));
            unread = unread.or(self.bytes(&rest[..size.min(rest.len())], depth + 1));
            bytes = rest.get(size.next_multiple_of(TAR_BLOCK)..).unwrap_or_default();
        }
        unread
    }
}
