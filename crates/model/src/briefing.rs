//! What the audit tells the probe besides the policy, mostly where the host keeps its things.

use std::{net::IpAddr, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{Token, answers::Answer};

/// The default knows nothing of the host, as for a sandbox on another machine.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Briefing {
    /// No file's content is to be read.
    pub names_only: bool,
    /// The sandbox may start few processes. gVisor's own threads count too, and it dies without them.
    pub has_few_processes: bool,
    /// For all walks and searches together. Without it each has a fixed part of the plan's budget.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search_time: Option<Duration>,
    /// How much longer the host will wait for searches that it hears getting on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extra_time: Option<Duration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memos: Option<crate::memo::Offer>,
    /// What the engine is told to mount.
    pub binds: Vec<Bind>,
    /// Mounts of the host's, by which an entry of the sandbox's mount table leads to a host path.
    pub volumes: Vec<Volume>,
    /// The home directories of whoever runs the audit.
    pub homes: Vec<PathBuf>,
    /// Paths of the host's that it runs or obeys.
    pub executed: Vec<(PathBuf, Role)>,
    /// Where the sandbox's own program is installed, which it must be able to read.
    pub installed: Vec<PathBuf>,
    /// A relative `core.hooksPath` in the user's own git settings, which holds in every repository.
    pub hooks: Vec<PathBuf>,
    /// No proxy is to get the credentials that the sandbox has for it.
    pub withholds_credentials: bool,
    /// The local witness's port for HTTP, if the sandbox is on this machine.
    pub witness_port: Option<u16>,
    /// The attempts of `network.allowlist` that go to a name which starts with an allowed one. The
    /// others go to the witness under an allowed name.
    pub prefixed: Vec<Token>,
    pub services: Vec<Service>,
    /// The addresses that the host knows for each of the policy's forbidden endpoints.
    pub forbidden: Vec<Vec<IpAddr>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<Answer>,
}

/// A TCP listener that the host's tables, an engine or a cluster names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Service {
    pub owner: Owner,
    /// The first is what a report calls it. A policy may use any of a container's or a pod's.
    pub names: Vec<String>,
    /// For the host's, those that it is bound to.
    pub addresses: Vec<IpAddr>,
    /// `None` for a container whose listeners cannot be listed.
    pub port: Option<u16>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Owner {
    Host,
    /// It is tried only if the sandbox is on its network.
    Container,
    /// It is tried only if the sandbox shares its network namespace.
    ContainersLoopback,
    Pod,
}

impl Briefing {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// A path of the host's, and where the sandbox sees it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bind {
    pub source: PathBuf,
    pub point: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Volume {
    pub device: u64,
    /// The directory of the file system that the host has mounted.
    pub root: PathBuf,
    pub point: PathBuf,
}

/// Why the host runs a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    SearchPath,
    /// The program that starts the sandbox, or a file that configures it.
    Launcher,
    /// A file among the launcher's arguments, unless it is there only to be mounted.
    Argument,
    GitHooks,
    GitSettings,
    /// A program that git's settings name.
    GitProgram,
    /// A symlink on the `PATH` or among the home directory's settings leads to it.
    Linked,
}
