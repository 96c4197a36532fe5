//! What an engine says of a container whose networks are all internal.

use std::{collections::BTreeMap, net::IpAddr};

use sandaudit_model::{view::InternalNetworks, wire::DOCKERS_RESOLVER};
use serde::Deserialize;

use super::{client::Client, neighbours::holds_a_probe};
use crate::{EngineView, Error, Result};

const STEP: &str = "describe a network";

/// Podman's keys are in lower case.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Network {
    #[serde(alias = "Internal")]
    internal: bool,
    #[serde(alias = "Driver")]
    driver: String,
    #[serde(alias = "Containers")]
    containers: Option<BTreeMap<String, Member>>,
    subnets: Vec<Subnet>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Member {
    #[serde(alias = "Name")]
    name: String,
    #[serde(rename = "IPv4Address")]
    four: String,
    #[serde(rename = "IPv6Address")]
    six: String,
    interfaces: BTreeMap<String, Interface>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Interface {
    subnets: Vec<Subnet>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Subnet {
    ipnet: String,
    gateway: String,
}

impl Client<'_> {
    /// Adds that to the view of a running container. An engine that does not say is no error.
    pub fn describe_networks(&self, view: &mut EngineView) -> Result<()> {
        // Docker gives no gateway on such a network, and Podman's own is never one.
        let may_be = match view.is_docker {
            true => !view.has_gateway,
            false => view.networks.iter().all(|name| name != "podman"),
        };
        if may_be && !view.addresses.is_empty() {
            view.internal = match self.internal(view) {
                Err(Error::Engine { .. }) => None,
                other => other?,
            };
        }
        Ok(())
    }

    fn internal(&self, view: &EngineView) -> Result<Option<InternalNetworks>> {
        let words =
            ["network", "inspect"].into_iter().chain(view.networks.iter().map(String::as_str));
        let networks: Vec<Network> = self.read(STEP, &self.ask(STEP, words)?)?;
        if !networks.iter().all(|network| network.internal && network.containers.is_some()) {
            return Ok(None);
        }
        let question = match view.is_docker {
            true => ["version", "--format={{.Server.Version}}"],
            false => ["info", "--format={{.Host.NetworkBackendInfo.DNS.Version}}"],
        };
        let gateways =
            networks.iter().flat_map(|it| &it.subnets).filter_map(|it| address(&it.gateway));
        let members = networks.iter().flat_map(|network| network.containers.iter().flatten());
        let mut neighbours: BTreeMap<String, Vec<IpAddr>> = BTreeMap::new();
        for (_, member) in
            members.filter(|(id, member)| **id != view.id && !holds_a_probe(&member.name))
        {
            let more = member.interfaces.values().flat_map(|it| &it.subnets).map(|it| &it.ipnet);
            let all =
                [&member.four, &member.six].into_iter().chain(more).filter_map(|it| address(it));
            neighbours.entry(member.name.clone()).or_default().extend(all);
        }
        Ok(Some(InternalNetworks {
            are_bridges: networks.iter().all(|network| network.driver == "bridge"),
            resolvers: if view.is_docker { vec![DOCKERS_RESOLVER] } else { gateways.collect() },
            resolver_version: self
                .lines("print its version", &question)
                .ok()
                .and_then(|mut it| it.pop()),
            neighbours,
        }))
    }
}

fn address(text: &str) -> Option<IpAddr> {
    text.split('/').next()?.parse().ok()
}
