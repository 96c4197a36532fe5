//! The other pods of a pod's namespace, and its Services.

use std::collections::BTreeSet;

use sandaudit_model::briefing::{Owner, Service};
use serde_json::Value;

use super::{
    api::{Labels, Metadata, Phase, PodStatus, objects},
    copy::LABEL,
    kubectl::{Client, optional},
};
use crate::{Result, backend::Neighbours};

objects! {
    struct Pod { metadata: Metadata, spec: PodSpec, status: PodStatus }
    struct PodSpec { containers: Vec<Container> }
    struct Container { ports: Vec<Port> }
    struct Port { container_port: u16, port: u16, target_port: Value, protocol: Protocol }
    struct Front { metadata: Metadata, spec: FrontSpec }
    struct FrontSpec {
        selector: Labels,
        ports: Vec<Port>,
        #[serde(rename = "clusterIPs")]
        addresses: Vec<String>,
    }
}

#[derive(Default, PartialEq, serde::Deserialize)]
pub(super) enum Protocol {
    #[default]
    #[serde(rename = "TCP")]
    Tcp,
    #[serde(other)]
    Other,
}

/// `own` is the uid of the pod that is audited, if it is running.
pub(super) fn list(client: Client, own: &str) -> Result<Neighbours> {
    let pods: Option<Vec<Pod>> = optional(client.get("list the pods", &["pods"]))?;
    let fronts: Option<Vec<Front>> = optional(client.get("list the Services", &["services"]))?;
    let (Some(pods), Some(fronts)) = (pods, fronts) else {
        let gap =
            "the namespace's pods and Services could not be listed: give the audit `list` on both";
        return Ok(Neighbours { gaps: vec![gap.into()], ..Neighbours::default() });
    };
    Ok(Neighbours { services: services(&pods, &fronts, own), ..Neighbours::default() })
}

fn services(pods: &[Pod], fronts: &[Front], own: &str) -> Vec<Service> {
    let mut services = Vec::new();
    let mut add = |names: Vec<String>, addresses: Vec<&String>, ports: BTreeSet<u16>| {
        let addresses = Vec::from_iter(addresses.iter().filter_map(|it| it.parse().ok()));
        services.extend(ports.into_iter().filter(|_| !addresses.is_empty()).map(|port| Service {
            owner: Owner::Pod,
            names: names.clone(),
            addresses: addresses.clone(),
            port: Some(port),
        }));
    };
    let is_own = |pod: &&Pod| pod.metadata.uid == own;
    let is_audits = |pod: &&Pod| pod.metadata.labels.contains_key(LABEL);
    for pod in pods
        .iter()
        .filter(|pod| pod.status.phase == Phase::Running && !is_own(pod) && !is_audits(pod))
    {
        let own_fronts = || fronts.iter().filter(|front| front.selects(pod));
        let declared =
            pod.spec.containers.iter().flat_map(|it| tcp(&it.ports)).map(|it| it.container_port);
        let targets = own_fronts().flat_map(|it| tcp(&it.spec.ports));
        let targets = targets.filter_map(|it| it.target_port.as_u64()?.try_into().ok());
        let addresses = Vec::from_iter(pod.status.pod_ips.iter().flatten().map(|it| &it.ip));
        for port in BTreeSet::from_iter(declared.chain(targets)) {
            let names =
                [pod.metadata.name.clone()].into_iter().chain(own_fronts().flat_map(Front::names));
            add(names.collect(), addresses.clone(), [port].into());
        }
    }
    for front in
        fronts.iter().filter(|front| !pods.iter().filter(is_own).any(|pod| front.selects(pod)))
    {
        let ports = tcp(&front.spec.ports).map(|it| it.port).collect();
        add(front.names().into(), front.spec.addresses.iter().collect(), ports);
    }
    services
}

fn tcp(ports: &[Port]) -> impl Iterator<Item = &Port> {
    ports.iter().filter(|port| port.protocol == Protocol::Tcp)
}

impl Front {
    fn selects(&self, pod: &Pod) -> bool {
        let selector = &self.spec.selector;
        !selector.is_empty()
            && selector.iter().all(|(key, it)| pod.metadata.labels.get(key) == Some(it))
    }

    fn names(&self) -> [String; 4] {
        let Metadata { name, namespace, .. } = &self.metadata;
        let longer = |end| format!("{name}.{namespace}{end}");
        [name.clone(), longer(""), longer(".svc"), longer(".svc.cluster.local")]
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_pod_is_listed_on_its_own_ports_and_its_services() {
        let pod = |uid, ip| {
            json!({"metadata": {"name": uid, "uid": uid, "labels": {"app": uid}},
                   "spec": {"containers": [{"ports": [{"containerPort": 53, "protocol": "UDP"}]}]},
                   "status": {"phase": "Running", "podIPs": [{"ip": ip}]}})
        };
        let pods: Vec<Pod> =
            from_value(json!([pod("own", "192.0.2.1"), pod("db", "192.0.2.2")])).unwrap();
        let fronts: Vec<Front> = from_value(json!([{
            "metadata": {"name": "ledger", "namespace": "a"},
            "spec": {"selector": {"app": "db"}, "clusterIPs": ["192.0.2.9"], "ports": [{"port": 80, "targetPort": 8080}]},
        }]))
        .unwrap();
        let found = services(&pods, &fronts, "own");
        let found = Vec::from_iter(found.iter().map(|it| (&*it.names[0], it.port)));
        assert_eq!(found, [("db", Some(8080)), ("ledger", Some(80))]);
    }
}
