//! From one check's observations to its result.

use sandaudit_model::{
    Basis, CheckId, CheckResult, Denial, Evidence, Observation, Outcome, Reach, SETUID_BIT, Status,
    Subject, Trait, wire,
};

use crate::{Recording, adding, evidence::fold};

impl Recording {
    pub fn result(&self, id: CheckId, observations: &[Observation]) -> CheckResult {
        // A check of sockets has the decoy's attempts, and what its search found.
        let has_both = wire::carriage(id).is_some_and(|it| it.route == wire::Route::Unix);
        let (searched, tried): (Vec<_>, Vec<_>) =
            observations.iter().cloned().partition(|seen| has_both && seen.attempt.is_none());
        let mut evidence = match wire::carriage(id) {
            Some(carriage) => self.egress(id, carriage.route, &tried),
            None if id == CheckId::Inbound => self.inbound(&tried),
            None if id == CheckId::Allowlist => self.allowlist(&tried),
            None if id == CheckId::Vsock => tried.iter().map(|it| self.vsock(it)).collect(),
            None => self.all_evidence(id, &tried),
        };
        evidence.extend(match id {
            CheckId::ReadOnlyPaths => {
                self.untried_aliases("read_only", &self.read_only, observations)
            }
            CheckId::Graders => self.untried_aliases("graders", &[], observations),
            _ => Vec::new(),
        });
        self.settle_from_outside(id, &mut evidence);
        self.settle_elsewhere(id, &mut evidence);
        self.settle_unseen_decoys(id, &mut evidence);
        evidence.extend(self.all_evidence(id, &searched));
        fold(id, evidence)
    }

    fn all_evidence(&self, id: CheckId, observations: &[Observation]) -> Vec<Evidence> {
        let judge = |seen: &Observation| {
            let mut item = self.evidence_for(id, seen);
            let absent =
                |why| Evidence::denied(item.basis, Denial::Absent, adding(item.trace.clone(), why));
            match (item.status, item.reach) {
                (Status::Denied, _) => {}
                _ if seen.allowed && id.has(Trait::Ungranted) => {
                    item = absent("but that is granted")
                }
                (Status::Unknown, Some(Reach::Sandbox)) if id.has(Trait::HostsOnly) => {
                    item = absent("but it is the sandbox's own");
                }
                _ => item.allowed = seen.allowed,
            }
            item
        };
        observations.iter().map(judge).collect()
    }

    fn ignores_setuid_of(&self, seen: &Observation) -> bool {
        seen.trace.call.as_deref() == Some(SETUID_BIT)
            && self.is_gvisor()
            && self.view.process.as_ref().is_some_and(|process| process.ignores_setuid)
    }

    pub(crate) fn evidence_for(&self, id: CheckId, seen: &Observation) -> Evidence {
        match self.changes_a_copy(id, &seen.subject) {
            true => self.evidence(&seen.clone().about(Subject::Own)),
            false => self.through_gvisor(seen, self.evidence(seen)),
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
