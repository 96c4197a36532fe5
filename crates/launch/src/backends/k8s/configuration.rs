//! A pod's configuration: its specification, and what in its namespace bears on it.

use serde_json::{Value, json};

use super::{
    cluster::ClusterInfo,
    view::{Container, digest_in},
};
use crate::{
    EngineView,
    configuration::{Configuration, scrubbed},
};

impl ClusterInfo {
    /// Until a node has started the pod, only an image that is pinned has a known digest.
    pub fn configuration(&self, seen: Option<&EngineView>, own: Value) -> Configuration {
        let (spec, name) = (&self.workload.spec, &self.workload.container);
        let mut containers = spec["containers"].as_array().into_iter().flatten();
        let image = containers.find(|it| it["name"] == **name).and_then(|it| it["image"].as_str());
        let running = Container { spec: &self.pod.spec, name }.engine_view(&self.pod.status);
        let pinned = image.and_then(digest_in);
        let digest = pinned.or_else(|| seen.unwrap_or(&running).image_id.clone());

        let rules = self.namespace.policies.iter().flatten().map(|policy| {
            let spec = &policy.spec;
            scrubbed(&json!({"egress": [spec.egress, spec.ingress], "type": spec.policy_types}))
        });
        let mut rules = Vec::from_iter(rules);
        rules.sort_by_key(Value::to_string);
        let view = &self.view;
        let settings = json!([
            scrubbed(spec),
            name,
            rules,
            view.admission,
            view.rights,
            view.token_mounted,
            view.is_copy,
            own,
        ]);
        Configuration { image: image.map(Into::into), digest, settings }
    }
}
