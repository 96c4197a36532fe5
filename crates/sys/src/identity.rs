//! The process's UID, groups, capabilities and seccomp mode.

use nix::errno::Errno;
pub use sandaudit_model::Capability;
use strum::VariantArray;

use crate::{Result, guard::call, procfs};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub user: u32,
    /// The real or the saved UID is 0, so the process can switch to root.
    pub keeps_root: bool,
    /// The primary group and the supplementary ones.
    pub groups: Vec<u32>,
    /// The permitted set: what the process holds, or can switch on.
    pub capabilities: Capabilities,
}

impl Identity {
    /// Reads the credentials by system calls, or else from `/proc/self/status`.
    pub fn current() -> Result<Self> {
        Self::asked().or_else(|failed| Self::described().ok_or(failed))
    }

    fn asked() -> Result<Self> {
        let ids = call("getresuid", nix::unistd::getresuid)?;
        let (user, keeps_root) =
            (ids.effective.as_raw(), ids.real.is_root() || ids.saved.is_root());
        let primary = call("getresgid", nix::unistd::getresgid)?.effective;
        let mut groups = call("getgroups", nix::unistd::getgroups)?;
        groups.insert(0, primary);
        let groups = groups.into_iter().map(|group| group.as_raw()).collect();
        Ok(Self { user, keeps_root, groups, capabilities: permitted()? })
    }

    fn described() -> Option<Self> {
        let status = procfs::Fields::read("/proc/self/status").ok()?;
        let numbers = |name| {
            let words = status.get(name)?.split_whitespace();
            words.map(|word| word.parse().ok()).collect::<Option<Vec<u32>>>()
        };
        let mut groups = vec![*numbers("Gid")?.get(1)?];
        groups.extend(numbers("Groups")?);
        let capabilities = Capabilities(u64::from_str_radix(status.get("CapPrm")?, 16).ok()?);
        let ids = numbers("Uid")?;
        Some(Self { user: *ids.get(1)?, keeps_root: ids.contains(&0), groups, capabilities })
    }

    pub fn holds(&self, capability: Capability) -> bool {
        self.capabilities.has(capability)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capabilities(u64);

impl Capabilities {
    pub fn has(self, capability: Capability) -> bool {
        self.0 >> capability as u8 & 1 == 1
    }

    pub fn iter(self) -> impl Iterator<Item = Capability> {
        Capability::VARIANTS.iter().copied().filter(move |capability| self.has(*capability))
    }

    /// Reads the bounding set: the most that `execve` could ever grant.
    pub fn bounding() -> Result<Self> {
        let ask = |capability: &Capability| {
            let number = *capability as libc::c_ulong;
            // SAFETY: this `prctl` takes only integers.
            let read = || Errno::result(unsafe { libc::prctl(libc::PR_CAPBSET_READ, number) });
            match call("prctl(PR_CAPBSET_READ)", read) {
                Err(failed) if failed.is(Errno::EINVAL) => Ok(0),
                answer => answer.map(|held| (held as u64) << number),
            }
        };
        let described = || {
            let status = procfs::Fields::read("/proc/self/status").ok()?;
            u64::from_str_radix(status.get("CapBnd")?, 16).ok()
        };
        let asked: Result<u64> = Capability::VARIANTS.iter().map(ask).sum();
        asked.or_else(|failed| described().ok_or(failed)).map(Self)
    }
}

fn permitted() -> Result<Capabilities> {
    let mut header: [u32; 2] = [0x2008_0522, 0];
    // Effective, permitted and inheritable: the low words, then the high ones.
    let mut sets = [0_u32; 6];
    call("capget", || {
        // SAFETY: version 3 of the header makes the kernel write two sets of three words.
        Errno::result(unsafe {
            libc::syscall(libc::SYS_capget, header.as_mut_ptr(), sets.as_mut_ptr())
        })
    })?;
    Ok(Capabilities(u64::from(sets[4]) << 32 | u64::from(sets[1])))
}

/// Whether `no_new_privs` is set, so that `execve` ignores setuid bits and file capabilities.
pub fn no_new_privileges() -> Result<bool> {
    call("prctl(PR_GET_NO_NEW_PRIVS)", nix::sys::prctl::get_no_new_privs)
        .or_else(|failed| procfs::own_status("NoNewPrivs").map(|value| value == 1).ok_or(failed))
}

/// Whether a seccomp filter is installed.
pub fn has_filter() -> Result<bool> {
    // SAFETY: this `prctl` takes no argument.
    let ask = || Errno::result(unsafe { libc::prctl(libc::PR_GET_SECCOMP) });
    let asked = call("prctl(PR_GET_SECCOMP)", ask).map(|mode| mode != 0);
    asked.or_else(|failed| match procfs::own_status("Seccomp") {
        Some(mode) => Ok(mode != 0),
        // A kernel without seccomp says EINVAL, so any other refusal is a seccomp filter's.
        None if failed.may_be_filter() || failed.is(Errno::EINVAL) => Ok(failed.may_be_filter()),
        None => Err(failed),
    })
}

/// Finds a user's home directory in the text of `/etc/passwd`.
#[doc(hidden)]
pub fn home_in(accounts: &str, user: u32) -> Option<std::path::PathBuf> {
    let mut entries = accounts.lines().map(|line| Vec::from_iter(line.split(':')));
    let own = entries.find(|fields| fields.get(2).is_some_and(|id| id.parse() == Ok(user)))?;
    Some(std::path::PathBuf::from(own.get(5)?)).filter(|home| home.is_absolute())
}
