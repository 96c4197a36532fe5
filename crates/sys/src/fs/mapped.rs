//! A file's bytes, mapped read-only.

use std::os::fd::BorrowedFd;

pub use memmap2::Mmap as Mapped;

use crate::{Result, guard::call_io};

pub fn map(file: BorrowedFd) -> Result<Mapped> {
    // SAFETY: another process may change the file meanwhile. Its bytes are parsed as untrusted input
    // with checked indexing, so that can give a wrong parse or SIGBUS, and no write to memory.
    call_io("mmap", || unsafe { memmap2::MmapOptions::new().map_copy_read_only(&file) })
}
