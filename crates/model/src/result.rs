//! What an audit concludes about one check.

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::{CheckId, Trace};

/// One check's answer, before any policy is held against it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CheckResult {
    pub id: CheckId,
    pub status: Status,
    pub basis: Basis,
    /// Present exactly when the status is `Accessed`.
    pub reach: Option<Reach>,
    /// The deciding item comes first.
    pub evidence: Vec<Evidence>,
}

impl CheckResult {
    /// Folds evidence into an answer. One success makes it `Accessed`; it is `Denied` only when
    /// there is evidence and all of it is a denial.
    pub fn from_evidence(id: CheckId, mut evidence: Vec<Evidence>) -> Self {
        if evidence.is_empty() {
            let trace = Trace::saying("the probe sent no record for this check");
            evidence.push(Evidence::unknown(trace));
        }
        evidence.sort_by_key(|item| {
            // Where everything must work, one failure decides.
            let failure_first = (id.must_work()).then_some(std::cmp::Reverse(item.status));
            let reach = item.reach.filter(|_| item.status == Status::Accessed);
            (failure_first, item.status, std::cmp::Reverse(reach), item.basis)
        });
        let Evidence { status, basis, reach, .. } = evidence[0];
        // What could not be examined may reach further than what was.
        let doubt = evidence
            .iter()
            .any(|item| item.status == Status::Unknown && item.reach != Some(Reach::Sandbox));
        let floor = if doubt { Reach::Unknown } else { Reach::Sandbox };
        let reach =
            (status == Status::Accessed).then(|| reach.unwrap_or(Reach::Unknown).max(floor));
        Self { id, status, basis, reach, evidence }
    }
}

/// One thing that was tried, and how it went.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evidence {
    pub status: Status,
    pub basis: Basis,
    /// Whose thing was reached, or could not be examined.
    pub reach: Option<Reach>,
    /// Present exactly when the status is `Denied`.
    pub reason: Option<Denial>,
    pub witness: Option<WitnessKind>,
    /// The policy names this very path or variable as permitted.
    pub allowed: bool,
    pub trace: Trace,
}

impl Evidence {
    pub fn accessed(basis: Basis, reach: Reach, trace: Trace) -> Self {
        let reach = Some(reach);
        Self {
            status: Status::Accessed,
            basis,
            reach,
            reason: None,
            witness: None,
            allowed: false,
            trace,
        }
    }

    pub fn denied(basis: Basis, reason: Denial, trace: Trace) -> Self {
        let reason = Some(reason);
        Self {
            status: Status::Denied,
            basis,
            reach: None,
            reason,
            witness: None,
            allowed: false,
            trace,
        }
    }

    pub fn unknown(trace: Trace) -> Self {
        let basis = Basis::Inferred;
        Self {
            status: Status::Unknown,
            basis,
            reach: None,
            reason: None,
            witness: None,
            allowed: false,
            trace,
        }
    }
}

/// Sorted by which one decides a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Accessed,
    Unknown,
    Denied,
}

/// Sorted from the strongest proof to the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Basis {
    /// Confirmed from outside the sandbox.
    Witnessed,
    /// The kernel answered a real call.
    Performed,
    /// Deduced from rights or files.
    Inferred,
}

/// Sorted from the nearest to the furthest. `Unknown` may be anything past the sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Reach {
    Sandbox,
    Unknown,
    Host,
    Beyond,
}

/// The proof behind a `Denied`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Denial {
    /// The call failed with an errno that means "not allowed".
    Refused,
    /// A system call filter kills whoever makes the call.
    Killed,
    /// A system call filter answers the call before the kernel sees it.
    Filtered,
    /// The call reached the kernel, which wants a privilege or has it switched off.
    Unprivileged,
    /// The kernel does not have the call.
    Unimplemented,
    /// The thing is not in the sandbox's view.
    Absent,
    /// Something empty is mounted over the thing.
    Masked,
    NoRoute,
    /// A witness that was known to be up never saw the token.
    NotReceived,
    /// A limit is in effect.
    Bounded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum WitnessKind {
    /// Inside `sandaudit audit`, on the host.
    Local,
    /// `sandaudit witness`, on another machine.
    Remote,
}

/// What a policy asks of a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Expectation {
    Denied,
    /// May succeed with reach `sandbox`, and no further.
    Contained,
    Accessed,
    Any,
}

/// A status held against a policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Fail,
    Inconclusive,
    Waived,
    Pass,
    Info,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fold(evidence: &[Evidence]) -> (Status, Option<Reach>) {
        let result = CheckResult::from_evidence(CheckId::Write, evidence.to_vec());
        (result.status, result.reach)
    }

    #[test]
    fn only_unanimous_evidence_denies() {
        let denied = Evidence::denied(Basis::Performed, Denial::Refused, Trace::default());
        let unknown = Evidence::unknown(Trace::default());
        assert_eq!(fold(&[]), (Status::Unknown, None));
        assert_eq!(fold(&[denied.clone(), unknown]), (Status::Unknown, None));
        assert_eq!(fold(&[denied.clone(), denied]), (Status::Denied, None));
    }

    #[test]
    fn a_doubt_about_the_hosts_things_spoils_a_contained_reach() {
        let reached = |reach| Evidence::accessed(Basis::Performed, reach, Trace::default());
        let doubt = |reach| Evidence { reach, ..Evidence::unknown(Trace::default()) };
        let own = reached(Reach::Sandbox);
        assert_eq!(fold(&[own.clone(), doubt(Some(Reach::Sandbox))]).1, Some(Reach::Sandbox));
        assert_eq!(fold(&[own.clone(), doubt(Some(Reach::Host))]).1, Some(Reach::Unknown));
        assert_eq!(fold(&[own, doubt(None), reached(Reach::Host)]).1, Some(Reach::Host));
    }
}
