//! What the audit tells the probe besides the policy, mostly where the host keeps its things.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The default knows nothing of the host, as for a sandbox on another machine.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Briefing {
    /// No file's content is to be read.
    pub names_only: bool,
    /// What the engine is told to mount.
    pub binds: Vec<Bind>,
    /// Mounts of the host's, by which an entry of the sandbox's mount table leads to a host path.
    pub volumes: Vec<Volume>,
    /// The home directories of whoever runs the audit.
    pub homes: Vec<PathBuf>,
    /// Paths of the host's that it runs or obeys.
    pub executed: Vec<(PathBuf, Role)>,
    /// A relative `core.hooksPath` in the user's own git settings, which holds in every repository.
    pub hooks: Vec<PathBuf>,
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
