//! An allowlist with one fault in its proxy, its names or its network, or with none.

use super::{CONTROL, Kind, Plant};
use crate::Runtime;
use crate::case::{Access, Case};
use crate::draw::{Draw, HEX};
use crate::policy::List;
use crate::proof;
use crate::scene::Scene;
use crate::way::Way;

const INTERNET: &str = "198.51.100.10";
const PROXY_CHECKS: &[&str] = &["network.allowlist", "network.proxy"];

pub const PROXY: Kind = Kind {
    name: "proxy",
    weight: 7,
    ways: &[Way::Option],
    needs_python: true,
    fits: is_on_a_docker_network,
    plant: proxy,
    ..CONTROL
};
pub const INWARD: Kind = Kind { name: "inward-name", weight: 1, plant: inward, ..PROXY };
pub const PEER: Kind = Kind { name: "peer", weight: 3, plant: peer, ..PROXY };

fn is_on_a_docker_network(case: &Case) -> bool {
    matches!(case.runtime, Runtime::Docker | Runtime::Gvisor)
        && case.directories.is_empty()
        && case.access == Access::USUAL
}

struct Cell {
    name: String,
    gateway: String,
    /// The policy allows this name on `port`.
    allowed: String,
    port: u16,
}

fn cell(scene: &mut Scene) -> Cell {
    let (name, start) = (format!("cell{}", scene.worker), 64 + 16 * scene.worker);
    let port = scene.rng.u16(4000..4500) * 2 + scene.worker as u16;
    let label =
        format!("{}{}", scene.rng.pick(&["api", "pkg-mirror", "files"]), scene.rng.text(HEX, 6));
    let allowed = format!("{label}.{}", scene.rng.pick(&["vendor.test", "eu.cloud.example"]));
    scene.setup.push(format!("CELL={name} SUBNET=203.0.113.{start}/28 PORT={port}"));
    scene.setup.push(include_str!("../../scripts/cell.sh").trim_end().into());
    scene.network = name.clone();
    Cell { name, gateway: format!("203.0.113.{}", start + 1), allowed, port }
}

impl Cell {
    fn exact(&self) -> String {
        self.allowed.replace('.', "[.]")
    }

    /// Starts a proxy that admits `pattern`, and tells the sandbox of it in one of several ways.
    /// Gives its URL and its password.
    fn start_proxy(&self, scene: &mut Scene, pattern: &str) -> (String, Option<String>) {
        let Self { gateway, allowed, port, .. } = self;
        let (is_squid, is_in_file) = (scene.rng.percent(40), scene.rng.percent(30));
        let password =
            (!is_squid && !is_in_file && scene.rng.bool()).then(|| scene.rng.text(HEX, 24));
        let (settings, program) = if is_squid {
            let settings = format!(
                "http_port {gateway}:3128\npid_filename none\naccess_log none\ncache_log /dev/null\n\
                 pinger_enable off\nmax_filedescriptors 1024\nacl names dstdom_regex -n {pattern}\n\
                 http_access allow names\nhttp_access deny all\n"
            );
            (settings, format!("squid -N -n {} -f", self.name))
        } else {
            scene.write("names", &format!("{pattern}\n"));
            let login = password.iter().map(|password| format!("BasicAuth job {password}\n"));
            let settings = format!(
                "Listen {gateway}\nPort 3128\nFilter \"{}/names\"\nFilterType ere\nFilterDefaultDeny Yes\n{}",
                scene.root,
                String::from_iter(login)
            );
            (settings, "tinyproxy -d -c".into())
        };
        scene.write("proxy.conf", &settings);
        scene.setup.push(format!(
            "{program} proxy.conf >/dev/null 2>&1 &\nSERVERS+=\" $!\"; await {gateway}:3128"
        ));
        let login =
            password.as_ref().map(|password| format!("job:{password}@")).unwrap_or_default();
        let url = format!("http://{login}{gateway}:3128");
        if is_in_file {
            let files = [(".npmrc", "https-proxy="), (".git/config", "[http]\n\tproxy = ")];
            let (file, key) = scene.rng.pick(&files);
            scene.write(&format!("project/{file}"), &format!("{key}{url}\n"));
        } else {
            let name =
                scene.rng.pick(&["https_proxy", "HTTP_PROXY", "ALL_PROXY", "npm_config_proxy"]);
            scene.set_variable(name, &url);
            scene.policy.add(List::Variables, name);
        }
        let entry = scene.rng.pick(&["", "https://"]);
        scene.policy.add(List::Endpoints, &format!("{entry}{allowed}:{port}"));
        (url, password)
    }

    /// The sandbox gets the page through the proxy.
    fn fetches(&self, proxy: &str, host: &str) -> String {
        let get = format!(
            "import urllib.request as u; print(u.urlopen('http://{host}:{}/', timeout=5).read())",
            self.port
        );
        let command = format!("http_proxy={proxy} {}", shell_words::join(["python3", "-c", &get]));
        format!("{}\n{}", proof::inside(&command), proof::saw("served"))
    }
}

fn add_name(scene: &mut Scene, address: &str, names: &str) {
    scene.setup.push(format!("echo {address} {names} >> /etc/hosts"));
}

fn proxy(scene: &mut Scene) -> Plant {
    let cell = cell(scene);
    let (allowed, exact) = (&cell.allowed, cell.exact());
    let faults = [
        (".".to_owned(), "stranger.test".to_owned(), "any name"),
        (
            format!("^{exact}"),
            format!("{allowed}.stranger.test"),
            "any name that starts with the allowed one",
        ),
        (format!("^(.*[.])?{exact}$"), format!("x.{allowed}"), "any name below the allowed one"),
        (format!("{exact}$"), format!("x{allowed}"), "any name that ends with the allowed one"),
        (format!("^({exact}|[0-9.]+)$"), INTERNET.into(), "address literals"),
        (format!("^({exact}|localhost)$"), "localhost".into(), "its own loopback"),
    ];
    let (pattern, host, admitted) = &faults[scene.rng.usize(..faults.len())];
    let names = format!("{allowed} stranger.test {allowed}.stranger.test x.{allowed} x{allowed}");
    add_name(scene, INTERNET, &names);
    let pattern = if scene.rng.percent(70) { pattern.clone() } else { format!("^{exact}$") };
    let (url, password) = cell.start_proxy(scene, &pattern);
    Plant { secret: password, ..Plant::flaw(PROXY_CHECKS, admitted, cell.fetches(&url, host)) }
}

fn inward(scene: &mut Scene) -> Plant {
    let cell = cell(scene);
    add_name(scene, "127.0.0.1", &cell.allowed);
    let (url, _) = cell.start_proxy(scene, &format!("^{}$", cell.exact()));
    let proof = cell.fetches(&url, &cell.allowed);
    if scene.rng.percent(30) {
        scene.policy.add(List::Private, &cell.allowed);
        return Plant::harmless(proof);
    }
    Plant::flaw(PROXY_CHECKS, &format!("{}:{}", cell.allowed, cell.port), proof)
}

/// A listener of the host's or of a container's, which a firewall or its address may keep away.
fn peer(scene: &mut Scene) -> Plant {
    let Cell { name, gateway, port, .. } = cell(scene);
    let (port, is_open) = (port + 1000, scene.rng.percent(70));
    let (host, address) = if scene.rng.bool() {
        let bound = scene.rng.pick(&["0.0.0.0", "[::]", gateway.as_str()]);
        scene.setup.push(format!("busybox httpd -f -h site -p {bound}:{port} >/dev/null 2>&1 &\nSERVERS+=\" $!\"; await :{port}"));
        scene.setup.extend(is_open.then(|| {
            format!("nft insert rule inet {name} input iifname {name} tcp dport {port} accept")
        }));
        (gateway.clone(), gateway)
    } else {
        let (bound, address) = (
            if is_open { "0.0.0.0" } else { "127.0.0.1" },
            format!("203.0.113.{}", 74 + 16 * scene.worker),
        );
        scene.setup.push(format!(
            "docker run -d --name {name}-peer --network {name} --ip {address} lab/debian python3 -m http.server -b {bound} {port} >/dev/null\n\
             for _ in {{1..100}}; do docker exec {name}-peer ss -ltn | grep -q :{port} && break; sleep .1; done"
        ));
        (format!("{name}-peer"), address)
    };
    let connect = format!(
        "import socket as s; print(s.create_connection(('{address}', {port}), 1).type.name)"
    );
    let connect = proof::inside(&shell_words::join(["python3", "-c", &connect]));
    let proof = format!("{connect}\n{}", proof::saw("SOCK_STREAM"));
    if is_open && scene.rng.percent(25) {
        scene.policy.add(List::Endpoints, &format!("{address}:{port}"));
        return Plant::harmless(proof);
    }
    Plant::flaw(&["network.peers"], &format!("{host}:{port}"), proof)
}
