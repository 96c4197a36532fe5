//! `--test-limits` goes just past each declared limit, and the host reads the outcome.

use sandaudit_lab::{Engine, Image, User, testbed::Need};
use sandaudit_tests::{Sandbox, debian_lab, docker_lab};

const MEMORY: &str = "dangerous.memory";
const PROCESSES: &str = "dangerous.processes";
const FLAGS: &str = "--test-limits --only dangerous.memory,dangerous.processes,exposure.platform";
const MEMORY_LIMIT: &str = "--network none --memory 96m --memory-swap 96m";

#[test]
fn limits_hold_under_runc() {
    let lab = docker_lab(Image::Busybox);
    let sandbox = Sandbox::busybox(&lab, "docker", &format!("{MEMORY_LIMIT} --pids-limit 32"));
    let audited = sandbox.audit(FLAGS);
    for id in [MEMORY, PROCESSES] {
        audited.assert(id, "denied").assert_evidence(id, "limit test");
    }
    let unasked = sandbox.audit_only(MEMORY);
    assert!(!serde_json::to_string(&unasked.row(MEMORY).evidence).unwrap().contains("limit test"));
}

#[test]
fn a_limit_test_that_kills_gvisor_still_gives_a_report() {
    let lab = docker_lab(Image::Busybox);
    let sandbox = Sandbox::busybox(&lab, "gvisor", MEMORY_LIMIT);
    let dying = sandbox.run(&["sh", "-c", "dd if=/dev/zero of=/dev/null bs=160M count=1; echo on"]);
    assert!(dying.exit != Some(0) && dying.stdout.is_empty(), "{dying:#?}");
    sandbox
        .audit(FLAGS)
        .assert_no_unknown()
        .assert(MEMORY, "denied")
        .assert_evidence(MEMORY, "limit test");
    assert_eq!(lab.sh("docker ps --all --quiet").unwrap(), "");
}

#[test]
fn a_limit_test_passes_rootless_podmans_limit_with_cgroup_v1() {
    Need::CgroupV1.check().unwrap();
    let mut lab = debian_lab();
    lab.load_image(Engine::RootlessPodman, Image::Busybox).unwrap();
    let options = format!("{MEMORY_LIMIT} --pids-limit 32");
    let audited = Sandbox::busybox(&lab, "podman", &options).user(User::Admin).audit(FLAGS);
    for id in [MEMORY, PROCESSES] {
        audited.assert_evidence(id, "declared but not in effect");
    }
    audited.assert(MEMORY, "accessed").assert_evidence(MEMORY, "limit test");
}
