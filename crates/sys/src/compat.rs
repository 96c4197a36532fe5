//! Opening a socket through the 32-bit system calls, which any process on x86_64 may make.
//!
//! `socketcall` takes its arguments from memory, where a seccomp filter cannot read them. So a
//! filter that refuses one address family to `socket` may not cover it. The socket is only closed.

use nix::errno::Errno;

use crate::{Cause, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Crypto,
    Vsock,
}

/// Opens a socket and closes it. Gives the name of the call that worked, or `None` if every 32-bit
/// call is refused or missing. As with `socket`, the kernel may load the family's module.
pub fn open_socket(family: Family) -> Result<Option<&'static str>> {
    let kind = match family {
        Family::Crypto => libc::SOCK_SEQPACKET,
        Family::Vsock => libc::SOCK_STREAM,
    };
    first_call(family, kind | libc::SOCK_CLOEXEC, None)
}

/// Tests the seccomp filter alone, with an invalid socket type. The kernel rejects that before it
/// consults an LSM or loads a module.
pub fn passes_filter(family: Family) -> Result<Option<&'static str>> {
    first_call(family, 15, Some(Errno::EINVAL))
}

fn first_call(family: Family, kind: i32, wanted: Option<Errno>) -> Result<Option<&'static str>> {
    const CLOSED: [Errno; 5] =
        [Errno::EACCES, Errno::EAFNOSUPPORT, Errno::ENODEV, Errno::ESOCKTNOSUPPORT, Errno::EINVAL];
    let mut outcome = Ok(None);
    for (name, answer) in calls::each(family, kind) {
        match answer {
            Ok(()) if wanted.is_none() => return Ok(Some(name)),
            Err(failed) if wanted.map(Cause::Errno) == Some(failed.cause) => return Ok(Some(name)),
            Err(failed) if !failed.may_be_filter() && !CLOSED.iter().any(|it| failed.is(*it)) => {
                outcome = Err(failed);
            }
            _ => {}
        }
    }
    outcome
}

/// A 64-bit process on another architecture has no such calls.
#[cfg(not(target_arch = "x86_64"))]
mod calls {
    use super::{Family, Result};

    pub fn each(_: Family, _: i32) -> impl Iterator<Item = (&'static str, Result<()>)> {
        std::iter::empty()
    }
}

#[cfg(target_arch = "x86_64")]
mod calls {
    use std::{arch::asm, ffi::c_void, num::NonZeroUsize};

    use nix::sys::{
        mman::{MapFlags, ProtFlags, mmap_anonymous, munmap},
        signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction},
    };

    use super::{Errno, Family, Result};
    use crate::{Cause, Failed, child, guard::call};

    const SOCKETCALL: u32 = 102;
    const SYS_SOCKET: u32 = 1;
    const SOCKET: u32 = 359;

    pub fn each(family: Family, kind: i32) -> impl Iterator<Item = (&'static str, Result<()>)> {
        let (domain, names) = match family {
            Family::Crypto => (libc::AF_ALG, ["socketcall(AF_ALG)", "32-bit socket(AF_ALG)"]),
            Family::Vsock => (libc::AF_VSOCK, ["socketcall(AF_VSOCK)", "32-bit socket(AF_VSOCK)"]),
        };
        let arguments = [domain as u32, kind as u32, 0];
        names.into_iter().zip([SOCKETCALL, SOCKET]).map(move |(name, number)| {
            // That the call could not be prepared is no refusal of it.
            let lost = Failed { call: name, cause: Cause::Lost };
            (name, prepared(name, number, arguments).unwrap_or(Err(lost)))
        })
    }

    /// Makes one 32-bit system call. The outer error is from `mmap` or `sigaction`.
    fn prepared(name: &'static str, number: u32, arguments: [u32; 3]) -> Result<Result<()>> {
        let size = NonZeroUsize::new(size_of_val(&arguments)).unwrap_or(NonZeroUsize::MIN);
        let protection = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        let flags = MapFlags::MAP_PRIVATE | MapFlags::MAP_32BIT;
        // SAFETY: the kernel picks the address, so no existing mapping is touched.
        let low = call("mmap", || unsafe { mmap_anonymous(None, size, protection, flags) })?;
        // SAFETY: the new mapping is writable, aligned and long enough.
        unsafe { low.cast().write(arguments) };
        let registers = match number {
            SOCKETCALL => [SYS_SOCKET, low.addr().get() as u32, 0],
            _ => arguments,
        };
        let open = || nix::unistd::close(interrupt(number, registers)?).or(Ok(()));
        // Many seccomp filters kill whoever uses another architecture's calls.
        let answer = catching_sigsegv(|| match child::available() {
            Ok(()) => child::attempt(name, open),
            Err(_) => call(name, open),
        });
        // SAFETY: nothing points into the mapping any more.
        let _ = call("munmap", || unsafe { munmap(low, size.get()) });
        answer
    }

    /// Runs `body`, and turns the SIGSEGV of a kernel without IA32 emulation into ENOSYS.
    fn catching_sigsegv<T>(body: impl FnOnce() -> T) -> Result<T> {
        extern "C" fn skip(_: i32, _: *mut libc::siginfo_t, context: *mut c_void) {
            // SAFETY: the kernel passes the interrupted context to an `SA_SIGINFO` handler.
            let registers = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs };
            // The length of `int 0x80`.
            registers[libc::REG_RIP as usize] += 2;
            registers[libc::REG_RAX as usize] = -i64::from(libc::ENOSYS);
        }
        let once = SaFlags::SA_RESETHAND;
        let handler = SigAction::new(SigHandler::SigAction(skip), once, SigSet::empty());
        // SAFETY: the handler only changes two saved registers, and `body` has no other fault.
        let set = |action| call("rt_sigaction", || unsafe { sigaction(Signal::SIGSEGV, &action) });
        let before = set(handler)?;
        let result = body();
        let _ = set(before);
        Ok(result)
    }

    fn interrupt(number: u32, [first, second, third]: [u32; 3]) -> nix::Result<i32> {
        let result: i32;
        // SAFETY: both calls only make a socket, and read at most the three words that `second`
        // points to. The compiler reserves `rbx`, so it is swapped back. Old kernels clear r8-r11.
        unsafe {
            asm!(
                "xchg rbx, rsi",
                "int 0x80",
                "xchg rbx, rsi",
                inout("rsi") u64::from(first) => _,
                inlateout("eax") number => result,
                in("ecx") second,
                in("edx") third,
                out("r8") _, out("r9") _, out("r10") _, out("r11") _,
            );
        }
        if result < 0 { Err(Errno::from_raw(-result)) } else { Ok(result) }
    }
}
