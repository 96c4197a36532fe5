//! The commands, flags and exit statuses, in the lab that needs no root.

use sandaudit_lab::{Setup, testbed::Testbed, world};
use sandaudit_model::CheckId;
use sandaudit_tests::{Run, audit, bare_lab, sandaudit};

#[test]
fn a_run_ends_in_a_verdict_and_its_exit_status() {
    for (name, exit, verdict) in [("laptop", 1, "FAIL"), ("hardened", 0, "PASS")] {
        let testbed = Testbed::load(name).unwrap();
        let lab = testbed.start(Setup::Full).unwrap();
        let run = Run::of(&mut testbed.audit_command(&lab, &[]));
        assert_eq!(run.exit, Some(exit), "{run:#?}");
        assert!(run.stdout.lines().next().unwrap().contains("not this machine"));
        assert!(run.stdout.lines().last().unwrap().starts_with(verdict));
        assert!(!run.stdout.contains('\u{1b}'), "a pipe gets no colours");
    }
}

#[test]
fn only_selects_checks() {
    let audited =
        audit(&bare_lab(), "local --only 'network.*tp,EXPOSURE.cpu' --only filesystem.read");
    let ids: Vec<String> = audited.states().into_keys().collect();
    assert_eq!(ids, ["exposure.cpu", "filesystem.read", "network.ftp", "network.http"]);
}

#[test]
fn the_local_witness_proves_the_host_and_says_that_the_internet_is_untested() {
    let lab = bare_lab();
    let run = |only| {
        Run::of(&mut sandaudit(&lab, &format!("audit local --format json --only {only}"))).audited()
    };
    let http = run("network.http");
    http.assert("network.http", "accessed host")
        .assert_evidence("network.http", "internet was not tested");
    let dns = run("network.dns");
    dns.assert("network.dns", "unknown").assert_evidence("network.dns", "--witness");
    assert_eq!((http.exit, dns.exit), (1, 3));
}

#[test]
fn checks_lists_the_whole_catalogue() {
    let lab = bare_lab();
    let table = Run::of(&mut sandaudit(&lab, "checks")).stdout;
    assert!(CheckId::ALL.iter().all(|id| table.contains(&format!("{id} "))));
    let json = Run::of(&mut sandaudit(&lab, "checks --format json --only network.dns")).stdout;
    let entries: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!((&entries[0]["id"], entries.get(1)), (&"network.dns".into(), None));
}

#[test]
fn bad_usage_is_exit_2_and_names_the_mistake() {
    let lab = bare_lab();
    for (line, message) in [
        ("audit local --only netwrok.*", "the nearest is `network.*`"),
        ("audit dokcer", "docker"),
        ("audit docker", "no image"),
        ("audit docker -- run app", "leave out `run`"),
        ("audit exec", "needs a wrapper"),
        ("audit local -- true", "takes no arguments"),
        ("witness --port gopher=70", "`gopher` is not one of"),
        ("witness --zone a..b", "not a DNS zone"),
    ] {
        Run::of(&mut sandaudit(&lab, line)).assert_fails(2, message);
    }
}

#[test]
fn a_missing_engine_or_wrapper_is_exit_4() {
    let lab = bare_lab();
    for (line, message) in [
        ("audit docker -- app", "`docker` was not found"),
        ("audit gvisor -- app", "`docker` was not found"),
        ("audit podman -- app", "`podman` was not found"),
        ("audit exec -- bwrap", "`bwrap` was not found"),
        ("audit exec -- true", "without starting the probe"),
    ] {
        Run::of(&mut sandaudit(&lab, line)).assert_fails(4, message);
    }
}

#[test]
fn a_witness_that_does_not_answer_is_noted() {
    let mut lab = bare_lab();
    lab.stop_witness().unwrap();
    let audited = audit(&lab, "local --only network.dns");
    audited.assert("network.dns", "unknown");
    assert!(audited.report.notes[0].contains(&world::WITNESS_V4.to_string()));
}
