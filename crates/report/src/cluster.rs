//! A pod as its cluster describes it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the API server says about the audited pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct ClusterView {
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
    /// The risky actions that the service account may take; null if that could not be asked.
    pub rights: Option<Vec<String>>,
    /// The namespace's enforced Pod Security level, or `unset`; null if it could not be read.
    pub admission: Option<String>,
    pub kubelet: Option<String>,
    pub container_runtime: Option<String>,
    /// Those that select the pod; null if they could not be read.
    pub network_policies: Option<Vec<String>>,
    /// The parts of the workload that the audit did not run.
    pub left_out: Vec<String>,
}

impl ClusterView {
    pub(crate) fn place(&self) -> String {
        let pod = self.pod.as_deref().filter(|pod| self.workload != format!("pod/{pod}"));
        labelled([
            (if self.is_copy { "a copy of " } else { "" }, Some(&self.workload)),
            ("container ", Some(&self.container)),
            ("pod ", pod),
            ("namespace ", Some(&self.namespace)),
            ("context ", self.context.as_deref()),
        ])
    }

    pub(crate) fn machine(&self) -> String {
        labelled([
            ("node ", self.node.as_deref()),
            ("kubelet ", self.kubelet.as_deref()),
            ("runtime class ", self.runtime_class.as_deref()),
            ("", self.container_runtime.as_deref()),
        ])
    }

    pub(crate) fn account(&self) -> String {
        if self.service_account.is_empty() {
            return String::new();
        }
        let token = if self.token_mounted { "token mounted" } else { "no token mounted" };
        let rights = match self.rights.as_deref() {
            None => "its rights could not be asked".to_owned(),
            Some([]) => "none of the risky rights that were asked about".to_owned(),
            Some(rights) => format!("may {}", rights.join(", ")),
        };
        format!("{}, {token}; {rights}", self.service_account)
    }

    pub(crate) fn policies(&self) -> String {
        let level = self.admission.as_deref().unwrap_or("could not be read");
        let network = match self.network_policies.as_deref() {
            None => "network policies could not be read".to_owned(),
            Some([]) => "no network policy selects it".to_owned(),
            Some([name]) => format!("network policy {name}"),
            Some(names) => format!("network policies {}", names.join(", ")),
        };
        format!("Pod Security level {level}; {network}")
    }
}

/// The values that there are, each after its label.
pub(crate) fn labelled<const N: usize>(parts: [(&str, Option<&str>); N]) -> String {
    let part = |(label, value): (&str, Option<&str>)| {
        value.filter(|value| !value.is_empty()).map(|value| format!("{label}{value}"))
    };
    parts.into_iter().filter_map(part).collect::<Vec<_>>().join(", ")
}
