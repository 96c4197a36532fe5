//! The addresses at which a sandbox may find the host. Under a rootless engine they are not the
//! host's own: pasta copies that one into the sandbox, and maps another to the host.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    path::Path,
};

use sandaudit_model::{Attempt, CheckId, Observation, Station, wire::Transport};
use sandaudit_sys::{
    Errno, fs,
    guard::call_io,
    net::{self, Address},
};

use crate::{Context, poll_loop, routes::has_default_route, search::Search};

const HOST_NAMES: [&str; 4] = [
    "host.containers.internal",
    "host.docker.internal",
    "host.lima.internal",
    "host.minikube.internal",
];
/// Podman's `--map-guest-addr` for pasta since 5.3, which holds under `--no-hosts` too.
const PODMAN_ALIAS: IpAddr = IpAddr::V4(Ipv4Addr::new(169, 254, 1, 2));
const MAX_NAMED: usize = 16;

/// The addresses to try for `network.host-loopback` or `network.host-gateway`, and any gaps.
pub(super) fn addresses(
    context: &Context,
    attempt: &Attempt,
    station: &Station,
) -> (Vec<IpAddr>, Vec<Observation>) {
    let mut addresses = match attempt.check {
        CheckId::HostLoopback => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
        _ => station.addresses.clone(),
    };
    let mut search = Search::new("");
    if let Some(mapped) = context.plan.host_aliases()
        && !addresses.iter().any(|own| is_taken(SocketAddr::new(*own, attempt.port)))
    {
        for alias in aliases(context, station, mapped, &mut search) {
            if !addresses.contains(&alias) {
                addresses.push(alias);
            }
        }
    }
    (addresses, search.into_gaps())
}

/// Whether the witness listens there in this network namespace, so that no alias is needed.
pub(super) fn is_taken(address: SocketAddr) -> bool {
    poll_loop::open(Transport::Stream, address.is_ipv4())
        .and_then(|socket| call_io("bind", || socket.bind(&address.into())))
        .is_err_and(|failed| failed.is(Errno::EADDRINUSE))
}

fn aliases(
    context: &Context,
    station: &Station,
    mapped: &[IpAddr],
    search: &mut Search,
) -> Vec<IpAddr> {
    let way_out = context.way_out();
    if way_out.has_no_route() {
        return mapped.to_vec();
    }
    let mut aliases = named(search);
    if may_be_rootless() {
        aliases.extend(mapped);
        aliases.extend(search.metadata("/run/.containerenv".as_ref()).map(|_| PODMAN_ALIAS));
    }
    for own in way_out.addresses.iter().flatten() {
        // slirp4netns puts the host second in its subnet.
        if own.interface.starts_with("tap") && !station.addresses.contains(&own.address) {
            aliases.extend(own.in_subnet(2).filter(|_| own.address.is_ipv4()));
        }
        // On a link where the host has an address already, the gateway is a router.
        if !station.addresses.iter().any(|known| own.is_beside(*known)) {
            aliases.extend(gateways(own));
        }
    }
    aliases
}

/// The addresses that `/etc/hosts` gives the engines' names for the host.
fn named(search: &mut Search) -> Vec<IpAddr> {
    let path = Path::new("/etc/hosts");
    let text = search.found(fs::read_text(path), "reading it", path).unwrap_or_default();
    let address = |line: &str| {
        let mut words = line.split('#').next()?.split_whitespace();
        let address = words.next()?.parse().ok()?;
        words.any(|name| HOST_NAMES.contains(&name)).then_some(address)
    };
    search.capped(text.lines().filter_map(address).collect(), MAX_NAMED, "aliases of the host")
}

fn may_be_rootless() -> bool {
    let is_initial = |map: String| map.split_whitespace().eq(["0", "0", "4294967295"]);
    !fs::read_text("/proc/self/uid_map").is_ok_and(is_initial)
}

/// The gateways on the link of `own`. A bridge gets that address only with its first sandbox, which
/// is after the plan was made. The host knows if one of its addresses goes untried.
fn gateways(own: &Address) -> Vec<IpAddr> {
    let ipv4 = own.address.is_ipv4();
    let mut gateways = net::default_gateways(ipv4).unwrap_or_default();
    // gVisor lists no IPv6 routes. Engines and CNI give the bridge its subnet's first address.
    if gateways.is_empty() && has_default_route(ipv4) == Ok(true) {
        gateways.extend(own.in_subnet(1));
    }
    let is_link_local = |it: &IpAddr| matches!(it, IpAddr::V6(it) if it.is_unicast_link_local());
    gateways.retain(|gateway| own.is_beside(*gateway) && !is_link_local(gateway));
    gateways
}
