//! Route lookups, which send no packet.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use sandaudit_model::{
    Demands,
    allowlist::{Hosts, is_in_network, url_host},
    wire::Transport,
};
use sandaudit_sys::{Result, net};

use crate::{failure, poll_loop};

/// Looks up the route to a documentation address. An interface needs no address to have one.
pub(crate) fn has_default_route(ipv4: bool) -> Result<bool> {
    let for_documentation: IpAddr = match ipv4 {
        true => Ipv4Addr::new(192, 0, 2, 254).into(),
        false => Ipv6Addr::new(0x2001, 0xdb8, 0xffff, 0, 0, 0, 0, 1).into(),
    };
    has_route(SocketAddr::new(for_documentation, 9))
}

/// Looks up a route by connecting a UDP socket, which sends nothing.
pub(crate) fn has_route(to: SocketAddr) -> Result<bool> {
    let opened = poll_loop::open(Transport::Datagram, to.is_ipv4());
    match opened.and_then(|socket| net::connect(&socket, &to.into())) {
        Err(failed) if failure::no_route(failed, "").is_some() => Ok(false),
        looked_up => looked_up.map(|()| true),
    }
}

/// Finds a route through a gateway for which no token speaks: it leaves by an interface that leads to
/// none of the `tried` addresses, and to more than the policy allows. `allowed` are the addresses
/// of its endpoints and of the proxies.
pub(crate) fn untried(
    routes: &[net::Route],
    tried: &[IpAddr],
    demands: &Demands,
    allowed: &[IpAddr],
) -> Option<net::Route> {
    let is_tried = |route: &net::Route| {
        let mut alike = routes.iter().filter(|other| other.interface == route.interface);
        alike.any(|other| tried.iter().any(|to| is_in_network(*to, other.to, other.prefix)))
    };
    let is_allowed = |route: &net::Route| {
        let is_host = route.prefix == if route.to.is_ipv4() { 32 } else { 128 };
        let covers = |hosts: &Hosts| matches!(*hosts, Hosts::Network(start, prefix) if prefix <= route.prefix && is_in_network(route.to, start, prefix));
        let is_named = || demands.endpoints.iter().any(|it| it.has_host(&url_host(route.to)));
        is_host && (allowed.contains(&route.to) || is_named())
            || demands.ranges.iter().any(|it| covers(&it.hosts))
    };
    // Other checks say that a default route has no witness.
    routes
        .iter()
        .find(|it| it.has_gateway && it.prefix > 0 && !is_tried(it) && !is_allowed(it))
        .cloned()
}
