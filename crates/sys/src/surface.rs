//! Kernel attack surface that sandboxes often close. Each system call is tried with no effect.
//!
//! A control makes the same call with an argument that the kernel rejects before it checks any
//! privilege. If the control is refused too, a seccomp filter did it.

use libc::c_long;
use nix::{errno::Errno, sched::CloneFlags, unistd::ForkResult};

use crate::{
    Result, child,
    gate::{
        Argument::{Empty, Number, Root},
        Gate, Knock, NONE,
    },
    guard::{OrSibling, call},
};

/// Two kinds of propagation at once are never valid.
const SHARED_AND_PRIVATE: c_long = (libc::MS_SHARED | libc::MS_PRIVATE) as c_long;

pub const MOUNT: Gate = Gate(&[
    Knock::new("mount", libc::SYS_mount, &[Empty, Root, Empty, Number(SHARED_AND_PRIVATE)]),
    // Empty paths name nothing. The flags are valid, as gVisor checks them before the privilege.
    Knock::new("move_mount", libc::SYS_move_mount, &[NONE, Empty, NONE, Empty, Number(0)]),
]);
pub const MOUNT_CONTROL: Gate = Gate(&[Knock::new("mount", libc::SYS_mount, &[])]);

pub const MODULES: Gate = Gate(&[
    Knock::new("finit_module", libc::SYS_finit_module, &[NONE, Empty]),
    Knock::new("init_module", libc::SYS_init_module, &[Number(0), Number(0), Empty]),
]);

/// Loads a program of no instructions.
pub const BPF: Gate = Gate(&[Knock::new("bpf", libc::SYS_bpf, &[Number(5)])]);

pub const IO_URING: Gate = Gate(&[Knock::new("io_uring_setup", libc::SYS_io_uring_setup, &[])]);

pub const PERF_CONTROL: Gate = Gate(&[Knock::new(
    "perf_event_open",
    libc::SYS_perf_event_open,
    &[Number(0), Number(0), NONE, NONE, NONE],
)]);

/// Flag 4 means nothing. Flag 1 gives up faults in the kernel, which are what needs a privilege.
pub const USERFAULTFD: Gate =
    Gate(&[Knock::new("userfaultfd", libc::SYS_userfaultfd, &[Number(4)])]);
pub const USERFAULTFD_CONTROL: Gate =
    Gate(&[Knock::new("userfaultfd", libc::SYS_userfaultfd, &[Number(5)])]);

/// These need no privilege, and so are their own control.
pub const KEYRING: Gate = Gate(&[
    Knock::new("keyctl", libc::SYS_keyctl, &[]),
    Knock::new("add_key", libc::SYS_add_key, &[]),
    Knock::new("request_key", libc::SYS_request_key, &[]),
]);

/// No socket has type 15, and the kernel says so before it would load the family's module.
pub const CRYPTO_CONTROL: Gate = Gate(&[Knock::new(
    "socket(AF_ALG)",
    libc::SYS_socket,
    &[Number(libc::AF_ALG as c_long), Number(15)],
)]);

/// With no time and no zone, only the permission check is left.
pub const SET_CLOCK: Gate = Gate(&[Knock::new("settimeofday", libc::SYS_settimeofday, &[])]);
pub const SET_CLOCK_CONTROL: Gate =
    Gate(&[Knock::new("settimeofday", libc::SYS_settimeofday, &[Number(1)])]);
/// The other way to set the clock, which has no harmless form.
pub const CLOCK_SETTIME_CONTROL: Gate =
    Gate(&[Knock::new("clock_settime", libc::SYS_clock_settime, &[])]);

pub const USER_NAMESPACE_CONTROL: Gate = Gate(&[Knock::new(
    "unshare",
    libc::SYS_unshare,
    &[Number((libc::CLONE_NEWUSER | libc::CLONE_PTRACE) as c_long)],
)]);

/// `SYSLOG_ACTION_SIZE_BUFFER` needs the same permission as reading the log.
pub const KERNEL_LOG: Gate = Gate(&[Knock::new("syslog", libc::SYS_syslog, &[Number(10)])]);

/// Names no process.
pub const PTRACE_CONTROL: Gate = Gate(&[Knock::new(
    "ptrace",
    libc::SYS_ptrace,
    &[Number(libc::PTRACE_PEEKDATA as c_long), NONE],
)]);

/// Calls `unshare(CLONE_NEWUSER)` in a child, or in the caller if it cannot fork.
pub fn user_namespace() -> Result<()> {
    let unshare = || nix::sched::unshare(CloneFlags::CLONE_NEWUSER);
    if child::available().is_err() {
        return call("unshare", unshare);
    }
    child::attempt("unshare", unshare).or_sibling(|| {
        child::attempt("clone(CLONE_NEWUSER)", || match child::clone(libc::CLONE_NEWUSER)? {
            ForkResult::Child => child::exit(0),
            ForkResult::Parent { child } => nix::sys::wait::waitpid(child, None).map(drop),
        })
    })
}

/// Opens a disabled `PERF_COUNT_SW_DUMMY` counter on the caller, and closes it.
pub fn perf_event() -> Result<()> {
    const SOFTWARE: u64 = 1;
    const DUMMY: u64 = 9;
    const OFF_AND_USER_ONLY: u64 = 0b110_0001;
    let attributes: [u64; 8] = [64 << 32 | SOFTWARE, DUMMY, 0, 0, 0, OFF_AND_USER_ONLY, 0, 0];
    let counter = call("perf_event_open", || {
        // SAFETY: `attributes` has the layout and the stated size of the first `perf_event_attr`.
        Errno::result(unsafe {
            libc::syscall(libc::SYS_perf_event_open, attributes.as_ptr(), 0, -1, -1, 0_usize)
        })
    })?;
    call("close", || nix::unistd::close(counter as i32))
}

/// Calls `open_by_handle_at` with a handle type that no file system has.
pub fn file_handle() -> Result<()> {
    let handle: [u32; 4] = [8, 0xfe, 0, 0];
    let opened = call("open_by_handle_at", || {
        // SAFETY: `handle` is a `file_handle` with the eight bytes that it announces.
        Errno::result(unsafe {
            libc::syscall(
                libc::SYS_open_by_handle_at,
                libc::AT_FDCWD,
                handle.as_ptr(),
                libc::O_PATH,
            )
        })
    });
    match opened {
        Err(failed) if failed.is(Errno::ESTALE) || failed.is(Errno::EINVAL) => Ok(()),
        other => other.and_then(|file| call("close", || nix::unistd::close(file as i32))),
    }
}
