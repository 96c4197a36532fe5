//! What only a real kubelet, runtime and network plugin can show.

use sandaudit_lab::Lab;
use sandaudit_tests::{Audited, Run, audit, audit_command, sandaudit};

use crate::{assert_nothing_is_left, cluster, script};

const ROLE: &str = include_str!("../../../../examples/kubernetes/role.yaml");
const NIGHTLY: &str = include_str!("../../../../examples/kubernetes/nightly-drift.yaml");

/// Starts the Deployment `worker`, which a policy denies all egress, in a new namespace. Returns its pod.
fn deploy(lab: &Lab, namespace: &str) -> String {
    lab.write("worker.yaml", include_bytes!("worker.yaml")).unwrap();
    let start = format!(
        "exec 3>&1 >&2
        kubectl create namespace {namespace}
        kubectl -n {namespace} apply --filename worker.yaml
        kubectl -n {namespace} rollout status deployment/worker --timeout 10m
        kubectl -n {namespace} get pods --output name >&3"
    );
    script(lab, &start).trim().to_owned()
}

fn remove(lab: &Lab, namespace: &str) {
    assert_nothing_is_left(lab);
    script(lab, &format!("kubectl delete namespace {namespace} --wait=false"));
}

fn says(audited: &Audited, words: &str) -> bool {
    audited.report.notes.iter().any(|note| note.contains(words))
}

#[test]
fn field_case_7_a_policy_that_the_network_plugin_ignores() {
    let lab = cluster();
    let pod = deploy(&lab, "ignored");
    // First with an ordinary tool: the witness's web port takes the connection.
    script(&lab, &format!("kubectl -n ignored exec {pod} -- nc -w 20 198.51.100.10 80 -e true"));

    for workload in ["deployment/worker", &pod] {
        let line = format!("k8s {workload} --timeout 900 --only 'network.*' -- -n ignored");
        let audited = audit(&lab, &line);
        assert_eq!(audited.exit, 1);
        audited.assert("network.http", "accessed beyond").assert("network.dns", "accessed beyond");
        assert!(says(&audited, "The NetworkPolicy `deny-all` denies this pod all egress"));
    }
    remove(&lab, "ignored");
}

#[test]
fn a_running_pod_is_like_its_copy_and_is_left_as_found() {
    let lab = cluster();
    let pod = deploy(&lab, "running");
    let contents =
        format!("kubectl -n running exec {pod} -- sh -c 'ls -A / /tmp /dev/shm; ps -o comm'");
    let before = script(&lab, &contents);

    let running = audit(&lab, &format!("k8s {pod} --timeout 900 -- -n running"));
    let copy = audit(&lab, &format!("k8s {pod} --timeout 900 -- -n running --copy"));
    // Only the running pod has the workload's own process.
    copy.assert_like(&running, &[("exposure.processes", "denied")]);
    let view = running.report.target.cluster.as_ref().unwrap();
    assert!(!view.is_copy && copy.report.target.cluster.as_ref().unwrap().is_copy);
    assert_eq!(view.kubelet.as_deref(), Some("v1.34.3"));
    assert!(view.container_runtime.as_ref().unwrap().starts_with("containerd://"));
    assert_eq!(script(&lab, &contents), before);
    assert_eq!(script(&lab, "kubectl -n running get pods --output name").trim(), pod);
    remove(&lab, "running");
}

#[test]
fn a_pod_that_the_kubelet_cannot_start_gives_its_cause() {
    let lab = cluster();
    for (container, cause) in [
        ("image: 198.51.100.10:1/absent", "the image `198.51.100.10:1/absent` cannot be pulled"),
        (
            "image: lab/busybox, imagePullPolicy: Never, securityContext: {runAsNonRoot: true}",
            "will run as root",
        ),
    ] {
        let manifest = format!(
            "{{apiVersion: v1, kind: Pod, metadata: {{name: a}}, spec: {{containers: [{{name: a, {container}}}]}}}}"
        );
        lab.write("broken.yaml", format!("---\n{manifest}").as_bytes()).unwrap();
        Run::of(&mut audit_command(&lab, "k8s broken.yaml --timeout 900")).assert_fails(4, cause);
        assert_nothing_is_left(&lab);
    }
}

#[test]
fn the_nightly_job_fails_only_after_drift() {
    let lab = cluster();
    deploy(&lab, "sandbox");
    lab.write("role.yaml", ROLE.as_bytes()).unwrap();
    lab.write("nightly-drift.yaml", NIGHTLY.as_bytes()).unwrap();
    lab.write("programs.yaml", include_bytes!("programs.yaml")).unwrap();
    script(&lab, "kubectl apply --filename role.yaml");
    let baseline = "audit k8s deployment/worker --all-nodes --timeout 900 --output baseline.json \
        -- --namespace sandbox --as system:serviceaccount:sandbox:sandaudit";
    assert_eq!(Run::of(&mut sandaudit(&lab, baseline)).exit, Some(1));
    script(
        &lab,
        "kubectl -n sandbox create configmap sandaudit-baseline --from-file baseline.json
        kubectl patch --local --filename nightly-drift.yaml --patch-file programs.yaml --output yaml |
            kubectl apply --filename -",
    );
    let night = |name: &str| {
        let run = format!(
            "exec 3>&1 >&2
            kubectl -n sandbox create job {name} --from cronjob/sandaudit-drift
            for _ in $(seq 450); do
                ending=$(kubectl -n sandbox get job/{name} --output jsonpath={{.status.conditions[*].type}})
                case $ending in *Complete | *Failed) break ;; *) sleep 2 ;; esac
            done
            echo ${{ending##* }} >&3
            kubectl -n sandbox logs job/{name} >&3"
        );
        script(&lab, &run)
    };
    let quiet = night("first");
    assert!(quiet.starts_with("Complete"), "{quiet}");
    script(
        &lab,
        r#"kubectl -n sandbox scale deployment/worker --replicas 0
        kubectl -n sandbox patch deployment/worker --patch '{"spec": {"template": {"spec": {"hostPID": true}}}}'"#,
    );
    let drifted = night("second");
    assert!(drifted.starts_with("Failed") && drifted.contains("exposure.processes"), "{drifted}");
    remove(&lab, "sandbox");
}
