//! Disposable child processes, for system calls that may kill, hang or change their caller.
//!
//! Only a single-threaded process may use these: the child does not `exec`.

use std::{
    cell::OnceCell,
    ffi::CString,
    os::fd::OwnedFd,
    path::Path,
    time::{Duration, Instant},
};

pub use nix::sys::{signal::Signal, wait::WaitStatus};
use nix::{
    errno::Errno,
    sys::wait::{WaitPidFlag, waitpid},
    unistd::{ForkResult, Pid},
};

use crate::{
    Cause, Failed, Result, gate,
    guard::{self, OrSibling, call},
};

const DEADLINE: Duration = Duration::from_secs(5);
/// A child exits with this plus its errno, apart from any status of a program that it became.
const ERRNO_BASE: i32 = 128;

pub struct Child(Pid);

/// Runs `body` in a new process, which exits with what it returns.
pub fn spawn(body: impl FnOnce() -> i32) -> Result<Child> {
    let forked = call("fork", || {
        // SAFETY: the process has one thread, so the child inherits no lock that is held.
        let forked = unsafe { nix::unistd::fork() };
        forked.inspect(|side| side.is_child().then(guard::forked).unwrap_or(()))
    })
    .or_sibling(|| call("clone", || clone(0)))?;
    match forked {
        ForkResult::Parent { child } => Ok(Child(child)),
        ForkResult::Child => exit(body()),
    }
}

/// Runs `body` in a child with `PR_SET_PDEATHSIG`, which exits with 0 if it returns `true`.
pub fn spawn_helper(body: impl FnOnce() -> bool) -> Result<Child> {
    let parent = crate::pid::own_id()?;
    spawn(|| {
        guard::stop_tracing();
        // The parent may have died before the request.
        let is_tied = nix::sys::prctl::set_pdeathsig(Signal::SIGKILL).is_ok()
            && nix::unistd::getppid().as_raw() as u32 == parent;
        if is_tied && body() { 0 } else { 1 }
    })
}

/// Forks by clone(2), with extra flags.
pub(crate) fn clone(flags: i32) -> nix::Result<ForkResult> {
    // SAFETY: with no stack and no shared memory this is `fork`, in a process with one thread.
    let id = unsafe {
        libc::syscall(libc::SYS_clone, flags | libc::SIGCHLD, 0_usize, 0_usize, 0_usize, 0_usize)
    };
    Ok(match Errno::result(id)? {
        0 => {
            guard::forked();
            ForkResult::Child
        }
        child => ForkResult::Parent { child: Pid::from_raw(child as i32) },
    })
}

/// Opens a close-on-exec pipe, and returns its read and write ends.
pub fn pipe() -> Result<(OwnedFd, OwnedFd)> {
    call("pipe2", || nix::unistd::pipe2(nix::fcntl::OFlag::O_CLOEXEC))
}

pub fn exit(status: i32) -> ! {
    // SAFETY: `_exit` has no precondition, and skips the handlers that are the parent's to run.
    unsafe { libc::_exit(status) }
}

impl Child {
    pub fn wait(self) -> Result<WaitStatus> {
        call("wait4", || waitpid(self.0, None))
    }

    /// Kills the child and waits a moment for it. One stuck in the kernel is left to `init`.
    pub fn kill(self) {
        self.send_kill();
        self.wait_for(Duration::from_secs(1));
    }

    pub fn send_kill(&self) {
        let _ = call("kill", || nix::sys::signal::kill(self.0, Signal::SIGKILL));
    }

    fn wait_for(&self, timeout: Duration) -> Option<WaitStatus> {
        let (start, mut pause) = (Instant::now(), Duration::from_micros(50));
        while start.elapsed() < timeout {
            match call("wait4", || waitpid(self.0, Some(WaitPidFlag::WNOHANG))).ok()? {
                WaitStatus::StillAlive => crate::system::pause(pause),
                status => return Some(status),
            }
            pause = (pause * 2).min(Duration::from_millis(10));
        }
        None
    }
}

/// Tests, once, that `fork` and `wait4` work here.
pub fn available() -> Result<()> {
    thread_local! {
        static AVAILABLE: OnceCell<Result<()>> = const { OnceCell::new() };
    }
    let try_one = || {
        match call("wait4", || waitpid(Pid::from_raw(i32::MAX), Some(WaitPidFlag::WNOHANG))) {
            Err(failed) if failed.may_be_filter() => return Err(failed),
            _ => {}
        }
        match spawn(|| 0)?.wait()? {
            WaitStatus::Exited(_, 0) => Ok(()),
            _ => Err(Failed { call: "fork", cause: Cause::Lost }),
        }
    };
    AVAILABLE.with(|cell| *cell.get_or_init(try_one))
}

/// Returns the error, if a seccomp filter blocks `fork`, `clone` and `clone3` alike.
pub fn forbidden() -> Option<Failed> {
    let refusal =
        available().err().filter(|failed| failed.call == "fork" && failed.may_be_filter());
    refusal.filter(|_| gate::CLONE_THREAD.is_open().is_err() && gate::CLONE3.is_open().is_err())
}

/// Runs `body` in a child. It must make only the named system call, which a SIGSYS is blamed on.
pub fn attempt(name: &'static str, body: impl FnOnce() -> nix::Result<()>) -> Result<()> {
    let lost = Failed { call: name, cause: Cause::Lost };
    available().map_err(|_| lost)?;
    let child = spawn(|| {
        guard::stop_tracing();
        body().map_or_else(|errno| ERRNO_BASE + (errno as i32).min(127), |()| 0)
    });
    let child = child.map_err(|_| lost)?;
    match child.wait_for(DEADLINE) {
        Some(WaitStatus::Exited(_, 0)) => Ok(()),
        Some(WaitStatus::Exited(_, status)) if status > ERRNO_BASE => {
            Err(Failed::new(name, Errno::from_raw(status - ERRNO_BASE)))
        }
        Some(WaitStatus::Signaled(_, Signal::SIGSYS, _)) => {
            Err(Failed { call: name, cause: Cause::Killed })
        }
        Some(_) => Err(lost),
        None => {
            child.kill();
            Err(lost)
        }
    }
}

/// Runs a program to its end, under the given name and with no environment.
pub fn execute(program: &Path, name: &str) -> Result<()> {
    let (program, name) = (crate::fs::c_path(program)?, crate::fs::c_path(Path::new(name))?);
    let no_variables: [CString; 0] = [];
    let result = attempt("execve", || {
        // Whatever the program prints must not land among the records.
        let _ = (nix::unistd::close(1), nix::unistd::close(2));
        nix::unistd::execve(&program, &[name], &no_variables).map(drop)
    });
    // The kill may have come from any call that the program made.
    match result {
        Err(Failed { cause: Cause::Killed, .. }) if gate::EXECUTE.is_open().is_ok() => Ok(()),
        other => other,
    }
}
