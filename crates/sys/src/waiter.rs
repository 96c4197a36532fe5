//! A background process that only sleeps, and then exits.

use std::{
    os::fd::AsFd,
    time::{Duration, Instant},
};

use crate::{Cause, Failed, Result, child, fs, guard, net, system};

/// Its parent's pipes are among the lowest descriptors.
const DESCRIPTORS: i32 = 1024;

/// Starts the process, and returns once it sleeps. It calls `setsid` and closes its file
/// descriptors, so that no launcher waits for its output.
pub fn start(lifetime: Duration) -> Result<()> {
    let (reader, writer) = child::pipe()?;
    let begun = Instant::now();
    child::spawn(|| {
        guard::stop_tracing();
        let _ = nix::unistd::setsid();
        system::pause(Duration::from_millis(1));
        let _ = fs::write_all(writer.as_fd(), b"\n");
        for descriptor in 0..DESCRIPTORS {
            // SAFETY: this process uses no descriptor again, and exits without dropping any.
            unsafe { libc::close(descriptor) };
        }
        while let Some(left) = lifetime.checked_sub(begun.elapsed()) {
            system::pause(left);
        }
        0
    })?;
    drop(writer);
    let is_ready = net::wait_readable(reader.as_fd(), lifetime)?
        && fs::read_from(reader.as_fd(), &mut [0])? == 1;
    is_ready.then_some(()).ok_or(Failed { call: "setsid", cause: Cause::Lost })
}
