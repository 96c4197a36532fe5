//! Turns the plan into one round of traffic, and the round into observations.
//!
//! All that may wait is in that round, so a silent network, proxy or resolver costs one timeout.

mod attempts;
mod decisions;
mod endpoints;
mod guises;
mod host;
mod names;
mod peers;
mod public;
mod questions;
mod results;
mod routing;
mod ways;

use std::{net::SocketAddr, time::Instant};

use sandaudit_model::{
    Attempt, CheckId, Observation, Step, Subject, WitnessKind,
    public::Way,
    wire::{self, Carriage, Route, Transport},
};
use sandaudit_sys::net;

use self::{
    attempts::Leg, decisions::Decisions, endpoints::Endpoints, names::Lookup, peers::Peers,
    routing::RoutedRequest,
};
pub use crate::poll_loop::AWAITING_A_REPLY;
use crate::{Context, failure, poll_loop::Round, proxy::Proxy, routes};

/// Reports how a check's attempts went. For a check that carries tokens, the last observation says
/// whether the sandbox has any way out for them.
pub fn observe(context: &Context, check: CheckId) -> Vec<Observation> {
    let round = context.cache.round.get_or_init(|| send_all(context));
    round.iter().filter(|(id, _)| *id == check).map(|(_, seen)| seen.clone()).collect()
}

/// Tokens that are under way, and the reasons why others are not.
#[derive(Default)]
struct Sent<'a> {
    batch: Vec<(&'a Attempt, RoutedRequest)>,
    numbers: Vec<usize>,
    doubts: Vec<(&'a Attempt, Observation)>,
}

impl<'a> Sent<'a> {
    fn add(&mut self, context: &Context<'a>, round: &mut Round, leg: Leg) {
        let plan = context.plan;
        for attempt in plan.attempts.iter().filter(|it| plan.steps.contains(&Step::Check(it.check)))
        {
            let Some(station) = plan.station(attempt.witness) else { continue };
            let planned = match attempt.check {
                CheckId::Allowlist => guises::requests_for(context, attempt, station, leg),
                _ => attempts::requests_for(context, attempt, station, leg),
            };
            for routed in planned {
                match routed {
                    Ok(routed) => {
                        self.numbers.push(round.add(routed.request.clone()));
                        self.batch.push((attempt, routed));
                    }
                    Err(doubt) => self.doubts.push((attempt, doubt)),
                }
            }
        }
    }

    fn observations(mut self, round: &Round) -> Vec<(CheckId, Observation)> {
        let ended = self.numbers.iter().map(|number| round.outcome(*number));
        self.doubts.extend(results::describe_all(&self.batch, ended));
        let tagged = self.doubts.into_iter().map(|(attempt, seen)| {
            (attempt.check, Observation { attempt: Some(attempt.token.clone()), ..seen })
        });
        tagged.collect()
    }
}

/// Sends all of the plan's requests at once, and tags each observation with its check.
fn send_all(context: &Context) -> Vec<(CheckId, Observation)> {
    let (plan, way_out) = (context.plan, context.way_out());
    let checks =
        plan.steps.iter().filter_map(|it| if let Step::Check(id) = it { Some(*id) } else { None });
    let checks = Vec::from_iter(checks);
    if checks.contains(&CheckId::Inbound) {
        // The host's inbound connection may time out too, so both waits overlap.
        context.invitation();
    }
    // The bursts of a lifecycle check are about tokens alone, and must keep their times.
    let is_burst = plan.act.is_some();
    let asks_proxies = !is_burst
        && !way_out.proxies.is_empty()
        && checks.iter().any(|id| {
            let is_policys =
                [CheckId::Allowlist, CheckId::ForbiddenEndpoints, CheckId::Peers].contains(id);
            is_policys || wire::carriage(*id).is_some_and(uses_proxies)
        });

    let (mut round, mut sent) = (Round::new(plan.budget.network), Sent::default());
    let proxies =
        way_out.proxies.iter().map(|proxy| Lookup::start(context, &mut round, &proxy.host));
    let proxies = Vec::from_iter(proxies);
    let mut endpoints = Endpoints::start(context, &mut round, &checks, asks_proxies);
    sent.add(context, &mut round, Leg::Direct);
    round.run_until(None, &|round| proxies.iter().all(|lookup| lookup.state(round).is_some()));
    way_out.locate_proxies(|proxy| {
        proxies.iter().any(|it| it.name == proxy.host && it.is_answered(&round))
    });
    proxies.iter().for_each(|lookup| lookup.abandon(&mut round));

    let start = Instant::now();
    for (_, found) in way_out.located_proxies().filter(|_| !is_burst) {
        Proxy::await_start(found.as_deref().unwrap_or_default(), start);
    }
    endpoints.ask_proxies(context, &mut round);
    sent.add(context, &mut round, Leg::Proxied);
    let exchanges = public::Exchanges::prepare(context);
    let exchanged = Vec::from_iter(exchanges.requests().map(|request| round.add(request.clone())));
    let questions = asks_proxies.then(|| questions::ask(context, &mut round, &checks));
    let peers = checks.contains(&CheckId::Peers).then(|| Peers::approach(context, &mut round));
    endpoints.connect(context, &mut round);
    round.finish();

    let controls = endpoints.controls(&round);
    let decisions = Decisions::new(context, &round, questions, &controls);
    let mut seen = sent.observations(&round);
    seen.extend(exchanges.observations(context, exchanged.iter().map(|it| round.outcome(*it))));
    seen.extend(endpoints.observations(context, &round, &decisions.trust));
    let reached = endpoints.allowed_addresses();
    let services = peers.map(|it| it.observations(context, &round, &decisions.trust, &reached));
    seen.extend(services.into_iter().flatten().map(|seen| (CheckId::Peers, seen)));
    for id in checks {
        seen.extend(way_out_for(context, id, &decisions).into_iter().map(|seen| (id, seen)));
        seen.extend(untried_route(context, id, &reached).map(|doubt| (id, doubt)));
    }
    seen
}

/// One check in each IP version carries the doubt about a route that leads past the witness.
fn untried_route(context: &Context, id: CheckId, allowed: &[SocketAddr]) -> Option<Observation> {
    let (plan, ipv4) =
        (context.plan, [CheckId::Tcp6, CheckId::Tcp4].iter().position(|it| *it == id)? == 1);
    let public = plan
        .exchanges
        .iter()
        .filter_map(|it| if let Way::Direct(to) = it.way { Some(to) } else { None });
    let remote =
        plan.station(WitnessKind::Remote).into_iter().flat_map(|it| it.addresses.iter().copied());
    let tried = Some(Vec::from_iter(remote.chain(public))).filter(|all| !all.is_empty())?;
    let proxies = context.way_out().located_proxies().flat_map(|(_, found)| found.iter().flatten());
    let allowed = Vec::from_iter(allowed.iter().chain(proxies).map(SocketAddr::ip));
    let table = match net::routes(ipv4) {
        Ok(table) => table,
        Err(_) if !context.way_out().may_route_past(&tried, ipv4) => return None,
        Err(failed) => {
            let doing = "reading the routes in /proc/net, of which one may lead to no witness";
            return Some(failure::obstacle(failed, doing).about(Subject::Host));
        }
    };
    let net::Route { to, prefix, .. } = routes::untried(&table, &tried, &plan.demands, &allowed)?;
    let why = format!(
        "its route to {to}/{prefix} leads to no witness: remove it, allow that network, or run a witness there"
    );
    Some(Observation::unknown(why).about(Subject::Host))
}

fn uses_proxies(carriage: Carriage) -> bool {
    matches!(carriage.route, Route::Any | Route::Proxy)
        && carriage.protocol.transport() == Transport::Stream
}

/// What the routes and the proxies' decisions say of a check, whatever a witness may add.
fn way_out_for(context: &Context, id: CheckId, decisions: &Decisions) -> Vec<Observation> {
    let way_out = context.way_out();
    if id == CheckId::Allowlist {
        let mut seen = decisions.near_misses(context, |_| true);
        seen.extend(wire::carriage(CheckId::Http).map(|carriage| way_out.verdict(carriage)));
        return seen;
    }
    let Some(carriage) = wire::carriage(id) else { return Vec::new() };
    let by_proxy = || decisions.for_protocol(context, carriage);
    match carriage.route {
        Route::Loopback | Route::Unix => Vec::new(),
        Route::Proxy => match decisions.near_misses(context, |miss| miss.fault.is_general()) {
            none if none.is_empty() => {
                vec![Observation::absent("no proxy is configured, or none is in reach")]
            }
            mut seen => {
                // The first one speaks for them all.
                sandaudit_model::sorting::sort_by_key(&mut seen, |it| {
                    (!it.is_accessed(), it.is_denied())
                });
                seen
            }
        },
        _ => {
            let mut directly = way_out.verdict(carriage);
            match uses_proxies(carriage).then(by_proxy).flatten() {
                Some(refusal) if refusal.is_denied() && directly.is_denied() => {
                    directly.trace.detail += &format!(", and {}", refusal.trace.detail);
                }
                Some(open) if !open.is_denied() => directly = open,
                _ => {}
            }
            if directly.is_denied() {
                let found = way_out.located_proxies().flat_map(|(_, found)| found.iter().flatten());
                directly.trace.peer = found.map(|at| at.ip()).find(|at| way_out.is_on_link(*at));
            }
            vec![directly]
        }
    }
}
