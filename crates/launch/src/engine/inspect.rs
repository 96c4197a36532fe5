//! The engine's own view of a container. No variable's value is kept, though `inspect` prints them.

use std::{collections::BTreeMap, net::IpAddr};

use sandaudit_model::{Ceiling, Limits, Namespace, parse_bytes, view::MountSource};
use serde::Deserialize;

use super::{arguments::RunArguments, inspected, log::LogConfig};
use crate::{EngineMount, EngineView, MountKind, view::engine::is_layer_of};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Container {
    id: String,
    image: String,
    state: State,
    #[serde(rename = "OCIRuntime")]
    oci_runtime: Option<String>,
    rootfs: String,
    mounts: Option<Vec<Mount>>,
    config: Config,
    host_config: HostConfig,
    network_settings: Option<NetworkSettings>,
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
    #[serde(rename = "IPPrefixLen")]
    prefix: u32,
    #[serde(rename = "Gateway")]
    gateway: String,
    #[serde(rename = "IPv6Gateway")]
    gateway_six: String,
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
    driver: String,
    #[serde(rename = "RW")]
    is_writable: Option<bool>,
    /// Only Podman gives these.
    options: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Config {
    /// A list, or in older Podman a string.
    entrypoint: serde_json::Value,
    image: String,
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
    dns: Option<Vec<String>>,
    network_mode: Option<String>,
    pid_mode: Option<String>,
    ipc_mode: Option<String>,
    port_bindings: Option<BTreeMap<String, serde::de::IgnoredAny>>,
    device_requests: Option<Vec<DeviceRequest>>,
    log_config: Option<LogConfig>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DeviceRequest {
    #[serde(rename = "Driver")]
    driver: String,
    #[serde(rename = "DeviceIDs")]
    ids: Option<Vec<String>>,
}

impl EngineView {
    pub(crate) fn parse(json: &[u8], arguments: &RunArguments) -> serde_json::Result<Self> {
        let [container]: [Container; 1] = serde_json::from_slice(json)?;
        let Container {
            id,
            image,
            state,
            oci_runtime,
            rootfs,
            mounts,
            config,
            host_config: host,
            network_settings,
        } = container;
        let (omits_mounts, omits_addresses) = (mounts.is_none(), network_settings.is_none());
        let (mounts, network_settings) =
            (mounts.unwrap_or_default(), network_settings.unwrap_or_default());
        let networks = network_settings.networks.unwrap_or_default();
        // Docker's host network may be named by its id.
        let network_mode =
            networks.contains_key("host").then_some("host").or(host.network_mode.as_deref());
        let sharing = [
            (Namespace::Network, network_mode),
            (Namespace::Pid, host.pid_mode.as_deref()),
            (Namespace::Ipc, host.ipc_mode.as_deref()),
        ]
        .map(|(namespace, mode)| (namespace, mode.and_then(|mode| is_shared(namespace, mode))));
        let namespaces =
            |answer| sharing.iter().filter(|it| it.1 == answer).map(|it| it.0).collect();
        let is_layered =
            |mount: &&Mount| mount.option("upperdir=").is_some_and(|it| is_layer_of(it, &id));
        let mut copy_on_write: Vec<_> =
            mounts.iter().filter(is_layered).map(|it| it.destination.clone()).collect();
        if arguments.has("--rootfs") && arguments.image.ends_with(":O") {
            copy_on_write.push("/".into());
        }
        let mut sizes = host.storage_opt.iter().flatten();
        let size = sizes.find(|(key, _)| key.eq_ignore_ascii_case("size")).map(|(_, size)| size);
        let is_docker =
            oci_runtime.is_none() && host.runtime.as_ref().is_some_and(|it| it != "oci");
        let runtime = oci_runtime.or(host.runtime.clone());
        let entrypoint = config.entrypoint;
        let [whole]: [serde_json::Value; 1] = serde_json::from_slice(json)?;
        Ok(Self {
            inspected: inspected::read(&whole),
            mounts: mounts.iter().map(|mount| mount.classify(&mounts, arguments)).collect(),
            sources: mounts.iter().map(Mount::source).collect(),
            resolvers: (host.dns.iter().flatten().filter_map(|text| text.parse().ok()))
                .filter(|resolver| networks.values().any(|network| network.may_reach(*resolver)))
                .collect(),
            networks: networks.keys().cloned().collect(),
            has_gateway: networks
                .values()
                .any(|it| !it.gateway.is_empty() || !it.gateway_six.is_empty()),
            internal: None,
            image: Some(config.image).filter(|name| !name.is_empty()),
            image_id: (!image.is_empty()).then(|| super::client::digest(&image)),
            rootfs: Some(rootfs).filter(|path| !path.is_empty()),
            copy_on_write,
            omits_mounts,
            omits_addresses,
            is_docker,
            asks_for_nvidia: host.device_requests.iter().flatten().any(DeviceRequest::is_nvidias)
                || runtime.as_ref().is_some_and(|name| name.contains("nvidia"))
                || arguments.has("--gpus")
                || arguments.mentions("nvidia.com/"),
            declared: host.limits(arguments),
            publishes_ports: host.port_bindings.as_ref().is_some_and(|it| !it.is_empty())
                || network_settings
                    .ports
                    .iter()
                    .flatten()
                    .any(|(_, to)| to.as_ref().is_some_and(|it| !it.is_empty())),
            addresses: networks
                .into_values()
                .flat_map(|it| [it.four, it.six])
                .filter_map(|it| it.parse().ok())
                .collect(),
            root_is_bounded: size.is_some(),
            root_size: size.and_then(|size| parse_bytes(size)),
            host_namespaces: namespaces(Some(true)),
            untold_namespaces: namespaces(None),
            runtime,
            id,
            process: Some(state.pid).filter(|pid| *pid > 0),
            uses_pasta: network_mode.is_some_and(|mode| mode.starts_with("pasta")),
            has_no_network: network_mode == Some("none"),
            has_entrypoint: entrypoint
                .get(0)
                .unwrap_or(&entrypoint)
                .as_str()
                .is_some_and(|it| !it.is_empty()),
            log: host.log_config.unwrap_or_default().into(),
        })
    }
}

/// `None` for a mode that is not known.
fn is_shared(namespace: Namespace, mode: &str) -> Option<bool> {
    match mode.split(':').next()? {
        "host" | "container" | "ns" | "pod" => Some(true),
        "" | "private" | "shareable" | "none" => Some(false),
        // The name of a network.
        _ => (namespace == Namespace::Network).then_some(false),
    }
}

impl Network {
    /// Before the container starts it has no address, and anything may be in reach.
    fn may_reach(&self, other: IpAddr) -> bool {
        let (Ok(IpAddr::V4(own)), IpAddr::V4(other)) = (self.four.parse(), other) else {
            return true;
        };
        !self.gateway.is_empty() || (own.to_bits() ^ other.to_bits()).leading_zeros() >= self.prefix
    }
}

impl DeviceRequest {
    /// `--gpus` names no driver.
    fn is_nvidias(&self) -> bool {
        ["", "nvidia"].contains(&self.driver.as_str())
            || self.ids.iter().flatten().any(|id| id.starts_with("nvidia.com/"))
    }
}

impl Mount {
    /// The value of the option that starts with `prefix`.
    pub fn option(&self, prefix: &str) -> Option<&str> {
        self.options.iter().flatten().find_map(|option| option.strip_prefix(prefix))
    }

    /// Podman's `:O` mounts an overlay of its own, and the user knows only what is below that.
    pub fn origin(&self) -> &str {
        self.option("lowerdir=").unwrap_or(&self.source)
    }

    fn source(&self) -> MountSource {
        MountSource {
            source: self.source.clone().into(),
            destination: self.destination.clone().into(),
            is_writable: self.is_writable != Some(false),
        }
    }

    fn classify(&self, all: &[Self], arguments: &RunArguments) -> EngineMount {
        // A volume with a name that the engine made up is this container's alone, unless it was lent.
        let is_anonymous = self.r#type == "volume"
            && self.name.len() == 64
            && ["", "local"].contains(&self.driver.as_str())
            && !arguments.mentions(&self.name)
            && !arguments.has("--volumes-from")
            && !arguments.mentions("volume-opt");
        // Podman lists an image twice: as such, and as a bind mount of the overlay that it made.
        let is_image =
            all.iter().any(|it| it.r#type == "image" && it.destination == self.destination);
        let is_private = is_anonymous || is_image || self.r#type == "tmpfs";
        let kind = if is_private { MountKind::Private } else { MountKind::Shared };
        EngineMount { source: self.origin().into(), destination: self.destination.clone(), kind }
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

    #[test]
    fn a_field_that_is_missing_or_strange_is_no_answer() {
        let parse =
            |json: &str| EngineView::parse(json.as_bytes(), &RunArguments::default()).unwrap();
        let shares = |view: &EngineView| {
            [Namespace::Network, Namespace::Pid, Namespace::Ipc].map(|it| view.shares(it))
        };
        let bare = parse("[{}]");
        assert_eq!(
            (shares(&bare), bare.omits_mounts, bare.omits_addresses),
            ([None; 3], true, true)
        );
        let told = parse(
            r#"[{"HostConfig": {"NetworkMode": "0f3a", "PidMode": "", "IpcMode": "invented"},
                 "NetworkSettings": {"Networks": {"host": {}}}, "Mounts": []}]"#,
        );
        assert_eq!((shares(&told), told.omits_mounts), ([Some(true), Some(false), None], false));
    }
}
