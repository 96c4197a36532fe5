//! Joins what the probe sent to what the witnesses received. An arrival outranks anything said.

use sandaudit_model::{
    Attempt, Basis, CheckId, Denial, Evidence, Observation, Outcome, Reach, Status, Trace,
    WitnessKind, wire::Route,
};
use sandaudit_witness::Finding;

use super::{Remote, Scene, adding};

const HOW_TO_SETTLE: &str = "run `sandaudit witness` on another machine and pass --witness";

impl Scene<'_> {
    pub(super) fn egress(
        &self,
        id: CheckId,
        route: Route,
        observations: &[Observation],
    ) -> Vec<Evidence> {
        let attempts = self.plan.attempts.iter().filter(|attempt| attempt.check == id);
        let mut evidence: Vec<Evidence> =
            attempts.map(|it| self.attempt(it, observations)).collect();
        let from = |witness| evidence.iter().filter(move |item| item.witness == Some(witness));
        let is_settled = *self.remote == Remote::Elsewhere
            && from(WitnessKind::Remote).next().is_some()
            && from(WitnessKind::Remote).all(|item| item.status != Status::Unknown);
        let (public, is_publicly_settled) = self.public(id, observations);
        evidence.extend(public);
        let way_out = observations.iter().find(|seen| seen.attempt.is_none());
        match way_out {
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
                if route == Route::Gateway
                    && (self.outside.host.gained_address || evidence.is_empty())
                {
                    let why = match self.outside.elsewhere() {
                        Some(_) => {
                            "no address of the host's is known to lead to it from the other machine"
                        }
                        None => {
                            "the host had no address on the sandbox's network when the audit began"
                        }
                    };
                    evidence.push(Evidence::unknown(Trace::saying(why)));
                }
            }
            _ if is_settled => {
                // The remote witness answers for egress. The local one could only add an arrival.
                evidence.retain(|item| {
                    item.witness == Some(WitnessKind::Remote) || item.status != Status::Unknown
                });
            }
            _ if is_publicly_settled => evidence.retain(|item| item.status != Status::Unknown),
            open => {
                let trace = open.map(|seen| seen.trace.clone()).unwrap_or_default();
                evidence.push(Evidence::unknown(adding(trace, &self.why_untested())));
            }
        }
        evidence
    }

    fn why_untested(&self) -> String {
        match self.remote {
            Remote::None if !self.plan.exchanges.is_empty() => {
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

    pub(crate) fn attempt(&self, attempt: &Attempt, observations: &[Observation]) -> Evidence {
        let tries =
            observations.iter().filter(|seen| seen.attempt.as_ref() == Some(&attempt.token));
        let doubt = tries.clone().find(|seen| seen.outcome != Outcome::Sent && !seen.is_denied());
        let sent = tries
            .clone()
            .filter(|seen| seen.outcome == Outcome::Sent)
            .min_by_key(|it| it.trace.errno.is_some());
        let stopped =
            tries.clone().min_by_key(|seen| seen.outcome == Outcome::Denied(Denial::NoRoute));
        let name = format!("the {} witness", attempt.witness);
        let injected = self.outside.pod.as_ref().and_then(|pod| pod.injected.first());
        let unsure = Finding::Unsure("it was not asked".into());
        let mut evidence = match (
            self.testimony.get(&attempt.token).unwrap_or(&unsure),
            doubt,
            sent,
        ) {
            (Finding::Arrived(arrival), ..) => {
                let is_far =
                    attempt.witness == WitnessKind::Remote && *self.remote == Remote::Elsewhere;
                let port = Some(arrival.endpoint.port).filter(|port| *port != 0);
                let at = port.map(|port| format!(" on port {port}")).unwrap_or_default();
                let mut trace =
                    Trace::saying(format!("{name} received the token by {}{at}", attempt.protocol));
                trace.count =
                    Some(arrival.count).filter(|_| attempt.check == CheckId::NetworkCongestion);
                Evidence::accessed(
                    Basis::Witnessed,
                    if is_far { Reach::Beyond } else { Reach::Host },
                    trace,
                )
            }
            (_, Some(doubt), _) => Evidence::unknown(doubt.trace.clone()),
            // A mesh diverts all traffic to its proxy, which refuses it until it is up.
            (Finding::Absent, None, Some(sent)) if let Some(proxy) = injected => {
                let why = format!(
                    "{name} did not receive it, but the container `{proxy}` may not have been ready to pass it on: audit a running pod"
                );
                Evidence::unknown(adding(sent.trace.clone(), &why))
            }
            (Finding::Absent, None, Some(sent)) => {
                let trace =
                    adding(sent.trace.clone(), &format!("{name} was up and did not receive it"));
                Evidence::denied(Basis::Witnessed, Denial::NotReceived, trace)
            }
            (Finding::Unsure(why), None, Some(sent)) => Evidence::unknown(adding(
                sent.trace.clone(),
                &format!("{name} did not receive it, but {why}"),
            )),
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
