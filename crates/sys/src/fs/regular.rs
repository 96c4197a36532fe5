//! Opens a regular file, even if its name is given to a FIFO or a device meanwhile.

use std::{
    os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
    path::Path,
};

use super::{Kind, OFlag, metadata_of, open, open_at, open_exactly, read_from};
use crate::Result;

/// Opens a file for reading. `None` if it is no regular file, which is then never read.
///
/// `O_PATH` pins the inode without opening it, and `/proc` then opens that very inode. Without
/// `/proc`, a FIFO that takes the name between two calls is opened without blocking, and closed.
pub fn open_regular(dir: BorrowedFd, name: &Path) -> Result<Option<OwnedFd>> {
    let pin = open_exactly(dir, name, OFlag::O_PATH | OFlag::O_NOFOLLOW)?;
    if metadata_of(pin.as_fd())?.kind != Kind::File {
        return Ok(None);
    }
    let file = open(format!("/proc/self/fd/{}", pin.as_raw_fd()), OFlag::O_RDONLY)
        .or_else(|_| open_at(dir, name, OFlag::O_RDONLY | OFlag::O_NOFOLLOW))?;
    Ok((metadata_of(file.as_fd())?.kind == Kind::File).then_some(file))
}

/// Reads until `block` is full or the file ends, and returns what was read.
pub fn fill<'a>(file: BorrowedFd, block: &'a mut [u8]) -> Result<&'a [u8]> {
    let mut length = 0;
    while length < block.len() {
        match read_from(file, &mut block[length..])? {
            0 => break,
            more => length += more,
        }
    }
    Ok(&block[..length])
}

#[cfg(test)]
mod tests {
    use super::{super::CWD, *};

    #[test]
    fn only_a_regular_file_is_opened() {
        let fixture = tempfile::tempdir().unwrap();
        let [file, fifo, link] = ["file", "fifo", "link"].map(|name| fixture.path().join(name));
        std::fs::write(&file, "text").unwrap();
        nix::unistd::mkfifo(&fifo, nix::sys::stat::Mode::S_IRWXU).unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        assert!([fifo, link].iter().all(|path| open_regular(CWD, path).unwrap().is_none()));
        let opened = open_regular(CWD, &file).unwrap().unwrap();
        assert_eq!(fill(opened.as_fd(), &mut [0; 9]).unwrap(), b"text");
    }
}
