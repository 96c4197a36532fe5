//! Bounds the command's own waits for files by `--timeout` and by Ctrl-C.

use std::{
    io,
    path::Path,
    sync::{Arc, LazyLock, OnceLock, atomic::AtomicBool},
    time::Duration,
};

use sandaudit_launch::process::wait::Wait;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// `--timeout`, for the commands that have it. The others may wait for a paste, or for an audit in a pipe.
pub static TIMEOUT: OnceLock<Duration> = OnceLock::new();
/// A signal's handler stays for the life of the process, so every later wait reads this flag.
static CANCEL: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on, a signal sets the returned flag and does not end the process.
pub fn catch_signals() -> io::Result<Arc<AtomicBool>> {
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, CANCEL.clone())?;
    }
    Ok(CANCEL.clone())
}

/// Runs `call` on a path that may be a FIFO, or on a hung mount.
pub fn on_path<T: Send + 'static>(
    path: &Path,
    call: impl FnOnce(&Path) -> T + Send + 'static,
) -> io::Result<T> {
    Ok(wait().on_path(path, call)?)
}

/// Fails if the path's file system does not answer.
pub fn reach(path: &Path) -> io::Result<()> {
    Ok(wait().canonicalize(path).map(drop)?)
}

/// Whether an error is that of a wait that was given up, and so no mistake in the arguments.
pub fn is_abandoned(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::TimedOut | io::ErrorKind::Interrupted)
}

fn wait() -> Wait<'static> {
    Wait::new(TIMEOUT.get().copied().unwrap_or(Duration::from_secs(u32::MAX.into())), &CANCEL)
}
