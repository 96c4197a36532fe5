//! Feeds the matcher a file's bytes, and what is compressed in them.

use std::{os::fd::BorrowedFd, time::Instant};

use sandaudit_model::answers::{Answer, Likeness, Matcher};
use sandaudit_probe_kit::pace;
use sandaudit_sys::{Result, fs};

use crate::{
    archive::{self, Member, TarStream, ZipContent},
    git::{Decoder, Pack},
    inflate::{self, Wrapping},
};

const BLOCK: usize = 64 << 10;
/// What inflates to more than this is searched as it passes.
const MAX_HELD: usize = 8 << 20;
const MAX_DEPTH: u8 = 4;
const LARGE: &str = "an archive of over 8 MiB inside another";
/// Of a larger git pack, only the blobs of an answer's size are read.
const SMALL_PACK: usize = 2 << 20;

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
            _ if start.starts_with(inflate::GZIP) => Self::Deflate(Wrapping::Gzip),
            [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..] => Self::Deflate(Wrapping::Zlib),
            _ if start.starts_with(archive::ZIP_ENTRY) => Self::Zip,
            _ if archive::is_tar(start) => Self::Tar,
            _ => Self::Opaque(archive::opaque_format(start)?),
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
        while left > 0 && pace::has_time(self.deadline) {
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
        for part in text.chunks(BLOCK).take_while(|_| pace::has_time(self.deadline)) {
            self.matcher.add(part);
        }
        self.matcher.end();
    }

    pub fn pack(&mut self, pack: &Pack) -> Unread {
        let (mut decoder, mut blob, mut unread) = (Decoder::new(), Vec::new(), None);
        for index in 0..pack.count() {
            if !pace::has_time(self.deadline) {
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

    pub fn bytes(&mut self, bytes: &[u8], depth: u8) -> Unread {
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
            _ if depth >= MAX_DEPTH => Some("archives that are nested so deep"),
            Container::Opaque(format) => Some(format),
            Container::Deflate(wrapping) => self.deflated(bytes, wrapping, depth),
            Container::Zip => self.zip(bytes, depth),
            Container::Tar => archive::tar_contents(bytes)
                .fold(None, |unread, member| unread.or(self.bytes(member, depth + 1))),
        }
    }

    /// What is damaged is so for the code too.
    fn deflated(&mut self, bytes: &[u8], wrapping: Wrapping, depth: u8) -> Unread {
        let (mut held, mut large) = (Vec::new(), None);
        inflate::parts(bytes, wrapping, &mut |part| {
            held.extend_from_slice(part);
            if held.len() > MAX_HELD || large.is_some() {
                large.get_or_insert_with(|| Container::of(&held));
                held.chunks(BLOCK).for_each(|part| self.matcher.add(part));
                held.clear();
            }
            pace::has_time(self.deadline)
        });
        self.matcher.end();
        match large {
            None => self.bytes(&held, depth + 1),
            Some(None) => None,
            Some(Some(Container::Tar)) => self.large_tar(bytes, wrapping, depth + 1),
            Some(Some(_)) => Some(LARGE),
        }
    }

    /// Searches the members that are archives, or that may be a whole answer.
    fn large_tar(&mut self, bytes: &[u8], wrapping: Wrapping, depth: u8) -> Unread {
        let (mut tar, mut unread, deadline) = (TarStream::default(), None, self.deadline);
        let mut take = |Member { start, is_whole, .. }: Member| {
            let has_size = self.answers.iter().any(|it| it.may_be_all_of(start.len() as u64));
            let is_container = Container::of(start).is_some();
            unread = unread.or(match is_whole {
                true if is_container || has_size => self.bytes(start, depth + 1),
                false if is_container => Some(LARGE),
                _ => None,
            });
        };
        inflate::parts(bytes, wrapping, &mut |part| {
            tar.add(part, &|_| MAX_HELD, &mut take);
            pace::has_time(deadline)
        });
        unread
    }

    fn zip(&mut self, bytes: &[u8], depth: u8) -> Unread {
        let (mut unread, deadline) = (None, self.deadline);
        for entry in archive::zip_entries(bytes).take_while(|_| pace::has_time(deadline)) {
            unread = unread.or(match entry.content {
                ZipContent::Stored(content) => self.bytes(content, depth + 1),
                ZipContent::Deflated(stream) => self.deflated(stream, Wrapping::None, depth),
                ZipContent::Other => Some("a zip entry that is encrypted, or not deflated"),
            });
        }
        unread
    }
}
