//! Whether the sandbox has any way out: its routes, its resolvers and its proxies.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::OnceLock,
};

use sandaudit_model::{
    Denial, Namespace, Observation, Plan, Subject,
    wire::{Carriage, DOCKERS_RESOLVER, Route, Transport},
};
use sandaudit_sys::{
    Errno, Failed, Result,
    fs::{self, Kind},
    net::{self, Address},
};

use crate::{
    failure, poll_loop,
    proxy::Proxy,
    resolvers::{self, Resolvers},
    routes::{has_default_route, has_route},
    search::{Search, is_answer, sockets_by_io_uring},
};

/// glibc hands names to these, and their servers are outside the network namespace.
const RESOLVER_SOCKETS: [&str; 4] = [
    "/var/run/nscd/socket",
    "/run/nscd/socket",
    "/run/systemd/resolve/io.systemd.Resolve",
    "/run/dbus/system_bus_socket",
];

pub(crate) const LINKS: Subject = Subject::Namespace(Namespace::Network);

pub struct WayOut {
    /// Those not on loopback. `None` if they cannot be listed.
    pub(crate) addresses: Option<Vec<Address>>,
    pub proxies: Vec<Proxy>,
    /// Why there may be others.
    pub(crate) proxy_gaps: Vec<Observation>,
    pub resolvers: Result<Vec<IpAddr>>,
    pub resolver_socket: Option<&'static str>,
    /// The same resolvers, with their scopes.
    pub(crate) name_servers: Result<Resolvers>,
    has_local_resolver: OnceLock<bool>,
    proxy_addresses: OnceLock<Vec<Result<Vec<SocketAddr>>>>,
}

impl WayOut {
    pub(crate) fn survey(plan: &Plan) -> Self {
        let mut search = Search::new("");
        // Without `stat`, a socket that may be there counts as there.
        let is_socket = |path: &&str| {
            fs::metadata(path).map_or_else(|it| !is_answer(&it), |file| file.kind == Kind::Socket)
        };
        let name_servers = Resolvers::read();
        let unscoped = |all: &Resolvers| all.listed.iter().map(|it| it.address.ip()).collect();
        Self {
            addresses: outward_addresses(),
            proxies: Proxy::all(plan, &mut search),
            proxy_gaps: search.into_gaps(),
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

    /// Settles the proxies' names. One whose resolver is silent is not looked up again.
    pub(crate) fn locate_proxies(&self, resolves: impl Fn(&Proxy) -> bool) {
        let locate = |proxy: &Proxy| match resolves(proxy) {
            true => proxy.addresses(),
            false => Err(Failed::new("getaddrinfo", Errno::EAGAIN)),
        };
        self.proxy_addresses.get_or_init(|| self.proxies.iter().map(locate).collect());
    }

    /// Decides whether anything could leave by this route without a proxy: `Denied` if not, and
    /// else `Unknown`. An answer that rests on the sandbox's links is about its network namespace.
    pub(crate) fn verdict(&self, carriage: Carriage) -> Observation {
        let transport = carriage.protocol.transport();
        let denial = |ipv4: &bool| {
            let by_links = || self.link_denial(*ipv4).filter(|_| !carriage.route.ends_at_host());
            self.denial(transport, *ipv4).or_else(by_links)
        };
        let denials: Option<Vec<_>> = carriage.route.ip_versions().iter().map(denial).collect();
        let denial = denials.and_then(|all| all.into_iter().min_by_key(|it| it.subject != LINKS));
        // A resolver passes on names and nothing else, so that doubt is the DNS check's alone.
        let resolver =
            (carriage.route == Route::Resolver).then(|| self.resolver_doubt(denial.as_ref()));
        let open = || Observation::unknown("the sandbox has a route beyond its own network");
        resolver.flatten().or(denial).unwrap_or_else(open)
    }

    /// Whether its routes lead no further than its own links.
    pub(crate) fn stays_on_links(&self) -> bool {
        let is_closed =
            |ipv4| self.denial(Transport::Stream, ipv4).or_else(|| self.link_denial(ipv4));
        [true, false].into_iter().all(|ipv4| is_closed(ipv4).is_some())
    }

    /// Whether an interface may lead to none of the `tried` addresses, going by its addresses alone.
    pub(crate) fn may_route_past(&self, tried: &[IpAddr], ipv4: bool) -> bool {
        let is_routed =
            |to: &IpAddr| to.is_ipv4() == ipv4 && has_route(SocketAddr::new(*to, 9)) == Ok(true);
        let has_another = |all: &Vec<Address>| {
            let mut own = all.iter().filter(|own| own.address.is_ipv4() == ipv4);
            own.next().is_some_and(|first| {
                own.any(|other| other.interface != first.interface) || !tried.iter().any(is_routed)
            })
        };
        self.denial(Transport::Stream, ipv4).is_none()
            && self.addresses.as_ref().is_none_or(has_another)
    }

    pub(crate) fn is_on_link(&self, address: IpAddr) -> bool {
        self.addresses.iter().flatten().any(|own| own.is_beside(address))
    }

    fn link_denial(&self, ipv4: bool) -> Option<Observation> {
        let is_local = |&net::Route { to, has_gateway, .. }: &net::Route| {
            !has_gateway && !to.is_unspecified() && (self.is_on_link(to) || to.is_multicast())
        };
        let is_closed =
            has_default_route(ipv4) == Ok(false) && net::routes(ipv4).ok()?.iter().all(is_local);
        let detail = "no route leads beyond its own network";
        is_closed.then(|| Observation::denied(Denial::NoRoute, detail).about(LINKS))
    }

    /// Names a resolver that may pass a question on. If that can only be the engine's own, the
    /// host may know better, and gets its address.
    fn resolver_doubt(&self, denial: Option<&Observation>) -> Option<Observation> {
        let is_on_links = denial.is_some_and(|denial| denial.subject == LINKS);
        // Docker's is behind a NAT rule, so no table shows its port.
        let in_reach = |at: &SocketAddr| {
            at.ip().is_loopback() && at.ip() != Ipv4Addr::LOCALHOST || self.is_on_link(at.ip())
        };
        let on_link = || {
            let any = self.every_resolver().is_none_or(|mut all| all.any(|at| in_reach(&at)));
            (is_on_links && any).then(|| "a resolver is on its own network".into())
        };
        let mut doubt = Observation::unknown(self.resolver_exit().or_else(on_link)?);
        let is_engines = |at: &SocketAddr| {
            let mut gateways = self.addresses.iter().flatten().filter_map(|own| own.in_subnet(1));
            at.ip() == DOCKERS_RESOLVER || gateways.any(|gateway| gateway == at.ip())
        };
        let reached = Vec::from_iter(
            self.every_resolver()
                .into_iter()
                .flatten()
                .filter(|at| at.ip().is_loopback() || in_reach(at)),
        );
        let mut upstream = self.name_servers.iter().flat_map(|all| &all.upstream);
        if is_on_links
            && self.resolver_socket.is_none()
            && reached.iter().all(is_engines)
            && !upstream.any(|server| self.is_on_link(*server))
        {
            (doubt.subject, doubt.trace.peer) = (LINKS, reached.first().map(SocketAddr::ip));
        }
        Some(doubt)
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

    /// Whether a proxy may be reachable. One on loopback needs no route.
    pub(crate) fn may_reach(&self, proxy: &Proxy, found: &Result<Vec<SocketAddr>>) -> bool {
        match found {
            Ok(all) => all.iter().any(|to| has_route(*to) != Ok(false)),
            Err(_) => {
                !self.has_no_route() || self.resolver_exit().is_some() || proxy.may_be_local()
            }
        }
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
