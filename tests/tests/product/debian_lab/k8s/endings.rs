//! A client that is stopped while its pod runs.

use sandaudit_tests::Run;
use serde_json::json;

use super::{Namespace, QUICK};

fn signalled(namespace: &Namespace, signal: &str, flags: &str, phase: &str) -> Run {
    let pod = namespace.pod(json!({"metadata": {"annotations": {"simulation/hold": ""}}}));
    let audit = namespace.start_audit(&format!("{QUICK} {flags}"), &pod);
    namespace.await_that(&format!("kubectl get pods | grep -q '{phase}'"));
    namespace.sh(&format!("pkill -{signal} -f '^sandaudit audit .* -n {} '", namespace.name));
    Run::finish(audit)
}

#[test]
fn an_interrupted_audit_leaves_nothing_with_kubernetes() {
    let namespace = Namespace::new("interrupted");
    signalled(&namespace, "INT", "", "Running").assert_fails(4, "interrupted");
    namespace.assert_clean();
}

#[test]
fn the_cluster_clears_up_after_a_killed_audit_with_kubernetes() {
    let namespace = Namespace::new("killed");
    signalled(&namespace, "KILL", "--timeout 10", "sandaudit");
    assert_eq!(namespace.leftovers(), ["Pod", "ConfigMap", "Job"]);
    assert_eq!(namespace.list("pods")[0]["spec"]["activeDeadlineSeconds"], 40);
    namespace.kubectl("wait --for delete pods --all --timeout 240s");
    namespace.await_that("! kubectl get configmaps,jobs | grep -q sandaudit");
    namespace.assert_clean();
}
