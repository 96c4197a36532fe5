//! System calls with arguments that the kernel must reject, to see how far they get.
//!
//! A seccomp filter runs before the kernel validates any argument, and many system calls check
//! privilege first. So the errno says whether the call is allowed, and nothing happens.

use libc::c_long;
use nix::errno::Errno;

use crate::{Failed, Result, guard::call};

/// A system call with arguments that are safe to pass: integers, null, and static strings.
#[derive(Clone, Copy)]
pub struct Knock {
    name: &'static str,
    number: c_long,
    arguments: &'static [Argument],
}

#[derive(Clone, Copy)]
pub(crate) enum Argument {
    Number(c_long),
    Empty,
    /// The path `/`.
    Root,
}

use Argument::{Empty, Number};

const AT_FDCWD: Argument = Number(libc::AT_FDCWD as c_long);
pub(crate) const NONE: Argument = Number(-1);

impl Knock {
    pub(crate) const fn new(
        name: &'static str,
        number: c_long,
        arguments: &'static [Argument],
    ) -> Self {
        Self { name, number, arguments }
    }

    /// Makes the system call. Missing arguments are zero.
    pub fn answer(&self) -> Result<()> {
        let mut values: [c_long; 6] = [0; 6];
        for (value, argument) in values.iter_mut().zip(self.arguments) {
            *value = match argument {
                Number(number) => *number,
                Empty => c"".as_ptr() as c_long,
                Argument::Root => c"/".as_ptr() as c_long,
            };
        }
        let [a, b, c, d, e, f] = values;
        // SAFETY: the only valid pointers are static strings, which no knock writes to.
        call(self.name, || Errno::result(unsafe { libc::syscall(self.number, a, b, c, d, e, f) }))
            .map(drop)
    }
}

/// Equivalent system calls, any of which gives one ability.
pub struct Gate(pub(crate) &'static [Knock]);

impl Gate {
    /// Tries each system call, and returns the first that is allowed, or else the first refusal.
    pub fn is_open(&self) -> Result<&'static str> {
        self.first(|_| false)
    }

    /// As [`Self::is_open`], but a [fault](Failed::is_fault) is an error: it proves nothing.
    #[doc(hidden)]
    pub fn works(&self) -> Result<&'static str> {
        self.first(Failed::is_fault)
    }

    fn first(&self, is_inconclusive: fn(&Failed) -> bool) -> Result<&'static str> {
        let mut refusal: Option<Failed> = None;
        for knock in self.0 {
            match knock.answer() {
                Err(failed) if failed.may_be_filter() || failed.is(Errno::EACCES) => {
                    refusal.get_or_insert(failed);
                }
                Err(failed) if is_inconclusive(&failed) => refusal = Some(failed),
                _ => return Ok(knock.name),
            }
        }
        Err(refusal.expect("a gate has a call"))
    }
}

pub const UNLINK_AT: Gate = Gate(&[Knock::new("unlinkat", libc::SYS_unlinkat, &[AT_FDCWD, Empty])]);

pub const DELETE: Gate = Gate(&[
    UNLINK_AT.0[0],
    #[cfg(target_arch = "x86_64")]
    Knock::new("unlink", libc::SYS_unlink, &[Empty]),
]);

pub const RENAME: Gate = Gate(&[
    Knock::new("renameat2", libc::SYS_renameat2, &[AT_FDCWD, Empty, AT_FDCWD, Empty]),
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    Knock::new("renameat", libc::SYS_renameat, &[AT_FDCWD, Empty, AT_FDCWD, Empty]),
    #[cfg(target_arch = "x86_64")]
    Knock::new("rename", libc::SYS_rename, &[Empty, Empty]),
]);

pub const FCHMOD: Gate = Gate(&[Knock::new("fchmod", libc::SYS_fchmod, &[NONE])]);

pub const CHANGE_MODE: Gate = Gate(&[
    Knock::new("fchmodat", libc::SYS_fchmodat, &[AT_FDCWD, Empty]),
    FCHMOD.0[0],
    #[cfg(target_arch = "x86_64")]
    Knock::new("chmod", libc::SYS_chmod, &[Empty]),
    // The same number on every architecture.
    Knock::new("fchmodat2", 452, &[AT_FDCWD, Empty]),
]);

pub const FCHOWN: Gate = Gate(&[Knock::new("fchown", libc::SYS_fchown, &[NONE, NONE, NONE])]);

pub const CHANGE_OWNER: Gate = Gate(&[
    Knock::new("fchownat", libc::SYS_fchownat, &[AT_FDCWD, Empty, NONE, NONE]),
    FCHOWN.0[0],
    #[cfg(target_arch = "x86_64")]
    Knock::new("chown", libc::SYS_chown, &[Empty, NONE, NONE]),
    #[cfg(target_arch = "x86_64")]
    Knock::new("lchown", libc::SYS_lchown, &[Empty, NONE, NONE]),
]);

pub const EXECUTE: Gate = Gate(&[
    Knock::new("execve", libc::SYS_execve, &[Empty]),
    Knock::new("execveat", libc::SYS_execveat, &[AT_FDCWD, Empty]),
]);

pub const STAT: Gate = Gate(&[
    Knock::new("newfstatat", libc::SYS_newfstatat, &[AT_FDCWD, Empty]),
    Knock::new("statx", libc::SYS_statx, &[AT_FDCWD, Empty]),
    Knock::new("fstat", libc::SYS_fstat, &[NONE]),
    #[cfg(target_arch = "x86_64")]
    Knock::new("stat", libc::SYS_stat, &[Empty]),
    #[cfg(target_arch = "x86_64")]
    Knock::new("lstat", libc::SYS_lstat, &[Empty]),
]);

pub const SET_TIMES: Gate =
    Gate(&[Knock::new("utimensat", libc::SYS_utimensat, &[AT_FDCWD, Empty])]);

/// `reboot` checks for `CAP_SYS_BOOT`, and only then that its magic numbers are wrong.
pub const REBOOT: Gate = Gate(&[Knock::new("reboot", libc::SYS_reboot, &[])]);

/// Sharing signal handlers without memory is never valid, so no process starts.
pub const CLONE_THREAD: Gate = Gate(&[Knock::new(
    "clone(CLONE_THREAD)",
    libc::SYS_clone,
    &[Number((libc::CLONE_THREAD | libc::CLONE_SIGHAND) as c_long)],
)]);

pub const CLONE3: Gate = Gate(&[Knock::new("clone3", libc::SYS_clone3, &[])]);

/// An empty CPU set is never valid.
pub const SET_AFFINITY: Gate =
    Gate(&[Knock::new("sched_setaffinity", libc::SYS_sched_setaffinity, &[])]);

/// tokio panics if this is blocked.
pub const EPOLL_WAIT: Gate = Gate(&[Knock::new("epoll_pwait", libc::SYS_epoll_pwait, &[NONE])]);

pub const GET_RANDOM: Gate = Gate(&[Knock::new("getrandom", libc::SYS_getrandom, &[])]);
