//! One change to a container, in words that belong to no engine.

use std::{
    fmt,
    path::{Path, PathBuf},
    str::FromStr,
};

use sandaudit_model::Resource;

use crate::{EgressProxy, Rule};

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    NoNetwork,
    /// PID and IPC namespaces of its own.
    OwnProcesses,
    NoCapabilities,
    /// Not privileged, and no device of the host's.
    NoDevices,
    NoNewPrivileges,
    /// The engine's own seccomp and AppArmor profiles, where they were switched off.
    DefaultProfiles,
    Gvisor,
    User(Ids),
    /// A pod that runs as this ordinary user already: say that it must not be root.
    NeverRoot(u32),
    /// A pod: no token of its service account.
    NoToken,
    /// A pod: put the file for its termination message, which is on the node's disk, at this path.
    TerminationLog(PathBuf),
    /// Rootless Podman: the caller's own user, so that the caller's files stay its own.
    KeepUser,
    Limit(Resource, u64),
    ReadOnlyRoot,
    /// A tmpfs of this many bytes.
    Scratch {
        path: PathBuf,
        size: u64,
        runs_programs: bool,
    },
    WorkIn(PathBuf),
    Home(PathBuf),
    /// No longer pass this variable.
    Unset(String),
    /// Empty this variable, which comes from a file or from the image.
    Blank(String),
    Unmount(PathBuf),
    /// Make the mount at this path read-only.
    Protect(PathBuf),
    /// Mount a part of a writable mount over itself, read-only.
    ProtectPart {
        source: PathBuf,
        target: PathBuf,
    },
    CoverFile(PathBuf),
    CoverFolder(PathBuf),
    /// Never part of a fix: it lets the user's command run past an entrypoint that would ignore it.
    NoEntrypoint,
    /// Mount a part of the mount that holds `target` over itself. It is writable only if that is.
    MountPart {
        target: PathBuf,
        writable: bool,
    },
    /// No longer pass the device that is at this path in the sandbox.
    NoDevice(PathBuf),
    NoGpus,
    /// An internal network, whose one exit is this proxy.
    #[doc(hidden)]
    BehindProxy(EgressProxy),
    /// Not for a container.
    #[doc(hidden)]
    Rule(Rule),
    /// The engine keeps only the end of its output.
    BoundedLog,
}

pub(crate) const LOG_DRIVER: &str = "json-file";
pub(crate) const LOG_SIZE: &str = "10m";

impl Change {
    /// The path whose content it takes out of view.
    pub(crate) fn hides(&self) -> Option<&Path> {
        match self {
            Self::Unmount(path) | Self::CoverFile(path) | Self::CoverFolder(path) => Some(path),
            _ => None,
        }
    }
}

/// Whether a rule among `changes` keeps this path in view, and writable if that is asked for.
pub(crate) fn is_shown(changes: &[Change], path: &Path, for_writing: bool) -> bool {
    changes.iter().any(|change| {
        matches!(change, Change::Rule(Rule::Show { path: top, writable })
            if path.starts_with(top) && *writable >= for_writing)
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ids {
    pub user: u32,
    pub group: u32,
}

impl Ids {
    pub(crate) const NOBODY: Self = Self { user: 65534, group: 65534 };

    /// Who the sandbox runs as once `changes` are made, if it was `before`.
    pub(crate) fn after(changes: &[Change], before: Option<Self>) -> Option<Self> {
        let chosen = changes.iter().rev().find_map(|change| match change {
            Change::User(ids) => Some(*ids),
            _ => None,
        });
        chosen.or(before)
    }
}

impl fmt::Display for Ids {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.user, self.group)
    }
}

impl FromStr for Ids {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (user, group) = text.split_once(':').unwrap_or((text, text));
        Ok(Self { user: user.parse()?, group: group.parse()? })
    }
}

/// Formats an amount as both engines and Compose read it.
pub(crate) fn format_amount(resource: Resource, amount: u64) -> String {
    match resource {
        Resource::Memory | Resource::Swap => {
            let units = [(30, "g"), (20, "m"), (10, "k"), (0, "")];
            let fits = |(shift, _): &(u32, &str)| amount.trailing_zeros() >= *shift;
            let (shift, unit) = units.into_iter().find(fits).unwrap_or_default();
            format!("{}{unit}", amount >> shift)
        }
        Resource::Cpu => (amount as f64 / 1000.0).to_string(),
        Resource::Processes => amount.to_string(),
    }
}

/// Parses what [`format_amount`] writes. Zero and below mean no limit.
pub(crate) fn amount(resource: Resource, text: &str) -> Option<u64> {
    let amount = match resource {
        Resource::Memory | Resource::Swap => sandaudit_model::parse_bytes(text),
        Resource::Cpu => text.parse().ok().map(|cores: f64| (cores * 1000.0).round() as u64),
        Resource::Processes => text.parse().ok(),
    };
    amount.filter(|amount| *amount > 0)
}

/// The options of a scratch directory. The runtime gives a tmpfs the mode of the directory that it
/// covers, so only `ownership` makes it an ordinary user's.
pub(crate) fn scratch_options(size: u64, runs_programs: bool, ownership: Option<String>) -> String {
    let size = format!("size={}", format_amount(Resource::Memory, size));
    let options = [size].into_iter().chain(runs_programs.then(|| "exec".into())).chain(ownership);
    options.collect::<Vec<_>>().join(",")
}

/// Whether an entry of `--security-opt` switches off one of the engine's own profiles.
pub(crate) fn disables_profile(option: &str) -> bool {
    let option = option.replacen(':', "=", 1);
    ["seccomp=unconfined", "apparmor=unconfined", "label=disable"].contains(&option.as_str())
}

/// Whether it uncovers the kernel's files.
pub(crate) fn unmasks_paths(option: &str) -> bool {
    option.starts_with("systempaths") || option.starts_with("unmask")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_spelt_in_the_largest_unit_that_fits() {
        let sizes = [1 << 30, 1536 << 20, 1000].map(|size| format_amount(Resource::Memory, size));
        assert_eq!(sizes, ["1g", "1536m", "1000"]);
        assert_eq!([500, 2000].map(|share| format_amount(Resource::Cpu, share)), ["0.5", "2"]);
    }
}
