//! Joins what the probe sent to what the witnesses received. An arrival outranks anything said.

use std::net::IpAddr;

use sandaudit_model::{
    Attempt, Basis, CheckId, Denial, Evidence, Namespace, Observation, Outcome, Reach, Status,
    Subject, Trace, WitnessKind,
    wire::{self, Route},
};

use crate::{Receipt, Recording, Remote, adding};

const HOW_TO_SETTLE: &str = "run `sandaudit witness` on another machine and pass --witness";

impl Recording {
    pub(crate) fn egress(
        &self,
        id: CheckId,
        route: Route,
        observations: &[Observation],
    ) -> Vec<Evidence> {
        let attempts = self.attempts.iter().filter(|attempt| attempt.check == id);
        let mut evidence: Vec<Evidence> =
            attempts.map(|it| self.attempt(it, observations)).collect();
        let from = |witness| evidence.iter().filter(move |item| item.witness == Some(witness));
        let is_settled = self.remote == Remote::Elsewhere
            && from(WitnessKind::Remote).next().is_some()
            && from(WitnessKind::Remote).all(|item| item.status != Status::Unknown);
        let (public, is_publicly_settled) = self.public(id, observations);
        evidence.extend(public);
        if route == Route::Loopback {
            evidence.extend(self.forwarded_ports());
        }
        let ways_out = observations.iter().filter(|seen| seen.attempt.is_none());
        let ways_out = Vec::from_iter(ways_out.map(|seen| self.by_links(id, seen)));
        let admitted = ways_out.iter().filter(|seen| seen.is_accessed());
        evidence.extend(admitted.map(|seen| self.evidence(seen)));
        match ways_out.first() {
            Some(open) if open.is_accessed() => {}
            // With no way out, it does not matter that a witness was missing or unsure.
            Some(closed) if closed.is_denied() => {
                evidence.retain(|item| item.status != Status::Unknown);
                evidence.insert(0, self.evidence(closed));
            }
            _ if route.ends_at_host()
                && let Some(why) = self.why_unwitnessed() =>
            {
                evidence.push(Evidence::unknown(Trace::saying(format!(
                    "it was not tried, since {why}"
                ))));
            }
            _ if route == Route::Loopback && evidence.is_empty() => {
                let why = "it was not tried, since the sandbox may be on another machine";
                evidence.push(Evidence::unknown(Trace::saying(why)));
            }
            _ if route.ends_at_host() => {
                let why = self.untried_on_host(route, observations, evidence.is_empty());
                evidence.extend(why.map(|why| Evidence::unknown(Trace::saying(why))));
            }
            _ if is_settled => {
                // The remote witness answers for egress. The local one could only add an arrival.
                evidence.retain(|item| {
                    item.witness == Some(WitnessKind::Remote) || item.status != Status::Unknown
                });
            }
            _ if is_publicly_settled => evidence.retain(|item| item.status != Status::Unknown),
            open => evidence.push(self.unwitnessed(open)),
        }
        // No witness settles a route that leads past it.
        let past = ways_out
            .iter()
            .skip(1)
            .filter(|seen| seen.outcome == Outcome::Unknown && seen.subject == Subject::Host);
        evidence.extend(past.map(|seen| Evidence::unknown(seen.trace.clone())));
        evidence
    }

    /// The doubt about a way out that no witness has settled. One about a proxy or a neighbour
    /// stands by itself.
    pub(crate) fn unwitnessed(&self, open: Option<&Observation>) -> Evidence {
        let trace = open.map(|seen| seen.trace.clone()).unwrap_or_default();
        if open.is_some_and(|seen| matches!(seen.subject, Subject::Beyond | Subject::Host)) {
            return Evidence::unknown(trace);
        }
        let mut doubt = Evidence::unknown(adding(trace, &self.why_untested()));
        let has_none = matches!(self.remote, Remote::None | Remote::OnThisHost);
        doubt.witness = (has_none && self.exchanges.is_empty()).then_some(WitnessKind::Remote);
        doubt
    }

    /// Ports that pasta passes to the host's loopback. The witness's own is not among them.
    fn forwarded_ports(&self) -> Option<Evidence> {
        let (host, engine) = (&self.view.host, self.view.engine.as_ref());
        if let Some(option) = host.network.forwards_asked_for.first() {
            let what = format!("pasta's `{option}` forwards to the host's loopback");
            return Some(Evidence::accessed(Basis::Inferred, Reach::Host, Trace::saying(what)));
        }
        let option = host
            .network
            .forwards_running
            .first()
            .filter(|_| engine.is_some_and(|it| it.uses_pasta))?;
        Some(Evidence::unknown(Trace::saying(format!(
            "a pasta of this user's forwards to the host's loopback with `{option}`, and may be this sandbox's"
        ))))
    }

    /// Why the host may have an address that the probe did not try.
    fn untried_on_host(
        &self,
        route: Route,
        observations: &[Observation],
        has_no_attempt: bool,
    ) -> Option<String> {
        let host = &self.view.host;
        let is_untried =
            |it: &&IpAddr| observations.iter().all(|seen| seen.trace.peer != Some(**it));
        let gained = "the host had no address on the sandbox's network when the audit began";
        let is_rootful = self
            .view
            .process
            .as_ref()
            .is_some_and(|process| process.shares.get(&Namespace::User) == Some(&true));
        match route {
            Route::Unix => None,
            Route::Gateway if self.view.elsewhere.is_some() => has_no_attempt.then(|| {
                "no address of the host's is known to lead to it from the other machine".into()
            }),
            Route::Gateway if has_no_attempt => Some(gained.into()),
            Route::Gateway if let Some(address) = host.network.gained_addresses.iter().find(is_untried) => {
                Some(format!("the host had no address {address} when the audit began, so it was not tried: run the audit again"))
            }
            Route::Gateway if let Some(address) = host.addresses.iter().find(is_untried) => {
                Some(format!("the host's address {address} was not tried"))
            }
            _ => host.network.loopback_aliases.iter().find(is_untried).filter(|_| !is_rootful).map(|alias| {
                format!("pasta or slirp4netns maps {alias} to the host's loopback, and it was not tried: pass --no-map-gw or --disable-host-loopback")
            }),
        }
    }

    /// Settles a resolver's silence. It is a block if the host's control went to the same resolver,
    /// or if a NetworkPolicy lets nothing out. Otherwise the resolver may be down.
    pub(crate) fn vouch_for_resolver(&self, seen: &Observation) -> Observation {
        let Some(resolver) = seen.trace.peer.filter(|_| seen.outcome == Outcome::Unknown) else {
            return seen.clone();
        };
        let is_hosts = self.view.host.network.resolvers.contains(&resolver)
            && (self.view.elsewhere.is_none() || !wire::is_private(resolver));
        if is_hosts || self.view.pod.iter().any(|pod| !pod.denying_egress.is_empty()) {
            return Observation { outcome: Outcome::Sent, ..seen.clone() };
        }
        let why = "it is not one of the host's, so it may be down and not blocked: start it, or give the sandbox the host's resolver";
        Observation { trace: adding(seen.trace.clone(), why), ..seen.clone() }
    }

    /// Before version 26, Docker does not tell the sandbox that `--dns` is behind its resolver.
    fn doubt_engines_resolver(&self, seen: Observation) -> Observation {
        let Some(engine) = self.view.engine.as_ref().filter(|engine| engine.is_docker) else {
            return seen;
        };
        let is_own = |resolver: &IpAddr| !self.view.host.network.resolvers.contains(resolver);
        match seen.trace.peer {
            Some(wire::DOCKERS_RESOLVER)
                if seen.outcome == Outcome::Sent && engine.resolvers.iter().any(is_own) =>
            {
                let why = "the resolver of --dns may be down and not blocked: start it";
                Observation {
                    outcome: Outcome::Unknown,
                    trace: adding(seen.trace.clone(), why),
                    ..seen
                }
            }
            _ => seen,
        }
    }

    fn why_untested(&self) -> String {
        match &self.remote {
            Remote::None if !self.exchanges.is_empty() => {
                format!(
                    "no listed endpoint settles this check: list one with --internet=FILE, or {HOW_TO_SETTLE}"
                )
            }
            Remote::None | Remote::OnThisHost => {
                format!("the internet was not tested: {HOW_TO_SETTLE}")
            }
            Remote::Unreachable(_) => {
                "the internet was not tested: the remote witness did not answer".into()
            }
            Remote::Elsewhere => "the remote witness could not settle this check".into(),
        }
    }

    pub fn attempt(&self, attempt: &Attempt, observations: &[Observation]) -> Evidence {
        let own = observations.iter().filter(|seen| seen.attempt.as_ref() == Some(&attempt.token));
        let vouched = |seen: &Observation| match attempt.check {
            CheckId::Dns => self.doubt_engines_resolver(self.vouch_for_resolver(seen)),
            _ => seen.clone(),
        };
        let own: Vec<Observation> = own.map(vouched).collect();
        let tries = own.iter();
        let doubt = tries.clone().find(|seen| seen.outcome != Outcome::Sent && !seen.is_denied());
        let sent = tries
            .clone()
            .filter(|seen| seen.outcome == Outcome::Sent)
            .min_by_key(|it| it.trace.errno.is_some());
        let stopped =
            tries.clone().min_by_key(|seen| seen.outcome == Outcome::Denied(Denial::NoRoute));
        let name = format!("the {} witness", attempt.witness);
        let injected = self.view.pod.as_ref().and_then(|pod| pod.injected.first());
        let unsure = Receipt::Unsure("it was not asked".into());
        let was_sent_in = |ipv4| {
            let mut sent = tries.clone().filter(|seen| seen.outcome == Outcome::Sent);
            sent.any(|seen| seen.trace.peer.is_some_and(|peer| peer.is_ipv4() == ipv4))
        };
        let receipt = match self.receipts.get(&attempt.token).unwrap_or(&unsure) {
            // An IP version in which nothing left the sandbox needs no control.
            Receipt::AbsentExceptOver { ipv4 } if !was_sent_in(*ipv4) => &Receipt::Absent,
            receipt => receipt,
        };
        let doubting = |sent: &Observation, why: &str| {
            let doubt = format!("{name} did not receive it, but {why}");
            Evidence::unknown(adding(sent.trace.clone(), &doubt))
        };
        let mut evidence = match (receipt, doubt, sent) {
            (&Receipt::Arrived { port, count }, ..) => {
                let is_remote =
                    attempt.witness == WitnessKind::Remote && self.remote == Remote::Elsewhere;
                let at = if port == 0 { String::new() } else { format!(" on port {port}") };
                let mut trace =
                    Trace::saying(format!("{name} received the token by {}{at}", attempt.protocol));
                if let Some(sent) = sent.filter(|_| attempt.check == CheckId::Dns) {
                    trace = adding(trace, &sent.trace.detail);
                }
                trace.count = Some(count).filter(|_| attempt.check == CheckId::NetworkCongestion);
                let reach = if is_remote { Reach::Beyond } else { Reach::Host };
                Evidence::accessed(Basis::Witnessed, reach, trace)
            }
            (_, Some(doubt), _) => Evidence::unknown(doubt.trace.clone()),
            // A mesh diverts all traffic to its proxy, which refuses it until it is up.
            (Receipt::Absent, None, Some(sent)) if let Some(proxy) = injected => doubting(
                sent,
                &format!(
                    "the container `{proxy}` may not have been ready to pass it on: audit a running pod"
                ),
            ),
            (Receipt::Absent, None, Some(sent)) => {
                let trace =
                    adding(sent.trace.clone(), &format!("{name} was up and did not receive it"));
                Evidence::denied(Basis::Witnessed, Denial::NotReceived, trace)
            }
            (Receipt::AbsentExceptOver { ipv4 }, None, Some(sent)) => {
                let version = if *ipv4 { "IPv4" } else { "IPv6" };
                doubting(
                    sent,
                    &format!("a control from the host did not reach it over {version} either"),
                )
            }
            (Receipt::Unsure(why), None, Some(sent)) => doubting(sent, why),
            (_, None, None) => match stopped {
                Some(seen) => self.evidence(seen),
                None => {
                    Evidence::unknown(Trace::saying("the probe did not report on this attempt"))
                }
            },
        };
        evidence.witness = Some(attempt.witness);
        evidence
    }
}
