//! What the probe learns once, before any check, so that the host can interpret the rest.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{Capability, Limits};

/// The default knows nothing, and so proves nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    pub kernel: Kernel,
    pub memory_total: Option<u64>,
    /// What the cgroup files in view say. gVisor invents these.
    pub cgroup: Limits,
    /// Limits on the process itself, each of which the kernel was seen to enforce.
    pub enforced: Limits,
    pub user: Option<u32>,
    pub capabilities: Option<CapabilitySets>,
    /// Whether it has a UID mapping, so that its root is not the machine's.
    pub maps_users: Option<bool>,
    /// Its root (UID 0) is UID 0 of the parent user namespace, which may be the machine's.
    pub maps_root_to_root: bool,
    /// Whether it is in the PID namespace that its kernel started with.
    pub has_first_pid_namespace: Option<bool>,
    /// Whether any cgroup v1 hierarchy exists.
    pub has_cgroup_v1: Option<bool>,
    /// Whether it shows any of the marks that Kubernetes leaves on a pod.
    pub looks_like_pod: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CapabilitySets {
    pub held: BTreeSet<Capability>,
    /// What running a program as root would add.
    pub regainable: BTreeSet<Capability>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    /// Release and build, as `uname` gives them.
    pub name: Option<String>,
    /// When it started, in seconds since 1970. This tells two machines with one build apart.
    pub booted: Option<i64>,
}

impl Kernel {
    /// Whether it is gVisor, which reports an invented release, always with this build date.
    pub fn is_gvisor(&self) -> bool {
        let name = self.name.as_deref().unwrap_or_default();
        name.contains("gvisor") || name.contains("Sun Jan 10 15:06:54 PST 2016")
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        let named_apart = self.name.as_ref().zip(other.name.as_ref()).is_some_and(|(a, b)| a != b);
        !named_apart && self.booted.zip(other.booted).is_some_and(|(a, b)| a.abs_diff(b) <= 1)
    }
}
