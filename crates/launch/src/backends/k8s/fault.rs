//! How a cluster fails, and what to try then.

/// Why a cluster gave no pod to audit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClusterFault {
    /// RBAC does not let the user do something that the audit needs.
    Rights,
    /// An admission controller refused the pod.
    Admission,
    /// The namespace has no room for it.
    Quota,
    NotFound,
    Unschedulable,
    Image,
    /// The node took the pod, and did not run it to its end.
    Start,
    /// A Service would send traffic even to a pod that is not ready.
    Traffic,
    Other,
}

impl ClusterFault {
    pub(super) fn hint(self) -> Option<&'static str> {
        Some(match self {
            Self::Rights => "examples/kubernetes/role.yaml lists the rights that an audit needs",
            Self::Admission => {
                "the cluster would refuse the workload's own pods too; name its namespace with `--namespace`"
            }
            Self::NotFound => {
                "name the namespace with `--namespace NAME`; a manifest's name ends in .yaml or .json, or follows `-f`"
            }
            Self::Unschedulable => {
                "the pod keeps the workload's requests, selector and tolerations, and waits for a quarter of --timeout; if the anti-affinity of your running pods repels it, audit one of those"
            }
            Self::Image => "check the image's name, and the workload's imagePullSecrets",
            Self::Traffic => {
                "audit one of the running pods by its name, or a copy in another namespace"
            }
            _ => return None,
        })
    }
}
