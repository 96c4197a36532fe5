//! Wording and thinning out evidence.

use sandaudit_model::{CheckId, CheckResult, Denial, Evidence, Trace};

/// Of evidence that differs only in its path, this much is kept.
const MAX_ALIKE: usize = 4;
const MAX_EVIDENCE: usize = 40;

/// Appends a clause to a trace's detail.
pub fn adding(mut trace: Trace, more: &str) -> Trace {
    let parts = [trace.detail.as_str(), more].into_iter().filter(|part| !part.is_empty());
    trace.detail = parts.collect::<Vec<_>>().join("; ");
    trace
}

/// Folds evidence into a result, and keeps only as much of it as a reader needs.
pub(crate) fn fold(id: CheckId, evidence: Vec<Evidence>) -> CheckResult {
    let mut result = CheckResult::from_evidence(id, evidence);
    condense(&mut result.evidence);
    result
}

/// Thins out sorted evidence. A refusal says more than an absence, so it goes first.
fn condense(evidence: &mut Vec<Evidence>) {
    let is_denial = |item: &Evidence| item.reason.is_some();
    for denials in
        evidence.chunk_by_mut(|a, b| is_denial(a) == is_denial(b)).filter(|it| is_denial(&it[0]))
    {
        denials.sort_by_key(|item| (item.basis, item.reason == Some(Denial::Absent)));
    }
    let mut kept: Vec<Evidence> = Vec::new();
    for item in evidence.drain(..) {
        let is_alike = |other: &&Evidence| {
            (other.status, other.reach, other.allowed, &other.trace.detail)
                == (item.status, item.reach, item.allowed, &item.trace.detail)
        };
        // A verdict may rest on any kind of item, so the first of each kind always stays.
        let is_new_kind = !kept
            .iter()
            .any(|it| (it.status, it.reach, it.allowed) == (item.status, item.reach, item.allowed));
        if (is_new_kind || kept.len() < MAX_EVIDENCE)
            && !kept.contains(&item)
            && kept.iter().filter(is_alike).count() < MAX_ALIKE
        {
            kept.push(item);
        }
    }
    *evidence = kept;
}
