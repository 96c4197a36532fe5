//! The machine as a whole.

use std::time::Duration;

use nix::time::{ClockId, clock_gettime};
use sandaudit_model::Kernel;

use crate::{Result, guard::call};

pub struct Names {
    pub system: String,
    pub host: String,
    pub release: String,
    pub build: String,
    pub architecture: String,
}

pub fn names() -> Result<Names> {
    let names = call("uname", nix::sys::utsname::uname)?;
    let text = |name: &std::ffi::OsStr| name.to_string_lossy().into_owned();
    Ok(Names {
        system: text(names.sysname()),
        host: text(names.nodename()),
        release: text(names.release()),
        build: text(names.version()),
        architecture: text(names.machine()),
    })
}

pub fn kernel() -> Kernel {
    let clock = |id| call("clock_gettime", || clock_gettime(id)).ok();
    let booted = clock(ClockId::CLOCK_REALTIME).zip(clock(ClockId::CLOCK_BOOTTIME));
    Kernel {
        name: names().ok().map(|names| format!("{} {}", names.release, names.build)),
        booted: booted.map(|(now, uptime)| (now - uptime).tv_sec()),
    }
}

/// In bytes.
pub struct Memory {
    pub total: u64,
    pub unused: u64,
    pub swap: u64,
}

pub fn memory() -> Result<Memory> {
    let raw = call("sysinfo", nix::sys::sysinfo::sysinfo)?;
    Ok(Memory { total: raw.ram_total(), unused: raw.ram_unused(), swap: raw.swap_total() })
}

/// Sleeps if it can. `std::thread::sleep` panics when a seccomp filter refuses `nanosleep`.
pub fn pause(length: Duration) {
    let _ = call("nanosleep", || {
        pause_untraced(length);
        Ok(())
    });
}

/// Sleeps without tracing the system call, for the records themselves.
pub fn pause_untraced(length: Duration) {
    let time = nix::sys::time::TimeSpec::from_duration(length);
    // SAFETY: `time` is a valid `timespec`, and the remainder may be null.
    unsafe { libc::nanosleep(time.as_ref(), std::ptr::null_mut()) };
}
