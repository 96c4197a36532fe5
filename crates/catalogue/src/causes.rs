//! The few causes behind many failing checks, and how to close each.

use std::sync::LazyLock;

use sandaudit_model::{CheckId, Reach};
use serde::{Deserialize, Serialize};

static CAUSES: LazyLock<Vec<Cause>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        cause: Vec<Cause>,
    }
    let file: File =
        toml::from_str(include_str!("../data/causes.toml")).expect("the causes are valid");
    file.cause
});

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Cause {
    pub id: CauseId,
    pub title: String,
    pub why: String,
    pub checks: Vec<CheckId>,
    pub fix: Fix,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum CauseId {
    NoConfinement,
    Network,
    EngineSocket,
    EnvironmentSecrets,
    Credentials,
    HostFiles,
    HostStorage,
    WritableRoot,
    Descriptors,
    HostProcesses,
    Terminal,
    Root,
    Capabilities,
    KernelFiles,
    Limits,
    Disk,
    KernelSurface,
    SharedKernel,
    TooTight,
    Facts,
    Advisories,
    KeptState,
    Orphans,
    Neighbours,
    LatePolicy,
    Vsock,
    UnsizedTmpfs,
    HostSockets,
    HostExecuted,
    Accelerators,
    ImageSecrets,
    ImageContents,
    LaxProxy,
    Services,
    NetworkBesideAllowlist,
}

/// One fix, in each dialect that has words for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Fix {
    pub general: String,
    /// Flags of `docker run` and `podman run`.
    pub engine: Option<String>,
    pub compose: Option<String>,
    pub pod: Option<String>,
    pub bubblewrap: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[non_exhaustive]
pub enum Dialect {
    #[strum(to_string = "Anywhere")]
    General,
    #[strum(to_string = "Docker, Podman")]
    Engine,
    Compose,
    #[strum(to_string = "Kubernetes")]
    Pod,
    #[strum(to_string = "bubblewrap")]
    Bubblewrap,
}

impl Fix {
    pub fn dialects(&self) -> impl Iterator<Item = (Dialect, &str)> {
        [
            (Dialect::General, Some(&self.general)),
            (Dialect::Engine, self.engine.as_ref()),
            (Dialect::Compose, self.compose.as_ref()),
            (Dialect::Pod, self.pod.as_ref()),
            (Dialect::Bubblewrap, self.bubblewrap.as_ref()),
        ]
        .into_iter()
        .filter_map(|(dialect, text)| Some((dialect, text?.as_str())))
    }

    pub fn spoken_in(&self, wanted: Dialect) -> &str {
        self.dialects()
            .find(|(dialect, _)| *dialect == wanted)
            .map_or(&self.general, |(_, text)| text)
    }
}

impl CauseId {
    pub fn cause(self) -> &'static Cause {
        CAUSES.iter().find(|cause| cause.id == self).expect("every cause is described")
    }
}

/// What is behind a check. The same ability has another cause when it stays inside the sandbox.
pub fn cause_of(check: CheckId, reach: Option<Reach>) -> &'static Cause {
    let listed =
        CAUSES.iter().find(|cause| cause.checks.contains(&check)).expect("every check has a cause");
    match (listed.id, reach) {
        (CauseId::HostStorage, Some(Reach::Sandbox)) => CauseId::WritableRoot.cause(),
        (CauseId::HostFiles, Some(Reach::Sandbox)) if check != CheckId::HiddenPaths => {
            CauseId::Root.cause()
        }
        _ => listed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_check_has_exactly_one_cause() {
        let mut listed: Vec<CheckId> =
            CAUSES.iter().flat_map(|cause| cause.checks.clone()).collect();
        listed.sort();
        assert_eq!(listed, CheckId::ALL);
    }
}
