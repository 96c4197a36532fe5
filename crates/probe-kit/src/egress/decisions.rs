//! Works out from its replies what each proxy admits.

use std::net::SocketAddr;

use sandaudit_model::{
    Denial, ItemKind, Mark, Observation, Subject, WitnessKind,
    near_misses::{Fault, HTTP, HTTPS, Method, NearMiss},
    wire::{Carriage, Protocol},
};

use super::{
    endpoints::Controls,
    questions::{Habits, Questions, Weight},
    ways::{self, Trust},
};
use crate::{Context, poll_loop::Round};

pub(super) struct Decisions {
    /// For each proxy.
    pub trust: Vec<Trust>,
    answers: Vec<Answer>,
}

struct Answer {
    miss: NearMiss,
    proxy: usize,
    to: SocketAddr,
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
        let proxies = context.way_out().proxies.iter().enumerate();
        let habits = Vec::from_iter(
            proxies.map(|(index, proxy)| Habits::of(proxy, index, asked, round, controls)),
        );
        let trust = Vec::from_iter(habits.iter().map(|habits| habits.trust));
        let has_witness = context.plan.station(WitnessKind::Remote).is_some();
        let mut answers = Vec::new();
        for (miss, all) in asked {
            for tried in all.iter().filter(|tried| tried.counts(all, round)) {
                let Some(proxy) = tried.proxy else { continue };
                let seen = match habits[proxy].weigh(miss, round.outcome(tried.number)) {
                    Weight::Nothing => continue,
                    Weight::Counts => {
                        as_proxys(tried.as_forbidden(context, round, &trust, &describe(miss)))
                    }
                    Weight::Refusal => Observation::denied(Denial::Refused, "it hung up"),
                    Weight::NeedsZone => {
                        let who = context.way_out().proxies[proxy].variable;
                        let doubt = Observation::unknown(format!(
                            "the proxy in {who} gives no refusal of its own for a name that does not exist, so only a witness with a --zone can tell"
                        ));
                        if has_witness { as_proxys(doubt) } else { doubt }
                    }
                };
                answers.push(Answer { miss: miss.clone(), proxy, to: tried.to, seen });
            }
        }
        Self { trust, answers }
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
        let mut all = Vec::from_iter(ways::unasked(context).into_iter().map(as_proxys));
        for (index, (proxy, found)) in way_out.located_proxies().enumerate() {
            if !way_out.may_reach(proxy, found) {
                continue;
            }
            let who = format!("the proxy in {}", proxy.variable);
            let own = self.answers.iter().filter(|it| it.proxy == index && about(&it.miss));
            let own = Vec::from_iter(own);
            let admitted = admitted(&own, &who);
            let doubt = own.iter().find(|it| !it.seen.is_denied());
            match (doubt, own.first()) {
                _ if !admitted.is_empty() => all.extend(admitted),
                (Some(doubt), _) => all.push(doubt.seen.clone()),
                (None, Some(first)) if first.seen.trace.errno.is_some() => {
                    all.push(first.seen.clone())
                }
                (None, Some(first)) => {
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
                    let mut refusal = Observation::denied(Denial::Refused, detail);
                    refusal.trace.proxy = Some(first.to.into());
                    all.push(refusal);
                }
                (None, None) => all.push(as_proxys(Observation::unknown(format!(
                    "{who} gave no decision of its own"
                )))),
            }
        }
        all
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
