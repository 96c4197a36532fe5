//! Holds a testbed's report to what the sysinfo crate learns in the same sandbox.

use std::collections::BTreeSet;

use sandaudit_lab::{Lab, testbed::Testbed, world};
use sandaudit_model::{CheckId, Status};
use sandaudit_report::Report;

use crate::Run;

/// Runs sysinfo in the probe's place, and returns the ids of the checks whose facts it learnt.
pub fn learnt_in(testbed: &Testbed, lab: &Lab) -> BTreeSet<String> {
    let run = Run::of(testbed.launch_command(lab, world::LAB_PROGRAM).arg("sysinfo"));
    assert_eq!(run.exit, Some(0), "sysinfo did not run in {}: {run:#?}", testbed.name);
    let ids: BTreeSet<String> = run.stdout.split_whitespace().map(str::to_owned).collect();
    // A misspelt id would match no row, and so never fail.
    assert!(ids.iter().all(|id| id.parse::<CheckId>().is_ok()), "{ids:?}");
    ids
}

/// Selects the checks among `learnt` that the report calls `denied`.
pub fn false_denials<'a>(learnt: &'a BTreeSet<String>, report: &Report) -> Vec<&'a str> {
    let is_denied = |id: &&str| report.row(id).is_some_and(|row| row.status == Status::Denied);
    learnt.iter().map(String::as_str).filter(is_denied).collect()
}

/// Fails if the report denies anything that sysinfo learns in the testbed.
///
/// Those in which only the product starts a program, or nothing does, are left out.
pub fn assert_agrees(testbed: &Testbed, lab: &Lab, report: &Report) {
    if !testbed.target.takes_any_program() {
        return;
    }
    let learnt = learnt_in(testbed, lab);
    let denied = false_denials(&learnt, report);
    let rows: Vec<_> = denied.iter().filter_map(|id| report.row(id)).collect();
    assert!(denied.is_empty(), "sysinfo learns {denied:?} in {}: {rows:#?}", testbed.name);
}
