//! Reads a deflate stream, part by part.

use zlib_rs::{Inflate, InflateFlush, Status};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wrapping {
    None,
    Zlib,
    Gzip,
}

/// Passes on each part until `take` returns false. Returns how many bytes the stream had, or `None`
/// if it was damaged or not read to its end.
pub fn parts(
    input: &[u8],
    wrapping: Wrapping,
    take: &mut dyn FnMut(&[u8]) -> bool,
) -> Option<usize> {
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
