//! What a cluster says of a pod.

/// What the cluster says of the pod that was audited.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PodView {
    pub context: Option<String>,
    pub namespace: String,
    /// Such as `deployment/web`.
    pub workload: String,
    pub container: String,
    /// The pod was made for the audit.
    pub is_copy: bool,
    pub pod: Option<String>,
    pub node: Option<String>,
    pub runtime_class: Option<String>,
    pub service_account: String,
    pub token_mounted: bool,
    /// The risky things that the service account may do in the namespace, if that could be asked.
    pub rights: Option<Vec<String>>,
    /// The Pod Security level that the namespace enforces, or `unset`.
    pub admission: Option<String>,
    pub kubelet: Option<String>,
    pub container_runtime: Option<String>,
    /// Those that select the pod.
    pub network_policies: Option<Vec<String>>,
    /// Those of them that let nothing out, if none lets anything out.
    pub denying_egress: Vec<String>,
    /// What the user's pod has, and the copy lacks.
    pub left_out: Vec<String>,
    /// The containers that admission added to the copy, and that start together with the probe.
    pub injected: Vec<String>,
    /// The container's directories that are in the node's memory. gVisor shows them like any of the node's.
    pub in_memory: Vec<String>,
}
