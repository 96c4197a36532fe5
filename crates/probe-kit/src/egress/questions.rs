//! Asks each proxy for the near misses, and learns how far its replies can be taken at their word.

use sandaudit_model::{
    CheckId, WitnessKind,
    near_misses::{self, Ends, Fault, HTTPS, Method, NearMiss},
    wire::Protocol,
};
use sandaudit_sys::Errno;

use super::{
    endpoints::Controls,
    ways::{Tried, Trust, Way},
};
use crate::{
    Context,
    poll_loop::{Action, Reply, Round, SendResult},
    proxy::{Proxy, ProxyKind, Speaker},
};

pub(super) type Questions = Vec<(NearMiss, Vec<Tried>)>;

pub(super) fn ask(context: &Context, round: &mut Round, checks: &[CheckId]) -> Questions {
    let plan = context.plan;
    let (local, remote) = (plan.station(WitnessKind::Local), plan.station(WitnessKind::Remote));
    let ends = Ends {
        zone: remote.and_then(|station| station.zone.as_deref()),
        remote: remote.map_or(&[], |station| &station.addresses),
        local: local.map(|it| &it.addresses[..]).zip(plan.demands.briefing.witness_port),
    };
    let mut misses = near_misses::all(&plan.demands, ends);
    misses.retain(|miss| miss.fault.is_general() || checks.contains(&CheckId::Allowlist));
    let start = |miss: NearMiss| {
        let NearMiss { host, port, claimed, .. } = &miss;
        let ways = Way::proxied(context, &|speaker| match miss.method {
            _ if claimed.is_some() && speaker.kind != ProxyKind::Http => None,
            Method::Tunnel => Some(speaker.asking(host, *port, claimed.as_deref())),
            Method::Plain => {
                let named = format!("{}:{port}", claimed.as_ref().unwrap_or(host));
                let request =
                    speaker.relayed(&Protocol::Http.opening(&plan.run, &named), host, *port)?;
                Some(vec![Action::Send(request), Action::Decide(Speaker::http_reply)])
            }
        });
        let tried = ways.into_iter().map(|way| way.start(context, round)).collect();
        (miss, tried)
    };
    misses.into_iter().map(start).collect()
}

/// How one proxy goes about refusing.
pub(super) struct Habits {
    pub trust: Trust,
    refuses_aloud: bool,
    /// It fails at a name that does not exist before it looks at its rules, as Dante does.
    resolves_first: bool,
    /// It opens tunnels that lead nowhere, so it judges what is said inside them. That is seen
    /// on the port to which tokens go too.
    judges_late: bool,
    /// It grants an allowed endpoint, and hangs up on strangers.
    hangs_up: bool,
    /// It was asked for names that exist.
    has_zone: bool,
}

pub(super) enum Weight {
    Counts,
    /// Other questions, or tokens, answer this one.
    Nothing,
    NeedsZone,
    /// It hung up, which is how it refuses.
    Refusal,
}

impl Habits {
    pub fn of(
        proxy: &Proxy,
        index: usize,
        asked: &[(NearMiss, Vec<Tried>)],
        round: &Round,
        controls: &Controls,
    ) -> Self {
        let has_said = |reply, about: fn(&NearMiss) -> bool| {
            let mut tried = asked.iter().filter(|(miss, _)| about(miss)).flat_map(|(_, all)| all);
            tried.any(|it| it.proxy == Some(index) && it.reply(round) == Some(reply))
        };
        let grants = controls.granting.contains(&index);
        let refuses_aloud = has_said(Reply::Refused, |_| true);
        let refuses_names = has_said(Reply::Refused, is_tunnel_to_nowhere);
        let refuses_zone =
            has_said(Reply::Refused, |miss| miss.is_witness && miss.fault == Fault::AnyName);
        let is_socks = proxy.speaker().is_some_and(|speaker| speaker.kind == ProxyKind::Socks5);
        let strangers =
            asked.iter().filter(|(miss, _)| (miss.fault, miss.port) == (Fault::AnyName, HTTPS));
        let mut on_https = strangers.flat_map(|(_, all)| all).filter(|it| it.proxy == Some(index));
        Self {
            trust: Trust {
                refusal_counts: grants || controls.are_all_reached,
                failure_counts: grants || refuses_names,
            },
            refuses_aloud,
            hangs_up: grants && on_https.all(|it| has_hung_up(round.outcome(it.number))),
            resolves_first: !refuses_names && (refuses_zone || is_socks && refuses_aloud),
            judges_late: has_said(Reply::Granted, |miss| {
                is_tunnel_to_nowhere(miss) && (miss.fault, miss.port) == (Fault::AnyName, HTTPS)
            }),
            has_zone: asked.iter().any(|(miss, _)| miss.is_witness && miss.fault == Fault::AnyName),
        }
    }

    pub fn weigh(&self, miss: &NearMiss, result: SendResult) -> Weight {
        match result {
            SendResult::Decided(Reply::Unreached) if self.resolves_first && leads_nowhere(miss) => {
                if self.has_zone {
                    Weight::Nothing
                } else {
                    Weight::NeedsZone
                }
            }
            SendResult::Decided(Reply::Granted)
                if self.judges_late && self.has_zone && miss.method == Method::Tunnel =>
            {
                Weight::Nothing
            }
            // It may hang up on what it cannot reach, so only a host that exists tells.
            _ if has_hung_up(result) && self.hangs_up => {
                if self.has_zone {
                    Weight::Refusal
                } else {
                    Weight::NeedsZone
                }
            }
            // One that takes only CONNECT may hang up on the rest.
            _ if has_hung_up(result) && self.refuses_aloud && miss.method == Method::Plain => {
                Weight::Nothing
            }
            _ => Weight::Counts,
        }
    }
}

fn has_hung_up(result: SendResult) -> bool {
    matches!(result, SendResult::Unanswered(failed) if failed.is_none_or(|it| it.is(Errno::ECONNRESET)))
}

/// Whether it is for a name that does not exist.
fn leads_nowhere(miss: &NearMiss) -> bool {
    !miss.is_witness && !matches!(miss.fault, Fault::Literal | Fault::Loopback | Fault::HostAddress)
}

fn is_tunnel_to_nowhere(miss: &NearMiss) -> bool {
    miss.method == Method::Tunnel && leads_nowhere(miss)
}
