//! File capabilities, memfds and the permission to execute.

use std::{
    os::fd::{AsRawFd, BorrowedFd, OwnedFd},
    path::Path,
};

use nix::{
    errno::Errno,
    fcntl::AtFlags,
    sys::memfd::{MFdFlags, memfd_create},
    unistd::{execve, execveat},
};

use super::c_path;
use crate::{
    Result,
    guard::{OrSibling, call},
};

/// Whether a file has the `security.capability` attribute.
pub fn has_capabilities(path: &Path) -> Result<bool> {
    let (path, name) = (c_path(path)?, c"security.capability");
    let asked = call("lgetxattr", || {
        // SAFETY: both are C strings, and with a size of zero the kernel writes nothing.
        Errno::result(unsafe {
            libc::lgetxattr(path.as_ptr(), name.as_ptr(), std::ptr::null_mut(), 0)
        })
    });
    // EOVERFLOW is for capabilities that count only in some other user namespace.
    let has_none = [Errno::ENODATA, Errno::EOPNOTSUPP, Errno::EOVERFLOW];
    match asked {
        Err(failed) if failed.is_absent() || has_none.iter().any(|it| failed.is(*it)) => Ok(false),
        asked => asked.map(|_| true),
    }
}

/// Creates a memfd, which is on no mount.
pub fn memory_file() -> Result<OwnedFd> {
    call("memfd_create", || memfd_create("sandaudit", MFdFlags::MFD_CLOEXEC))
}

/// Tests execute permission by calling `execveat` on a file that is not a program. ETXTBSY and
/// ENOEXEC come only after the permission checks, so they mean yes.
pub fn may_run(file: BorrowedFd) -> Result<()> {
    let (name, no_variables) = ([c"sandaudit"], [c""; 0]);
    let link = c_path(Path::new(&format!("/proc/self/fd/{}", file.as_raw_fd())))?;
    let Err(failed) =
        call("execveat", || execveat(file, c"", &name, &no_variables, AtFlags::AT_EMPTY_PATH))
            .or_sibling(|| call("execve", || execve(&link, &name, &no_variables)));
    if failed.is(Errno::ETXTBSY) || failed.is(Errno::ENOEXEC) { Ok(()) } else { Err(failed) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_answer_says_that_a_file_has_no_capabilities() {
        let fixture = tempfile::tempdir().unwrap();
        std::fs::write(fixture.path().join("plain"), "").unwrap();
        let ask = |name: &str| has_capabilities(&fixture.path().join(name));
        assert_eq!((ask("plain"), ask("vanished")), (Ok(false), Ok(false)));
        assert!(ask(&"x".repeat(300)).unwrap_err().is(Errno::ENAMETOOLONG));
    }
}
