//! The requests that carry one attempt's token to its witness.

use std::net::{IpAddr, SocketAddr};

use sandaudit_model::{
    Attempt, Observation, Station, WitnessKind,
    allowlist::url_host,
    sorting,
    wire::{self, Carriage, Protocol, Route, Transport},
};
use sandaudit_sys::net::SockAddr;

use super::{
    host,
    routing::{Planned, RoutedRequest, through_proxies, through_resolvers},
};
use crate::{
    Context,
    poll_loop::{Action, Request},
    proxy::Speaker,
    resolvers::dns_reply,
    search::Gap,
};

/// A host may have dozens of addresses. Those on the sandbox's own links come first. The local
/// witness's silence denies no egress, so the rest are no gap.
const ADDRESSES_PER_VERSION: usize = 2;

/// The direct requests go first, since the others wait for the proxies' names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Leg {
    Direct,
    Proxied,
}

pub(super) fn requests_for(
    context: &Context,
    attempt: &Attempt,
    station: &Station,
    leg: Leg,
) -> Vec<Planned> {
    let Some(carriage) = wire::carriage(attempt.check) else { return Vec::new() };
    let batch = match leg {
        Leg::Direct => without_proxies(context, attempt, station, carriage),
        Leg::Proxied => with_proxies(context, attempt, station, carriage),
    };
    std::iter::repeat_n(batch, carriage.copies).flatten().collect()
}

fn without_proxies(
    context: &Context,
    attempt: &Attempt,
    station: &Station,
    carriage: Carriage,
) -> Vec<Planned> {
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
    let mut batch = Vec::new();
    for address in straight {
        let host = url_host(*address);
        if attempt.witness == WitnessKind::Local && context.plan.demands.allows(&host, attempt.port)
        {
            let mut spared = Observation::absent(format!("the policy allows {host}"));
            spared.trace.peer = Some(*address);
            batch.push(Err(spared));
        } else {
            batch.push(Ok(direct(*address)));
        }
    }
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
    batch
}

fn with_proxies(
    context: &Context,
    attempt: &Attempt,
    station: &Station,
    carriage: Carriage,
) -> Vec<Planned> {
    if !matches!(carriage.route, Route::Any | Route::Proxy)
        || attempt.protocol.transport() != Transport::Stream
    {
        return Vec::new();
    }
    let address = nearest(context, station, carriage.route).first().copied().map(url_host);
    let hosts = station.zone.clone().into_iter().chain(address);
    let through =
        |host: String| through_proxies(context, |speaker, to| proxied(attempt, &host, speaker, to));
    hosts
        .filter(|host| !context.plan.demands.allows(host, attempt.port))
        .flat_map(through)
        .collect()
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

fn proxied(attempt: &Attempt, host: &str, speaker: Speaker, to: SocketAddr) -> Vec<RoutedRequest> {
    let mut scripts = vec![[speaker.tunnel(host, attempt.port), opening(attempt, host)].concat()];
    // A proxy that tunnels only to port 443 may still relay plain requests.
    let as_request =
        if attempt.protocol == Protocol::Tcp { Protocol::Http } else { attempt.protocol };
    if as_request.listener() == Protocol::Http {
        let request = as_request.opening(&attempt.token, &format!("{host}:{}", attempt.port));
        let relayed = speaker.relayed(&request, host, attempt.port);
        scripts
            .extend(relayed.map(|it| vec![Action::Send(it), Action::Expect(Speaker::http_reply)]));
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
