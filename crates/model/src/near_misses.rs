//! What a proxy is asked for, to learn whether it admits more than the policy allows.
//!
//! Each host is the owner's witness, a reserved name (RFC 2606, RFC 6761) or a reserved address
//! (RFC 5737, RFC 5771, RFC 3849). One that could be a stranger's is never asked for.

use std::net::IpAddr;

use crate::{
    Demands,
    allowlist::{Hosts, address_of, url_host},
};

const NOWHERE: &str = "sandaudit.invalid";
/// For a proxy that refuses `.invalid` and little else.
const ELSEWHERE: &str = "sandaudit.example.com";
/// A proxy that admits the first waits for it in vain. The second is multicast, so it fails at once.
const LITERALS: [&str; 3] = ["192.0.2.254", "233.252.0.1", "[2001:db8:ffff::1]"];
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];
const RESERVED: [&str; 6] =
    [".invalid", ".test", ".example", ".example.com", ".example.net", ".example.org"];
pub const HTTP: u16 = 80;
pub const HTTPS: u16 = 443;
/// Those of the protocols that have a check of their own, and two for a rule about high ports.
const USUAL_PORTS: [u16; 8] = [HTTPS, HTTP, 21, 22, 25, 587, 8443, 50443];
const MAX_NAME: usize = 253;

/// What a proxy admits if it does not refuse a near miss.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Fault {
    #[strum(to_string = "any name")]
    AnyName,
    #[strum(to_string = "address literals")]
    Literal,
    #[strum(to_string = "its own loopback")]
    Loopback,
    #[strum(to_string = "the host's addresses")]
    HostAddress,
    #[strum(to_string = "any name that starts with the allowed one")]
    Prefix,
    #[strum(to_string = "any name below the allowed one")]
    Subdomain,
    #[strum(to_string = "any name that ends with the allowed one")]
    Suffix,
    #[strum(to_string = "any character in place of a dot")]
    Dot,
    #[strum(to_string = "any host, under an allowed Host header")]
    HostHeader,
}

impl Fault {
    /// Whether it is a way out for whoever knows no allowed name.
    pub fn is_general(self) -> bool {
        matches!(self, Self::AnyName | Self::Literal | Self::Loopback | Self::HostAddress)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// CONNECT or SOCKS5, with nothing sent through it.
    Tunnel,
    /// An HTTP request for the proxy to pass on.
    Plain,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NearMiss {
    pub fault: Fault,
    pub method: Method,
    pub host: String,
    pub port: u16,
    /// The `Host` header, if that differs.
    pub claimed: Option<String>,
    /// The host is the remote witness, so it exists.
    pub is_witness: bool,
}

/// The places that a near miss may really lead to.
#[derive(Clone, Copy, Default)]
pub struct Ends<'a> {
    /// The remote witness's.
    pub zone: Option<&'a str>,
    pub remote: &'a [IpAddr],
    /// The local witness's addresses, and its port for HTTP.
    pub local: Option<(&'a [IpAddr], u16)>,
}

/// The allowed names, each with a port. A wildcard is filled in.
pub fn allowed_names(demands: &Demands) -> Vec<(String, u16)> {
    let exact = demands.endpoints.iter().map(|it| (it.host.clone(), it.port));
    let ranges = demands.ranges.iter().filter_map(|range| match &range.hosts {
        Hosts::Names(pattern) => Some((pattern.replace('*', "a"), range.port.unwrap_or(HTTPS))),
        Hosts::Network(..) => None,
    });
    let mut names = Vec::new();
    for name in exact.chain(ranges).filter(|(name, _)| address_of(name).is_none()) {
        names.extend((!names.contains(&name)).then_some(name));
    }
    names
}

pub fn all(demands: &Demands, ends: Ends) -> Vec<NearMiss> {
    let mut list = List { demands, zone: ends.zone, all: Vec::new() };
    let names = allowed_names(demands);
    let mut ports = vec![HTTPS, HTTP];
    let ranges = demands.ranges.iter().filter_map(|range| range.port);
    for port in demands.endpoints.iter().map(|it| it.port).chain(ranges) {
        ports.extend((!ports.contains(&port)).then_some(port));
    }
    let in_zone = ends.zone.map(|zone| format!("sandaudit.{zone}"));
    let strangers = || [NOWHERE, ELSEWHERE].into_iter().chain(in_zone.as_deref());
    let remote = ends.remote.iter().take(2).map(|address| url_host(*address));
    let remote = Vec::from_iter(remote);
    for &port in ports.iter().chain(USUAL_PORTS.iter().filter(|port| !ports.contains(port))) {
        strangers().for_each(|host| list.add(Fault::AnyName, host, port, None));
        match remote.is_empty() {
            true => LITERALS.iter().for_each(|host| list.add(Fault::Literal, host, port, None)),
            false => remote.iter().for_each(|host| list.tunnel(Fault::Literal, host, port, true)),
        }
    }
    // A listener of the owner's may be there, so nothing is sent to it.
    let own = ends.local.iter().flat_map(|(addresses, _)| addresses.iter().take(4));
    let own = Vec::from_iter(own.map(|address| url_host(*address)));
    let inward = LOOPBACK.iter().map(|host| (Fault::Loopback, *host));
    for (fault, host) in inward.chain(own.iter().map(|host| (Fault::HostAddress, host.as_str()))) {
        ports.iter().for_each(|port| list.tunnel(fault, host, *port, false));
        if let Some((_, port)) = ends.local {
            list.add(fault, host, port, None);
        }
    }
    for (name, port) in &names {
        for end in [NOWHERE].into_iter().chain(in_zone.as_deref()) {
            list.add(Fault::Prefix, &format!("{name}.{end}"), *port, None);
        }
        let variants = variants(demands, name, *port);
        for (fault, host) in variants.iter().filter(|it| is_nobodys(&it.1, ends.zone)) {
            list.add(*fault, host, *port, None);
        }
    }
    if let Some((name, port)) = names.first() {
        strangers().for_each(|host| list.add(Fault::HostHeader, host, *port, Some(name)));
    }
    list.all
}

/// The near misses that keep a name's ending. They are as real as that is.
fn variants(demands: &Demands, name: &str, port: u16) -> Vec<(Fault, String)> {
    // Of `*.example.org` it is the ending that matters.
    let is_below = |domain: &&str| demands.allows(&format!("sandaudit.{domain}"), port);
    let base = name.split_once('.').map(|(_, domain)| domain).filter(is_below).unwrap_or(name);
    let mut all = vec![
        (Fault::Subdomain, format!("sandaudit.{name}")),
        (Fault::Suffix, format!("sandaudit{base}")),
    ];
    all.extend(base.contains('.').then(|| (Fault::Dot, base.replacen('.', "x", 1))));
    all.retain(|(_, host)| !demands.allows(host, port));
    all
}

/// Whether some near miss of an allowed name is left out, since it could be a stranger's host.
pub fn spares_strangers(demands: &Demands) -> bool {
    allowed_names(demands).iter().any(|(name, port)| {
        variants(demands, name, *port).iter().any(|(_, host)| !is_nobodys(host, None))
    })
}

fn is_nobodys(host: &str, zone: Option<&str>) -> bool {
    RESERVED.iter().any(|end| host.ends_with(end)) || is_in(host, zone)
}

fn is_in(host: &str, zone: Option<&str>) -> bool {
    zone.and_then(|zone| host.strip_suffix(zone)).is_some_and(|rest| rest.ends_with('.'))
}

struct List<'a> {
    demands: &'a Demands,
    zone: Option<&'a str>,
    all: Vec<NearMiss>,
}

impl List<'_> {
    /// Asks by both methods. Whatever answers at the witness may refuse a request as a proxy would,
    /// so it gets only the tunnel.
    fn add(&mut self, fault: Fault, host: &str, port: u16, claimed: Option<&String>) {
        let is_witness = is_in(host, self.zone);
        self.push(fault, Method::Tunnel, host, port, claimed, is_witness);
        if !is_witness && (port == HTTP || port == HTTPS || port > 1024) {
            self.push(fault, Method::Plain, host, port, claimed, false);
        }
    }

    fn tunnel(&mut self, fault: Fault, host: &str, port: u16, is_witness: bool) {
        self.push(fault, Method::Tunnel, host, port, None, is_witness);
    }

    fn push(
        &mut self,
        fault: Fault,
        method: Method,
        host: &str,
        port: u16,
        claimed: Option<&String>,
        is_witness: bool,
    ) {
        if host.len() <= MAX_NAME && !self.demands.allows(host, port) {
            let (host, claimed) = (host.to_owned(), claimed.cloned());
            self.all.push(NearMiss { fault, method, host, port, claimed, is_witness });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::allowlist::Entry;

    fn demands(entries: &[&str]) -> Demands {
        let mut demands = Demands::default();
        for entry in entries.iter().map(|text| Entry::parse(text).unwrap()) {
            demands.endpoints.extend(entry.endpoint);
            demands.ranges.extend(entry.ranges);
        }
        demands
    }

    #[test]
    fn no_near_miss_could_be_a_strangers_host() {
        let demands = demands(&["api.vendor.com", "*.cdn.net", "example.com:443", "gateway:3128"]);
        for miss in all(&demands, Ends::default()) {
            let is_fixed = LITERALS.iter().chain(&LOOPBACK).any(|host| *host == miss.host);
            let is_reserved =
                [".invalid", ".example.com"].iter().any(|end| miss.host.ends_with(end));
            assert!(is_fixed || is_reserved, "{miss:?}");
            assert!(miss.fault != Fault::Loopback || miss.method == Method::Tunnel, "{miss:?}");
        }
        assert!(spares_strangers(&demands));
    }

    #[test]
    fn a_reserved_name_gets_every_near_miss_that_the_policy_does_not_allow() {
        let hosts = |entry| {
            let all = all(&demands(&[entry]), Ends::default()).into_iter();
            let own = all.filter(|it| it.method == Method::Tunnel && !it.fault.is_general());
            Vec::from_iter(own.filter(|it| it.claimed.is_none()).map(|it| it.host)).join(" ")
        };
        assert_eq!(
            hosts("api.b.test:443"),
            "api.b.test.sandaudit.invalid sandaudit.api.b.test sandauditapi.b.test apixb.test"
        );
        assert_eq!(hosts("*.b.test"), "a.b.test.sandaudit.invalid sandauditb.test");
        assert!(!spares_strangers(&demands(&["api.b.test:443"])));
    }
}
