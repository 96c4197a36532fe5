//! A pod as a configuration that can be hardened.

use sandaudit_model::Resource;
use serde_json::json;

use super::{PodSetup, patch, yaml};
use crate::{Change, Configuration, Fix, Ids, Mount};

impl Configuration for PodSetup {
    fn mounts(&self) -> Vec<Mount> {
        self.unchanged().mounts()
    }

    fn limit(&self, resource: Resource) -> Option<u64> {
        self.unchanged().limit(resource)
    }

    fn variables(&self) -> Vec<(String, String)> {
        self.unchanged().variables()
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
