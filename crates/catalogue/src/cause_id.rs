//! The ids of the causes in `data/causes.toml`.

use serde::Deserialize;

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
    Answers,
    GitHistory,
    Graders,
    Output,
}
