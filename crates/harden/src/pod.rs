//! Changes as a strategic merge patch for a Kubernetes workload.

mod edit;
mod patch;
mod security;
#[cfg(test)]
mod tests;
mod volumes;
mod yaml;

use std::collections::BTreeMap;

use sandaudit_model::Resource;
use serde_json::{Value, json};

use self::edit::Pod;
use crate::{Change, Configuration, Fix, Ids, Mount};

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

impl Configuration for PodSetup {
    fn mounts(&self) -> Vec<Mount> {
        self.unchanged().mounts()
    }

    fn limit(&self, resource: Resource) -> Option<u64> {
        self.unchanged().limit(resource)
    }

    fn fix(&self, changes: &[Change], _user: Option<Ids>) -> Fix {
        let mut pod = self.unchanged();
        changes.iter().for_each(|change| pod.make(change));
        let mut document = match patch::between(&self.spec, &pod.into_spec()) {
            Some(spec) => (self.template_path.iter().rev())
                .fold(json!({ "spec": spec }), |inner, key| json!({ key: inner })),
            None => json!({}),
        };
        // `kubectl patch` needs none of these, but Kustomize finds the workload by them.
        document["apiVersion"] = self.api_version().into();
        document["kind"] = self.kind.as_str().into();
        if !self.name.is_empty() {
            document["metadata"] = json!({ "name": self.name });
        }
        Fix::Override(yaml::document(&document))
    }

    fn pod(&self) -> Option<&PodSetup> {
        Some(self)
    }
}

impl PodSetup {
    /// Whether the pods' spec can be changed in the cluster. If not, the workload is made anew.
    pub fn is_patched_in_place(&self) -> bool {
        !["Pod", "Job"].contains(&self.kind.as_str())
    }

    /// None for a pod with no labels: an empty selector would cut off the whole namespace.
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

/// The items of a list, which may be missing.
fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
