//! The engine's own view of a container. Only the fields named here are ever read: the rest of
//! what `inspect` prints includes the container's environment.

use std::{collections::BTreeMap, net::IpAddr};

use sandaudit_model::{Ceiling, Limits, Namespace, parse_bytes};
use serde::Deserialize;

use crate::arguments::RunArguments;

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct EngineView {
    pub runtime: Option<String>,
    pub mounts: Vec<EngineMount>,
    /// What was asked for, which is not always what is in effect.
    pub declared: Limits,
    /// Whether the root's size has a bound of its own.
    pub root_is_bounded: bool,
    /// Those that are the host's, or another container's.
    pub host_namespaces: Vec<Namespace>,
    pub publishes_ports: bool,
    pub(crate) addresses: Vec<IpAddr>,
    pub(crate) id: String,
    pub(crate) process: Option<u32>,
    pub(crate) has_entrypoint: bool,
    pub(crate) has_no_network: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EngineMount {
    pub source: String,
    pub destination: String,
    pub kind: MountKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MountKind {
    /// A folder or a named volume of the host's, which outlives the container.
    Shared,
    /// Made for this container, and removed with it.
    Private,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Container {
    id: String,
    state: State,
    #[serde(rename = "OCIRuntime")]
    oci_runtime: Option<String>,
    mounts: Option<Vec<Mount>>,
    config: Config,
    host_config: HostConfig,
    network_settings: NetworkSettings,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct NetworkSettings {
    networks: Option<BTreeMap<String, Network>>,
    /// Once it runs, these include the ports that `--publish-all` chose.
    ports: Option<BTreeMap<String, Option<Vec<serde::de::IgnoredAny>>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Network {
    #[serde(rename = "IPAddress")]
    four: String,
    #[serde(rename = "GlobalIPv6Address")]
    six: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct State {
    pid: u32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct Mount {
    pub r#type: String,
    pub name: String,
    pub source: String,
    pub destination: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Config {
    /// A list, or in older Podman a string.
    entrypoint: serde_json::Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct HostConfig {
    runtime: Option<String>,
    memory: i64,
    memory_swap: i64,
    nano_cpus: i64,
    cpu_quota: i64,
    cpu_period: i64,
    pids_limit: Option<i64>,
    storage_opt: Option<BTreeMap<String, String>>,
    network_mode: String,
    pid_mode: String,
    ipc_mode: String,
    port_bindings: Option<BTreeMap<String, serde::de::IgnoredAny>>,
}

impl EngineView {
    pub(crate) fn parse(json: &[u8], arguments: &RunArguments) -> serde_json::Result<Self> {
        let [container]: [Container; 1] = serde_json::from_slice(json)?;
        let Container {
            id,
            state,
            oci_runtime,
            mounts,
            config,
            host_config: host,
            network_settings,
        } = container;
        let networks = network_settings.networks.into_iter().flat_map(BTreeMap::into_values);
        let modes = [
            (Namespace::Network, &host.network_mode),
            (Namespace::Pid, &host.pid_mode),
            (Namespace::Ipc, &host.ipc_mode),
        ];
        let entrypoint = config.entrypoint;
        Ok(Self {
            mounts: mounts.into_iter().flatten().map(|mount| mount.classify(arguments)).collect(),
            declared: host.limits(arguments),
            publishes_ports: host.port_bindings.as_ref().is_some_and(|it| !it.is_empty())
                || network_settings
                    .ports
                    .iter()
                    .flatten()
                    .any(|(_, to)| to.as_ref().is_some_and(|it| !it.is_empty())),
            addresses: networks
                .flat_map(|it| [it.four, it.six])
                .filter_map(|it| it.parse().ok())
                .collect(),
            root_is_bounded: host.storage_opt.as_ref().is_some_and(|it| it.contains_key("size")),
            host_namespaces: modes
                .iter()
                .filter(|it| {
                    it.1 == "host" || it.1.starts_with("container:") || it.1.starts_with("ns:")
                })
                .map(|it| it.0)
                .collect(),
            runtime: oci_runtime.or(host.runtime),
            id,
            process: Some(state.pid).filter(|pid| *pid > 0),
            has_no_network: host.network_mode == "none",
            has_entrypoint: entrypoint
                .get(0)
                .unwrap_or(&entrypoint)
                .as_str()
                .is_some_and(|it| !it.is_empty()),
        })
    }
}

impl Mount {
    fn classify(self, arguments: &RunArguments) -> EngineMount {
        // A volume with a name that the engine made up is this container's alone, unless it was lent.
        let is_anonymous = self.r#type == "volume"
            && self.name.len() == 64
            && !arguments.mentions(&self.name)
            && !arguments.has("--volumes-from")
            && !arguments.mentions("volume-opt");
        let is_private = is_anonymous || self.r#type == "tmpfs";
        let kind = if is_private { MountKind::Private } else { MountKind::Shared };
        EngineMount { source: self.source, destination: self.destination, kind }
    }
}

impl HostConfig {
    /// Podman forgets a limit that it cannot apply, so the arguments count as well.
    fn limits(&self, arguments: &RunArguments) -> Limits {
        let asked = |names: &[&str], parse: fn(&str) -> Option<u64>| {
            let value = arguments.value(names).and_then(parse).filter(|value| *value > 0);
            value.map(|value| Ceiling::at(value, names[0])).unwrap_or_default()
        };
        let cores = |text: &str| text.parse().ok().map(|cores: f64| (cores * 1000.0) as u64);
        let declared = |value: i64, option| match u64::try_from(value) {
            Ok(value @ 1..) => Ceiling::at(value, option),
            _ => Ceiling::Unread,
        };
        let period = if self.cpu_period > 0 { self.cpu_period } else { 100_000 };
        let by_quota = declared(self.cpu_quota.saturating_mul(1000) / period, "--cpu-quota");
        Limits {
            memory: declared(self.memory, "--memory")
                .tighter(asked(&["--memory", "-m"], parse_bytes)),
            swap: match u64::try_from(self.memory_swap.saturating_sub(self.memory)) {
                Ok(value) if self.memory > 0 => Ceiling::at(value, "--memory-swap"),
                _ => Ceiling::Unread,
            },
            cpu: declared(self.nano_cpus / 1_000_000, "--cpus")
                .tighter(by_quota)
                .tighter(asked(&["--cpus"], cores)),
            processes: declared(self.pids_limit.unwrap_or(0), "--pids-limit")
                .tighter(asked(&["--pids-limit"], |it| it.parse().ok())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_view_holds_limits_and_mounts_but_no_environment() {
        let json = serde_json::json!([{
            "Id": "abc",
            "Config": {"Env": ["TOKEN=invented"], "Entrypoint": null},
            "HostConfig": {"Memory": 100, "MemorySwap": -1, "NanoCpus": 500_000_000, "PidMode": "host"},
            "Mounts": [
                {"Type": "volume", "Name": "a".repeat(64), "Destination": "/own"},
                {"Type": "volume", "Name": "cache", "Destination": "/kept"},
            ],
        }]);
        let arguments = RunArguments::parse(&["app".to_owned()]).unwrap();
        let view = EngineView::parse(json.to_string().as_bytes(), &arguments).unwrap();
        assert!(!format!("{view:?}").contains("invented"));
        assert_eq!((view.declared.cpu.value(), view.declared.swap.value()), (Some(500), None));
        assert_eq!(view.host_namespaces, [Namespace::Pid]);
        let kinds: Vec<_> = view.mounts.iter().map(|mount| mount.kind).collect();
        assert_eq!(kinds, [MountKind::Private, MountKind::Shared]);
    }
}
