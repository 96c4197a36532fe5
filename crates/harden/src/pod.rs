//! Changes as a strategic merge patch for a Kubernetes workload.

mod configuration;
mod edit;
mod patch;
mod security;
#[cfg(test)]
mod tests;
mod volumes;
mod yaml;

use std::{collections::BTreeMap, path::Path};

use serde_json::{Value, json};

use self::edit::Pod;

/// One container of a workload.
#[derive(Clone)]
pub struct PodSetup {
    /// Such as `Deployment`.
    pub kind: String,
    pub name: String,
    pub namespace: String,
    pub container: String,
    /// The keys that lead to the pod template: none for a Pod.
    pub template_path: Vec<String>,
    pub labels: BTreeMap<String, String>,
    /// The whole pod spec, secrets included.
    pub spec: Value,
}

impl PodSetup {
    /// Whether the pods' spec can be changed in the cluster. If not, the workload is made anew.
    pub fn is_patched_in_place(&self) -> bool {
        !["Pod", "Job"].contains(&self.kind.as_str())
    }

    /// Writes a deny-all policy. `None` without labels: an empty selector would match every pod.
    pub(crate) fn network_policy(&self) -> Option<String> {
        let name = if self.name.is_empty() { &self.container } else { &self.name };
        let policy = json!({
            "apiVersion": "networking.k8s.io/v1",
            "kind": "NetworkPolicy",
            "metadata": { "name": format!("{name}-deny-all"), "namespace": self.namespace },
            "spec": {
                "podSelector": { "matchLabels": self.labels },
                "policyTypes": ["Ingress", "Egress"],
            },
        });
        let caution = include_str!("pod/untried.txt");
        (!self.labels.is_empty()).then(|| format!("{caution}{}", yaml::document(&policy)))
    }

    /// The init containers and sidecars, which no try has run.
    pub(crate) fn other_containers(&self) -> Vec<String> {
        let pod = self.unchanged();
        pod.others().filter_map(|other| other["name"].as_str().map(String::from)).collect()
    }

    pub(crate) fn has_runtime_class(&self) -> bool {
        self.spec["runtimeClassName"].as_str().is_some_and(|name| !name.is_empty())
    }

    /// Whether the kubelet itself writes the files of the mount at `target`.
    pub(crate) fn is_projected(&self, target: &Path) -> bool {
        self.unchanged().is_projected(target)
    }

    /// Whether a path is in a mount with no `subPath`. The kubelet follows a symlink in a `subPath`
    /// to anywhere in the volume, so a part of another could show more than the user mounted.
    pub(crate) fn mounts_whole_volume_at(&self, path: &Path) -> bool {
        self.unchanged().mounts_whole_volume_at(path)
    }

    fn unchanged(&self) -> Pod {
        Pod::new(&self.spec, &self.container)
    }

    fn api_version(&self) -> &'static str {
        match self.kind.as_str() {
            "Pod" | "PodTemplate" | "ReplicationController" => "v1",
            "Job" | "CronJob" => "batch/v1",
            _ => "apps/v1",
        }
    }
}
