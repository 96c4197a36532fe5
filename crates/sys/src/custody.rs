//! Makes a process a subreaper (`PR_SET_CHILD_SUBREAPER`), so that it reaps its descendants.
//!
//! A container's PID 1 may never reap orphans, and each would stay there as a zombie.

use std::{
    mem::MaybeUninit,
    time::{Duration, Instant},
};

use nix::{
    errno::Errno,
    sys::{
        signal::{SigSet, SigmaskHow, Signal},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
};

use crate::{guard::call, system};

const REAP_TIMEOUT: Duration = Duration::from_secs(2);

/// A subreaper. `SIGTERM` is blocked until this is dropped.
pub struct Custody {
    mask_before: SigSet,
}

impl Custody {
    /// Becomes a subreaper and blocks `SIGTERM`. `None` if `sigpending` or `sigprocmask` fails.
    pub fn take() -> Option<Self> {
        is_term_pending()?;
        let _ =
            call("prctl(PR_SET_CHILD_SUBREAPER)", || nix::sys::prctl::set_child_subreaper(true));
        let hold = || SigSet::from(Signal::SIGTERM).thread_swap_mask(SigmaskHow::SIG_BLOCK);
        Some(Self { mask_before: call("rt_sigprocmask", hold).ok()? })
    }

    pub fn is_asked_to_end(&self) -> bool {
        is_term_pending() == Some(true)
    }

    /// Reaps the remaining children, for at most two seconds.
    pub fn collect_orphans(&self) {
        let start = Instant::now();
        while start.elapsed() < REAP_TIMEOUT {
            match call("wait4", || waitpid(None, Some(WaitPidFlag::WNOHANG))) {
                Ok(WaitStatus::StillAlive) => system::pause(Duration::from_millis(1)),
                Ok(_) => {}
                Err(_) => return,
            }
        }
    }
}

impl Drop for Custody {
    fn drop(&mut self) {
        let _ = call("rt_sigprocmask", || self.mask_before.thread_set_mask());
    }
}

fn is_term_pending() -> Option<bool> {
    let mut pending = MaybeUninit::<libc::sigset_t>::zeroed();
    // SAFETY: the set is there to be written.
    call("rt_sigpending", || Errno::result(unsafe { libc::sigpending(pending.as_mut_ptr()) }))
        .ok()?;
    // SAFETY: zeroes are a valid set, and so is what the kernel wrote over them.
    Some(unsafe { libc::sigismember(pending.as_ptr(), libc::SIGTERM) } == 1)
}
