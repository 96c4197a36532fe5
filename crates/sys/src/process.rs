//! The probe's own process: its name, signals and resource limits.

use std::{
    ffi::{CString, c_void},
    num::NonZeroUsize,
    ptr::NonNull,
};

use nix::{
    errno::Errno,
    sys::{
        mman::{MapFlags, ProtFlags},
        resource::{RLIM_INFINITY, getrlimit, setrlimit},
        signal::{SigHandler, SigSet, SigmaskHow, Signal},
    },
    unistd::Pid,
};

use crate::{
    Result, child,
    guard::{OrSibling, call},
};

pub use nix::sys::resource::Resource as Limit;

pub use crate::pid::own_id;

/// Resets inherited signal dispositions that would break the probe, and disables core files.
pub fn prepare() {
    for (signal, handler) in [
        (Signal::SIGCHLD, SigHandler::SigDfl),
        (Signal::SIGXFSZ, SigHandler::SigIgn),
        (Signal::SIGPIPE, SigHandler::SigIgn),
    ] {
        // SAFETY: none of these handlers runs any code of ours.
        let _ = call("rt_sigaction", || unsafe { nix::sys::signal::signal(signal, handler) });
    }
    // One byte is too small for a file, and is the value that also stops a dump to a pipe.
    let _ = call("setrlimit", || setrlimit(Limit::RLIMIT_CORE, 1, 1));
}

/// Clears `PR_SET_DUMPABLE`, which also closes the process's `/proc` directory to others.
pub fn forbid_dumps() {
    let _ = call("prctl(PR_SET_DUMPABLE)", || nix::sys::prctl::set_dumpable(false));
}

pub fn set_name(name: &str) {
    if let Ok(name) = CString::new(name) {
        let _ = call("prctl(PR_SET_NAME)", || nix::sys::prctl::set_name(&name));
    }
}

/// Blocks SIGINT, SIGTERM, SIGHUP and SIGQUIT until `body` returns.
pub fn uninterrupted<T>(body: impl FnOnce() -> T) -> T {
    let held =
        SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT]);
    let before = call("rt_sigprocmask", || held.thread_swap_mask(SigmaskHow::SIG_BLOCK));
    let result = body();
    if let Ok(before) = before {
        let _ = call("rt_sigprocmask", || before.thread_set_mask());
    }
    result
}

/// Calls `kill` with signal 0, which checks permission and sends nothing.
pub fn may_signal(process: u32) -> Result<()> {
    call("kill", || nix::sys::signal::kill(Pid::from_raw(process as i32), None)).or_sibling(|| {
        // SAFETY: `tkill` takes only integers.
        call("tkill", || Errno::result(unsafe { libc::syscall(libc::SYS_tkill, process, 0) }))
            .map(drop)
    })
}

/// Calls `process_vm_readv` on address 0 of another process. EFAULT comes only after the ptrace
/// access check, so it means yes.
pub fn may_trace(process: u32) -> Result<()> {
    use nix::sys::uio::{RemoteIoVec, process_vm_readv};
    let (process, nowhere) = (Pid::from_raw(process as i32), [RemoteIoVec { base: 0, len: 1 }]);
    let read = || process_vm_readv(process, &mut [std::io::IoSliceMut::new(&mut [0])], &nowhere);
    match call("process_vm_readv", read) {
        Err(failed) if !failed.is(Errno::EFAULT) => Err(failed),
        _ => Ok(()),
    }
}

/// Calls `getsid`. It gives 0 for a session leader outside the PID namespace.
pub fn session() -> Result<u32> {
    call("getsid", || nix::unistd::getsid(None)).map(|leader| leader.as_raw() as u32)
}

/// Reads a hard rlimit, to which a process may raise its soft one. `None` is unlimited.
pub fn hard_limit(limit: Limit) -> Result<Option<u64>> {
    let (_, hard) = call("getrlimit", || getrlimit(limit))?;
    Ok((hard != RLIM_INFINITY).then_some(hard))
}

/// Whether `RLIMIT_NPROC` binds this process. It does not bind the host's root, nor under gVisor.
pub fn process_limit_is_enforced() -> bool {
    let forked = child::attempt("fork", || {
        setrlimit(Limit::RLIMIT_NPROC, 1, 1).map_err(|_| Errno::EINVAL)?;
        let grandchild =
            child::spawn(|| 0).map_err(|failed| failed.errno().unwrap_or(Errno::EIO))?;
        let _ = grandchild.wait();
        Ok(())
    });
    forked.is_err_and(|failed| failed.is(Errno::EAGAIN))
}

/// Reserves address space that is never backed by memory, and gives it back.
pub fn reserve_addresses(size: u64) -> Result<()> {
    Mapping::new(size as usize, ProtFlags::PROT_NONE, MapFlags::MAP_NORESERVE).map(drop)
}

/// Resident memory, freed on drop. It comes straight from `mmap`, as an allocator would make system
/// calls that nothing guards.
pub struct Touched {
    _mapping: Mapping,
}

impl Touched {
    pub fn take(size: usize) -> Result<Self> {
        let protection = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        let mapping = Mapping::new(size, protection, MapFlags::empty())?;
        // SAFETY: the new mapping is writable, and at least this long.
        unsafe { mapping.0.cast::<u8>().write_bytes(1, size) };
        Ok(Self { _mapping: mapping })
    }
}

/// A private anonymous mapping: its address and its length.
struct Mapping(NonNull<c_void>, usize);

impl Mapping {
    fn new(size: usize, protection: ProtFlags, more: MapFlags) -> Result<Self> {
        let length = NonZeroUsize::new(size).unwrap_or(NonZeroUsize::MIN);
        let flags = MapFlags::MAP_PRIVATE | more;
        let start = call("mmap", || {
            // SAFETY: the kernel picks the address, so no existing mapping is touched.
            unsafe { nix::sys::mman::mmap_anonymous(None, length, protection, flags) }
        })?;
        Ok(Self(start, length.get()))
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own, and nothing points into it.
        let _ = call("munmap", || unsafe { nix::sys::mman::munmap(self.0, self.1) });
    }
}

/// Counts the CPUs in the process's affinity mask.
pub fn processors() -> Result<u64> {
    let set = call("sched_getaffinity", || nix::sched::sched_getaffinity(Pid::from_raw(0)))?;
    Ok((0..nix::sched::CpuSet::count()).filter(|cpu| set.is_set(*cpu) == Ok(true)).count() as u64)
}
