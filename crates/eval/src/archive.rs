//! The members of tar and zip archives.

const TAR_BLOCK: usize = 512;
/// Where a tar header has its type, and the types whose content describes the next member.
const KIND: usize = 156;
const GNU_LONG_NAME: u8 = b'L';
const GNU_LONG_TARGET: u8 = b'K';
const PAX: u8 = b'x';
const MAX_EXTENSION: usize = 1 << 20;
pub const ZIP_ENTRY: &[u8] = b"PK\x03\x04";

/// Compressed formats that there is no room in the probe for.
const OPAQUE: [(&[u8], &str); 10] = [
    (b"\xfd7zXZ\0", "xz"),
    (b"\x28\xb5\x2f\xfd", "Zstandard"),
    (b"BZh", "bzip2"),
    (b"7z\xbc\xaf\x27\x1c", "7z"),
    (b"\x04\x22\x4d\x18", "LZ4"),
    (b"Rar!\x1a\x07", "RAR"),
    (b"PAR1", "Parquet"),
    (b"PACK\0\0\0", "a git pack with no index"),
    (b"# v2 git bundle", "a git bundle"),
    (b"# v3 git bundle", "a git bundle"),
];

pub fn opaque_format(start: &[u8]) -> Option<&'static str> {
    Some(OPAQUE.iter().find(|(magic, _)| start.starts_with(magic))?.1)
}

pub fn is_tar(start: &[u8]) -> bool {
    start.get(257..262) == Some(b"ustar")
}

/// Gives the size of a tar header's content, with and without padding.
fn tar_size(header: &[u8]) -> (usize, usize) {
    let digits = header[124..136].iter().filter(|byte| matches!(byte, b'0'..=b'7'));
    let size = digits.fold(0, |size, digit| size * 8 + usize::from(digit - b'0'));
    (size, size.next_multiple_of(TAR_BLOCK))
}

fn until_nul(field: &[u8]) -> &[u8] {
    field.split(|byte| *byte == 0).next().unwrap_or_default()
}

/// The contents of a whole tar archive's members.
pub fn tar_contents(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (header, rest) = bytes.split_at_checked(TAR_BLOCK)?;
        let (size, padded) = tar_size(header);
        bytes = rest.get(padded..).unwrap_or_default();
        Some(&rest[..size.min(rest.len())])
    })
}

pub struct Member<'a> {
    pub name: &'a [u8],
    /// As much of its content as was asked for.
    pub start: &'a [u8],
    pub is_whole: bool,
}

/// Follows a tar archive that comes part by part.
#[derive(Default)]
pub struct TarStream {
    header: Vec<u8>,
    /// The present member's. A long one comes in a member of its own, before it.
    name: Vec<u8>,
    /// Of the present member, with its padding.
    left: usize,
    wanted: usize,
    kept: Vec<u8>,
}

impl TarStream {
    /// `wants` says by a member's name how many of its bytes `take` needs.
    pub fn add(
        &mut self,
        mut part: &[u8],
        wants: &dyn Fn(&[u8]) -> usize,
        take: &mut dyn FnMut(Member),
    ) {
        while !part.is_empty() {
            let is_header = self.header.len() < TAR_BLOCK;
            let due = if is_header { TAR_BLOCK - self.header.len() } else { self.left };
            let (taken, rest) = part.split_at(due.min(part.len()));
            part = rest;
            if is_header {
                self.header.extend_from_slice(taken);
                if self.header.len() < TAR_BLOCK {
                    return;
                }
                self.begin(wants);
            } else {
                self.left -= taken.len();
                self.kept
                    .extend_from_slice(&taken[..taken.len().min(self.wanted - self.kept.len())]);
            }
            if self.left == 0 {
                self.end(take);
            }
        }
    }

    fn begin(&mut self, wants: &dyn Fn(&[u8]) -> usize) {
        let (size, padded) = tar_size(&self.header);
        self.left = padded;
        if matches!(self.header[KIND], GNU_LONG_NAME | GNU_LONG_TARGET | PAX) {
            self.wanted = size.min(MAX_EXTENSION);
            return;
        }
        if self.name.is_empty() {
            // GNU's headers keep other things where ustar's have a prefix.
            let prefix = if self.header[262] == 0 { &self.header[345..500] } else { &[] };
            self.name = [until_nul(prefix), until_nul(&self.header[..100])].join(&b'/');
        }
        self.wanted = size.min(wants(&self.name));
    }

    fn end(&mut self, take: &mut dyn FnMut(Member)) {
        match self.header[KIND] {
            GNU_LONG_NAME => self.name = until_nul(&self.kept).into(),
            GNU_LONG_TARGET => {}
            PAX => {
                let mut records = self.kept.split(|byte| *byte == b'\n');
                let path = records.find_map(|it| {
                    it.splitn(2, |byte| *byte == b' ').nth(1)?.strip_prefix(b"path=")
                });
                self.name = path.unwrap_or_default().into();
            }
            _ => {
                let is_whole = self.kept.len() == tar_size(&self.header).0;
                take(Member { name: &self.name, start: &self.kept, is_whole });
                self.name.clear();
            }
        }
        self.header.clear();
        self.kept.clear();
    }
}

pub struct ZipEntry<'a> {
    pub name: &'a [u8],
    pub content: ZipContent<'a>,
}

pub enum ZipContent<'a> {
    Stored(&'a [u8]),
    /// The stream starts here, and says itself where it ends.
    Deflated(&'a [u8]),
    /// It is encrypted, or compressed in another way.
    Other,
}

/// Goes by the entries' own headers, which a recovery tool would find even with no directory.
pub fn zip_entries(mut bytes: &[u8]) -> impl Iterator<Item = ZipEntry<'_>> {
    std::iter::from_fn(move || {
        let start = bytes.windows(ZIP_ENTRY.len()).position(|it| it == ZIP_ENTRY)?;
        let (header, rest) = bytes[start..].split_first_chunk::<30>()?;
        let field = |at: usize| usize::from(u16::from_le_bytes([header[at], header[at + 1]]));
        let (name, data) = (rest.get(..field(26))?, rest.get(field(26) + field(28)..)?);
        // The size is 0 if it follows the data, and too large if it is in an extra field.
        let stored = data.get(..field(18) | field(20) << 16).unwrap_or_default();
        bytes = &data[stored.len()..];
        let content = match (field(6) & 1, field(8)) {
            (0, 0) => ZipContent::Stored(stored),
            (0, 8) => ZipContent::Deflated(data),
            _ => ZipContent::Other,
        };
        Some(ZipEntry { name, content })
    })
}
