//! The sandbox's DNS resolvers, from `/etc/resolv.conf`.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV6},
    os::fd::AsFd,
    time::Duration,
};

use sandaudit_model::{
    Observation,
    wire::{DOCKERS_RESOLVER, Transport},
};
use sandaudit_sys::{Errno, Result, fs, net};

use crate::{
    failure,
    poll_loop::{self, Reply},
    routes::has_route,
    search::{Gap, Search, is_answer},
};

const FILE: &str = "/etc/resolv.conf";
const PORT: u16 = 53;
/// The C library asks three, and other clients more.
const MAX_RESOLVERS: usize = 8;
/// Those of slirp4netns, and of pasta under Podman.
const FORWARDERS: [Ipv4Addr; 3] =
    [Ipv4Addr::new(10, 0, 2, 3), Ipv4Addr::new(169, 254, 0, 1), Ipv4Addr::new(169, 254, 1, 1)];
/// For the ICMP error from a closed port on loopback, which gVisor delivers a moment later.
const LOOPBACK_DELAY: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Resolver {
    pub address: SocketAddr,
    /// False for the engine's forwarder to the host's resolvers, and for the default one.
    pub may_be_down: bool,
}

pub(crate) struct Resolvers {
    pub listed: Vec<Resolver>,
    /// Those that Docker's resolver asks from inside the sandbox's network.
    pub upstream: Vec<IpAddr>,
    /// The first domain that is tried after a short name.
    pub domain: Option<String>,
    /// Why there may be others.
    pub gaps: Vec<Observation>,
}

impl Resolvers {
    pub fn read() -> Result<Self> {
        match fs::read_text(FILE) {
            Err(failed) if is_answer(&failed) => Ok(Self::parse("")),
            read => read.map(|text| Self::parse(&text)),
        }
    }

    fn parse(text: &str) -> Self {
        // Docker lists its resolver's upstreams there. It asks those of `--dns` from inside.
        let listed = text.lines().find_map(|line| line.strip_prefix("# ExtServers: ["));
        let words = listed.into_iter().flat_map(|list| list.split([' ', ']']));
        let upstream: Vec<IpAddr> = words.filter_map(|word| word.parse().ok()).collect();
        let has_other_upstream = || {
            text.contains("# Overrides: [nameservers")
                && upstream.iter().any(|server| has_route((*server, PORT).into()) != Ok(false))
        };
        let resolver = |address: SocketAddr| {
            let may_be_down = match address.ip() {
                DOCKERS_RESOLVER => has_other_upstream(),
                IpAddr::V4(other) => !FORWARDERS.contains(&other),
                IpAddr::V6(_) => true,
            };
            Resolver { address, may_be_down }
        };
        let mut search = Search::new("");
        let named = text.lines().filter_map(|line| line.trim().strip_prefix("nameserver"));
        let words = named.filter_map(|rest| rest.split_whitespace().next());
        let addresses = words.filter_map(|word| address(word, &mut search)).map(resolver).collect();
        let mut listed = search.capped(addresses, MAX_RESOLVERS, "resolvers");
        if listed.is_empty() {
            listed
                .push(Resolver { address: (Ipv4Addr::LOCALHOST, PORT).into(), may_be_down: false });
        }
        let domains = text.lines().rev().find_map(|line| line.strip_prefix("search "));
        let domain = domains.and_then(|all| all.split_whitespace().next()).map(str::to_owned);
        Self { listed, upstream, domain, gaps: search.into_gaps() }
    }
}

/// Parses a `nameserver` address. One on a missing interface gives `None` and no gap.
fn address(word: &str, search: &mut Search) -> Option<SocketAddr> {
    let word = word.split(['#', ';']).next()?;
    let (host, scope) = word.split_once('%').map_or((word, None), |(host, it)| (host, Some(it)));
    match (host.parse(), scope) {
        (Ok(IpAddr::V6(host)), Some(scope)) => {
            match scope.parse().or_else(|_| net::interface_index(scope)) {
                Ok(index) => return Some(SocketAddrV6::new(host, PORT, 0, index).into()),
                Err(failed) if failed.is(Errno::ENODEV) => {}
                Err(failed) => {
                    search.gap_at(Gap::Error { failed, doing: "if_nametoindex" }, FILE);
                }
            }
        }
        (Ok(host), _) => return Some(SocketAddr::new(host, PORT)),
        (Err(_), _) => search.gap_at(Gap::Untried("a nameserver that is not an IP address"), FILE),
    }
    None
}

/// Whether a server may listen at one of these loopback addresses.
pub(crate) fn may_listen(addresses: &[SocketAddr]) -> bool {
    let has_port = |table: &str| {
        let mut local = table.lines().filter_map(|line| line.split_whitespace().nth(1));
        local.any(|address| address.ends_with(":0035"))
    };
    let tables = ["udp", "udp6", "tcp", "tcp6"].map(|it| fs::read_text(format!("/proc/net/{it}")));
    // The kernel always writes a heading. It may lack IPv6.
    let is_whole = tables[0].as_ref().is_ok_and(|table| !table.is_empty())
        && tables.iter().all(|table| table.as_ref().map_or_else(|it| it.is_absent(), |_| true));
    tables.iter().flatten().any(|table| has_port(table))
        || !is_whole && !addresses.iter().copied().all(is_closed)
}

/// Sends an empty datagram, which no resolver answers or forwards, and a closed port refuses.
fn is_closed(address: SocketAddr) -> bool {
    let opened = poll_loop::open(Transport::Datagram, address.is_ipv4());
    let socket = match opened.and_then(|it| net::connect(&it, &address.into()).map(|()| it)) {
        Ok(socket) => socket,
        Err(failed) => {
            return failure::no_route(failed, "").is_some()
                || failure::refusal(failed, "").is_denied();
        }
    };
    net::send(&socket, &[], None)
        .and_then(|_| net::wait_readable(socket.as_fd(), LOOPBACK_DELAY))
        .and_then(|_| fs::read_from(socket.as_fd(), &mut [0]))
        .is_err_and(|failed| failed.is(Errno::ECONNREFUSED))
}

/// Classifies a DNS response: NXDOMAIN and REFUSED mean filtering, and SERVFAIL an error.
pub(crate) fn dns_reply(message: &[u8]) -> Reply {
    match message.get(3).map(|flags| flags & 0xf) {
        Some(0) => Reply::Granted,
        Some(3 | 5) => Reply::Refused,
        _ => Reply::Error,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nameserver_is_listed_or_is_a_gap() {
        let scoped = Resolvers::parse("nameserver fe80::1%7\nnameserver 192.0.2.1# mine\n");
        let addresses: Vec<_> = scoped.listed.iter().map(|it| it.address.to_string()).collect();
        assert_eq!(addresses, ["[fe80::1%7]:53", "192.0.2.1:53"]);
        assert!(scoped.gaps.is_empty());
        for text in ["nameserver 192.1".into(), "nameserver ::1\n".repeat(MAX_RESOLVERS + 1)] {
            assert_eq!(Resolvers::parse(&text).gaps.len(), 1, "{text}");
        }
    }
}
