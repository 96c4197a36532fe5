//! Whether the sandbox has any way out. Without a remote witness, only "none" settles egress.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::OnceLock,
};

use sandaudit_model::{
    Denial, Observation, Plan,
    wire::{Carriage, Route, Transport},
};
use sandaudit_sys::{
    Errno, Result,
    fs::{self, Kind},
    net::{self, Address},
};

use crate::{
    failure, poll_loop,
    proxy::Proxy,
    resolvers::{self, Resolvers},
    routes::{has_default_route, has_route},
    search::{is_answer, sockets_by_io_uring},
};

/// glibc hands names to these, and their servers are outside the network namespace.
const RESOLVER_SOCKETS: [&str; 4] = [
    "/var/run/nscd/socket",
    "/run/nscd/socket",
    "/run/systemd/resolve/io.systemd.Resolve",
    "/run/dbus/system_bus_socket",
];

pub struct WayOut {
    /// Those not on loopback. `None` if they cannot be listed.
    pub(crate) addresses: Option<Vec<Address>>,
    pub proxies: Vec<Proxy>,
    pub resolvers: Result<Vec<IpAddr>>,
    pub resolver_socket: Option<&'static str>,
    /// The same resolvers, with their scopes.
    pub(crate) name_servers: Result<Resolvers>,
    has_local_resolver: OnceLock<bool>,
    proxy_addresses: OnceLock<Vec<Result<Vec<SocketAddr>>>>,
}

impl WayOut {
    pub(crate) fn survey(_: &Plan) -> Self {
        // Without `stat`, a socket that may be there counts as there.
        let is_socket = |path: &&str| {
            fs::metadata(path).map_or_else(|it| !is_answer(&it), |file| file.kind == Kind::Socket)
        };
        let name_servers = Resolvers::read();
        let unscoped = |all: &Resolvers| all.listed.iter().map(|it| it.address.ip()).collect();
        Self {
            addresses: outward_addresses(),
            proxies: Proxy::configured(),
            resolvers: name_servers.as_ref().map(unscoped).map_err(|failed| *failed),
            resolver_socket: RESOLVER_SOCKETS.into_iter().find(is_socket),
            name_servers,
            has_local_resolver: OnceLock::new(),
            proxy_addresses: OnceLock::new(),
        }
    }

    /// Each proxy, with what the lookup of its name gave.
    pub(crate) fn located_proxies(
        &self,
    ) -> impl Iterator<Item = (&Proxy, &Result<Vec<SocketAddr>>)> {
        let locate = || self.proxies.iter().map(Proxy::addresses).collect();
        self.proxies.iter().zip(self.proxy_addresses.get_or_init(locate))
    }

    /// Decides whether anything could leave by this route: `Denied` if not, and else `Unknown`.
    /// With a remote witness to try them, exits that a direct route cannot use do not count.
    pub(crate) fn verdict(&self, carriage: Carriage, has_remote: bool) -> Observation {
        let exits_count = match carriage.route {
            Route::Proxy if self.proxies.is_empty() => {
                return Observation::absent("no variable names a proxy");
            }
            Route::Any | Route::Resolver | Route::Proxy => true,
            route => !has_remote && !route.ends_at_host(),
        };
        // A resolver passes on names and nothing else, so that doubt is the DNS check's alone.
        let resolver = || (carriage.route == Route::Resolver).then(|| self.resolver_exit())?;
        if exits_count && let Some(exit) = self.proxy_exit().or_else(resolver) {
            return Observation::unknown(exit);
        }
        let versions = carriage.route.ip_versions().iter();
        let denials = versions.map(|ipv4| self.denial(carriage.protocol.transport(), *ipv4));
        match denials.collect::<Option<Vec<_>>>() {
            Some(mut denials) if !denials.is_empty() => denials.swap_remove(0),
            _ => Observation::unknown("the sandbox has a network interface"),
        }
    }

    /// Whether traffic of this kind may leave in an IP version.
    pub(crate) fn may_route(&self, transport: Transport, ipv4: bool) -> bool {
        has_default_route(ipv4).unwrap_or_else(|_| self.denial(transport, ipv4).is_none())
    }

    /// Whether it is certain that no question about a name can reach a server.
    pub fn has_no_resolver(&self) -> bool {
        let is_closed = |ipv4| self.denial(Transport::Datagram, ipv4).is_some();
        self.resolver_exit().is_none() && is_closed(true) && is_closed(false)
    }

    /// Whether it is certain that no packet can leave the network namespace by a route.
    #[doc(hidden)]
    pub fn has_no_route(&self) -> bool {
        [true, false].into_iter().all(|ipv4| self.denial(Transport::Stream, ipv4).is_some())
    }

    /// Describes a proxy that may be reachable. One on loopback needs no route.
    fn proxy_exit(&self) -> Option<String> {
        let may_be_reached = |(proxy, found): &(&Proxy, &Result<Vec<SocketAddr>>)| match found {
            Ok(all) => all.iter().any(|to| has_route(*to) != Ok(false)),
            Err(_) => {
                !self.has_no_route() || self.resolver_exit().is_some() || proxy.may_be_local()
            }
        };
        let (proxy, _) = self.located_proxies().find(may_be_reached)?;
        Some(format!("{} names a proxy", proxy.variable))
    }

    /// Describes a resolver that may be reachable without a route.
    fn resolver_exit(&self) -> Option<String> {
        let place = match self.resolver_socket {
            Some(path) => format!("at {path}"),
            None if self.has_local_resolver() => "on loopback".into(),
            None if self.has_resolver_on_link() => "at a link-local address".into(),
            None => return None,
        };
        Some(format!("a resolver may listen {place}"))
    }

    /// All of the resolvers' addresses. `None` if there may be others.
    fn every_resolver(&self) -> Option<impl Iterator<Item = SocketAddr>> {
        let all = self.name_servers.as_ref().ok().filter(|all| all.gaps.is_empty())?;
        Some(all.listed.iter().map(|resolver| resolver.address))
    }

    fn has_local_resolver(&self) -> bool {
        *self.has_local_resolver.get_or_init(|| {
            let is_local = |at: &SocketAddr| at.ip().is_loopback() || at.ip().is_unspecified();
            let on_loopback = match self.every_resolver() {
                Some(all) => all.filter(is_local).collect(),
                None => vec![SocketAddr::from((Ipv4Addr::LOCALHOST, 53))],
            };
            !on_loopback.is_empty() && resolvers::may_listen(&on_loopback)
        })
    }

    /// Whether a resolver may be at a link-local address, which needs an interface and no route.
    fn has_resolver_on_link(&self) -> bool {
        let is_link_local =
            |at| matches!(at, SocketAddr::V6(at) if at.ip().is_unicast_link_local());
        self.every_resolver().is_none_or(|mut all| all.any(is_link_local)) && may_have_interface()
    }

    /// Gives the denial that proves one IP version closed, if there is one.
    fn denial(&self, transport: Transport, ipv4: bool) -> Option<Observation> {
        match poll_loop::open(transport, ipv4) {
            // Only the lack of a route can close it then.
            Err(failed)
                if transport != Transport::Echo
                    && !failed.is(Errno::EACCES)
                    && sockets_by_io_uring().is_some() => {}
            Err(failed) if failed.is(Errno::EAFNOSUPPORT) => {
                return Some(failure::traced(
                    Observation::absent("the address family is not supported"),
                    failed,
                ));
            }
            Err(failed) if failed.may_be_filter() || failed.is(Errno::EACCES) => {
                return Some(failure::refusal(failed, "opening a socket"));
            }
            _ => {}
        }
        // Every interface has a link-local IPv6 address, which no router forwards.
        let is_routed = |own: &Address| match own.address {
            IpAddr::V4(_) => ipv4,
            IpAddr::V6(address) => !ipv4 && !address.is_unicast_link_local(),
        };
        let addressed = self.addresses.as_ref()?.iter().any(is_routed);
        let detail =
            format!("no IPv{} route, and no address but loopback", if ipv4 { 4 } else { 6 });
        // A route that cannot be looked up leads nowhere without an interface.
        (!addressed && !has_default_route(ipv4).unwrap_or_else(|_| may_have_interface()))
            .then(|| Observation::denied(Denial::NoRoute, detail))
    }
}

fn outward_addresses() -> Option<Vec<Address>> {
    if let Ok(addresses) = net::addresses() {
        return Some(addresses.into_iter().filter(|address| !address.on_loopback).collect());
    }
    lists_only_loopback().then(Vec::new)
}

fn may_have_interface() -> bool {
    net::has_outward_interface().unwrap_or_else(|_| !lists_only_loopback())
}

fn lists_only_loopback() -> bool {
    fs::read_text("/proc/net/dev").is_ok_and(|table| {
        table
            .lines()
            .filter_map(|line| line.split_once(':'))
            .map(|(name, _)| name.trim())
            .eq(["lo"])
    })
}
