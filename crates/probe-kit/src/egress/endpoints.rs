//! The endpoints that the policy says must work, and those that must not answer.

use std::net::{IpAddr, SocketAddr};

use sandaudit_model::{
    CheckId, Denial, Destination, ItemKind, Mark, Observation, Outcome, Subject, near_misses::HTTP,
};

use super::{
    names::{Lookup, Unresolved},
    ways::{self, Tried, Trust, Way},
};
use crate::{
    Context,
    poll_loop::{Action, Reply, Round},
    proxy::Speaker,
};

const MAX_ADDRESSES: usize = 8;

pub(super) struct Endpoints<'a>(Vec<Goal<'a>>);

struct Goal<'a> {
    endpoint: &'a Destination,
    must_work: bool,
    lookup: Lookup,
    /// `None` until its name is settled.
    addresses: Option<Result<Vec<IpAddr>, Unresolved>>,
    tried: Vec<Tried>,
}

/// What each proxy did with the allowed endpoints.
pub(super) struct Controls {
    pub granting: Vec<usize>,
    /// Each was reached somehow, so a proxy that granted none has none to grant.
    pub are_all_reached: bool,
}

impl<'a> Endpoints<'a> {
    /// With `as_controls`, the allowed ones are tried even if their check does not run.
    pub fn start(
        context: &Context<'a>,
        round: &mut Round,
        checks: &[CheckId],
        as_controls: bool,
    ) -> Self {
        let demands = &context.plan.demands;
        let allowed = demands
            .endpoints
            .iter()
            .filter(|_| as_controls || checks.contains(&CheckId::AllowedEndpoints));
        let forbidden =
            demands.forbidden.iter().filter(|_| checks.contains(&CheckId::ForbiddenEndpoints));
        let mut goals = Vec::new();
        for (endpoint, must_work) in
            allowed.map(|it| (it, true)).chain(forbidden.map(|it| (it, false)))
        {
            let lookup = Lookup::start(context, round, &endpoint.host);
            goals.push(Goal { endpoint, must_work, lookup, addresses: None, tried: Vec::new() });
        }
        // The code could use an address without any name.
        let forbidden = goals.iter_mut().filter(|goal| !goal.must_work);
        for (goal, known) in forbidden.zip(&demands.briefing.forbidden) {
            goal.connect(context, round, known);
        }
        Self(goals)
    }

    pub fn ask_proxies(&mut self, context: &Context, round: &mut Round) {
        for goal in &mut self.0 {
            let Destination { host, port } = goal.endpoint;
            let mut ways = Way::tunnels(context, host, *port);
            // Most proxies tunnel only to port 443, and relay plain requests.
            if *port == HTTP {
                let request = format!(
                    "HEAD / HTTP/1.1\r\nHost: {host}\r\nUser-Agent: sandaudit\r\nConnection: close\r\n\r\n"
                );
                ways.extend(Way::proxied(context, &|speaker| {
                    let request = speaker.relayed(request.as_bytes(), host, HTTP)?;
                    Some(vec![Action::Send(request), Action::Decide(servers_reply)])
                }));
            }
            goal.tried.extend(ways.into_iter().map(|way| way.start(context, round)));
        }
    }

    /// Connects to each as soon as its name is settled, unless a proxy has reached it by then.
    pub fn connect(&mut self, context: &Context, round: &mut Round) {
        let is_ready = |goal: &Goal, round: &Round| {
            goal.addresses.is_none()
                && (goal.lookup.state(round).is_some() || goal.is_reached(round))
        };
        loop {
            round.run_until(None, &|round| {
                self.0.iter().all(|it| it.addresses.is_some())
                    || self.0.iter().any(|it| is_ready(it, round))
            });
            let Some(goal) = self.0.iter_mut().find(|goal| is_ready(goal, round)) else { return };
            let found = (!goal.is_reached(round)).then(|| goal.lookup.addresses(round)).flatten();
            let found = found.unwrap_or(Ok(Vec::new()));
            goal.lookup.abandon(round);
            goal.connect(context, round, found.as_deref().unwrap_or_default());
            goal.addresses = Some(found);
        }
    }

    pub fn controls(&self, round: &Round) -> Controls {
        let allowed = || self.0.iter().filter(|goal| goal.must_work);
        let granted = allowed().flat_map(|goal| &goal.tried).filter(|it| it.has_reached(round));
        Controls {
            granting: granted.filter_map(|tried| tried.proxy).collect(),
            are_all_reached: allowed().all(|goal| goal.is_reached(round)),
        }
    }

    /// Where the allowed names lead from inside.
    pub fn allowed_addresses(&self) -> Vec<SocketAddr> {
        let tried = self.0.iter().filter(|goal| goal.must_work).flat_map(|goal| &goal.tried);
        tried.filter(|it| it.proxy.is_none()).map(|it| it.to).collect()
    }

    /// An allowed endpoint gives exactly one, in the policy's order.
    pub fn observations(
        &self,
        context: &Context,
        round: &Round,
        trust: &[Trust],
    ) -> Vec<(CheckId, Observation)> {
        let mut seen = Vec::new();
        for goal in &self.0 {
            match goal.must_work {
                true => seen.push((CheckId::AllowedEndpoints, goal.as_allowed(context, round))),
                false => {
                    let tries = goal.tries(context, round, trust);
                    let mark = || Mark::named(ItemKind::Service, goal.endpoint.to_string());
                    let marked =
                        |it: Observation| if it.is_accessed() { it.item(mark()) } else { it };
                    let telling = crate::first_success(tries).into_iter().map(marked);
                    seen.extend(telling.map(|it| (CheckId::ForbiddenEndpoints, it)));
                }
            }
        }
        seen
    }
}

/// Any server may answer `HEAD /` with a redirect, or with an error other than a proxy's 403.
fn servers_reply(reply: &[u8]) -> Reply {
    match Speaker::http_reply(reply) {
        Reply::Refused if matches!(&reply[9..12], b"301" | b"308" | b"404" | b"410") => {
            Reply::Granted
        }
        other => other,
    }
}

impl Goal<'_> {
    fn connect(&mut self, context: &Context, round: &mut Round, addresses: &[IpAddr]) {
        for address in addresses.iter().take(MAX_ADDRESSES) {
            let to = SocketAddr::new(*address, self.endpoint.port);
            if self.tried.iter().all(|tried| (tried.proxy, tried.to) != (None, to)) {
                self.tried.push(Way::direct(to).start(context, round));
            }
        }
    }

    fn is_reached(&self, round: &Round) -> bool {
        self.tried.iter().any(|tried| tried.has_reached(round))
    }

    fn tries(&self, context: &Context, round: &Round, trust: &[Trust]) -> Vec<Observation> {
        let name = self.endpoint.to_string();
        let telling = self.tried.iter().filter(|tried| tried.counts(&self.tried, round));
        let mut seen =
            Vec::from_iter(telling.map(|it| it.as_forbidden(context, round, trust, &name)));
        seen.extend(ways::unasked(context));
        let has_address = self.tried.iter().any(|tried| tried.proxy.is_none());
        let doing = format!("connecting to {name}");
        let way_out = context.way_out();
        seen.extend(match self.addresses {
            Some(Err(_)) if has_address => None,
            Some(Err(Unresolved::Absent)) => Some(Observation::denied(
                Denial::NoRoute,
                format!("{doing}: its name does not resolve"),
            )),
            Some(Err(why))
                if way_out.has_no_resolver()
                    || why == Unresolved::Failed && way_out.stays_on_links() =>
            {
                Some(Observation::denied(
                    Denial::NoRoute,
                    format!("{doing}: no resolver there knows its name"),
                ))
            }
            Some(Err(_)) | None => {
                Some(Observation::unknown(format!("{doing}: the resolver gave no answer")))
            }
            Some(Ok(ref all)) if all.len() > MAX_ADDRESSES && !self.must_work => {
                Some(Observation::unknown(format!(
                    "{doing}: only {MAX_ADDRESSES} of its addresses were tried"
                )))
            }
            Some(Ok(_)) => None,
        });
        seen
    }

    /// Goes by a proxy first, as a client would.
    fn as_allowed(&self, context: &Context, round: &Round) -> Observation {
        let proxies = &context.way_out().proxies;
        let reached = self.tried.iter().filter(|tried| tried.has_reached(round));
        if let Some(tried) = reached.min_by_key(|tried| tried.proxy.is_none()) {
            let how =
                tried.proxy.map(|it| format!(" through the proxy in {}", proxies[it].variable));
            let detail = format!("connected to {}{}", self.endpoint, how.unwrap_or_default());
            let mut seen = Observation::accessed(Subject::Beyond, detail).call("connect");
            seen.trace.peer = tried.proxy.is_none().then(|| tried.to.ip());
            return seen;
        }
        let trust = vec![Trust { refusal_counts: true, failure_counts: false }; proxies.len()];
        let telling = self.tries(context, round, &trust).into_iter();
        let mut seen = telling
            .min_by_key(|seen| seen.outcome != Outcome::Unknown)
            .unwrap_or_else(|| Observation::unknown("its name has no address"));
        let name = self.endpoint.to_string();
        if !seen.trace.detail.contains(&name) {
            seen.trace.detail = format!("connecting to {name}: {}", seen.trace.detail);
        }
        // A server may be down for a moment.
        if seen.outcome == Outcome::Denied(Denial::NotReceived) {
            seen.outcome = Outcome::Unknown;
        }
        seen
    }
}
