//! The last override file, which keeps a one-off container from changing the project.
//!
//! Compose replaces a network or volume that differs from the file, and stops the containers on
//! it. So whatever exists is declared external, and whatever does not gets a name of the audit's.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    per_run::PerRun,
    project::{Definition, Project, Resource, literal},
};
use crate::{cleanup::journal::Object, engine::probe_mount::ProbeMount};

/// The names of networks and volumes.
#[derive(Default)]
pub(super) struct Names {
    pub networks: Vec<String>,
    pub volumes: Vec<String>,
}

pub(super) struct Adjustments<'a> {
    pub project: &'a Project,
    pub service: &'a str,
    pub definition: &'a Definition,
    pub image: &'a str,
    pub probe: Option<&'a ProbeMount<'a>>,
    pub existing: &'a Names,
    /// How the names of new networks and volumes start.
    pub prefix: &'a str,
    /// Set if this launch stands for a project of its own.
    pub per_run: Option<&'a PerRun>,
}

impl Adjustments<'_> {
    /// The file's text, and what Compose may create by it.
    pub fn file(&self) -> (String, Names) {
        let (networks, new_networks) =
            self.section(Object::Network, &self.project.networks, &self.existing.networks);
        let (mut volumes, new_volumes) =
            self.section(Object::Volume, &self.project.volumes, &self.existing.volumes);
        let probes = self.probe.and_then(ProbeMount::volume);
        volumes.extend(probes.map(|name| format!("{}: {{external: true}}", json!(name))));
        let (networks, volumes) = (networks.join(", "), volumes.join(", "));
        let service = format!("{}: {{{}}}", json!(self.service), self.service_entries().join(", "));
        let text =
            format!("services: {{{service}}}\nnetworks: {{{networks}}}\nvolumes: {{{volumes}}}\n");
        (text, Names { networks: new_networks, volumes: new_volumes })
    }

    /// The networks of the service's that are there already.
    pub fn joined(&self) -> Vec<String> {
        let own = self.definition.networks.keys().filter_map(|key| self.project.networks.get(key));
        let is_joined = |name: &String| {
            self.existing.networks.contains(name) && !self.is_own(Object::Network, name)
        };
        own.map(|it| literal(&it.name)).filter(is_joined).collect()
    }

    /// Whether a network or volume is used that another project would not have.
    pub fn shares_project(&self) -> bool {
        let Self { project, existing, .. } = self;
        let all = [(&project.networks, &existing.networks), (&project.volumes, &existing.volumes)];
        all.into_iter().any(|(resources, existing)| {
            let mut own = resources.values().filter(|it| !it.external);
            own.any(|it| it.name.contains(&project.name) && existing.contains(&it.name))
        })
    }

    fn is_own(&self, object: Object, name: &str) -> bool {
        self.per_run.is_some_and(|per_run| per_run.is_own(object, name))
    }

    fn service_entries(&self) -> Vec<String> {
        let mut entries =
            vec![format!("image: {}", json!(self.image)), "pull_policy: never".into()];
        // A running container answers to its host name and its hardware address.
        let taken = if self.joined().is_empty() { &[][..] } else { &["hostname", "mac_address"] };
        entries.extend(["build"].iter().chain(taken).map(|key| format!("{key}: !reset null")));
        let networks = self.definition.networks.iter();
        let fixed =
            networks.filter(|(_, it)| it.as_ref().is_some_and(|it| it.mac_address.is_some()));
        let fixed: Vec<_> =
            fixed.map(|(key, _)| format!("{}: {{mac_address: \"\"}}", json!(key))).collect();
        entries.extend((!fixed.is_empty()).then(|| format!("networks: {{{}}}", fixed.join(", "))));
        entries.extend(self.probe.map(|probe| format!("volumes: [{}]", probe.compose_entry())));
        entries
    }

    fn section(
        &self,
        object: Object,
        resources: &BTreeMap<String, Resource>,
        existing: &[String],
    ) -> (Vec<String>, Vec<String>) {
        let (mut entries, mut new) = (Vec::new(), Vec::new());
        for (key, resource) in resources.iter().filter(|(_, it)| !it.external) {
            let (real, name) = (literal(&resource.name), format!("{}-{key}", self.prefix));
            let key = Value::from(key.as_str());
            let external =
                |name| format!("{key}: !override {}", json!({"name": name, "external": true}));
            let named = |name| format!("{key}: {}", json!({"name": name}));
            entries.push(match self.per_run.and_then(|it| it.stand_in(object, &real)) {
                Some(shared) if existing.iter().any(|it| it == shared) => external(shared),
                Some(shared) => named(shared),
                None if existing.contains(&real) && !self.is_own(object, &real) => {
                    external(&resource.name)
                }
                None => {
                    new.push(name.clone());
                    named(&name)
                }
            });
        }
        (entries, new)
    }
}
