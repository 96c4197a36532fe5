//! The checks that only a witness can settle, which a report shows as one line.

use sandaudit_model::{Status, Verdict, WitnessKind};

use crate::{Report, Row};

impl Report {
    pub(crate) fn awaits_witness(&self, row: &Row) -> bool {
        let mut doubts = row.evidence.iter().filter(|item| item.status == Status::Unknown);
        row.verdict == Verdict::Inconclusive
            && !self.target.remote_witness
            && doubts.any(|item| item.witness == Some(WitnessKind::Remote))
    }

    /// Stands for all those rows.
    pub(crate) fn witness_line(&self) -> Option<String> {
        let subject =
            match &Vec::from_iter(self.results.iter().filter(|row| self.awaits_witness(row)))[..] {
                [] => return None,
                [only] => format!("{} needs", only.id),
                all => format!("{} network checks need", all.len()),
            };
        Some(format!(
            "{subject} a witness: run `sandaudit witness` on another machine, and add --witness ADDRESS."
        ))
    }
}
