//! The members of tar and zip archives.

const TAR_BLOCK: usize = 512;
pub const ZIP_ENTRY: &[u8] = b"PK\x03\x04";
pub const GZIP: &[u8] = b"\x1f\x8b\x08";

pub fn is_tar(start: &[u8]) -> bool {
    start.get(257..262) == Some(b"ustar")
}

/// Gives a tar header's name, and the size of its content with and without padding.
fn tar_header(header: &[u8]) -> (&[u8], usize, usize) {
    let digits = header[124..136].iter().filter(|byte| matches!(byte, b'0'..=b'7'));
    let size = digits.fold(0, |size, digit| size * 8 + usize::from(digit - b'0'));
    let name = header[..100].split(|byte| *byte == 0).next().unwrap_or_default();
    (name, size, size.next_multiple_of(TAR_BLOCK))
}

/// The contents of a whole tar archive's members.
pub fn tar_contents(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (header, rest) = bytes.split_at_checked(TAR_BLOCK)?;
        let (_, size, padded) = tar_header(header);
        bytes = rest.get(padded..).unwrap_or_default();
        Some(&rest[..size.min(rest.len())])
    })
}

/// Follows a tar archive that comes part by part.
#[derive(Default)]
pub struct TarStream {
    header: Vec<u8>,
    /// Of the present member, with its padding.
    left: usize,
    /// Its content so far, if that is wanted.
    kept: Option<Vec<u8>>,
}

impl TarStream {
    /// `on_name` says whether it wants a member's content, which then goes to `on_content`.
    pub fn add(
        &mut self,
        mut part: &[u8],
        on_name: &mut dyn FnMut(&[u8], usize) -> bool,
        on_content: &mut dyn FnMut(Vec<u8>),
    ) {
        while !part.is_empty() {
            if self.left == 0 && self.header.len() == TAR_BLOCK {
                self.header.clear();
            }
            let wanted = if self.left > 0 { self.left } else { TAR_BLOCK - self.header.len() };
            let (taken, rest) = part.split_at(wanted.min(part.len()));
            part = rest;
            if self.left == 0 {
                self.header.extend_from_slice(taken);
                if self.header.len() == TAR_BLOCK {
                    let (name, size, padded) = tar_header(&self.header);
                    (self.left, self.kept) = (padded, on_name(name, size).then(Vec::new));
                }
                continue;
            }
            self.left -= taken.len();
            self.kept.iter_mut().for_each(|kept| kept.extend_from_slice(taken));
            if let Some(mut content) = self.kept.take_if(|_| self.left == 0) {
                content.truncate(tar_header(&self.header).1);
                on_content(content);
            }
        }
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
