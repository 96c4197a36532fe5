//! A pod as its cluster describes it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Subject;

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

impl Subject {
    /// Labelled lines about the pod, if the target is one.
    pub(crate) fn cluster_facts(&self) -> Vec<(&'static str, String)> {
        let Some(view) = &self.cluster else { return Vec::new() };
        let facts = [
            ("Workload", view.place()),
            ("Runs on", view.machine()),
            ("Account", view.account()),
            ("Policies", view.policies()),
            ("Left out", view.left_out.join("; ")),
        ];
        facts.into_iter().filter(|(_, text)| !text.is_empty()).collect()
    }

    /// For the formats that have room only for notes.
    pub(crate) fn omissions(&self) -> Option<String> {
        let view = self.cluster.as_ref().filter(|view| !view.left_out.is_empty())?;
        Some(format!("Left out: {}", view.left_out.join("; ")))
    }
}

impl ClusterView {
    fn place(&self) -> String {
        let pod = self.pod.as_deref().filter(|pod| self.workload != format!("pod/{pod}"));
        labelled([
            (if self.is_copy { "a copy of " } else { "" }, Some(&self.workload)),
            ("container ", Some(&self.container)),
            ("pod ", pod),
            ("namespace ", Some(&self.namespace)),
            ("context ", self.context.as_deref()),
        ])
    }

    fn machine(&self) -> String {
        labelled([
            ("node ", self.node.as_deref()),
            ("kubelet ", self.kubelet.as_deref()),
            ("runtime class ", self.runtime_class.as_deref()),
            ("", self.container_runtime.as_deref()),
        ])
    }

    fn account(&self) -> String {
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

    fn policies(&self) -> String {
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
        value.filter(|it| !it.is_empty()).map(|it| format!("{label}{it}"))
    };
    parts.into_iter().filter_map(part).collect::<Vec<_>>().join(", ")
}
