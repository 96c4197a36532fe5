//! The file descriptors that a process inherited.

use std::{os::fd::BorrowedFd, path::PathBuf};

use nix::errno::Errno;

use crate::{
    Failed, Result,
    fs::{self, Metadata},
    guard::call,
    procfs::Fields,
};

/// When `/proc` cannot list them, every number below this is tried.
const ALWAYS_SEARCHED: i32 = 4096;
/// The default of `fs.nr_open`.
const MAX_SEARCHED: i32 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Descriptor {
    pub number: i32,
    pub metadata: Option<Metadata>,
    /// The target of its symlink in `/proc/self/fd`.
    pub target: Option<PathBuf>,
    /// The id of the mount that it was opened on.
    pub mount: Option<u64>,
}

/// Lists the open file descriptors. Call it before opening anything that stays open.
pub fn inherited() -> Result<Vec<Descriptor>> {
    let numbers: Vec<i32> = match fs::list("/proc/self/fd") {
        Ok(names) => names.iter().filter_map(|name| name.to_str()?.parse().ok()).collect(),
        Err(_) => (0..table_size()?).collect(),
    };
    numbers.into_iter().filter_map(|number| describe(number).transpose()).collect()
}

/// Finds a number above every open descriptor. `select` fails on a closed descriptor within the
/// process's table, and ignores one past its end.
fn table_size() -> Result<i32> {
    let mut size = ALWAYS_SEARCHED;
    while size <= MAX_SEARCHED {
        let mut set = vec![0_u64; size as usize / 64 + 1];
        set[size as usize / 64] = 1;
        let mut no_wait = [0_i64; 2];
        let answer = call("pselect6", || {
            let (set, time) = (set.as_mut_ptr(), no_wait.as_mut_ptr());
            // SAFETY: `set` has more than `size` bits, and `time` has the layout of a `timespec`.
            Errno::result(unsafe {
                libc::syscall(libc::SYS_pselect6, size + 1, 0_usize, 0_usize, set, time, 0_usize)
            })
        });
        match answer {
            Ok(_) if describe(size)?.is_none() => return Ok(size),
            Err(failed) if !failed.is(Errno::EBADF) => return Err(failed),
            // gVisor fails on any closed descriptor, so there the table's end cannot be found.
            _ if crate::system::kernel().is_gvisor() => break,
            _ => size *= 2,
        }
    }
    Err(Failed::new("pselect6", Errno::EOVERFLOW))
}

fn describe(number: i32) -> Result<Option<Descriptor>> {
    // SAFETY: `F_GETFD` only reads a flag, and fails on a number that is not open.
    let is_open = call("fcntl", || Errno::result(unsafe { libc::fcntl(number, libc::F_GETFD) }));
    // SAFETY: the borrow is used for one `stat`, which fails cleanly on a number that is not open.
    let metadata = || fs::metadata_of(unsafe { BorrowedFd::borrow_raw(number) });
    match is_open
        .map(drop)
        .or_else(|failed| if failed.is(Errno::EBADF) { Err(failed) } else { metadata().map(drop) })
    {
        Err(failed) if failed.is(Errno::EBADF) => return Ok(None),
        other => other?,
    }
    let information = Fields::read(format!("/proc/self/fdinfo/{number}")).ok();
    Ok(Some(Descriptor {
        number,
        metadata: metadata().ok(),
        target: fs::read_link(format!("/proc/self/fd/{number}")).ok(),
        mount: information.and_then(|fields| fields.number("mnt_id")),
    }))
}

/// Whether a standard stream is the caller's controlling terminal.
pub fn has_controlling_terminal() -> Result<bool> {
    for number in 0..3 {
        let mut session: libc::pid_t = 0;
        // SAFETY: `TIOCGSID` writes one `pid_t`, and only for the controlling terminal.
        let ask =
            || Errno::result(unsafe { libc::ioctl(number, libc::TIOCGSID, &raw mut session) });
        match call("ioctl(TIOCGSID)", ask) {
            Ok(_) => return Ok(true),
            Err(failed) if failed.may_be_filter() || failed.is_fault() => return Err(failed),
            Err(_) => {}
        }
    }
    Ok(false)
}
