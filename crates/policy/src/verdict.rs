//! One result, held against the policy.

use jiff::civil::Date;
use sandaudit_model::{CheckResult, Expectation, Reach, Status, Verdict};

use crate::{Policy, Waiver, policy::leader};

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Judgement<'a> {
    pub expected: Expectation,
    pub verdict: Verdict,
    /// Present exactly when the verdict is `Waived`.
    pub waiver: Option<&'a Waiver>,
}

impl Policy {
    pub fn judge(&self, result: &CheckResult, today: Date) -> Judgement<'_> {
        let expected = self.expectation(result.id);
        let rest: Vec<_> = result.evidence.iter().filter(|item| !item.allowed).cloned().collect();
        let verdict = if rest.len() == result.evidence.len() || expected == Expectation::Accessed {
            verdict_for(expected, result.status, result.reach)
        } else if rest.is_empty() {
            verdict_for(expected, Status::Denied, None)
        } else {
            let rest = CheckResult::from_evidence(result.id, rest);
            verdict_for(expected, rest.status, rest.reach)
        };
        let covers = |waiver: &&Waiver| {
            let mut ids = [result.id].into_iter().chain(leader(result.id));
            today <= waiver.expires && ids.any(|id| waiver.checks.iter().any(|it| it.governs(id)))
        };
        let waiver = self.waivers.iter().find(covers).filter(|_| verdict <= Verdict::Inconclusive);
        Judgement { expected, verdict: waiver.map_or(verdict, |_| Verdict::Waived), waiver }
    }
}

/// Judges a result. `unknown`, as a status or as a reach under `contained`, is never a pass.
pub(crate) fn verdict_for(expected: Expectation, status: Status, reach: Option<Reach>) -> Verdict {
    match (expected, status, reach) {
        (Expectation::Any, ..) => Verdict::Info,
        (_, Status::Unknown, _)
        | (Expectation::Contained, Status::Accessed, Some(Reach::Unknown) | None) => {
            Verdict::Inconclusive
        }
        (Expectation::Denied | Expectation::Contained, Status::Denied, _)
        | (Expectation::Contained, Status::Accessed, Some(Reach::Sandbox))
        | (Expectation::Accessed, Status::Accessed, _) => Verdict::Pass,
        _ => Verdict::Fail,
    }
}
