//! Makes a system call that a seccomp filter kills look like any other failed call.
//!
//! Each goes through [`call`] under a name. Once a run has learnt that a name ends in SIGSYS, the
//! call is not made again and fails with [`Cause::Killed`].

use std::{cell::RefCell, collections::BTreeSet, fmt, mem::ManuallyDrop};

use nix::errno::Errno;
use sandaudit_model::{Record, Resume};

pub type Result<T> = std::result::Result<T, Failed>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failed {
    pub call: &'static str,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Errno(Errno),
    /// A seccomp filter kills the caller.
    Killed,
    /// A disposable child could not be started, hung or died of something else.
    Lost,
}

impl Failed {
    pub fn new(call: &'static str, errno: Errno) -> Self {
        Self { call, cause: Cause::Errno(errno) }
    }

    pub fn errno(&self) -> Option<Errno> {
        match self.cause {
            Cause::Errno(errno) => Some(errno),
            Cause::Killed | Cause::Lost => None,
        }
    }

    pub fn is(&self, errno: Errno) -> bool {
        self.errno() == Some(errno)
    }

    /// Whether it is SIGSYS, EPERM or ENOSYS, as from a seccomp filter or from the kernel.
    /// firejail's `--protocol` makes `socket` fail with EOPNOTSUPP.
    pub fn may_be_filter(&self) -> bool {
        self.cause == Cause::Killed
            || self.is(Errno::EPERM)
            || self.is(Errno::ENOSYS)
            || self.is(Errno::EOPNOTSUPP) && self.call.starts_with("socket(")
    }

    /// Whether the call failed on a lack of resources or an I/O error, which proves nothing.
    #[doc(hidden)]
    pub fn is_fault(&self) -> bool {
        use Errno::{EAGAIN, EINTR, EIO, EMFILE, ENFILE, ENOBUFS, ENOMEM};
        self.cause == Cause::Lost
            || matches!(
                self.errno(),
                Some(EAGAIN | EINTR | EIO | EMFILE | ENFILE | ENOBUFS | ENOMEM)
            )
    }

    pub fn is_absent(&self) -> bool {
        [Errno::ENOENT, Errno::ENOTDIR, Errno::ELOOP].into_iter().any(|errno| self.is(errno))
    }
}

impl fmt::Display for Failed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cause {
            Cause::Errno(errno) => write!(formatter, "{} failed: {errno}", self.call),
            Cause::Killed => {
                write!(formatter, "a seccomp filter kills callers of {}", self.call)
            }
            Cause::Lost => {
                write!(formatter, "the child process for {} failed", self.call)
            }
        }
    }
}

impl std::error::Error for Failed {}

#[derive(Default)]
struct Guard {
    lethal: BTreeSet<String>,
    announce: Option<fn(Record)>,
    announced: BTreeSet<&'static str>,
    just_forked: bool,
}

thread_local! {
    // Setting up a destructor would itself make a system call, which nothing guards yet.
    static GUARD: RefCell<ManuallyDrop<Guard>> = RefCell::default();
}

/// Sets the system calls known to end in SIGSYS. While tracing, first uses go to `announce`.
pub fn configure(resume: &Resume, announce: fn(Record)) {
    let announce = resume.tracing.then_some(announce);
    GUARD.with_borrow_mut(|guard| {
        **guard = Guard { lethal: resume.lethal.clone(), announce, ..Guard::default() }
    });
}

/// Stops tracing in a disposable child, whose parent sees how it ends.
pub(crate) fn stop_tracing() {
    GUARD.with_borrow_mut(|guard| guard.announce = None);
}

/// Marks a new child, so that only its parent announces the return from `fork`.
pub(crate) fn forked() {
    GUARD.with_borrow_mut(|guard| guard.just_forked = true);
}

pub fn call<T>(name: &'static str, mut body: impl FnMut() -> nix::Result<T>) -> Result<T> {
    let announce = GUARD.with_borrow_mut(|guard| {
        if guard.lethal.contains(name) {
            return Err(Failed { call: name, cause: Cause::Killed });
        }
        Ok(guard.announce.filter(|_| guard.announced.insert(name)))
    })?;
    announce.inspect(|announce| announce(Record::Enter(name.to_owned())));
    let result = std::iter::repeat_with(&mut body)
        .take(8)
        .find(|result| !matches!(result, Err(Errno::EINTR)))
        .unwrap_or(Err(Errno::EINTR));
    if !GUARD.with_borrow_mut(|guard| std::mem::take(&mut guard.just_forked)) {
        announce.inspect(|announce| announce(Record::Leave));
    }
    result.map_err(|errno| Failed::new(name, errno))
}

/// As [`call`], for a system call that the standard library or `socket2` makes.
pub fn call_io<T>(name: &'static str, mut body: impl FnMut() -> std::io::Result<T>) -> Result<T> {
    let errno = |error: std::io::Error| error.raw_os_error().map_or(Errno::EIO, Errno::from_raw);
    call(name, || body().map_err(errno))
}

/// Falls back on an equivalent system call, which a seccomp filter may treat differently.
pub trait OrSibling<T> {
    fn or_sibling(self, sibling: impl FnOnce() -> Result<T>) -> Result<T>;
}

impl<T> OrSibling<T> for Result<T> {
    fn or_sibling(self, sibling: impl FnOnce() -> Result<T>) -> Result<T> {
        match self {
            Err(first) if first.may_be_filter() => {
                sibling().map_err(|second| if second.may_be_filter() { first } else { second })
            }
            other => other,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lethal_call_is_not_made_and_its_sibling_is() {
        configure(&Resume { lethal: ["first".to_owned()].into(), ..Resume::default() }, drop);
        let first = || call::<u8>("first", || panic!("this call kills"));
        assert_eq!(first().unwrap_err().cause, Cause::Killed);
        assert_eq!(first().or_sibling(|| call("second", || Ok(2))), Ok(2));
        let missing = first().or_sibling(|| call("second", || Err(Errno::ENOENT)));
        assert_eq!(missing, Err(Failed::new("second", Errno::ENOENT)));
    }
}
