//! What a container engine or a cluster says of a sandbox.

use std::net::IpAddr;

use sandaudit_model::{
    Limits, Namespace,
    view::{InternalNetworks, Log, MountSource},
};

use crate::configuration::Inspected;

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct EngineView {
    pub runtime: Option<String>,
    pub mounts: Vec<EngineMount>,
    /// What was asked for, which is not always what is in effect.
    pub declared: Limits,
    /// Whether a size was asked for the root, which not every storage driver applies.
    pub root_is_bounded: bool,
    /// Those that are the host's, or another container's.
    pub host_namespaces: Vec<Namespace>,
    pub publishes_ports: bool,
    /// That size.
    pub(crate) root_size: Option<u64>,
    /// The host's directory that is the root, in place of an image.
    pub(crate) rootfs: Option<String>,
    /// The mount points that show the host's files, and keep what is written in a layer that is
    /// removed with the container.
    pub(crate) copy_on_write: Vec<String>,
    /// The engine did not say whose these are.
    pub(crate) untold_namespaces: Vec<Namespace>,
    /// The engine gave no list of mounts, not even an empty one.
    pub(crate) omits_mounts: bool,
    pub(crate) is_docker: bool,
    /// Where each mount's files come from.
    pub(crate) sources: Vec<MountSource>,
    /// The resolvers that `--dns` names, and that a network of the container's has a route to.
    pub(crate) resolvers: Vec<IpAddr>,
    pub(crate) uses_pasta: bool,
    pub(crate) omits_addresses: bool,
    pub(crate) asks_for_nvidia: bool,
    pub(crate) addresses: Vec<IpAddr>,
    pub(crate) id: String,
    pub(crate) process: Option<u32>,
    pub(crate) has_entrypoint: bool,
    pub(crate) has_no_network: bool,
    /// The names of its networks.
    pub(crate) networks: Vec<String>,
    pub(crate) has_gateway: bool,
    pub(crate) internal: Option<InternalNetworks>,
    pub(crate) log: Log,
    pub(crate) inspected: Inspected,
    /// As it was asked for.
    pub image: Option<String>,
    /// The digest by which the engine knows that image.
    pub image_id: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EngineMount {
    pub source: String,
    pub destination: String,
    pub kind: MountKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MountKind {
    /// A directory or a named volume of the host's, which outlives the container.
    Shared,
    /// Made for this container, and removed with it.
    Private,
}

impl EngineView {
    #[doc(hidden)]
    pub fn has_no_network(&self) -> bool {
        self.has_no_network
    }

    /// What is still true of a new container like this one.
    pub(crate) fn unstarted(self) -> Self {
        Self { process: None, addresses: Vec::new(), ..self }
    }

    /// Whether a namespace is the host's or another container's, if the engine says.
    pub(crate) fn shares(&self, namespace: Namespace) -> Option<bool> {
        (!self.untold_namespaces.contains(&namespace))
            .then(|| self.host_namespaces.contains(&namespace))
    }

    /// Whether its runtime is one that starts no kernel of its own.
    pub(crate) fn shares_kernel(&self) -> bool {
        let runtime = self.runtime.as_deref().map(short_name);
        runtime.is_some_and(|name| ["crun", "runc", "youki"].contains(&name))
    }
}

/// Whether an overlay's upper directory is removed with this container.
pub(crate) fn is_layer_of(upper: &str, id: &str) -> bool {
    !id.is_empty() && upper.contains(&format!("-containers/{id}/"))
}

/// An engine names a runtime by a word, a path, or a shim such as `io.containerd.runsc.v1`.
pub(crate) fn short_name(name: &str) -> &str {
    let file = name.rsplit('/').next().unwrap_or(name);
    file.strip_prefix("io.containerd.").and_then(|shim| shim.split('.').next()).unwrap_or(file)
}
