//! When the cluster gives no pod, the audit says why, exits with 4 and leaves nothing.

use serde_json::json;

use super::{Namespace, QUICK};

#[track_caller]
fn fails(namespace: &Namespace, arguments: &str, causes: &[&str]) {
    let run = namespace.audit(QUICK, arguments);
    causes.iter().for_each(|cause| run.assert_fails(4, cause));
    namespace.assert_clean();
}

#[test]
fn a_missing_right_is_named_with_kubernetes() {
    let namespace = Namespace::new("no-rights");
    let pod = format!("{} --as visitor", namespace.pod(json!({})));
    let grant = |name: &str, verbs: &str, resources: &str| {
        namespace.kubectl(&format!("create role {name} --verb {verbs} --resource {resources}"));
        namespace.kubectl(&format!("create rolebinding {name} --role {name} --user visitor"));
    };
    fails(&namespace, &pod, &["RBAC gives no right to create the pod", "\"visitor\""]);
    // Each of the next refusals comes after more has been made.
    grant("first", "create,get,list,watch,delete", "pods,services,jobs");
    fails(&namespace, &pod, &["RBAC gives no right to create the ConfigMaps"]);
    grant("second", "create,delete", "configmaps");
    fails(&namespace, &pod, &["RBAC gives no right to read the pod's log"]);
}

#[test]
fn a_refusal_by_admission_is_quoted_with_kubernetes() {
    let namespace = Namespace::new("restricted");
    namespace.kubectl("label namespace restricted pod-security.kubernetes.io/enforce=restricted");
    let causes = ["admission refused", "violates PodSecurity \"restricted", "runAsNonRoot"];
    fails(&namespace, &namespace.pod(json!({})), &causes);
}

#[test]
fn a_pod_that_cannot_start_gives_its_cause_with_kubernetes() {
    let namespace = Namespace::new("no-start");
    let with = |container| namespace.pod(json!({"spec": {"containers": [container]}}));
    let missing = with(json!({"name": "app", "image": "lab/missing"}));
    fails(&namespace, &missing, &["the image `lab/missing` cannot be pulled: ErrImagePull"]);
    let huge = with(json!({"name": "app", "resources": {"requests": {"cpu": "64"}}}));
    let causes = ["the pod cannot be scheduled", "Insufficient cpu"];
    fails(&namespace, &format!("{huge} --node node-001"), &causes);
}
