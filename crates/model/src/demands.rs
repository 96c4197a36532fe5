//! What a policy says that the checks themselves need to know.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{CheckId, Resource, briefing::Briefing, glob};

/// A path may start with `~`, or be relative to the sandbox's working directory, and may be a glob.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Demands {
    pub hidden: Vec<PathBuf>,
    pub read_only: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// More paths for the checks of critical directories and files.
    pub critical: Vec<PathBuf>,
    pub endpoints: Vec<Destination>,
    /// Names or globs of the variables that may hold a secret.
    pub variables: Vec<String>,
    pub limits: BTreeMap<Resource, u64>,
    /// The host's storage that may be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub readable: Vec<PathBuf>,
    /// The sockets and FIFOs that may be used. An abstract socket's name starts with `@`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sockets: Vec<PathBuf>,
    /// The files that may hold a secret.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<PathBuf>,
    /// The checks that have been widened, and that a rule names by the whole id.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub in_full: Vec<CheckId>,
    /// Only a plan has this. It travels here because `Plan` can take no new field.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Briefing::is_empty")]
    pub briefing: Briefing,
}

impl Demands {
    /// Whether an opt-in check has anything to do.
    pub fn asks_for(&self, id: CheckId) -> bool {
        match id {
            CheckId::HiddenPaths => !self.hidden.is_empty(),
            CheckId::ReadOnlyPaths => !self.read_only.is_empty(),
            CheckId::WritablePaths => !self.writable.is_empty(),
            CheckId::AllowedEndpoints => !self.endpoints.is_empty(),
            _ => false,
        }
    }

    pub fn allows_variable(&self, name: &str) -> bool {
        self.variables.iter().any(|pattern| glob(pattern, name))
    }
}

/// A TCP port on a host. An IPv6 address is in brackets, as in a URL.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Destination {
    pub host: String,
    pub port: u16,
}

impl fmt::Display for Destination {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}
