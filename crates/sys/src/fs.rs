//! File system calls. If a seccomp filter blocks one, its equivalents are tried.

use std::{
    ffi::{OsStr, OsString},
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    path::{Component, Path, PathBuf},
};

use nix::errno::Errno;

use crate::{
    Failed, Result,
    guard::{OrSibling, call},
};

pub use nix::{
    fcntl::{AT_FDCWD as CWD, OFlag},
    unistd::AccessFlags,
};

mod access;
mod direct;
mod inode;
mod mapped;
mod metadata;
mod programs;
mod regular;
mod untouched;
mod working;

pub use access::access_at;
pub(crate) use direct::c_path;
#[doc(hidden)]
pub use direct::next_entries_in;
use direct::{MAX_LINKS, is_kernel_path, open_unchecked};
pub use direct::{NAMES_BLOCK, read_link};
pub use inode::{Kind, Metadata};
#[doc(hidden)]
pub use mapped::{Mapped, map};
#[doc(hidden)]
pub use metadata::{KernelFs, kernel_fs, link_count};
pub use metadata::{Volume, metadata, metadata_at, metadata_of, volume};
pub use programs::{has_capabilities, may_run, memory_file};
#[doc(hidden)]
pub use regular::{fill, open_regular};
#[doc(hidden)]
pub use untouched::{leave_untouched, list_before_lookups, untouched};
#[doc(hidden)]
pub use working::reachable;

/// Opens with `O_NONBLOCK`, `O_NOCTTY` and, where permitted, `O_NOATIME`. A new file gets mode
/// 0600.
pub fn open_at(dir: BorrowedFd, path: &Path, flags: OFlag) -> Result<OwnedFd> {
    match open_exactly(dir, path, flags | OFlag::O_NOATIME) {
        Err(failed) if failed.may_be_filter() => open_exactly(dir, path, flags),
        other => other,
    }
}

pub fn open(path: impl AsRef<Path>, flags: OFlag) -> Result<OwnedFd> {
    open_at(CWD, path.as_ref(), flags)
}

pub fn open_exactly(dir: BorrowedFd, path: &Path, flags: OFlag) -> Result<OwnedFd> {
    match untouched(path, !flags.contains(OFlag::O_NOFOLLOW))? {
        Some(_) if flags.contains(OFlag::O_DIRECTORY) => Err(Failed::new("openat", Errno::ENOTDIR)),
        Some(_) => Err(Failed::new("openat", Errno::ENXIO)),
        None => open_unchecked(dir, path, flags),
    }
}

/// Reads the whole of a regular file, as `/proc` and `/sys` files are. Opens nothing else. Fails
/// with `EFBIG` past 4 MiB, so that a part never passes for the whole.
pub fn read(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    const MAX_BYTES: usize = 4 << 20;
    let content = read_start(path.as_ref(), MAX_BYTES + 1)?;
    if content.len() > MAX_BYTES { Err(Failed::new("read", Errno::EFBIG)) } else { Ok(content) }
}

/// Reads the start of a regular file, until it has at least `enough` bytes.
pub fn read_start(path: &Path, enough: usize) -> Result<Vec<u8>> {
    match metadata(path) {
        Ok(found) if found.kind != Kind::File => return Ok(Vec::new()),
        // Without `stat`, only the kernel's own files are known not to be devices or FIFOs.
        Err(failed) if failed.is_absent() || !is_kernel_path(path) => return Err(failed),
        _ => {}
    }
    let file = open(path, OFlag::O_RDONLY)?;
    let (mut content, mut block) = (Vec::new(), [0; 4096]);
    while content.len() < enough {
        match read_from(file.as_fd(), &mut block)? {
            0 => break,
            length => content.extend_from_slice(&block[..length]),
        }
    }
    Ok(content)
}

pub fn read_text(path: impl AsRef<Path>) -> Result<String> {
    Ok(String::from_utf8_lossy(&read(path)?).into_owned())
}

pub fn read_from(file: BorrowedFd, block: &mut [u8]) -> Result<usize> {
    call("read", || nix::unistd::read(file, block)).or_sibling(|| {
        call("readv", || nix::sys::uio::readv(file, &mut [std::io::IoSliceMut::new(block)]))
    })
}

/// Calls `write` without tracing it, for the records themselves.
pub fn write_untraced(file: BorrowedFd, bytes: &[u8]) -> nix::Result<usize> {
    nix::unistd::write(file, bytes)
}

pub fn write_all(file: BorrowedFd, mut bytes: &[u8]) -> Result<()> {
    while !bytes.is_empty() {
        let written = call("write", || nix::unistd::write(file, bytes)).or_sibling(|| {
            call("writev", || nix::sys::uio::writev(file, &[std::io::IoSlice::new(bytes)]))
        })?;
        if written == 0 {
            return Err(Failed::new("write", Errno::EIO));
        }
        bytes = &bytes[written..];
    }
    Ok(())
}

/// Reads the next names from an open directory, without `.` and `..`. `None` at its end.
pub fn next_names(dir: BorrowedFd) -> Result<Option<Vec<OsString>>> {
    let mut block = [0; NAMES_BLOCK];
    Ok(next_names_in(dir, &mut block)?.map(|names| names.map(OsStr::to_owned).collect()))
}

/// Reads the next names into `block`. In musl, allocating can cost more than `getdents64`.
pub fn next_names_in<'a>(
    dir: BorrowedFd,
    block: &'a mut [u8; NAMES_BLOCK],
) -> Result<Option<impl Iterator<Item = &'a OsStr> + use<'a>>> {
    Ok(next_entries_in(dir, block)?.map(|entries| entries.map(|(name, _)| name)))
}

/// Lists all names in a directory, sorted. Fails with `EOVERFLOW` past 100,000.
pub fn list(path: impl AsRef<Path>) -> Result<Vec<OsString>> {
    let names = list_start(path.as_ref(), MAX_NAMES + 1)?;
    if names.len() > MAX_NAMES {
        Err(Failed::new("getdents64", Errno::EOVERFLOW))
    } else {
        Ok(names)
    }
}

#[doc(hidden)]
pub const MAX_NAMES: usize = 100_000;

/// Lists a directory, sorted, until it has at least `enough` names.
#[doc(hidden)]
pub fn list_start(path: &Path, enough: usize) -> Result<Vec<OsString>> {
    let dir = open(path, OFlag::O_RDONLY | OFlag::O_DIRECTORY)?;
    let mut names = Vec::new();
    while names.len() < enough
        && let Some(batch) = next_names(dir.as_fd())?
    {
        names.extend(batch);
    }
    sandaudit_model::sorting::sort_by(&mut names, Ord::cmp);
    Ok(names)
}

/// Resolves the symlinks in an absolute path. Unlike `realpath`, it never needs `/proc`.
pub fn resolve(path: &Path) -> Result<PathBuf> {
    let parts = |path: &Path| -> Vec<OsString> {
        let named = path.components().filter(|part| *part != Component::RootDir);
        named.rev().map(|part| part.as_os_str().to_owned()).collect()
    };
    let (mut resolved, mut pending, mut links) = (PathBuf::from("/"), parts(path), 0);
    while let Some(part) = pending.pop() {
        if part == ".." {
            resolved.pop();
        } else if part != "." {
            resolved.push(part);
            if metadata_at(CWD, &resolved)?.kind == Kind::Link {
                links += 1;
                if links > MAX_LINKS {
                    return Err(Failed::new("readlink", Errno::ELOOP));
                }
                let target = read_link(&resolved)?;
                resolved.pop();
                if target.is_absolute() {
                    resolved = "/".into();
                }
                pending.extend(parts(&target));
            }
        }
    }
    Ok(resolved)
}

pub fn working_folder() -> Result<PathBuf> {
    call("getcwd", nix::unistd::getcwd)
}

/// From now on, the calls of this module go through the working directory where they must.
#[doc(hidden)]
pub fn go_through_working_directory() {
    let Ok(working) = working_folder() else { return };
    if !metadata(&working).is_err_and(|failed| failed.is(Errno::EACCES)) {
        return;
    }
    let ups = std::iter::successors(Some(PathBuf::from(".")), |dir| Some(dir.join("..")));
    let reached = working.ancestors().zip(ups).take_while(|(_, up)| metadata(up).is_ok());
    if let Some((top, _)) = reached.last().filter(|(top, _)| top.parent().is_some()) {
        working::enter_at(top, &working);
    }
}

pub fn unlink_at(dir: BorrowedFd, name: &OsStr) -> Result<()> {
    let flag = nix::unistd::UnlinkatFlags::NoRemoveDir;
    call("unlinkat", || nix::unistd::unlinkat(dir, name, flag))
}

/// Sets a file's modification time to the one in `before`. A directory may be open with `O_PATH`.
pub fn restore_time(file: BorrowedFd, before: &Metadata) -> Result<()> {
    use nix::sys::{
        stat::{UtimensatFlags, futimens, utimensat},
        time::TimeSpec,
    };
    let modified = TimeSpec::new(before.modified.seconds, before.modified.nanoseconds);
    let kept = TimeSpec::UTIME_OMIT;
    call("utimensat", || match futimens(file, &kept, &modified) {
        Err(Errno::EBADF) => {
            utimensat(file, ".", &kept, &modified, UtimensatFlags::NoFollowSymlink)
        }
        other => other,
    })
}

pub fn change_mode(file: BorrowedFd, mode: u32) -> Result<()> {
    call("fchmod", || nix::sys::stat::fchmod(file, nix::sys::stat::Mode::from_bits_retain(mode)))
}

pub fn change_owner(file: BorrowedFd, owner: u32) -> Result<()> {
    call("fchown", || nix::unistd::fchown(file, Some(owner.into()), None))
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStrExt;

    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_resolve_and_loops_end() {
        let fixture = tempfile::tempdir().unwrap();
        let root = fixture.path().canonicalize().unwrap();
        std::fs::create_dir_all(root.join("usr/bin")).unwrap();
        symlink("usr/bin", root.join("bin")).unwrap();
        symlink(root.join("loop"), root.join("loop")).unwrap();
        assert_eq!(resolve(&root.join("bin/../bin")).unwrap(), root.join("usr/bin"));
        assert!(resolve(&root.join("loop")).unwrap_err().is(Errno::ELOOP));
    }

    #[test]
    fn a_directorys_time_is_restored_without_opening_it_for_reading() {
        let fixture = tempfile::tempdir().unwrap();
        let dir = open(fixture.path(), OFlag::O_PATH | OFlag::O_DIRECTORY).unwrap();
        let mut before = metadata_of(dir.as_fd()).unwrap();
        before.modified.seconds -= 1000;
        restore_time(dir.as_fd(), &before).unwrap();
        assert_eq!(metadata(fixture.path()).unwrap().modified, before.modified);
    }

    #[test]
    fn the_start_of_a_large_file_does_not_pass_for_the_whole() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(4 << 20).unwrap();
        assert_eq!(read(file.path()).unwrap().len(), 4 << 20);
        file.as_file().set_len((4 << 20) + 1).unwrap();
        assert!(read(file.path()).unwrap_err().is(Errno::EFBIG));
    }

    #[test]
    fn a_fifo_is_listed_but_not_read() {
        let fixture = tempfile::tempdir().unwrap();
        let name = OsStr::from_bytes(b"pipe\xff").to_owned();
        nix::unistd::mkfifo(&fixture.path().join(&name), nix::sys::stat::Mode::S_IRWXU).unwrap();
        assert_eq!(read(fixture.path().join(&name)).unwrap(), b"");
        assert_eq!(list(fixture.path()).unwrap(), [name]);
    }
}
