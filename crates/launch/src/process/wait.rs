//! Blocking calls that end at a deadline or on a signal: reads of a FIFO or a hung mount, and DNS.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{
        atomic::{AtomicBool, Ordering},
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use super::bounded::{Resolver, Unresolved};

/// How often the flag that cancels is read.
const POLL: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub struct Wait<'a> {
    pub deadline: Instant,
    pub cancel: &'a AtomicBool,
}

/// Why a call was given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Abandoned {
    #[error("it did not answer in time")]
    TimedOut,
    #[error("interrupted")]
    Cancelled,
}

impl From<Abandoned> for io::Error {
    fn from(why: Abandoned) -> Self {
        match why {
            Abandoned::TimedOut => Self::new(io::ErrorKind::TimedOut, why),
            Abandoned::Cancelled => Self::new(io::ErrorKind::Interrupted, why),
        }
    }
}

impl<'a> Wait<'a> {
    pub fn new(timeout: Duration, cancel: &'a AtomicBool) -> Self {
        Self { deadline: Instant::now() + timeout, cancel }
    }

    /// Resolves a path's symbolic links. `None` if it leads nowhere.
    pub fn canonicalize(self, path: &Path) -> Result<Option<PathBuf>, Abandoned> {
        // A resolver gives each lookup a quarter of its time.
        let time = self.deadline.saturating_duration_since(Instant::now()) * 4;
        match Resolver::new(time, self.cancel).likely_path(path) {
            Ok(real) => Ok(Some(real)),
            Err(Unresolved::TimedOut) => Err(Abandoned::TimedOut),
            Err(Unresolved::Cancelled) => Err(Abandoned::Cancelled),
            Err(_) => Ok(None),
        }
    }

    /// Runs `call` once the path's file system has answered. A thread that a FUSE server has left
    /// waiting would keep this process from exiting, so a child process asks first.
    pub fn on_path<T: Send + 'static>(
        self,
        path: &Path,
        call: impl FnOnce(&Path) -> T + Send + 'static,
    ) -> Result<T, Abandoned> {
        self.canonicalize(path)?;
        let path = path.to_owned();
        self.run(move || call(&path))
    }

    /// Runs `call` in a thread, which is left behind if it takes too long.
    pub fn run<T, F>(self, call: F) -> Result<T, Abandoned>
    where
        T: Send + 'static,
        F: FnOnce() -> T + Send + 'static,
    {
        let ((to_worker, calls), (to_caller, answers)) = (mpsc::channel::<F>(), mpsc::channel());
        let work = move || calls.recv().map(|call| drop(to_caller.send(call())));
        // `audit local` may run where no thread can be made.
        let Ok(worker) = thread::Builder::new().spawn(work) else { return Ok(call()) };
        let _ = to_worker.send(call);
        loop {
            match answers.recv_timeout(POLL) {
                Ok(answer) => return Ok(answer),
                Err(RecvTimeoutError::Disconnected) => std::panic::resume_unwind(
                    worker.join().expect_err("only a panic sends nothing"),
                ),
                _ if self.cancel.load(Ordering::Relaxed) => return Err(Abandoned::Cancelled),
                _ if Instant::now() > self.deadline => return Err(Abandoned::TimedOut),
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_blocks_is_given_up() {
        let (never, now) = (AtomicBool::new(false), AtomicBool::new(true));
        let block = || loop {
            thread::park();
        };
        let long = Duration::from_secs(600);
        assert_eq!(Wait::new(Duration::ZERO, &never).run::<(), _>(block), Err(Abandoned::TimedOut));
        assert_eq!(Wait::new(long, &now).run::<(), _>(block), Err(Abandoned::Cancelled));
        assert_eq!(Wait::new(long, &never).run(|| 7), Ok(7));
    }
}
