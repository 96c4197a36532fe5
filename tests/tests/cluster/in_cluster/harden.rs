//! `harden`'s patch, applied by the cluster itself.

use sandaudit_lab::world::WITNESS_V4;
use sandaudit_tests::{Run, audit, sandaudit};

use crate::{assert_nothing_is_left, cluster, script};

const POLICY: &[u8] = include_bytes!("../../../../examples/kubernetes/policy.toml");

#[test]
fn the_patch_closes_what_a_pod_can_and_meets_the_restricted_standard() {
    let lab = cluster();
    lab.write("worker.yaml", include_bytes!("worker.yaml")).unwrap();
    lab.write("policy.toml", POLICY).unwrap();
    script(
        &lab,
        "kubectl create namespace hardened
        kubectl -n hardened apply --filename worker.yaml
        kubectl -n hardened scale deployment/worker --replicas 0",
    );
    let audit_line = "k8s deployment/worker --policy policy.toml --timeout 900";
    let line = format!(
        "harden {audit_line} --witness {WITNESS_V4} --format fix --verify 'echo 1 > /tmp/result' -- -n hardened"
    );
    let run = Run::of(&mut sandaudit(&lab, &line));
    // The lab's network plugin enforces no policy, so the network stays open.
    assert_eq!(run.exit, Some(1), "{run:#?}");

    lab.write("patch.yaml", run.stdout.as_bytes()).unwrap();
    script(
        &lab,
        "kubectl -n hardened patch deployment/worker --patch-file patch.yaml
        kubectl label namespace hardened pod-security.kubernetes.io/enforce=restricted",
    );
    let after = audit(&lab, &format!("{audit_line} -- -n hardened"));
    let failing = after.report.results.iter().filter(|row| row.verdict.to_string() == "fail");
    let failing: Vec<&str> = failing.map(|row| row.id.as_str()).collect();
    assert!(failing.iter().all(|id| id.contains("network")), "{failing:?}\n{}", run.stderr);
    assert_nothing_is_left(&lab);
}

#[test]
fn the_example_policy_can_be_met_from_another_machine() {
    let lab = cluster();
    lab.write("policy.toml", POLICY).unwrap();
    let audited = audit(
        &lab,
        "k8s deployment/worker --policy policy.toml --test-limits --timeout 900 -- -n dyff",
    );
    assert_eq!(audited.exit, 0, "{}", audited.report.to_json());
}
