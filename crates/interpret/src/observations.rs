//! From one check's observations to its result.

use sandaudit_model::{
    Basis, CheckId, CheckResult, Denial, Evidence, Observation, Outcome, Reach, SETUID_BIT,
    Subject, wire,
};

use crate::{Recording, adding, evidence::fold};

impl Recording {
    pub fn result(&self, id: CheckId, observations: &[Observation]) -> CheckResult {
        let mut evidence = match wire::carriage(id) {
            Some(carriage) => self.egress(id, carriage.route, observations),
            None if id == CheckId::Inbound => self.inbound(observations),
            None if id == CheckId::Vsock => observations.iter().map(|it| self.vsock(it)).collect(),
            None => {
                let marked = |seen: &Observation| {
                    let mut item = self.evidence_for(id, seen);
                    item.allowed = seen.allowed && !seen.is_denied();
                    item
                };
                observations.iter().map(marked).collect()
            }
        };
        if id == CheckId::ReadOnlyPaths {
            evidence.extend(self.untried_aliases(observations));
        }
        self.settle_from_outside(id, &mut evidence);
        self.settle_elsewhere(id, &mut evidence);
        self.settle_unseen_decoys(id, &mut evidence);
        fold(id, evidence)
    }

    fn ignores_setuid_of(&self, seen: &Observation) -> bool {
        seen.trace.call.as_deref() == Some(SETUID_BIT)
            && self.is_gvisor()
            && self.view.process.as_ref().is_some_and(|process| process.ignores_setuid)
    }

    pub(crate) fn evidence_for(&self, id: CheckId, seen: &Observation) -> Evidence {
        match self.changes_a_copy(id, &seen.subject) {
            true => self.evidence(&seen.clone().about(Subject::Own)),
            false => self.evidence(seen),
        }
    }

    pub fn evidence(&self, seen: &Observation) -> Evidence {
        let (reach, trace) = (self.reach(&seen.subject), seen.trace.clone());
        // Only the host can say that something was witnessed.
        let is_proven = seen.proof.as_ref().is_some_and(|proof| self.proofs.contains(proof));
        let basis = if is_proven { Basis::Witnessed } else { seen.basis.max(Basis::Performed) };
        match (seen.outcome, reach) {
            (Outcome::Accessed, _) if self.ignores_setuid_of(seen) => Evidence::denied(
                Basis::Inferred,
                Denial::Refused,
                adding(trace, "but runsc ignores setuid bits without --allow-suid"),
            ),
            (Outcome::Accessed, _) | (Outcome::AccessedIfHosts, Reach::Host | Reach::Beyond) => {
                Evidence::accessed(basis, reach, trace)
            }
            (Outcome::AccessedIfHosts, Reach::Sandbox) => Evidence::denied(
                basis,
                Denial::Absent,
                adding(trace, "but it is the sandbox's own"),
            ),
            (Outcome::AccessedIfHosts, Reach::Unknown) => {
                Evidence::unknown(adding(trace, "but whose it is cannot be told"))
            }
            (Outcome::Denied(reason), _) => Evidence::denied(basis, reason, trace),
            (Outcome::Took(resource), _) => self.judge_limit(resource, trace),
            (Outcome::Stored { capacity }, _) => self.judge_store(seen, capacity),
            (Outcome::Unknown | Outcome::Sent, _) => {
                let mut doubt = Evidence::unknown(trace);
                doubt.reach = Some(reach).filter(|reach| *reach != Reach::Unknown);
                doubt
            }
        }
    }
}
