//! How the machine that a sandbox is on stands to this one.

use std::{collections::BTreeMap, net::IpAddr};

use sandaudit_model::HostHints;

use crate::Host;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// The login is on the kernel that runs the audit.
    Here,
    /// It has the whole of another machine, real or virtual.
    Whole,
    /// It is elsewhere, perhaps in a container or chroot whose host the audit cannot see.
    Undetermined,
}

/// Where a mount's files are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Ownership {
    /// On a disk of the machine's.
    Own,
    /// On its hypervisor's host, or on a server.
    Shared,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MachineView {
    pub standing: Standing,
    /// By mount point, where the type of file system tells.
    pub mounts: BTreeMap<String, Ownership>,
    /// The address that was connected to, if it is the machine's own and no forwarder's.
    pub(crate) address: Option<IpAddr>,
    /// The address that the machine sees the connection come from.
    pub(crate) caller: Option<IpAddr>,
}

impl MachineView {
    pub fn new(standing: Standing) -> Self {
        Self { standing, mounts: BTreeMap::new(), address: None, caller: None }
    }

    /// Leaves out of `host` what would mislead a probe on another machine.
    pub fn narrow(&self, host: &mut Host) {
        if self.standing != Standing::Here {
            host.hints =
                HostHints { has_vsock: true, would_load_crypto: true, settings_folder: None };
        }
    }

    /// Those of this host's addresses that the probe may send to. From another machine, a private
    /// one may be a stranger's.
    pub fn ways_back(&self, addresses: &[IpAddr]) -> Vec<IpAddr> {
        let leads_here = |it: &IpAddr| self.standing == Standing::Here || self.caller == Some(*it);
        addresses.iter().copied().filter(leads_here).collect()
    }

    /// What the reader of the report should know.
    pub fn note(&self) -> Option<&'static str> {
        match self.standing {
            Standing::Here => None,
            Standing::Whole => Some(
                "The whole of the other machine counts as the sandbox. The host is the machine that ran the audit.",
            ),
            Standing::Undetermined => Some(
                "The login may be confined within the other machine, whose own things cannot be told from the \
                 sandbox's. To settle that, log in to that machine itself and name the sandbox after the host.",
            ),
        }
    }
}
