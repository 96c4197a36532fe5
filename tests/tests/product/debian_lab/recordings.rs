//! `--record` on the ways to an audit that no testbed takes, and what a recording must not hold.

use std::fs;

use sandaudit_lab::{Image, Lab};
use sandaudit_tests::{Audited, Run, docker_lab, sandaudit};

const SECRET: &str = "Zq81xLm4invented";

/// Runs a command that records to `/srv/audit.json`, and holds its replay to its own report.
fn recorded(lab: &Lab, line: &str) -> Audited {
    let (command, rest) = line.split_once(' ').unwrap();
    let line = format!("{command} --format json --record /srv/audit.json {rest}");
    let live = Run::of(sandaudit(lab, &line).env("DEPLOY_TOKEN", SECRET));
    let replayed = Run::of(&mut sandaudit(lab, "replay /srv/audit.json --format json"));
    assert_eq!((live.exit, &live.stdout), (replayed.exit, &replayed.stdout), "{live:#?}");
    live.assert_hides(SECRET);
    assert!(!fs::read_to_string(lab.path("/srv/audit.json")).unwrap().contains(SECRET));
    live.audited()
}

#[test]
fn a_secret_in_a_path_a_name_or_a_policy_is_in_no_recording_and_no_report() {
    let lab = docker_lab(Image::Busybox);
    lab.sh(&format!("mkdir -m 777 /srv/{SECRET}")).unwrap();
    let policy = format!("# was {SECRET}\nenvironment.allow = ['HOME', 'sk-ant-api03-{SECRET}']\n");
    lab.write("/srv/policy.toml", policy).unwrap();
    let options = format!("-v /srv/{SECRET}:/{SECRET} -e {SECRET}=1 -e DEPLOY_TOKEN -h {SECRET}");
    recorded(&lab, &format!("audit docker --policy /srv/policy.toml -- {options} lab/busybox"))
        .assert("filesystem.host-mounts", "accessed host")
        .assert_evidence("filesystem.host-mounts", "/[hidden]");
}

#[test]
fn limit_tests_runners_and_snippets_replay() {
    let lab = docker_lab(Image::Busybox);
    recorded(&lab, "audit docker --test-limits --only dangerous.memory -- -m 64m lab/busybox")
        .assert_evidence("dangerous.memory", "limit test");
    let runner = "docker run --rm -i --network=none lab/busybox sh";
    recorded(&lab, &format!("audit runner --lang sh --max-output 500000 -- {runner}"))
        .assert("network.tcp4", "denied");
    lab.sh(&format!(
        "sandaudit snippet --lang sh --max-output 500000 -o /srv/snippet
         {runner} < /srv/snippet/part-1.sh > /srv/printed"
    ))
    .unwrap();
    recorded(&lab, "ingest /srv/snippet /srv/printed").assert("network.tcp4", "denied");
}

#[test]
fn a_recording_replaces_no_input_and_no_report() {
    let lab = sandaudit_tests::bare_lab();
    lab.write("/tmp/policy.toml", "extends = 'strict'").unwrap();
    lab.write("/tmp/seen.json", include_str!("../../../fixtures/recording-1.json")).unwrap();
    for (flags, cause) in [
        ("local --policy /tmp/policy.toml --record /tmp/policy.toml", "is also an input"),
        ("local -o /tmp/a.json --record /tmp/a.json", "is given twice"),
        ("local --record -", "both go to standard output"),
        ("local --record /absent/a.json", "does not exist"),
        ("local --baseline /tmp/seen.json", "sandaudit replay"),
        ("k8s deployment/web --all-nodes --record /tmp/a.json", "--node NAME"),
    ] {
        Run::of(&mut sandaudit(&lab, &format!("audit {flags}"))).assert_fails(2, cause);
    }
    assert_eq!(fs::read(lab.path("/tmp/policy.toml")).unwrap(), b"extends = 'strict'");
}
