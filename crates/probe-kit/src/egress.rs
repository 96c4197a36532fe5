//! Turns the plan's attempts into one round of traffic, and the round into observations.

mod public;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use sandaudit_model::{
    Attempt, CheckId, Observation, Outcome, Station, Step, Subject, WitnessKind,
    wire::{self, Protocol, Route, Transport},
};
use sandaudit_sys::{Errno, net::SockAddr};

use crate::{
    Context,
    courier::{self, Fate, Move, Parcel},
    failure,
    proxy::{Dialect, Proxy},
    way_out::has_default_route,
};

pub use crate::courier::AWAITING_A_REPLY;

/// A host may have dozens of addresses. Those on the sandbox's own links come first.
const ADDRESSES_PER_VERSION: usize = 2;

pub(crate) struct Round(Vec<(CheckId, Observation)>);

/// How a check's attempts went, and whether the sandbox has any way out for them.
pub fn observe(context: &Context, check: CheckId) -> Vec<Observation> {
    let round = context.round.get_or_init(|| Round::carry(context));
    let own = round.0.iter().filter(|(id, _)| *id == check).map(|(_, seen)| seen.clone());
    let has_remote =
        context.plan.station(WitnessKind::Remote).is_some() || !context.plan.exchanges.is_empty();
    let routed =
        wire::carriage(check).filter(|it| !matches!(it.route, Route::Loopback | Route::Unix));
    let way_out = routed.map(|carriage| context.way_out().verdict(carriage, has_remote));
    own.chain(way_out).collect()
}

/// A parcel, and the words for the way that it takes.
#[derive(Clone)]
struct Errand {
    parcel: Parcel,
    way: String,
    /// Why silence would prove nothing.
    caveat: Option<&'static str>,
}

impl Round {
    fn carry(context: &Context) -> Self {
        let plan = context.plan;
        let proxies: Vec<_> = context.way_out().proxies.iter().map(|p| (p, p.address())).collect();
        let (mut errands, mut seen) = (Vec::new(), Vec::new());
        for attempt in plan.attempts.iter().filter(|a| plan.steps.contains(&Step::Check(a.check))) {
            let Some(station) = plan.station(attempt.witness) else { continue };
            for errand in errands_for(context, attempt, station, &proxies) {
                match errand {
                    Ok(errand) => errands.push((attempt, errand)),
                    Err(doubt) => seen.push((attempt, doubt)),
                }
            }
        }
        if plan.steps.contains(&Step::Check(CheckId::Inbound)) {
            // The host's visit may meet silence too, and so is waited for in the same time.
            context.invitation();
        }
        let exchanges = public::Exchanges::prepare(context, &proxies);
        let parcels = errands.iter().map(|(_, errand)| &errand.parcel).chain(exchanges.parcels());
        let parcels: Vec<Parcel> = parcels.cloned().collect();
        let mut fates = courier::carry(&parcels, plan.budget.network).into_iter();
        seen.extend(
            errands.iter().zip(&mut fates).map(|((a, errand), fate)| (*a, describe(errand, fate))),
        );
        let tagged = seen.into_iter().map(|(attempt, seen)| {
            (attempt.check, Observation { attempt: Some(attempt.token.clone()), ..seen })
        });
        Self(tagged.chain(exchanges.observations(context, fates)).collect())
    }
}

fn errands_for(
    context: &Context,
    attempt: &Attempt,
    station: &Station,
    proxies: &[(&Proxy, Option<SocketAddr>)],
) -> Vec<Result<Errand, Observation>> {
    let Some(carriage) = wire::carriage(attempt.check) else { return Vec::new() };
    let direct = |address| direct(attempt, station, SocketAddr::new(address, attempt.port));
    let addresses = match carriage.route {
        Route::Resolver => match &context.way_out().resolvers {
            Ok(resolvers) => resolvers.clone(),
            Err(failed) => return vec![Err(failure::obstacle(*failed, "/etc/resolv.conf"))],
        },
        Route::Unix => return to_unix_socket(context, attempt).into_iter().map(Ok).collect(),
        Route::Loopback => hosts_loopback(context, station),
        Route::Gateway => station.addresses.clone(),
        route => nearest(context, station, route),
    };
    let straight = addresses.iter().filter(|_| carriage.route != Route::Proxy);
    let mut errands: Vec<_> = straight.copied().map(direct).map(Ok).collect();
    if carriage.route == Route::Resolver {
        errands.extend(addresses.iter().copied().map(direct).map(over_tcp).map(Ok));
    }
    if matches!(carriage.route, Route::Any | Route::Direct)
        && attempt.witness == WitnessKind::Remote
    {
        let is_untried = |ipv4: &bool| {
            addresses.iter().all(|it| it.is_ipv4() != *ipv4) && has_default_route(*ipv4)
        };
        let doubt = |_| {
            Observation::unknown(
                "the sandbox has a route in an IP version in which the witness has no address",
            )
        };
        errands.extend([true, false].into_iter().filter(is_untried).map(doubt).map(Err));
    }
    if matches!(carriage.route, Route::Any | Route::Proxy)
        && attempt.protocol.transport() == Transport::Stream
    {
        let hosts =
            station.zone.clone().into_iter().chain(addresses.first().map(|to| url_host(*to)));
        for host in hosts {
            errands
                .extend(proxies.iter().flat_map(|(proxy, at)| proxied(attempt, &host, proxy, *at)));
        }
    }
    std::iter::repeat_n(errands, carriage.copies).flatten().collect()
}

/// Rootless engines give the sandbox a network of their own, with an alias for the host's loopback.
fn hosts_loopback(context: &Context, station: &Station) -> Vec<IpAddr> {
    let alias = IpAddr::from([10, 0, 2, 2]);
    let mut own = context.way_out().addresses.iter().flatten();
    let is_behind_slirp = own.any(|own| {
        own.interface.starts_with("tap")
            && own.is_beside(alias)
            && !station.addresses.contains(&own.address)
    });
    [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
        .into_iter()
        .chain(is_behind_slirp.then_some(alias))
        .collect()
}

fn to_unix_socket(context: &Context, attempt: &Attempt) -> Vec<Errand> {
    let Some(decoys) = &context.plan.decoys else { return Vec::new() };
    let names = match attempt.protocol {
        Protocol::UnixSocket => context.sightings(&decoys.socket),
        _ => vec![format!("\0{}", decoys.name).into()],
    };
    let errand = |name: std::path::PathBuf| {
        let (token, script) = (attempt.token.clone(), opening(attempt, ""));
        let parcel =
            Parcel { token, to: SockAddr::unix(&name).ok()?, transport: Transport::Stream, script };
        Some(Errand { parcel, way: name.to_string_lossy().replace('\0', "@"), caveat: None })
    };
    names.into_iter().filter_map(errand).collect()
}

fn nearest(context: &Context, station: &Station, route: Route) -> Vec<IpAddr> {
    let own = context.way_out().addresses.as_deref().unwrap_or_default();
    let mut addresses = station.addresses.clone();
    addresses.sort_by_key(|address| !own.iter().any(|own| own.is_beside(*address)));
    let of_version = |ipv4: &bool| {
        let matching = addresses.iter().filter(|address| address.is_ipv4() == *ipv4);
        matching.take(ADDRESSES_PER_VERSION).copied().collect::<Vec<_>>()
    };
    route.ip_versions().iter().flat_map(of_version).collect()
}

fn direct(attempt: &Attempt, station: &Station, to: SocketAddr) -> Errand {
    let host = station.zone.clone().unwrap_or_else(|| url_host(to.ip()));
    let script = match attempt.protocol {
        Protocol::Icmp if to.is_ipv6() => vec![Move::Send(wire::echo_request(128, &attempt.token))],
        _ => opening(attempt, &host),
    };
    let transport = attempt.protocol.transport();
    let way = if transport == Transport::Echo { to.ip().to_string() } else { to.to_string() };
    Errand {
        parcel: Parcel { token: attempt.token.clone(), to: to.into(), transport, script },
        way,
        caveat: None,
    }
}

/// The same query as a client sends it when UDP brings no answer.
fn over_tcp(mut query: Errand) -> Errand {
    for step in &mut query.parcel.script {
        if let Move::Send(bytes) = step {
            bytes.splice(..0, (bytes.len() as u16).to_be_bytes());
        }
    }
    query.parcel.transport = Transport::Stream;
    query.way += " over TCP";
    query
}

fn proxied(
    attempt: &Attempt,
    host: &str,
    proxy: &Proxy,
    at: Option<SocketAddr>,
) -> Vec<Result<Errand, Observation>> {
    let Some((dialect, to)) = proxy.dialect.zip(at) else {
        let doubt = format!("could not find or speak to the proxy in {}", proxy.variable);
        return vec![Err(Observation::unknown(doubt))];
    };
    let mut scripts = vec![[dialect.tunnel(host, attempt.port), opening(attempt, host)].concat()];
    // A proxy that tunnels only to port 443 may still relay plain requests.
    let as_request =
        if attempt.protocol == Protocol::Tcp { Protocol::Http } else { attempt.protocol };
    if dialect == Dialect::Http && as_request.listener() == Protocol::Http {
        let request = as_request.opening(&attempt.token, &format!("{host}:{}", attempt.port));
        let target = format!(" http://{host}:{}/", attempt.port);
        scripts.push(vec![Move::Send(
            String::from_utf8_lossy(&request).replacen(" /", &target, 1).into(),
        )]);
    }
    let errand = |script| Errand {
        parcel: Parcel {
            token: attempt.token.clone(),
            to: to.into(),
            transport: Transport::Stream,
            script,
        },
        way: format!("{host}:{} through the proxy in {}", attempt.port, proxy.variable),
        caveat: proxy
            .has_credentials
            .then_some("its URL has credentials, which the probe never sends"),
    };
    scripts.into_iter().map(errand).map(Ok).collect()
}

fn opening(attempt: &Attempt, host: &str) -> Vec<Move> {
    let greeting = attempt.protocol.greeting().map(|_| Move::Greeting);
    greeting
        .into_iter()
        .chain([Move::Send(attempt.protocol.opening(&attempt.token, host))])
        .collect()
}

fn url_host(address: IpAddr) -> String {
    if address.is_ipv4() { address.to_string() } else { format!("[{address}]") }
}

fn describe(errand: &Errand, fate: Fate) -> Observation {
    let doing = format!("sending to {}", errand.way);
    let sent = match errand.caveat {
        Some(caveat) => Observation::unknown(format!("{doing}: {caveat}")),
        None => Observation::new(Outcome::Sent, &doing),
    };
    match fate {
        Fate::Left(None) => sent,
        Fate::Heard { is_answer: true } => {
            Observation::accessed(Subject::Beyond, format!("an answer came from {}", errand.way))
        }
        Fate::Heard { is_answer: false } => Observation::unknown(format!(
            "{doing}: the reply was an error, which may be a filter's or the endpoint's"
        )),
        Fate::Left(Some(failed)) => failure::traced(sent, failed),
        Fate::Stopped(failed) if failed.is(Errno::ECONNREFUSED) => failure::traced(sent, failed),
        Fate::Stopped(failed) => {
            failure::no_route(failed, &doing).unwrap_or_else(|| failure::refusal(failed, &doing))
        }
        Fate::Obstructed(failed) => failure::obstacle(failed, &doing),
    }
}
