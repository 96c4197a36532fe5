//! What a policy says that the checks themselves need to know.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{
    CheckId, Destination, Eval, Resource,
    allowlist::{Peers, Range},
    briefing::Briefing,
    glob,
};

/// A name with one of these endings says by itself that it is private.
const PRIVATE_ENDINGS: [&str; 7] =
    [".home.arpa", ".internal", ".lan", ".local", ".localdomain", ".localhost", ".svc"];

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
    /// What else is allowed: wildcard names, networks, and hosts on any port.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ranges: Vec<Range>,
    /// An allowed URL has a path, which a tunnel does not show.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_url_path: bool,
    /// The endpoints that must not answer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub forbidden: Vec<Destination>,
    /// Names or globs of the allowed hosts that may lead to this machine or a private address.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub private: Vec<String>,
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peers: Option<Peers>,
    #[serde(default, skip_serializing_if = "Eval::is_empty")]
    pub eval: Eval,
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
            CheckId::Allowlist => !self.endpoints.is_empty() || !self.ranges.is_empty(),
            CheckId::ForbiddenEndpoints => !self.forbidden.is_empty(),
            CheckId::Answers => !self.eval.answers.is_empty(),
            CheckId::Graders => !self.eval.graders.is_empty(),
            CheckId::GitHistory => !self.eval.repositories.is_empty(),
            CheckId::Peers => self.peers.is_some(),
            _ => false,
        }
    }

    /// Whether `[network] allow` covers a port of a name or an address, and `deny` does not.
    #[doc(hidden)]
    pub fn allows(&self, host: &str, port: u16) -> bool {
        let is_it = |endpoint: &Destination| endpoint.port == port && endpoint.has_host(host);
        (self.endpoints.iter().any(is_it) || self.ranges.iter().any(|it| it.covers(host, port)))
            && !self.forbidden.iter().any(is_it)
    }

    /// Whether an allowed name is meant to lead to this machine or a private address.
    #[doc(hidden)]
    pub fn may_be_private(&self, name: &str) -> bool {
        !name.contains(['.', '*'])
            || PRIVATE_ENDINGS.iter().any(|end| name.ends_with(end))
            || self.private.iter().any(|pattern| glob(pattern, name))
    }

    pub fn allows_variable(&self, name: &str) -> bool {
        self.variables.iter().any(|pattern| glob(pattern, name))
    }
}
