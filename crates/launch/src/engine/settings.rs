//! A container's configuration: its own settings, and those of its networks and volumes.

use serde_json::{Value, json};

use super::client::Client;
use crate::{
    EngineView, Error, MountKind, Result,
    configuration::{Configuration, Inspected, scrubbed, without_prefix},
};

const STEP: &str = "describe a network or a volume";
/// Their names say all that there is to say.
const BUILT_IN_NETWORKS: [&str; 7] =
    ["bridge", "default", "host", "none", "pasta", "podman", "slirp4netns"];
/// Of a network or a volume. Podman's keys are in lower case.
const PROPERTIES: [&str; 6] =
    ["driver", "internal", "options", "enableipv6", "ipv6_enabled", "dns_enabled"];

impl Client<'_> {
    /// A container's configuration. `own` is what the back end adds to the engine's description.
    pub fn configuration(&self, view: &EngineView, own: Value) -> Result<Configuration> {
        let mut joined = Vec::new();
        for name in &view.inspected.joined {
            let other = self.describe(name)?.view;
            joined.push(json!([self.settings(&other)?, other.image_id]));
        }
        Ok(Configuration {
            image: view.image.clone(),
            digest: view.image_id.clone(),
            settings: json!([self.engine.program(), self.settings(view)?, joined, own]),
        })
    }

    fn settings(&self, view: &EngineView) -> Result<Value> {
        let Inspected { settings, project, volumes, .. } = &view.inspected;
        let is_shared = |point: &str| {
            view.mounts.iter().any(|it| it.destination == point && it.kind == MountKind::Shared)
        };
        let volumes = volumes.iter().filter(|(_, point)| is_shared(point)).map(|(name, _)| name);
        let networks = view.networks.iter().filter(|it| !BUILT_IN_NETWORKS.contains(&it.as_str()));
        let mut settings = json!({
            "container": settings,
            "networks": self.properties("network", networks)?,
            "volumes": self.properties("volume", volumes)?,
        });
        project.iter().for_each(|project| without_prefix(&mut settings, project));
        Ok(settings)
    }

    /// What kind of network or volume each of these is. One that is gone has only its name.
    pub fn properties<'a>(
        &self,
        object: &str,
        names: impl Iterator<Item = &'a String>,
    ) -> Result<Value> {
        let names = Vec::from_iter(names.map(String::as_str));
        if names.is_empty() {
            return Ok(Value::Null);
        }
        let mut described: Vec<serde_json::Map<String, Value>> =
            match self.ask(STEP, [&[object, "inspect"], &names[..]].concat()) {
                Err(Error::Engine { .. }) => Vec::new(),
                json => self.read(STEP, &json?)?,
            };
        for fields in &mut described {
            fields.retain(|key, _| PROPERTIES.contains(&key.to_lowercase().as_str()));
        }
        Ok(scrubbed(&json!({"name": names, "volumes": described})))
    }

    /// The id of the image that a name stands for now.
    pub fn image_id(&self, image: &str) -> Result<Option<String>> {
        let question = ["image", "inspect", "--format={{.Id}}", "--", image];
        let id = self.lines("describe the image", &question)?.pop();
        Ok(id.map(|id| super::client::digest(&id)))
    }
}
