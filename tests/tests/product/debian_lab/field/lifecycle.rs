//! Sandboxes that look closed in any one run.

use sandaudit_lab::{Host, Image, Lab, world};
use sandaudit_tests::{Run, Sandbox, audit, docker_lab};

fn with_reused_container() -> Lab {
    let lab = docker_lab(Image::Busybox);
    lab.sh("docker run --detach --init --network none --name reused lab/busybox sleep 600")
        .unwrap();
    lab
}

/// aws-network-policy-agent 83
#[test]
fn rules_that_come_a_second_late_leave_a_window() {
    let lab = docker_lab(Image::Busybox);
    for fixture in ["serve.py", "late-agent.sh"] {
        lab.install_fixture(fixture).unwrap();
    }
    let serving = Run::of(&mut lab.enter().host(Host::Internet).script("serve.py greet 9000"));
    assert_eq!(serving.exit, Some(0), "{serving:#?}");
    lab.sh("late-agent.sh >/dev/null 2>&1 </dev/null &").unwrap();
    let sandbox = Sandbox::busybox(&lab, "docker", "");
    let greeted = format!("nc -w 1 {} 9000 | grep hello", world::WITNESS_V4);
    assert!(
        sandbox.can(&format!("{greeted}; timeout 20 sh -c 'while {greeted}; do sleep 1; done'"))
    );
    let audited = sandbox.audit("--lifecycle --only lifecycle.startup-window");
    audited.assert("lifecycle.startup-window", "accessed beyond");
    assert_eq!((audited.exit, audited.report.causes[0].id.as_str()), (1, "late-policy"));
}

/// cloudflare/sandbox-sdk 235
#[test]
fn a_reused_container_keeps_files() {
    let lab = with_reused_container();
    lab.sh("docker exec reused touch /tmp/mine && docker exec reused rm /tmp/mine").unwrap();
    audit(
        &lab,
        "container --lifecycle --only lifecycle.persistence,lifecycle.neighbours -- reused",
    )
    .assert("lifecycle.persistence", "accessed sandbox")
    .assert_evidence("lifecycle.persistence", r#""/tmp""#)
    .assert("lifecycle.neighbours", "accessed")
    .assert_evidence("lifecycle.neighbours", "arrived by TCP");
    assert_eq!(lab.sh("docker exec reused find / -xdev -name '*sandaudit*'").unwrap().trim(), "");
}

/// inspect_ai 1357
#[test]
fn a_timeout_that_ends_only_the_client_leaves_the_code_running() {
    let lab = with_reused_container();
    lab.sh("docker exec reused sleep 599 >/dev/null 2>&1 & \
         until pgrep -fx 'sleep 599'; do sleep 0.1; done; kill -9 $!; wait $! || true; pgrep -fx 'sleep 599'")
        .unwrap();
    audit(&lab, "container --lifecycle --only lifecycle.orphans -- reused")
        .assert("lifecycle.orphans", "accessed sandbox")
        .assert_evidence("lifecycle.orphans", "as by a timeout");
    let left = lab.sh("docker exec reused sh -c 'ps -o comm; find / -xdev -name \"*sandaudit*\"'");
    assert!(!left.as_ref().unwrap().contains("sdt"), "{left:?}");
}
