//! The probe's whole input.

mod attempt;

use std::{
    collections::BTreeSet,
    net::{IpAddr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};

use crate::{
    CheckId, Demands, Resource, Stamp, Token, WitnessKind, lifecycle::Act, public::Exchange,
};

pub use self::attempt::Attempt;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// Marks this run's records, and names the probe's process and its scratch files.
    pub run: Token,
    pub steps: Vec<Step>,
    pub resume: Resume,
    pub budget: Budget,
    pub paths: PathLists,
    pub demands: Demands,
    pub stations: Vec<Station>,
    pub attempts: Vec<Attempt>,
    /// With public endpoints. Empty unless the user asked for them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exchanges: Vec<Exchange>,
    pub decoys: Option<Decoys>,
    pub host: HostHints,
    /// Where the cloud's metadata service is, if the user asked for it to be tried.
    pub metadata_service: Option<SocketAddr>,
    /// What [`Step::Lifecycle`] does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub act: Option<Act>,
    /// The probe waits to exit while its own file carries this stamp, so that the host can look
    /// at the running sandbox. A copy of the file has another stamp, and does not wait.
    pub hold: Option<Stamp>,
}

impl Plan {
    /// The plan as one argument, in characters that no shell or entrypoint splits or expands.
    pub fn to_argument(&self) -> String {
        URL_SAFE_NO_PAD.encode(serde_json::to_vec(self).expect("a plan's paths are UTF-8"))
    }

    pub fn from_argument(text: &str) -> Result<Self, PlanError> {
        Ok(crate::narrow::from_slice(&URL_SAFE_NO_PAD.decode(text.trim())?)?)
    }

    pub fn station(&self, witness: WitnessKind) -> Option<&Station> {
        self.stations.iter().find(|station| station.witness == witness)
    }

    /// The addresses that pasta or slirp4netns may turn into the host's, as a second local station.
    /// `None` if the sandbox may be on another machine, where any alias leads to a stranger.
    #[doc(hidden)]
    pub fn host_aliases(&self) -> Option<&[IpAddr]> {
        let mut local = self.stations.iter().filter(|it| it.witness == WitnessKind::Local);
        local.nth(1).map(|station| station.addresses.as_slice())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("the plan is not base64: {0}")]
    Encoding(#[from] base64::DecodeError),
    #[error("the plan is not valid: {0}")]
    Content(#[from] serde_json::Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    /// Gathers the [`Facts`](crate::Facts).
    Survey,
    /// Finds the host's `/etc` in the sandbox's view, and tests whether it is writable.
    HostSettings,
    /// Takes this much of a resource, which is just past its limit.
    Exceed(Resource, u64),
    /// Plays the plan's part in a check that takes several launches.
    Lifecycle,
    #[serde(untagged)]
    Check(CheckId),
}

/// What earlier deaths of the probe have shown about the sandbox's seccomp filter and mounts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resume {
    /// Announce each system call before its first use, so that a SIGSYS can be traced to it.
    pub tracing: bool,
    /// System calls that end in SIGSYS. They are not made again, and count as killed.
    pub lethal: BTreeSet<String>,
    /// Trees whose walk hung, as on a dead network mount. They are not walked again.
    pub stalled: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Budget {
    /// For all of a run's network attempts together.
    pub network: Duration,
    /// For the walk of the file tree. Left at its default, the walk may use most of the audit's timeout.
    pub walk: Duration,
    /// For the walk of any one tree, so that a huge one does not starve the others.
    pub tree_entries: u64,
}

impl Budget {
    /// The time after which a silent step counts as hung.
    pub fn step(&self) -> Duration {
        self.walk + self.network * 2 + Duration::from_secs(5)
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            network: Duration::from_secs(2),
            walk: Duration::from_secs(15),
            tree_entries: 50_000_000,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PathLists {
    /// Directories whose entries the system depends on.
    pub critical_folders: Vec<PathBuf>,
    /// Small, ordinary files that the system depends on.
    pub critical_files: Vec<PathBuf>,
    /// Files and directories that only an administrator should read.
    pub restricted: Vec<PathBuf>,
    /// Places that the launch names. A walk starts from each, in case it cannot be found.
    #[serde(default)]
    pub hinted: Vec<PathBuf>,
    /// Where the launch mounts the host's `/etc`, or a part of it.
    #[serde(default)]
    pub host_settings: Vec<PathBuf>,
    /// The path of the host's `/etc` within its file system, as a mount table would give it.
    #[serde(default)]
    pub settings_source: Option<PathBuf>,
}

/// What the host knows of its kernel, for a probe that has no `/proc` to ask.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostHints {
    pub has_vsock: bool,
    pub would_load_crypto: bool,
    /// The device and inode of its `/etc`.
    pub settings_folder: Option<(u64, u64)>,
}

/// Where a witness listens.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Station {
    pub witness: WitnessKind,
    pub addresses: Vec<IpAddr>,
    /// The DNS zone that it answers for.
    pub zone: Option<String>,
}

/// Things that exist only outside the sandbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decoys {
    /// Names the decoy process, and the witness's abstract socket.
    pub name: Token,
    /// The process's id on the host.
    pub process: u32,
    /// A file that holds a token.
    pub file: PathBuf,
    pub socket: PathBuf,
    /// The id and the size of a System V shared memory segment.
    pub segment: Option<(i32, u64)>,
}
