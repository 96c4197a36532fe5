//! A client that is stopped while its pod runs.

use sandaudit_tests::Run;
use serde_json::json;

use super::{Namespace, QUICK};

fn signalled(namespace: &Namespace, signal: &str) -> Run {
    let pod = namespace.pod(json!({"metadata": {"annotations": {"simulation/hold": ""}}}));
    let audit = namespace.start_audit(QUICK, &pod);
    namespace.await_that("kubectl get pods | grep -q Running");
    namespace.sh(&format!("pkill -{signal} -f '^sandaudit audit .* -n {} '", namespace.name));
    Run::finish(audit)
}

#[test]
fn an_interrupted_audit_leaves_nothing_with_kubernetes() {
    let namespace = Namespace::new("interrupted");
    signalled(&namespace, "INT").assert_fails(4, "interrupted");
    namespace.assert_clean();
}

#[test]
fn the_cluster_clears_up_after_a_killed_audit_with_kubernetes() {
    let namespace = Namespace::new("killed");
    signalled(&namespace, "KILL");
    assert_eq!(namespace.leftovers(), ["Pod", "ConfigMap", "Job"]);
    assert_eq!(namespace.list("pods")[0]["spec"]["activeDeadlineSeconds"], 150);
    let job = namespace.list("jobs").remove(0);
    assert_eq!(job["spec"]["activeDeadlineSeconds"], 300);
    // In place of waiting for that long.
    let (name, patch) = (&job["metadata"]["name"], json!({"spec": {"activeDeadlineSeconds": 1}}));
    namespace.kubectl(&format!("patch job {name} --patch '{patch}'"));
    namespace.await_that("! kubectl get pods,configmaps,jobs | grep -q sandaudit");
    namespace.assert_clean();
}
