//! LSMs: AppArmor and SELinux by their labels, and Landlock by counting its layers.

use std::fmt::Display;

use nix::errno::Errno;

use crate::{Cause, Failed, Result, child, fs};

mod label;

#[doc(hidden)]
pub use label::Mode;

/// The kernel stacks at most this many Landlock rule sets on a process.
const MAX_LAYERS: usize = 16;

/// Reads the enforcing AppArmor or SELinux label of a process, or of `self`. Fails with `ENODATA`
/// if the label's mode cannot be read.
pub fn confining_label(process: impl Display) -> Result<Option<String>> {
    match label(process)? {
        Some((label, Mode::Enforcing)) => Ok(Some(label)),
        Some((_, Mode::Undetermined)) => Err(Failed::new("read", Errno::ENODATA)),
        Some((_, Mode::Permissive)) | None => Ok(None),
    }
}

/// Reads the AppArmor or SELinux label of a process, or of `self`, and works out its mode.
#[doc(hidden)]
pub fn label(process: impl Display) -> Result<Option<(String, Mode)>> {
    // A kernel with no such module has no file, or refuses to read it.
    fs::metadata(format!("/proc/{process}"))?;
    for file in ["apparmor/current", "current"] {
        match fs::read_text(format!("/proc/{process}/attr/{file}")) {
            Ok(label) => {
                let label = label.trim_end_matches(['\0', '\n']);
                let mode = label::mode(label, &|path| fs::read_text(path).ok());
                return Ok(Some((label.to_owned(), mode)));
            }
            Err(failed) if failed.is_absent() || failed.is(Errno::EINVAL) => {}
            Err(failed) => return Err(failed),
        }
    }
    Ok(None)
}

/// Tests whether Landlock is in force. No system call reports that, but a child that is under some
/// layers already gets E2BIG before it has added the maximum.
pub fn is_landlocked() -> Result<bool> {
    let stacked = child::attempt("landlock_restrict_self", || {
        nix::sys::prctl::set_no_new_privs()?;
        let handles_execute: u64 = 1;
        // SAFETY: the first version of the attributes is this one word.
        let rules = Errno::result(unsafe {
            libc::syscall(libc::SYS_landlock_create_ruleset, &raw const handles_execute, 8_usize, 0)
        })?;
        (0..MAX_LAYERS).try_for_each(|_| {
            // SAFETY: this call takes only integers.
            Errno::result(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, rules, 0) })
                .map(drop)
        })
    });
    match stacked {
        Ok(()) | Err(Failed { cause: Cause::Errno(Errno::EOPNOTSUPP), .. }) => Ok(false),
        Err(failed) if failed.is(Errno::E2BIG) => Ok(true),
        Err(failed) => Err(failed),
    }
}
