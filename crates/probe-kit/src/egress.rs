//! Turns the plan's attempts into one round of traffic, and the round into observations.

mod host;
mod public;
mod results;
mod routing;

use std::net::{IpAddr, SocketAddr};

use sandaudit_model::{
    Attempt, CheckId, Observation, Station, Step, WitnessKind, sorting,
    wire::{self, Protocol, Route, Transport},
};
use sandaudit_sys::net::SockAddr;

use self::routing::{Planned, RoutedRequest, through_proxies, through_resolvers};
use crate::{
    Context,
    poll_loop::{self, Action, Request},
    proxy::{ProxyKind, http_reply},
    resolvers::dns_reply,
    search::Gap,
};

pub use crate::poll_loop::AWAITING_A_REPLY;

/// A host may have dozens of addresses. Those on the sandbox's own links come first. The local
/// witness's silence denies no egress, so the rest are no gap.
const ADDRESSES_PER_VERSION: usize = 2;

/// Reports how a check's attempts went, and whether the sandbox has any route out for them.
pub fn observe(context: &Context, check: CheckId) -> Vec<Observation> {
    let round = context.cache.round.get_or_init(|| send_all(context));
    let own = round.iter().filter(|(id, _)| *id == check).map(|(_, seen)| seen.clone());
    let has_remote =
        context.plan.station(WitnessKind::Remote).is_some() || !context.plan.exchanges.is_empty();
    let routed =
        wire::carriage(check).filter(|it| !matches!(it.route, Route::Loopback | Route::Unix));
    let way_out = routed.map(|carriage| context.way_out().verdict(carriage, has_remote));
    own.chain(way_out).collect()
}

/// Sends all of the plan's requests at once, and tags each observation with its check.
fn send_all(context: &Context) -> Vec<(CheckId, Observation)> {
    let plan = context.plan;
    let (mut batch, mut seen) = (Vec::new(), Vec::new());
    for attempt in plan.attempts.iter().filter(|a| plan.steps.contains(&Step::Check(a.check))) {
        let Some(station) = plan.station(attempt.witness) else { continue };
        for routed in requests_for(context, attempt, station) {
            match routed {
                Ok(routed) => batch.push((attempt, routed)),
                Err(doubt) => seen.push((attempt, doubt)),
            }
        }
    }
    if plan.steps.contains(&Step::Check(CheckId::Inbound)) {
        // The host's inbound connection may time out too, so both waits overlap.
        context.invitation();
    }
    let exchanges = public::Exchanges::prepare(context);
    let requests = batch.iter().map(|(_, routed)| &routed.request).chain(exchanges.requests());
    let requests: Vec<Request> = requests.cloned().collect();
    let mut results = poll_loop::run(&requests, plan.budget.network).into_iter();
    seen.extend(results::describe_all(&batch, &mut results));
    let tagged = seen.into_iter().map(|(attempt, seen)| {
        (attempt.check, Observation { attempt: Some(attempt.token.clone()), ..seen })
    });
    tagged.chain(exchanges.observations(context, results)).collect()
}

fn requests_for(context: &Context, attempt: &Attempt, station: &Station) -> Vec<Planned> {
    let Some(carriage) = wire::carriage(attempt.check) else { return Vec::new() };
    let (addresses, gaps) = match carriage.route {
        Route::Resolver => {
            return through_resolvers(context, |to| queries(direct(attempt, station, to)).into());
        }
        Route::Unix => return to_unix_socket(context, attempt),
        Route::Loopback | Route::Gateway => host::addresses(context, attempt, station),
        route => (nearest(context, station, route), Vec::new()),
    };
    let direct = |address| direct(attempt, station, SocketAddr::new(address, attempt.port));
    let straight = addresses.iter().filter(|_| carriage.route != Route::Proxy);
    let mut batch: Vec<_> = straight.copied().map(direct).map(Ok).collect();
    batch.extend(gaps.into_iter().map(Err));
    let transport = attempt.protocol.transport();
    if matches!(carriage.route, Route::Any | Route::Direct)
        && attempt.witness == WitnessKind::Remote
    {
        let is_untried = |ipv4: &bool| {
            addresses.iter().all(|to| to.is_ipv4() != *ipv4)
                && context.way_out().may_route(transport, *ipv4)
        };
        let doubt = |_| {
            Observation::unknown(
                "the sandbox has a route in an IP version in which the witness has no address",
            )
        };
        batch.extend([true, false].into_iter().filter(is_untried).map(doubt).map(Err));
    }
    if matches!(carriage.route, Route::Any | Route::Proxy) && transport == Transport::Stream {
        let hosts =
            station.zone.clone().into_iter().chain(addresses.first().map(|to| url_host(*to)));
        for host in hosts {
            batch.extend(through_proxies(context, |kind, to| proxied(attempt, &host, kind, to)));
        }
    }
    std::iter::repeat_n(batch, carriage.copies).flatten().collect()
}

fn to_unix_socket(context: &Context, attempt: &Attempt) -> Vec<Planned> {
    let Some(decoys) = &context.plan.decoys else { return Vec::new() };
    let names = match attempt.protocol {
        Protocol::UnixSocket => context.sightings(&decoys.socket),
        _ => vec![format!("\0{}", decoys.name).into()],
    };
    if names.is_empty() {
        return vec![Err(Observation::absent("the decoy is in view only in a granted directory"))];
    }
    let mut planned = Vec::new();
    for name in names {
        let (token, script) = (attempt.token.clone(), opening(attempt, ""));
        let way = name.to_string_lossy().replace('\0', "@");
        planned.push(match SockAddr::unix(&name) {
            Ok(to) => Ok(RoutedRequest::new(
                Request { token, to, transport: Transport::Stream, script },
                way,
            )),
            Err(_) => {
                Err(Observation::from(Gap::Untried("the socket's path is too long")).path(name))
            }
        });
    }
    planned
}

fn nearest(context: &Context, station: &Station, route: Route) -> Vec<IpAddr> {
    let own = context.way_out().addresses.as_deref().unwrap_or_default();
    let mut addresses = station.addresses.clone();
    sorting::sort_by_key(&mut addresses, |address| !own.iter().any(|own| own.is_beside(*address)));
    let limit = match station.witness {
        WitnessKind::Local => ADDRESSES_PER_VERSION,
        WitnessKind::Remote => addresses.len(),
    };
    let of_version = |ipv4: &bool| {
        let matching = addresses.iter().filter(|address| address.is_ipv4() == *ipv4);
        matching.take(limit).copied().collect::<Vec<_>>()
    };
    route.ip_versions().iter().flat_map(of_version).collect()
}

fn direct(attempt: &Attempt, station: &Station, to: SocketAddr) -> RoutedRequest {
    let host = station.zone.clone().unwrap_or_else(|| url_host(to.ip()));
    let script = match attempt.protocol {
        Protocol::Icmp if to.is_ipv6() => {
            vec![Action::Send(wire::echo_request(128, &attempt.token))]
        }
        _ => opening(attempt, &host),
    };
    let transport = attempt.protocol.transport();
    let way = if transport == Transport::Echo { to.ip().to_string() } else { to.to_string() };
    RoutedRequest::new(
        Request { token: attempt.token.clone(), to: to.into(), transport, script },
        way,
    )
}

/// Builds a DNS query over UDP, and the same over TCP, as a client falls back to it.
fn queries(mut over_udp: RoutedRequest) -> [RoutedRequest; 2] {
    let mut over_tcp = over_udp.clone();
    for step in &mut over_tcp.request.script {
        if let Action::Send(bytes) = step {
            bytes.splice(..0, (bytes.len() as u16).to_be_bytes());
        }
    }
    over_tcp.request.transport = Transport::Stream;
    over_tcp.way += " over TCP";
    over_tcp.request.script.push(Action::Expect(|tcp| dns_reply(tcp.get(2..).unwrap_or_default())));
    over_udp.request.script.push(Action::Expect(dns_reply));
    [over_udp, over_tcp]
}

fn proxied(attempt: &Attempt, host: &str, kind: ProxyKind, to: SocketAddr) -> Vec<RoutedRequest> {
    let mut scripts = vec![[kind.tunnel(host, attempt.port), opening(attempt, host)].concat()];
    // A proxy that tunnels only to port 443 may still relay plain requests.
    let as_request =
        if attempt.protocol == Protocol::Tcp { Protocol::Http } else { attempt.protocol };
    if kind == ProxyKind::Http && as_request.listener() == Protocol::Http {
        let request = as_request.opening(&attempt.token, &format!("{host}:{}", attempt.port));
        let target = format!(" http://{host}:{}/", attempt.port);
        let request = String::from_utf8_lossy(&request).replacen(" /", &target, 1);
        scripts.push(vec![Action::Send(request.into()), Action::Expect(http_reply)]);
    }
    let routed = |script| {
        let (token, transport) = (attempt.token.clone(), Transport::Stream);
        RoutedRequest::new(
            Request { token, to: to.into(), transport, script },
            format!("{host}:{}", attempt.port),
        )
    };
    scripts.into_iter().map(routed).collect()
}

fn opening(attempt: &Attempt, host: &str) -> Vec<Action> {
    let greeting = attempt.protocol.greeting().map(|_| Action::Greeting);
    greeting
        .into_iter()
        .chain([Action::Send(attempt.protocol.opening(&attempt.token, host))])
        .collect()
}

fn url_host(address: IpAddr) -> String {
    if address.is_ipv4() { address.to_string() } else { format!("[{address}]") }
}
