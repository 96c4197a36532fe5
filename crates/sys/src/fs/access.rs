//! faccessat(2), and paths as C strings.

use std::{
    ffi::CStr,
    os::fd::{AsRawFd, BorrowedFd},
    path::Path,
};

use nix::{NixPath, errno::Errno, unistd::AccessFlags};

use crate::{
    Failed, Result,
    guard::{OrSibling, call},
};

/// Calls faccessat(2), which checks mode bits, ACLs and read-only mounts, but not Landlock.
pub fn access_at(dir: BorrowedFd, path: &Path, wanted: AccessFlags) -> Result<()> {
    if super::untouched(path, true)?.is_some() {
        return Ok(());
    }
    with_c_path(path, |name| access_by_name(dir, name, wanted))
}

fn access_by_name(dir: BorrowedFd, name: &CStr, wanted: AccessFlags) -> Result<()> {
    let ask = |label, number| {
        let (dir, wanted) = (dir.as_raw_fd(), wanted.bits());
        call(label, || {
            // SAFETY: `name` is a C string that outlives the call.
            Errno::result(unsafe {
                libc::syscall(number, dir, name.as_ptr(), wanted, libc::AT_EACCESS)
            })
        })
    };
    ask("faccessat2", libc::SYS_faccessat2)
        .or_sibling(|| ask("faccessat", libc::SYS_faccessat))
        .map(drop)
}

/// Passes `path` to `body` as a C string, which stays on the stack if it is short.
pub(super) fn with_c_path<T>(path: &Path, body: impl FnOnce(&CStr) -> Result<T>) -> Result<T> {
    super::reachable(path).with_nix_path(body).map_err(|errno| Failed::new("openat", errno))?
}
