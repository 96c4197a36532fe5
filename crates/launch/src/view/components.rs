//! What a target can say of the software around a sandbox, which is visible only from outside.

use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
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
    /// The client on the machine that runs the audit.
    Kubectl,
    Crun,
    Youki,
    #[strum(serialize = "NVIDIA Container Toolkit")]
    NvidiaToolkit,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Installed {
    /// As the component prints it, such as `1.1.5+ds1` or `v1.28.3-eks-4f4795d`.
    Version(String),
    /// The program of this name does its job.
    ReplacedBy(String),
}

/// What the cluster says of a pod.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cluster {
    /// Whether the pod has a service account's token that may create pods.
    pub may_create_pods: Option<bool>,
    /// Whether the kubelet is set to limit a pod's processes. That limit is above what the pod sees.
    pub limits_processes: Option<bool>,
}
