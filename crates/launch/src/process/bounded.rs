//! Lookups of the user's paths that end in time, even on a hung FUSE or NFS mount.

use std::{
    os::fd::AsFd,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use nix::poll::{PollFd, PollFlags, poll};
use sandaudit_sys::{Errno, Failed, lookup::Lookup};

/// Time enough for a disk to spin up, or for an automounter.
const MAX_LOOKUP: Duration = Duration::from_secs(10);
/// How often the flag that cancels is read.
const POLL_MILLISECONDS: u8 = 50;

/// Resolves paths of the host's. Once one has answered, ordinary calls on it will too.
pub struct Resolver<'a> {
    each: Duration,
    deadline: Instant,
    cancel: &'a AtomicBool,
}

#[derive(Debug, thiserror::Error)]
pub enum Unresolved {
    #[error("it does not exist")]
    Absent,
    /// A directory on the way is closed to this user. `guess` is resolved as far as that one.
    #[error("realpath failed with EACCES")]
    Forbidden { guess: PathBuf },
    #[error(transparent)]
    Failed(Failed),
    #[error("its file system did not answer in time")]
    TimedOut,
    #[error("interrupted")]
    Cancelled,
}

impl<'a> Resolver<'a> {
    /// All its lookups together take at most half of `timeout`.
    pub fn new(timeout: Duration, cancel: &'a AtomicBool) -> Self {
        Self { each: MAX_LOOKUP.min(timeout / 4), deadline: Instant::now() + timeout / 2, cancel }
    }

    /// The absolute path without its symbolic links.
    pub fn real_path(&self, path: &Path) -> Result<PathBuf, Unresolved> {
        match self.answered(&[], path)?.finish() {
            Ok(real) => Ok(real),
            Err(failed) if failed.is_absent() => Err(Unresolved::Absent),
            Err(failed) if failed.is(Errno::EACCES) => match path.parent().zip(path.file_name()) {
                Some((parent, name)) => {
                    let parent = self.likely_path(&Path::new(".").join(parent))?;
                    Err(Unresolved::Forbidden { guess: parent.join(name) })
                }
                None => Err(Unresolved::Failed(failed)),
            },
            Err(failed) => Err(Unresolved::Failed(failed)),
        }
    }

    /// Whether the file systems of all these answer. It takes one process, and not one for each.
    pub fn all_answer(&self, paths: &[&Path]) -> bool {
        self.answered(paths, Path::new("/")).is_ok_and(|lookup| lookup.finish().is_ok())
    }

    fn answered(&self, earlier: &[&Path], path: &Path) -> Result<Lookup, Unresolved> {
        let lookup = Lookup::start(earlier, path).map_err(Unresolved::Failed)?;
        let deadline = self.deadline.min(Instant::now() + self.each);
        let mut answer = [PollFd::new(lookup.as_fd(), PollFlags::POLLIN)];
        while poll(&mut answer, POLL_MILLISECONDS) != Ok(1) {
            if self.cancel.load(Ordering::Relaxed) {
                return Err(Unresolved::Cancelled);
            }
            if Instant::now() > deadline {
                return Err(Unresolved::TimedOut);
            }
        }
        Ok(lookup)
    }

    /// As [`Self::real_path`], but what lies in a directory that is closed to this user is taken as written. An
    /// engine that runs as root can mount it all the same.
    pub fn likely_path(&self, path: &Path) -> Result<PathBuf, Unresolved> {
        match self.real_path(path) {
            Err(Unresolved::Forbidden { guess }) => Ok(guess),
            other => other,
        }
    }
}
