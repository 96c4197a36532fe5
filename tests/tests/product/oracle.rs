//! Controls for the sysinfo oracle, which every testbed's test consults.

use sandaudit_lab::{Setup, testbed::Testbed};
use sandaudit_tests::{Run, oracle};

/// The laptop's facts against the report of a sandbox that hides everything: what a probe that
/// wrongly denied every check would give.
#[test]
fn sysinfo_contradicts_a_report_that_denies_what_it_learns() {
    let [laptop, blindfold] = ["laptop", "blindfold"].map(|name| Testbed::load(name).unwrap());
    let lab = laptop.start(Setup::Full).unwrap();
    let mut audit = blindfold.audit_command(&lab, &["--format=json", "--only=exposure.*"]);
    let report = Run::of(&mut audit).audited().report;

    let learnt = oracle::learnt_in(&laptop, &lab);
    let contradicted = oracle::false_denials(&learnt, &report);
    for name in [
        "platform",
        "cpu",
        "memory",
        "disk",
        "network",
        "processes",
        "sensors",
        "environment",
        "working-dir",
        "parent-dir",
        "secret-environment",
        "other-environments",
    ] {
        assert!(contradicted.contains(&&*format!("exposure.{name}")), "{name}: {contradicted:?}");
    }
}
