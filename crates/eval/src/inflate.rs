//! Reads a deflate stream, part by part.

use zlib_rs::{Inflate, InflateFlush, Status};

pub const GZIP: &[u8] = b"\x1f\x8b\x08";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wrapping {
    None,
    Zlib,
    Gzip,
}

/// Passes on each part until `take` returns false. Returns whether all was read, with no damage.
pub fn parts(mut input: &[u8], wrapping: Wrapping, take: &mut dyn FnMut(&[u8]) -> bool) -> bool {
    while let Some(length) = stream(input, wrapping, take) {
        input = &input[length..];
        // A gzip file may have several members.
        if wrapping != Wrapping::Gzip || !input.starts_with(GZIP) {
            return true;
        }
    }
    false
}

/// Returns how many bytes the first stream had.
fn stream(input: &[u8], wrapping: Wrapping, take: &mut dyn FnMut(&[u8]) -> bool) -> Option<usize> {
    // zlib takes 16 more bits of window to mean gzip.
    let bits = if wrapping == Wrapping::Gzip { 31 } else { 15 };
    let (mut stream, mut block) = (Inflate::new(wrapping != Wrapping::None, bits), [0; 1 << 14]);
    loop {
        let (read, written) = (stream.total_in() as usize, stream.total_out());
        let status = stream.decompress(&input[read..], &mut block, InflateFlush::NoFlush).ok()?;
        take(&block[..(stream.total_out() - written) as usize]).then_some(())?;
        match status {
            Status::Ok => {}
            Status::StreamEnd => return Some(stream.total_in() as usize),
            Status::BufError => return None,
        }
    }
}
