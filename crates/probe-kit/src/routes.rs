//! Route lookups, which send no packet.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use sandaudit_model::wire::Transport;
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
