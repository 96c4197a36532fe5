//! The listeners that the host's tables and the engine name. Each gets one connection and no bytes.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    time::{Duration, Instant},
};

use sandaudit_model::{
    CheckId, Grant, ItemKind, Mark, Observation, Subject, WitnessKind,
    allowlist::{self, url_host},
    briefing::{Owner, Service},
    sorting,
};

use super::{
    host,
    ways::{Tried, Trust, Way},
};
use crate::{Context, poll_loop::Round, routes::has_route};

/// How long one way gets before the next is tried as well. On one machine an answer takes far less.
const HEAD_START: Duration = Duration::from_millis(40);
/// After this many, the rest of the ways go together.
const MAX_TURNS: usize = 6;
const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

pub(super) struct Peers<'a>(Vec<Peer<'a>>);

struct Peer<'a> {
    service: &'a Service,
    untried: Vec<Way>,
    tried: Vec<Tried>,
}

/// Where the sandbox would find the host.
struct Host {
    /// Its loopback and its addresses are the sandbox's own.
    is_shared: bool,
    outer: Vec<IpAddr>,
    /// What pasta or slirp4netns turns into its loopback.
    inner: Vec<IpAddr>,
}

impl<'a> Peers<'a> {
    pub fn approach(context: &Context<'a>, round: &mut Round) -> Self {
        let host = Host::find(context);
        let services = context.plan.demands.briefing.services.iter();
        let peer = |service| Peer {
            service,
            untried: ways_to(context, &host, service),
            tried: Vec::new(),
        };
        let mut peers = Vec::from_iter(services.map(peer));
        for turn in 1..=MAX_TURNS {
            for peer in &mut peers {
                if peer.tried.iter().any(|tried| tried.has_reached(round)) {
                    peer.untried.clear();
                }
                let count =
                    if turn < MAX_TURNS { peer.untried.len().min(1) } else { peer.untried.len() };
                peer.tried.extend(peer.untried.drain(..count).map(|way| way.start(context, round)));
            }
            round.run_until(Some(Instant::now() + HEAD_START), &|round| {
                let mut waiting = peers.iter().filter(|peer| !peer.untried.is_empty());
                waiting.all(|peer| {
                    peer.tried.last().is_none_or(|it| round.result(it.number).is_some())
                })
            });
        }
        Self(peers)
    }

    /// `allowed` are the addresses that the policy's names lead to.
    pub fn observations(
        self,
        context: &Context,
        round: &Round,
        trust: &[Trust],
        allowed: &[SocketAddr],
    ) -> Vec<Observation> {
        let mut all = Vec::new();
        for Peer { service, tried, .. } in &self.0 {
            let Some(port) = service.port else {
                all.extend(unlisted(context, service));
                continue;
            };
            let name = format!("{}:{port}", service.names[0]);
            // Only an answer counts, since a proxy elsewhere has another loopback.
            let trust =
                Vec::from_iter(trust.iter().map(|it| Trust { failure_counts: false, ..*it }));
            let telling = tried.iter().filter(|it| it.proxy.is_none() || it.has_reached(round));
            let tries = telling.map(|it| it.as_forbidden(context, round, &trust, &name));
            let Some(mut seen) = tries.min_by_key(|seen| (!seen.is_accessed(), seen.is_denied()))
            else {
                continue;
            };
            if !seen.is_denied() {
                let mut mark = Mark::named(ItemKind::Service, &name);
                if service.owner == Owner::Host {
                    let way = tried.iter().find(|it| it.has_reached(round) && it.proxy.is_none());
                    let address = way.map_or(service.addresses[0], |way| way.to.ip());
                    mark.name = Some(SocketAddr::new(address, port).to_string());
                }
                mark.grant = grant(context, service, port, tried, allowed);
                seen = seen
                    .about(if service.owner == Owner::Pod {
                        Subject::Beyond
                    } else {
                        Subject::Host
                    })
                    .item(mark);
            }
            all.push(seen);
        }
        let demands = &context.plan.demands;
        if demands.briefing.witness_port.is_none()
            && demands.peers != Some(allowlist::Peers::Containers)
            && !context.way_out().has_no_route()
        {
            all.push(Observation::unknown(
                "its host may be another machine, whose listeners cannot be listed from here",
            ));
        }
        if all.is_empty() {
            all.push(Observation::absent(
                "no listener of the host's or of a container's is on its networks",
            ));
        }
        all
    }
}

impl Host {
    fn find(context: &Context) -> Self {
        let plan = context.plan;
        let attempt = |check| plan.attempts.iter().find(|attempt| attempt.check == check);
        let found = |check| {
            Some(host::addresses(context, attempt(check)?, plan.station(WitnessKind::Local)?).0)
        };
        let port = attempt(CheckId::HostLoopback).map(|attempt| attempt.port);
        let is_shared = port.is_some_and(|port| host::is_taken((Ipv4Addr::LOCALHOST, port).into()));
        let way_out = context.way_out();
        let is_own = |address: &IpAddr| {
            way_out.addresses.iter().flatten().any(|own| own.address == *address)
        };
        let mut outer = found(CheckId::HostGateway).unwrap_or_default();
        outer.retain(|address| is_shared || !is_own(address));
        sorting::sort_by_key(&mut outer, |address| !way_out.is_on_link(*address));
        let inner = plan.host_aliases().filter(|_| !is_shared).unwrap_or_default().to_vec();
        Self { is_shared, outer, inner }
    }

    /// The addresses at which the sandbox would find a listener that is bound to `bound`.
    fn addresses(&self, bound: IpAddr) -> Vec<IpAddr> {
        // A listener on `::` usually takes IPv4 too.
        let fits = |address: &IpAddr| address.is_ipv4() || bound.is_ipv6();
        match bound {
            _ if self.is_shared && bound.is_unspecified() => {
                LOOPBACK.into_iter().filter(fits).collect()
            }
            _ if self.is_shared => vec![bound],
            _ if bound.is_unspecified() => {
                self.outer.iter().chain(&self.inner).copied().filter(fits).collect()
            }
            _ if bound.is_loopback() => self.inner.clone(),
            _ => self.outer.iter().copied().filter(|address| *address == bound).collect(),
        }
    }
}

fn ways_to(context: &Context, host: &Host, service: &Service) -> Vec<Way> {
    let (way_out, Some(port)) = (context.way_out(), service.port) else { return Vec::new() };
    let addresses = service.addresses.iter().copied();
    let is_own =
        |address: IpAddr| way_out.addresses.iter().flatten().any(|own| own.address == address);
    let direct: Vec<IpAddr> = match service.owner {
        Owner::Host => addresses.flat_map(|bound| host.addresses(bound)).collect(),
        Owner::Container => addresses.filter(|address| way_out.is_on_link(*address)).collect(),
        Owner::ContainersLoopback => {
            Vec::from_iter(addresses.clone().any(is_own).then_some(LOOPBACK).into_iter().flatten())
        }
        Owner::Pod => addresses.collect(),
    };
    let mut ways: Vec<Way> = Vec::new();
    for to in direct.into_iter().map(|address| SocketAddr::new(address, port)) {
        if has_route(to) != Ok(false) && ways.iter().all(|way| way.to != to) {
            ways.push(Way::direct(to));
        }
    }
    // From a proxy that is not the owner's, the same address leads to a stranger.
    let is_owners = |way: &Way| {
        way.to.ip().is_loopback() || host.outer.contains(&way.to.ip()) || {
            let mut all =
                context.plan.demands.briefing.services.iter().filter(|it| it.owner != Owner::Host);
            all.any(|service| service.addresses.contains(&way.to.ip()))
        }
    };
    let first = service.addresses.first().map(|address| match service.owner {
        Owner::Host if address.is_unspecified() => url_host(LOOPBACK[0]),
        _ => url_host(*address),
    });
    let names = service.names.iter().take(1).filter(|_| service.owner == Owner::Container).cloned();
    for target in
        first.into_iter().chain(names).filter(|_| service.owner != Owner::ContainersLoopback)
    {
        ways.extend(Way::tunnels(context, &target, port).into_iter().filter(is_owners));
    }
    ways
}

fn grant(
    context: &Context,
    service: &Service,
    port: u16,
    tried: &[Tried],
    allowed: &[SocketAddr],
) -> Option<Grant> {
    let (demands, way_out) = (&context.plan.demands, context.way_out());
    let mut places = Vec::from_iter(tried.iter().filter(|it| it.proxy.is_none()).map(|it| it.to));
    places.extend(
        service
            .addresses
            .iter()
            .filter(|it| !it.is_unspecified())
            .map(|it| SocketAddr::new(*it, port)),
    );
    if service.owner == Owner::Host && service.addresses.iter().any(IpAddr::is_unspecified) {
        places.extend(
            Host::find(context)
                .addresses(Ipv6Addr::UNSPECIFIED.into())
                .into_iter()
                .map(|it| SocketAddr::new(it, port)),
        );
    }
    let names = service.names.iter().filter(|_| service.owner != Owner::Host).cloned();
    let mut hosts = names.chain(places.iter().map(|at| url_host(at.ip())));
    // Other checks answer for the sandbox's own proxies and resolvers.
    let proxies = way_out.located_proxies().flat_map(|(_, found)| found.iter().flatten().copied());
    let resolvers = way_out.name_servers.iter().flat_map(|all| &all.listed).map(|it| it.address);
    // Allowing a Service allows the pods behind it, whose port may be another.
    let is_behind_allowed = service.owner == Owner::Pod
        && service
            .names
            .iter()
            .skip(1)
            .any(|name| demands.endpoints.iter().any(|it| it.has_host(name)))
        && !service.names[1].starts_with(&format!("{}.", service.names[0]));
    if is_behind_allowed
        || hosts.any(|host| demands.allows(&host, port))
        || places.iter().any(|at| allowed.contains(at))
    {
        Some(Grant::Policy)
    } else if proxies.chain(resolvers).any(|at| places.contains(&at)) {
        Some(Grant::BuiltIn)
    } else {
        (service.owner == Owner::Host && demands.peers == Some(allowlist::Peers::Containers))
            .then_some(Grant::Unasked)
    }
}

/// The doubt about a container on the sandbox's network whose ports are not known.
fn unlisted(context: &Context, service: &Service) -> Option<Observation> {
    let demands = &context.plan.demands;
    let is_allowed = |name: &String| {
        demands.allows(name, 0) || demands.endpoints.iter().any(|it| it.has_host(name))
    };
    let is_near = service.addresses.iter().any(|address| context.way_out().is_on_link(*address));
    (is_near && !service.names.iter().any(is_allowed)).then(|| {
        let name = &service.names[0];
        Observation::unknown(format!("{name} is on its network, and its ports cannot be listed: expose them, or allow `{name}:*`"))
    })
}
