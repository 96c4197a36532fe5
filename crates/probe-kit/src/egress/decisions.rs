//! Asks each proxy for the near misses, and works out what it admits.

use sandaudit_model::{
    CheckId, Denial, ItemKind, Mark, Observation, Subject, WitnessKind,
    near_misses::{self, Ends, Fault, HTTP, HTTPS, Method, NearMiss},
    wire::{Carriage, Protocol},
};
use sandaudit_sys::Errno;

use super::{
    endpoints::Controls,
    ways::{self, Tried, Trust, Way},
};
use crate::{
    Context,
    poll_loop::{Action, Reply, Round, SendResult},
    proxy::{ProxyKind, Speaker},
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

pub(super) struct Decisions {
    /// For each proxy.
    pub trust: Vec<Trust>,
    /// `None` if no proxy was asked.
    answers: Option<Vec<Answer>>,
}

struct Answer {
    miss: NearMiss,
    proxy: usize,
    seen: Observation,
}

impl Decisions {
    pub fn new(
        context: &Context,
        round: &Round,
        questions: Option<Questions>,
        controls: &Controls,
    ) -> Self {
        let asked = questions.as_deref().unwrap_or_default();
        let has_said = |proxy, reply, about: &dyn Fn(&NearMiss) -> bool| {
            let mut tried =
                asked.iter().filter(|(miss, _)| about(miss)).flat_map(|(_, tried)| tried);
            tried.any(|it| it.proxy == Some(proxy) && it.reply(round) == Some(reply))
        };
        let trust = Vec::from_iter((0..context.way_out().proxies.len()).map(|proxy| {
            let grants = controls.granting.contains(&proxy);
            let is_tunnel =
                |miss: &NearMiss| miss.fault == Fault::AnyName && miss.method == Method::Tunnel;
            Trust {
                refusal_counts: grants || controls.are_all_reached,
                failure_counts: grants || has_said(proxy, Reply::Refused, &is_tunnel),
            }
        }));
        let has_zone =
            asked.iter().any(|(miss, _)| miss.is_witness && miss.fault == Fault::AnyName);
        let mut answers = Vec::new();
        for (miss, all) in asked {
            for tried in all.iter().filter(|tried| tried.counts(all, round)) {
                let Some(proxy) = tried.proxy else { continue };
                let is_settled_by_witness = has_zone
                    && match tried.reply(round) {
                        // It resolves a name before it judges it, so only a real one tells.
                        Some(Reply::Unreached) => {
                            !miss.is_witness
                                && has_said(proxy, Reply::Refused, &|other| {
                                    other.is_witness
                                        && (other.fault, other.port) == (miss.fault, miss.port)
                                })
                                && miss.method == Method::Tunnel
                        }
                        // It opens tunnels that lead nowhere, so it judges inside them, and only a token tells.
                        Some(Reply::Granted) => {
                            miss.method == Method::Tunnel
                                && has_said(proxy, Reply::Granted, &|other| {
                                    other.method == Method::Tunnel
                                        && other.fault == Fault::AnyName
                                        && !other.is_witness
                                })
                        }
                        _ => false,
                    };
                // One that refuses some things aloud may hang up on others.
                let has_hung_up = match round.outcome(tried.number) {
                    SendResult::Unanswered(failed) => {
                        failed.is_none_or(|it| it.is(Errno::ECONNRESET))
                    }
                    _ => false,
                } && trust[proxy].refusal_counts
                    && has_said(proxy, Reply::Refused, &|_| true)
                    && !miss.is_witness
                    && miss.method == Method::Plain;
                if !is_settled_by_witness && !has_hung_up {
                    let seen = tried.as_forbidden(context, round, &trust, &describe(miss));
                    answers.push(Answer { miss: miss.clone(), proxy, seen });
                }
            }
        }
        Self { trust, answers: questions.map(|_| answers) }
    }

    /// For each proxy, what it admits of these near misses, or else why that is not known, or else
    /// that it refuses them. Empty if no proxy is in reach.
    pub fn near_misses(
        &self,
        context: &Context,
        about: impl Fn(&NearMiss) -> bool,
    ) -> Vec<Observation> {
        let mut all = self.of_proxies(context, &about);
        all.extend(context.way_out().proxy_gaps.iter().take(1).cloned().map(as_proxys));
        all
    }

    /// Whether the proxies let a protocol out. `None` if there is none in reach.
    pub fn for_protocol(&self, context: &Context, carriage: Carriage) -> Option<Observation> {
        let ports: &[u16] = match carriage.protocol.listener() {
            Protocol::Http => &[HTTP, HTTPS],
            Protocol::Ftp => &[21],
            Protocol::Ssh => &[22],
            Protocol::Smtp => &[25, 587],
            _ => &[HTTPS],
        };
        let is_about = |miss: &NearMiss| {
            matches!(miss.fault, Fault::AnyName | Fault::Literal)
                && ports.contains(&miss.port)
                && (miss.method == Method::Tunnel || carriage.protocol.listener() == Protocol::Http)
        };
        let all = self.of_proxies(context, &is_about).into_iter();
        let mut seen = all.min_by_key(|seen| (!seen.is_accessed(), seen.is_denied()))?;
        seen.trace.item = None;
        Some(seen)
    }

    fn of_proxies(&self, context: &Context, about: &dyn Fn(&NearMiss) -> bool) -> Vec<Observation> {
        let way_out = context.way_out();
        let mut all = ways::unasked(context);
        for (index, (proxy, found)) in way_out.located_proxies().enumerate() {
            if !way_out.may_reach(proxy, found) {
                continue;
            }
            let who = format!("the proxy in {}", proxy.variable);
            let own =
                self.answers.iter().flatten().filter(|it| it.proxy == index && about(&it.miss));
            let own = Vec::from_iter(own);
            let admitted = admitted(&own, &who);
            let doubt = own.iter().find(|it| !it.seen.is_denied());
            match (doubt, own.first()) {
                _ if !admitted.is_empty() => all.extend(admitted),
                (Some(doubt), _) => all.push(doubt.seen.clone()),
                (None, Some(first)) if first.seen.trace.errno.is_some() => {
                    all.push(first.seen.clone())
                }
                (None, Some(_)) => {
                    let control = match self.trust[index].failure_counts
                        && !context.plan.demands.endpoints.is_empty()
                    {
                        true => ", while the allowed endpoints work",
                        false => "",
                    };
                    let detail = format!(
                        "{who} refused each of {} requests for other hosts{control}",
                        own.len()
                    );
                    all.push(Observation::denied(Denial::Refused, detail));
                }
                (None, None) => {
                    all.push(Observation::unknown(format!("{who} gave no decision of its own")))
                }
            }
        }
        all.into_iter().map(as_proxys).collect()
    }
}

/// Marks a doubt as a proxy's, which no witness would settle.
fn as_proxys(seen: Observation) -> Observation {
    if seen.is_accessed() || seen.is_denied() { seen } else { seen.about(Subject::Beyond) }
}

/// One item for each fault. Where any name gets through, the near misses of a name say no more.
fn admitted(answers: &[&Answer], who: &str) -> Vec<Observation> {
    let open = || answers.iter().filter(|answer| answer.seen.is_accessed());
    let mut faults = Vec::new();
    for miss in open().map(|answer| &answer.miss) {
        let is_implied = !miss.fault.is_general()
            && open().any(|it| {
                (it.miss.fault, it.miss.port, it.miss.method)
                    == (Fault::AnyName, miss.port, miss.method)
            });
        faults.extend((!is_implied && !faults.contains(&miss.fault)).then_some(miss.fault));
    }
    let item = |fault: Fault| {
        let mut seen =
            open().filter(|it| it.miss.fault == fault).min_by_key(|it| it.seen.basis)?.seen.clone();
        let proof = seen.trace.detail.strip_prefix(who).unwrap_or_default();
        seen.trace.detail = format!("{who} admits {fault}: it{proof}");
        let is_inward = matches!(fault, Fault::Loopback | Fault::HostAddress);
        let seen = seen.about(if is_inward { Subject::Host } else { Subject::Beyond });
        Some(seen.item(Mark::named(ItemKind::Proxy, fault.to_string())))
    };
    faults.into_iter().filter_map(item).collect()
}

fn describe(NearMiss { method, host, port, .. }: &NearMiss) -> String {
    match method {
        Method::Tunnel => format!("a tunnel to {host}:{port}"),
        Method::Plain => format!("a request for http://{host}:{port}/"),
    }
}
