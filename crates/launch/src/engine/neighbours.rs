//! What an engine's running containers listen on. Only the fields named here are read.

use std::collections::{BTreeMap, BTreeSet};

use sandaudit_model::{
    Token,
    briefing::{Owner, Service},
    wire::DOCKERS_RESOLVER,
};
use serde::{Deserialize, de::IgnoredAny};

use super::{arguments::RunArguments, client::Client};
use crate::{EngineView, Error, ProcessView, Result, backend::Neighbours, view::listeners};

const STEP: &str = "list its containers";
/// A container may end between the listing and its description.
const TRIES: usize = 3;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Container {
    name: String,
    config: Config,
    network_settings: Option<NetworkSettings>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Config {
    exposed_ports: Option<BTreeMap<String, IgnoredAny>>,
    labels: Option<Labels>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Labels {
    #[serde(rename = "com.docker.compose.service")]
    service: Option<String>,
    sandaudit: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct NetworkSettings {
    networks: Option<BTreeMap<String, Attachment>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Attachment {
    aliases: Option<Vec<String>>,
}

impl Client<'_> {
    /// `wanted` picks the containers. One that an audit made has no listener that outlasts it.
    pub fn neighbours(&self, wanted: impl Fn(&EngineView) -> bool) -> Result<Neighbours> {
        let mut neighbours = Neighbours::default();
        let mut described = self.running();
        for _ in 1..TRIES {
            described = described.or_else(|_| self.running());
        }
        let all = match described {
            Err(error @ Error::Engine { .. }) => {
                neighbours.gaps.push(error.to_string());
                Vec::new()
            }
            other => other?,
        };
        for json in all {
            let json = serde_json::to_vec(&[json]).unwrap_or_default();
            let view = EngineView::parse(&json, &RunArguments::default());
            let view = view.map_err(|error| self.unexpected(STEP, &error))?;
            let [container]: [Container; 1] = self.read(STEP, &json)?;
            let is_audits =
                container.config.labels.as_ref().is_some_and(|it| it.sandaudit.is_some());
            if !is_audits && !view.addresses.is_empty() && wanted(&view) {
                neighbours.services.extend(container.services(&view));
            }
        }
        Ok(neighbours)
    }

    fn running(&self) -> Result<Vec<serde_json::Value>> {
        let lines = self.lines(STEP, &["ps", "--no-trunc", "--format={{.ID}} {{.Names}}"])?;
        // Other audits' containers come and go too fast to be described.
        let named = lines.iter().filter_map(|line| line.split_once(' '));
        let ids = Vec::from_iter(named.filter(|(_, name)| !holds_a_probe(name)).map(|(id, _)| id));
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let words = ["container", "inspect"].into_iter().chain(ids);
        self.read(STEP, &self.ask(STEP, words)?)
    }
}

/// Whether a container has the name that an audit gives to one start of its probe.
pub(super) fn holds_a_probe(name: &str) -> bool {
    let start = Token::find(name.as_bytes())
        .and_then(|run| name.strip_prefix(&run.folder_name())?.strip_prefix('-'));
    start.is_some_and(|number| number.parse::<usize>().is_ok())
}

impl Container {
    fn services(self, view: &EngineView) -> Vec<Service> {
        let networks = self.network_settings.and_then(|it| it.networks).unwrap_or_default();
        let aliases = networks.into_values().flat_map(|it| it.aliases.unwrap_or_default());
        let own = self.config.labels.and_then(|it| it.service).into_iter();
        let mut names = Vec::new();
        for name in own.chain([self.name.trim_start_matches('/').to_owned()]).chain(aliases) {
            names.extend((!names.contains(&name) && !view.id.starts_with(&name)).then_some(name));
        }
        if names.is_empty() {
            names.push(view.id.clone());
        }
        // Under gVisor or in a virtual machine, the host's kernel knows none of its sockets.
        let process = ProcessView::of_container(view).filter(|_| view.shares_kernel());
        let table = process.and_then(|process| listeners::of(&process.id.to_string()).ok());
        let exposed = self.config.exposed_ports.unwrap_or_default().into_keys();
        let exposed = exposed.filter_map(|port| port.strip_suffix("/tcp")?.parse().ok());
        let mut ports = BTreeSet::new();
        match table {
            Some(table) => {
                let bound =
                    table.iter().map(|it| it.address).filter(|it| it.ip() != DOCKERS_RESOLVER);
                ports.extend(bound.map(|it| (Some(it.port()), it.ip().is_loopback())));
            }
            None => {
                ports.extend(exposed.map(|port| (Some(port), false)));
                ports.extend(ports.is_empty().then_some((None, false)));
            }
        }
        let service = |(port, is_on_loopback)| Service {
            owner: if is_on_loopback { Owner::ContainersLoopback } else { Owner::Container },
            names: names.clone(),
            addresses: view.addresses.clone(),
            port,
        };
        ports.into_iter().map(service).collect()
    }
}
