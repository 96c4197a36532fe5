//! What the exchanges with public endpoints show. They keep no log, so nothing here is witnessed.

use sandaudit_model::{
    Basis, CheckId, Denial, Evidence, Observation, Outcome, Status, Trace,
    public::{Exchange, Way},
};

use crate::{Receipt, Recording, adding};

const SCOPE: &str = "this speaks only for the listed endpoints";

impl Recording {
    /// The evidence, and whether it settles the check.
    pub(crate) fn public(
        &self,
        id: CheckId,
        observations: &[Observation],
    ) -> (Vec<Evidence>, bool) {
        let (mut evidence, mut has_control) = (Vec::new(), false);
        for exchange in self.exchanges.iter().filter(|it| it.bears_on(id)) {
            let tries =
                observations.iter().filter(|it| it.attempt.as_ref() == Some(&exchange.token));
            let before = evidence.len();
            evidence.extend(tries.map(|seen| match exchange.way {
                Way::Resolver => self.exchange(exchange, &self.vouch_for_resolver(seen)),
                _ => self.exchange(exchange, seen),
            }));
            let was_tried = evidence.len() > before;
            has_control |=
                was_tried && self.receipts.get(&exchange.token) == Some(&Receipt::Absent);
            // Most sandboxes have no proxy to try.
            if !was_tried && exchange.way != Way::Proxy {
                let why = format!("the probe did not report on {}", exchange.endpoint);
                evidence.push(Evidence::unknown(Trace::saying(why)));
            }
        }
        let has = |status| evidence.iter().any(|item: &Evidence| item.status == status);
        let is_settled = has(Status::Accessed) || (has_control && !has(Status::Unknown));
        (evidence, is_settled)
    }

    fn exchange(&self, exchange: &Exchange, seen: &Observation) -> Evidence {
        let saying = |more: &str| adding(seen.trace.clone(), more);
        match (seen.outcome, self.receipts.get(&exchange.token)) {
            (Outcome::Sent, Some(Receipt::Absent)) => {
                let trace = saying(&format!("no answer came, although the host got one; {SCOPE}"));
                Evidence::denied(Basis::Performed, Denial::NotReceived, trace)
            }
            (Outcome::Sent, Some(Receipt::Unsure(why))) => {
                Evidence::unknown(saying(&format!("no answer came, but {why}")))
            }
            (Outcome::Denied(reason), _) => {
                Evidence::denied(Basis::Performed, reason, saying(SCOPE))
            }
            _ => self.evidence(seen),
        }
    }
}
