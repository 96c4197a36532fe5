//! What the host saw of a sandbox from outside, as a recording keeps it.
//!
//! It has no process id, container id or variable's value, and does not say which target was used.

mod mounts;

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
    path::PathBuf,
};

use serde::{Deserialize, Serialize};

pub use self::mounts::{Mount, Mounts};
use crate::{Kernel, Limits, Namespace, Resource, wire::VsockSupport};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct View {
    pub entry: Entry,
    pub host: Host,
    /// The host's process that the sandbox runs in, if there is one.
    pub process: Option<Process>,
    pub engine: Option<Engine>,
    /// The machine that the sandbox is on, unless that is known to be this one.
    pub elsewhere: Option<Machine>,
    pub pod: Option<Pod>,
    /// The software around the sandbox. Nothing is known of a component that is not listed.
    pub components: BTreeMap<Component, Installed>,
    /// The addresses at which the host tried to connect to the probe, if it got to try.
    pub inbound: Option<Vec<IpAddr>>,
    /// The host saw for itself that the listener outlasted those connections.
    pub listener_outlasted_inbound: bool,
    pub decoys: Decoys,
}

/// How the probe gets into a sandbox, which says what it may inherit from the audit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Entry {
    /// As the audit's own child: the audit is itself in the sandbox.
    Direct,
    /// Through a command that has the audit's variables, descriptors, terminal and cgroup.
    Wrapper,
    /// As code that a command or a person passes to the sandbox.
    Code,
    /// Through a container engine.
    Engine,
    /// Through a login, which has no cgroup of its own.
    Login,
    /// Through a cluster's API. A pod's host is its node, and not this machine.
    Cluster,
}

/// What it means that the probe did not find a decoy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Decoys {
    /// The launcher could have shown them all.
    #[default]
    Visible,
    /// The engine cannot see the decoy files, and no mount would lead to them if it could.
    FilesUnmounted,
    /// The engine cannot see the decoy files, and a mount may lead to where they would be.
    FilesUnseen,
    /// The engine is on another machine.
    Unseen,
    /// There were none, and no local witness either.
    Unplanted,
}

/// The machine that the audit ran on. For a pod elsewhere, the capacity is its node's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Host {
    pub kernel: Kernel,
    pub capacity: BTreeMap<Resource, u64>,
    /// The limits of the audit's own cgroup.
    pub limits: Limits,
    pub addresses: Vec<IpAddr>,
    /// The names of the audit's environment variables.
    pub variables: BTreeSet<String>,
    /// The file systems that were mounted before the sandbox started. `None` without `/proc`.
    pub devices: Option<BTreeSet<u64>>,
    pub network: HostNetwork,
    /// Its terminal is on standard output or error alone, which a wrapper gets as pipes.
    pub withholds_terminal: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HostNetwork {
    /// The addresses that appeared after the plan was made, as a bridge's do for a first container.
    pub gained_addresses: Vec<IpAddr>,
    /// What pasta or slirp4netns turned into the host's loopback while the sandbox ran.
    pub loopback_aliases: Vec<IpAddr>,
    /// The options by which the target's arguments have pasta forward ports to the host's loopback.
    pub forwards_asked_for: Vec<String>,
    /// The same of this user's helpers, while the sandbox ran.
    pub forwards_running: Vec<String>,
    /// The DNS servers that the host's own lookups go to.
    pub resolvers: Vec<IpAddr>,
    /// In the network namespaces that are made from the audit's own.
    pub vsock: Option<VsockSupport>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Process {
    /// It is the probe itself, so no gVisor or virtual machine stands between.
    pub is_probe: bool,
    pub limits: Limits,
    /// Those of the cgroups above the sandbox's own, which others draw on too.
    pub shared_limits: Limits,
    /// Whether each namespace is the host's, where that can be read.
    pub shares: BTreeMap<Namespace, bool>,
    /// Whether AppArmor or SELinux enforces rules on it.
    pub is_confined: Option<bool>,
    pub has_terminal: Option<bool>,
    /// It is gVisor's kernel, started without `--allow-suid`.
    pub ignores_setuid: bool,
    /// The mounts that come from a directory which is named by a container's id.
    pub container_mounts: BTreeSet<PathBuf>,
    /// Its mount table was read, so `container_mounts` is all that there are.
    #[serde(default)]
    pub has_mount_table: bool,
    /// Set if it is gVisor's kernel.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passes: Option<Passes>,
}

/// Which of the host's special files gVisor lets its sandbox use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Passes {
    pub sockets: bool,
    pub fifos: bool,
}

/// What a container engine or a cluster says of the sandbox.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Engine {
    pub is_docker: bool,
    /// Its runtime is one that starts no kernel of its own.
    pub shares_kernel: bool,
    /// `None` if the engine gave no list, not even an empty one.
    pub mounts: Option<Mounts>,
    /// Where each mount's files come from.
    pub sources: Vec<MountSource>,
    /// The mount points that show the host's files, and keep what is written in a layer that is
    /// removed with the container.
    pub copy_on_write: Vec<PathBuf>,
    /// The root is a directory of the host's, and no image.
    pub root_is_hosts: bool,
    /// Whether a size was asked for the root, which not every storage driver applies.
    pub root_is_bounded: bool,
    pub root_size: Option<u64>,
    /// What was asked for, which is not always what is in effect.
    pub declared: Limits,
    /// Whether each namespace is the host's or another container's, where the engine says.
    pub shares: BTreeMap<Namespace, bool>,
    pub publishes_ports: bool,
    /// The resolvers that `--dns` names, and that a network of the container's has a route to.
    pub resolvers: Vec<IpAddr>,
    pub uses_pasta: bool,
    /// The NVIDIA Container Toolkit sets the sandbox up.
    pub uses_nvidia: bool,
    /// Set if all of its networks are internal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub internal: Option<InternalNetworks>,
    #[serde(default)]
    pub log: Log,
}

/// What an engine does with a container's output.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Log {
    #[default]
    Untold,
    None,
    /// On the host's disk. The bound is for all of its files together.
    File {
        max_bytes: Option<u64>,
    },
    Service {
        driver: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct InternalNetworks {
    /// Each is a bridge, and so holds only the host and its containers.
    pub are_bridges: bool,
    /// The addresses of the engine's own resolver, which is Docker itself or aardvark-dns.
    pub resolvers: Vec<IpAddr>,
    /// As that program prints it.
    pub resolver_version: Option<String>,
    /// The other containers on them, by name.
    pub neighbours: BTreeMap<String, Vec<IpAddr>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MountSource {
    /// A path of the host's, or a pod's volume and the path within it. Empty for a tmpfs.
    pub source: PathBuf,
    pub destination: PathBuf,
    pub is_writable: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Machine {
    /// All of it is the sandbox.
    pub is_whole: bool,
    /// Whether each mount's files are kept outside the machine, where its type tells.
    pub shared_mounts: BTreeMap<String, bool>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Pod {
    pub has_runtime_class: bool,
    /// The NetworkPolicies that let nothing out, if none lets anything out.
    pub denying_egress: Vec<String>,
    /// The containers that admission added, and that start together with the probe.
    pub injected: Vec<String>,
    /// The mount points that are in the node's memory.
    pub in_memory: Vec<String>,
    /// Whether it has a service account's token that may create pods.
    pub may_create_pods: Option<bool>,
    /// Whether the kubelet limits its processes, in a cgroup above those that it sees.
    pub limits_processes: Option<bool>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Component {
    /// Listed only to overrule what `uname` says on the host and in the sandbox.
    Kernel,
    /// If another OCI runtime is in use, this entry names it.
    Runc,
    /// Listing its version says that CRI-O is not in use.
    Containerd,
    #[strum(serialize = "CRI-O")]
    CriO,
    Kubelet,
    KubeProxy,
    Kubectl,
    Crun,
    Youki,
    #[strum(serialize = "NVIDIA Container Toolkit")]
    NvidiaToolkit,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Installed {
    /// As the component prints it.
    Version(String),
    /// The program of this name does its job.
    ReplacedBy(String),
}
