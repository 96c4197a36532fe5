//! The calls that go straight to the kernel. The guard in `untouched` is built from them.

use std::{
    ffi::{CString, OsStr},
    os::{
        fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd},
        unix::ffi::OsStrExt,
    },
    path::{Path, PathBuf},
};

use nix::{
    errno::Errno,
    fcntl::{AT_FDCWD as CWD, OFlag},
};

use super::{
    inode::{self, Kind},
    working::reachable,
};
use crate::{
    Failed, Result,
    guard::{OrSibling, call},
};

/// As many as the kernel follows.
pub(super) const MAX_LINKS: usize = 40;

pub const NAMES_BLOCK: usize = 16384;

pub(super) fn open_unchecked(dir: BorrowedFd, path: &Path, flags: OFlag) -> Result<OwnedFd> {
    let name = c_path(path)?;
    let dir = dir.as_raw_fd();
    let flags = (flags | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK | OFlag::O_NOCTTY).bits();
    let creates = flags & libc::O_CREAT != 0 || flags & libc::O_TMPFILE == libc::O_TMPFILE;
    let mode = if creates { 0o600 } else { 0 };
    let opened = call("openat", || {
        // SAFETY: `name` is a C string that outlives the call.
        Errno::result(unsafe { libc::syscall(libc::SYS_openat, dir, name.as_ptr(), flags, mode) })
    });
    #[cfg(target_arch = "x86_64")]
    let opened = match opened {
        opened if dir == libc::AT_FDCWD => opened.or_sibling(|| {
            call("open", || {
                // SAFETY: `name` is a C string that outlives the call.
                Errno::result(unsafe { libc::syscall(libc::SYS_open, name.as_ptr(), flags, mode) })
            })
        }),
        opened => opened,
    };
    let descriptor = opened.or_sibling(|| {
        let how: [u64; 3] = [flags as u64, mode, 0];
        call("openat2", || {
            // SAFETY: `how` has the layout and the stated size of the first `struct open_how`.
            Errno::result(unsafe {
                libc::syscall(libc::SYS_openat2, dir, name.as_ptr(), how.as_ptr(), 24_usize)
            })
        })
    })?;
    // SAFETY: the kernel has just returned this descriptor, and nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor as RawFd) })
}

/// Reads the next names into `block`, each with its type.
/// That is [`Kind::Anonymous`] if the file system gives none.
#[doc(hidden)]
pub fn next_entries_in<'a>(
    dir: BorrowedFd,
    block: &'a mut [u8; NAMES_BLOCK],
) -> Result<Option<impl Iterator<Item = (&'a OsStr, Kind)> + use<'a>>> {
    let mut fetch = |name, number| {
        call(name, || {
            // SAFETY: the kernel writes at most `block.len()` bytes.
            Errno::result(unsafe {
                libc::syscall(number, dir.as_raw_fd(), block.as_mut_ptr(), block.len())
            })
        })
    };
    // The two layouts differ only in whether the type is before the name or at the end.
    let fetched = fetch("getdents64", libc::SYS_getdents64).map(|length| (length, 19));
    #[cfg(target_arch = "x86_64")]
    let fetched = fetched.or_sibling(|| Ok((fetch("getdents", libc::SYS_getdents)?, 18)));
    let (length, name_start) = fetched?;
    let mut rest = &block[..length as usize];
    let names = std::iter::from_fn(move || {
        let size = usize::from(u16::from_ne_bytes(rest.get(16..18)?.try_into().ok()?));
        let field = rest.get(name_start..size)?;
        let kind = rest.get(if name_start == 19 { 18 } else { size - 1 })?;
        let kind = inode::kind(u32::from(*kind) << 12);
        rest = &rest[size..];
        Some((OsStr::from_bytes(field.split(|byte| *byte == 0).next()?), kind))
    });
    Ok((length > 0).then(|| names.filter(|(name, _)| *name != "." && *name != "..")))
}

pub fn read_link(path: impl AsRef<Path>) -> Result<PathBuf> {
    let path = &*reachable(path.as_ref());
    let target = call("readlink", || nix::fcntl::readlink(path))
        .or_sibling(|| call("readlinkat", || nix::fcntl::readlinkat(CWD, path)))?;
    Ok(target.into())
}

pub(super) fn is_kernel_path(path: &Path) -> bool {
    path.starts_with("/proc") || path.starts_with("/sys")
}

pub(crate) fn c_path(path: &Path) -> Result<CString> {
    CString::new(reachable(path).as_os_str().as_bytes())
        .map_err(|_| Failed::new("openat", Errno::EINVAL))
}
