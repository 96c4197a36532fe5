//! From each sandbox's report to its entry in a batch, and the entries of a batch's report.

use sandaudit_model::Verdict;

use super::{BatchEntry, EntryCause};
use crate::{Conclusion, Report};

const MAX_SEEN: usize = 300;

impl BatchEntry {
    pub(super) fn of(name: &str, outcome: &Result<Report, String>) -> Self {
        let mut entry = Self {
            name: name.to_owned(),
            verdict: Conclusion::Inconclusive,
            identity: None,
            causes: Vec::new(),
            inconclusive: Vec::new(),
            error: outcome.as_ref().err().cloned(),
        };
        let Ok(report) = outcome else { return entry };
        (entry.verdict, entry.identity) = (report.verdict, report.identity.clone());
        for cause in &report.causes {
            let row = cause.checks.first().and_then(|id| report.row(id));
            let seen = row.map(|row| row.explanation()).unwrap_or_default();
            let (id, title) = (cause.id.clone(), cause.title.clone());
            entry.causes.push(EntryCause {
                id,
                title,
                seen: seen.chars().take(MAX_SEEN).collect(),
            });
        }
        let unsettled = report.results.iter().filter(|row| row.verdict == Verdict::Inconclusive);
        entry.inconclusive = unsettled.map(|row| row.id.clone()).collect();
        entry
    }
}

impl Report {
    /// A batch's entries: those that failed, the inconclusive ones, and then the rest. Empty for any
    /// other report.
    pub fn batch(&self) -> &[BatchEntry] {
        self.fleet.as_ref().map_or(&[], |fleet| &fleet.batch)
    }

    /// The entries that do not pass.
    pub(crate) fn bad_entries(&self) -> Vec<&BatchEntry> {
        self.batch().iter().filter(|entry| entry.verdict != Conclusion::Pass).collect()
    }
}
