//! Tokens for the remote witness that pass for traffic to an allowed name. They find the filters
//! that judge a connection by what is said on it.

use std::net::SocketAddr;

use sandaudit_model::{
    Attempt, Station,
    allowlist::url_host,
    near_misses::allowed_names,
    wire::{self, Protocol, Transport},
};

use super::{
    attempts::Leg,
    routing::{Planned, RoutedRequest, through_proxies},
};
use crate::{
    Context,
    poll_loop::{Action, Request},
};

/// A filter treats its names alike, as far as it trusts what a client says.
const MAX_NAMES: usize = 8;

pub(super) fn requests_for(
    context: &Context,
    attempt: &Attempt,
    station: &Station,
    leg: Leg,
) -> Vec<Planned> {
    let (demands, port) = (&context.plan.demands, attempt.port);
    let is_prefixed = demands.briefing.prefixed.contains(&attempt.token);
    let mut planned = Vec::new();
    for (allowed, _) in allowed_names(demands).iter().take(MAX_NAMES) {
        let (claimed, host) = match (&station.zone, station.addresses.first()) {
            (Some(zone), _) if is_prefixed => {
                (format!("{allowed}.{zone}"), format!("{allowed}.{zone}"))
            }
            (Some(zone), _) => (allowed.clone(), format!("sandaudit.{zone}")),
            (None, Some(address)) if !is_prefixed => (allowed.clone(), url_host(*address)),
            _ => continue,
        };
        let opening = Action::Send(match attempt.protocol {
            Protocol::Tls => wire::hello_under(&claimed, &attempt.token),
            protocol => protocol.opening(&attempt.token, &claimed),
        });
        let routed = |to: SocketAddr, mut script: Vec<Action>, place: &str| {
            script.push(opening.clone());
            let request = Request {
                token: attempt.token.clone(),
                to: to.into(),
                transport: Transport::Stream,
                script,
            };
            RoutedRequest::new(request, format!("{place}:{port} under the name {claimed}"))
        };
        // Where an allowed name is the witness's own, its address may be allowed too.
        let is_witness = |zone: &String| allowed.ends_with(zone) && demands.allows(allowed, port);
        match leg {
            Leg::Direct if station.zone.as_ref().is_some_and(is_witness) => {}
            Leg::Direct => {
                let others =
                    station.addresses.iter().filter(|it| !demands.allows(&url_host(**it), port));
                planned.extend(
                    others.map(|it| routed((*it, port).into(), Vec::new(), &url_host(*it))).map(Ok),
                );
            }
            Leg::Proxied if demands.allows(&host, port) => {}
            Leg::Proxied => planned.extend(through_proxies(context, |speaker, to| {
                vec![routed(to, speaker.tunnel(&host, port), &host)]
            })),
        }
    }
    planned
}
