//! Looks a path up in a child process, for the host.
//!
//! A FUSE request that the server has read and never answers leaves its caller in a sleep that
//! no signal ends. A thread in that state keeps its whole process from exiting, so the caller must
//! be a process of its own that holds none of the parent's descriptors.

use std::{
    ffi::{CStr, CString, OsStr},
    fs::File,
    io::Read,
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd},
        unix::ffi::OsStrExt,
    },
    path::{Path, PathBuf},
};

use nix::{
    errno::Errno,
    sys::{
        signal::{Signal, kill},
        wait::{WaitPidFlag, waitpid},
    },
    unistd::{ForkResult, Pid},
};

use crate::{Failed, Result, child, fs};

/// A lookup under way. Its descriptor turns readable when it has an answer, and dropping it
/// abandons the child.
pub struct Lookup {
    child: Pid,
    answer: File,
}

impl Lookup {
    /// Looks up `earlier` first. An answer then shows that none of them hangs.
    pub fn start(earlier: &[&Path], path: &Path) -> Result<Self> {
        let earlier = earlier.iter().map(|it| fs::c_path(it)).collect::<Result<Vec<_>>>()?;
        let (path, (answer, to_parent)) = (fs::c_path(path)?, child::pipe()?);
        // SAFETY: the child calls only the C library, which makes its own locks safe over a fork.
        match unsafe { nix::unistd::fork() }.map_err(|errno| Failed::new("fork", errno))? {
            ForkResult::Parent { child } => Ok(Self { child, answer: answer.into() }),
            ForkResult::Child => look_up(&earlier, &path, to_parent.as_raw_fd()),
        }
    }

    /// Waits for the child, and returns the path with its symlinks resolved.
    pub fn finish(mut self) -> Result<PathBuf> {
        let mut bytes = Vec::new();
        let _ = self.answer.read_to_end(&mut bytes);
        let _ = waitpid(self.child, None);
        self.child = Pid::from_raw(0);
        match bytes.split_first() {
            Some((0, path)) => Ok(OsStr::from_bytes(path).into()),
            Some((errno, _)) => Err(Failed::new("realpath", Errno::from_raw((*errno).into()))),
            None => Err(Failed::new("realpath", Errno::EIO)),
        }
    }
}

impl AsFd for Lookup {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.answer.as_fd()
    }
}

impl Drop for Lookup {
    fn drop(&mut self) {
        if self.child.as_raw() != 0 {
            let _ = kill(self.child, Signal::SIGKILL);
            let _ = waitpid(self.child, Some(WaitPidFlag::WNOHANG));
        }
    }
}

/// Writes one byte of errno, and after a zero the real path.
fn look_up(earlier: &[CString], path: &CStr, to_parent: i32) -> ! {
    // SAFETY: no descriptor that is replaced or closed here is used again, as the process ends
    // without unwinding.
    unsafe { libc::dup2(to_parent, 0) };
    // `close_range` came with Linux 5.9. The standard streams are what a reader waits on.
    for stream in [1, 2] {
        // SAFETY: as above.
        unsafe { libc::close(stream) };
    }
    // SAFETY: as above.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };

    earlier.iter().for_each(|path| _ = nix::sys::stat::stat(path.as_c_str()));
    let mut answer = [0_u8; 1 + libc::PATH_MAX as usize];
    // SAFETY: `realpath` writes at most `PATH_MAX` bytes, the last of them a zero.
    let has_failed =
        unsafe { libc::realpath(path.as_ptr(), answer[1..].as_mut_ptr().cast()) }.is_null();
    let real = CStr::from_bytes_until_nul(&answer[1..]).unwrap_or_default();
    let length = 1 + real.count_bytes();
    // The root of a mount resolves with no word from its server, which `stat` asks.
    if has_failed || nix::sys::stat::stat(real).is_err() {
        answer[0] = Errno::last_raw() as u8;
    }
    // SAFETY: `length` is within `answer`.
    unsafe { libc::write(0, answer.as_ptr().cast(), length) };
    child::exit(0)
}
