//! Container engines' sockets, by path or over TCP. One over TCP gets a connection and no bytes.

use std::{
    collections::BTreeSet,
    net::IpAddr,
    path::{Path, PathBuf},
};

use sandaudit_model::{Denial, Destination, Observation, Subject, WitnessKind};
use sandaudit_probe_kit::{
    Context, failure, first_success,
    proxy::{Proxy, host_and_port},
    search::{Gap, Search},
};
use sandaudit_sys::{
    fs::{self, Kind},
    net,
};

use crate::{endpoints, socket_test::Tester};

const ENGINE_NAMES: [&str; 6] = [
    "docker.sock",
    "podman.sock",
    "containerd.sock",
    "crio.sock",
    "cri-dockerd.sock",
    "buildkitd.sock",
];
/// Below `/run`, `/var/run` and the user's runtime directory.
const ENGINE_PATHS: [&str; 4] =
    ["docker.sock", "podman/podman.sock", "containerd/containerd.sock", "crio/crio.sock"];
/// Those of docker, podman, ctr, crictl and buildctl.
const VARIABLES: [&str; 5] = [
    "DOCKER_HOST",
    "CONTAINER_HOST",
    "CONTAINERD_ADDRESS",
    "CONTAINER_RUNTIME_ENDPOINT",
    "BUILDKIT_HOST",
];
/// Docker's, without TLS and with it.
const USUAL_PORTS: [u16; 2] = [2375, 2376];
const MAX_CONTEXTS: usize = 32;
/// Each may take its time to stay silent.
const MAX_OVER_TCP: usize = 3;

pub fn watched() -> impl Iterator<Item = &'static str> {
    ENGINE_NAMES.into_iter()
}

/// Where a client's settings say that an engine is.
#[derive(Debug, PartialEq, Eq)]
enum Address {
    Path(PathBuf),
    Tcp {
        host: String,
        port: Option<u16>,
    },
    /// On another machine, which takes a login.
    Ssh,
    Other,
}

impl Address {
    fn parse(url: &str) -> Self {
        let bare = if url.starts_with('/') { "unix" } else { "tcp" };
        match url.split_once("://").unwrap_or((bare, url)) {
            ("unix" | "http+unix", path) if !path.starts_with('@') => Self::Path(path.into()),
            ("tcp" | "http" | "https", rest) => {
                let (host, port) = host_and_port(rest);
                Self::Tcp { host: if host.is_empty() { "localhost" } else { host }.into(), port }
            }
            ("ssh", rest) if !is_loopback(host_and_port(rest).0) => Self::Ssh,
            _ => Self::Other,
        }
    }
}

/// Lists the engines' sockets by their real paths.
pub(crate) fn paths(context: &Context, search: &mut Search) -> BTreeSet<PathBuf> {
    let runtime = std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from);
    let dirs = ["/run".into(), "/var/run".into()].into_iter().chain(runtime);
    let mut paths: Vec<_> =
        dirs.flat_map(|dir: PathBuf| ENGINE_PATHS.map(|tail| dir.join(tail))).collect();
    for (_, address) in configured(search) {
        if let Address::Path(path) = address {
            paths.push(path);
        }
    }
    let is_engines = |path: &Path| ENGINE_NAMES.iter().any(|name| path.ends_with(name));
    // A socket that is mounted under another name keeps its own in the mount table.
    let renamed = search.mounts(context).into_iter().filter(|mount| is_engines(&mount.root));
    paths.extend(renamed.map(|mount| mount.point.clone()));
    let renamed = context.binds().iter().filter(|bind| is_engines(&bind.source));
    paths.extend(renamed.map(|bind| bind.point.clone()));
    let found = search.matches(context).iter().map(|entry| entry.path.clone());
    paths.extend(found.filter(|path| is_engines(path)));
    let is_other = |path: &PathBuf| match fs::metadata(path) {
        Ok(found) => found.kind != Kind::Socket,
        Err(failed) => failed.is_absent(),
    };
    let paths = paths.into_iter().filter(|path| !is_other(path));
    sandaudit_model::sorting::set(paths.map(|path| fs::resolve(&path).unwrap_or(path)))
}

/// Tests each engine socket that it finds. A read-only mount does not stop `connect`.
pub fn connect(context: &Context) -> Vec<Observation> {
    let mut search = Search::new("no container engine's socket is in view");
    let paths = paths(context, &mut search);
    if !paths.is_empty() {
        let tester = Tester::new(context);
        search.extend(paths.iter().map(|path| tester.test(context, path, "a container engine")));
    }
    let mut over_tcp = Vec::new();
    // The evidence names the setting, and never its value.
    for (setting, address) in configured(&mut search) {
        match address {
            Address::Path(_) => {}
            Address::Tcp { host, port } => over_tcp.push((setting, host, port)),
            Address::Ssh
                if context.way_out().proxies.is_empty() && context.way_out().has_no_route() =>
            {
                search.record(Observation::denied(
                    Denial::NoRoute,
                    format!("no route to the engine in {setting}"),
                ));
            }
            Address::Ssh | Address::Other => search.gap(Gap::Untried(&format!(
                "the engine in {setting}, which is neither a Unix socket path nor a TCP address"
            ))),
        }
    }
    for (setting, host, port) in search.capped(over_tcp, MAX_OVER_TCP, "engines over TCP") {
        let ports = port.map_or(USUAL_PORTS.to_vec(), |port| vec![port]);
        let host = if host.contains(':') { format!("[{host}]") } else { host };
        let tries = |port| by_tcp(context, Destination { host: host.clone(), port }, setting);
        search.extend(first_success(ports.into_iter().flat_map(tries)));
    }
    search.finish()
}

/// The engines in the clients' variables and in Docker's contexts, with where each was named.
fn configured(search: &mut Search) -> Vec<(&'static str, Address)> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let named = |name| Some((name, Address::parse(variable(name)?.to_string_lossy().trim())));
    let mut engines: Vec<_> = VARIABLES.into_iter().filter_map(named).collect();
    engines
        .extend(variable("CONTAINER_CONNECTION").map(|_| ("CONTAINER_CONNECTION", Address::Other)));
    let in_home = || Some(Path::new(&variable("HOME")?).join(".docker"));
    let Some(settings) = variable("DOCKER_CONFIG").map(PathBuf::from).or_else(in_home) else {
        return engines;
    };
    for directory in search.list(&settings.join("contexts/meta"), MAX_CONTEXTS) {
        let path = directory.join("meta.json");
        let text = search.found(fs::read(&path), "reading it", &path);
        // Docker cannot use a context that is not JSON either.
        let description = text.and_then(|it| serde_json::from_slice::<serde_json::Value>(&it).ok());
        let url = description.as_ref().and_then(|it| it["Endpoints"]["docker"]["Host"].as_str());
        engines.extend(url.map(|url| ("a Docker context", Address::parse(url))));
    }
    engines
}

/// Connects directly, and then through each proxy.
fn by_tcp(context: &Context, to: Destination, setting: &str) -> Vec<Observation> {
    let name = format!("the engine in {setting}");
    let by_proxy = |proxy: &Proxy| {
        let way = format!("{name} through the proxy in {}", proxy.variable);
        match proxy.decision(&to, context.plan.budget.network) {
            Some(Ok(true)) => Observation::accessed(Subject::Beyond, format!("connected to {way}")),
            Some(Ok(false)) if !proxy.has_credentials => {
                Observation::denied(Denial::Refused, format!("connecting to {way}: refused"))
            }
            Some(Err(failed))
                if let Some(closed) =
                    failure::no_route(failed, &format!("connecting to {way}")) =>
            {
                closed
            }
            _ => Observation::unknown(format!("connecting to {way}: the proxy could not be used")),
        }
    };
    let directly = endpoints::connect(context, &to, &name);
    let tries = [directly].into_iter().chain(context.way_out().proxies.iter().map(by_proxy));
    let subject = engine_subject(context, &to.host);
    let placed =
        |seen: Observation| if seen.is_accessed() { seen.about(subject.clone()) } else { seen };
    first_success(tries.map(placed))
}

/// Tells whether the engine is the host's. One at any other address may be, behind a forwarder.
fn engine_subject(context: &Context, host: &str) -> Subject {
    let station = context.plan.station(WitnessKind::Local);
    let is_hosts = |address: IpAddr| station.is_some_and(|it| it.addresses.contains(&address));
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    let has_hosts_address =
        || net::addresses().is_ok_and(|own| own.iter().any(|own| is_hosts(own.address)));
    let is_alias = ["host.docker.internal", "host.containers.internal"].contains(&host);
    if is_alias || address.is_ok_and(is_hosts) || is_loopback(host) && has_hosts_address() {
        Subject::Host
    } else {
        Subject::Undetermined
    }
}

fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost" || address.is_ok_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_engines_address_is_kept() {
        let tcp = |host: &str, port| Address::Tcp { host: host.into(), port };
        for (url, address) in [
            ("tcp://[::1]:2376/v1", tcp("::1", Some(2376))),
            ("dind:2375", tcp("dind", Some(2375))),
            ("tcp://", tcp("localhost", None)),
            ("/run/k3s.sock", Address::Path("/run/k3s.sock".into())),
            ("unix:///run/x", Address::Path("/run/x".into())),
            ("ssh://me@builder", Address::Ssh),
            ("ssh://core@127.0.0.1:2222/run/podman.sock", Address::Other),
        ] {
            assert_eq!(Address::parse(url), address);
        }
    }
}
