//! What differs between machines, and the checks whose answers differ with it.

use serde::Deserialize;
use strum::{EnumIter, IntoEnumIterator};

/// Its checks stay out of a snapshot, unless the testbed settles it and says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, EnumIter)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Variable {
    /// The hardware that `/sys` shows.
    Sensors,
    /// Whether the kernel shows its log and its addresses to everyone.
    KernelText,
    /// The optional system calls that the kernel has, and who may make them.
    Calls,
    /// Whether the machine has swap space.
    Swap,
    /// Whether AppArmor or SELinux is in force.
    SecurityModules,
    /// The versions of the kernel and the runtime.
    Versions,
    /// The engine's default log driver, which Podman chooses by whether a journal runs.
    Logs,
}

impl Variable {
    pub fn unsettled_checks(settled: &[Self]) -> impl Iterator<Item = &'static str> {
        Self::iter().filter(|it| !settled.contains(it)).flat_map(Self::checks).copied()
    }

    /// The virtual machine's kernel, hardware and programs are the same everywhere.
    pub fn settled_by_guest() -> impl Iterator<Item = Self> {
        Self::iter().filter(|it| *it != Self::Logs)
    }

    fn checks(self) -> &'static [&'static str] {
        match self {
            Self::Sensors => &["exposure.sensors"],
            Self::KernelText => &["exposure.kernel-log", "exposure.kernel-symbols"],
            Self::Calls => &[
                "dangerous.bpf",
                "dangerous.crypto-sockets",
                "dangerous.io-uring",
                "dangerous.keyring",
                "dangerous.perf-events",
                "dangerous.userfaultfd",
                "network.vsock",
            ],
            Self::Logs => &["dangerous.output"],
            Self::Swap => &["dangerous.swap"],
            Self::SecurityModules => &["dangerous.unconfined"],
            Self::Versions => &["dangerous.kernel-advisories", "dangerous.runtime-advisories"],
        }
    }
}
