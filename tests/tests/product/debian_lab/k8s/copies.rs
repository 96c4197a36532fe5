//! A new pod is confined like the workload's, and takes no part in its work.

use sandaudit_tests::Run;
use serde_json::{Value, json};

use super::{FIXTURES, Namespace, QUICK};

const SECRET: &str = "InventedManifestTokenThatOpensNothing008";
const OURS: &str = "pods --selector sandaudit/run";

/// Each of the Service's pods, and whether it gets traffic.
fn endpoints(namespace: &Namespace) -> Vec<(Value, Value)> {
    let slices = namespace.list("endpointslices");
    let all = slices.iter().flat_map(|it| it["endpoints"].as_array()).flatten();
    all.map(|it| (it["targetRef"]["name"].clone(), it["conditions"]["ready"].clone())).collect()
}

#[test]
fn a_copy_is_confined_alike_and_does_no_work_with_kubernetes() {
    let namespace = Namespace::new("copies");
    let manifest = format!("{FIXTURES}/worker.yaml");
    namespace.kubectl("label namespace copies pod-security.kubernetes.io/enforce=restricted");
    namespace.kubectl(&format!("apply --filename {manifest}"));
    namespace.kubectl("rollout status deployment/worker --timeout 120s");
    let theirs = namespace.list("pods").remove(0);
    let their_name = theirs["metadata"]["name"].as_str().unwrap();

    // A copy of the pod itself has every label that the ReplicaSet selects, even the hash.
    let of_pod = format!("{their_name} --copy");
    for (arguments, flags) in [(&manifest, ""), (&of_pod, QUICK)] {
        let ((run, ours), changes) = namespace.watching_pods(|| {
            let audit = namespace.start_audit(flags, arguments);
            namespace.await_that(&format!("kubectl get {OURS} | grep -q Running"));
            let ours = namespace.list(OURS).remove(0);
            let name = &ours["metadata"]["name"];
            namespace.await_that(&format!("kubectl get endpointslices -o json | grep -q {name}"));
            let endpoints = endpoints(&namespace);
            assert!(endpoints.contains(&(name.clone(), json!(false))));
            assert!(endpoints.contains(&(json!(their_name), json!(true))));
            namespace.kubectl(&format!("annotate {OURS} simulation/hold-"));
            (Run::finish(audit), ours)
        });
        // So nothing of the user's was made, changed or deleted, and nothing adopted the copy.
        assert!(!changes.is_empty());
        for metadata in changes.iter().map(|change| &change["object"]["metadata"]) {
            assert_eq!(metadata["name"], ours["metadata"]["name"]);
            let owners = metadata["ownerReferences"].as_array().unwrap();
            assert_eq!(owners.iter().map(|it| &it["kind"]).collect::<Vec<_>>(), ["ConfigMap"]);
        }
        for (key, value) in theirs["metadata"]["labels"].as_object().unwrap() {
            let is_in_source = key != "pod-template-hash" || *arguments == of_pod;
            assert_eq!(ours["metadata"]["labels"].get(key), is_in_source.then_some(value));
        }
        for kept in ["/securityContext", "/serviceAccountName", "/containers/0/securityContext"] {
            assert_eq!(ours["spec"].pointer(kept).unwrap(), theirs["spec"].pointer(kept).unwrap());
        }
        let names = |key: &str| -> Vec<&Value> {
            ours["spec"][key].as_array().unwrap().iter().map(|it| &it["name"]).collect()
        };
        assert_eq!(names("initContainers"), ["sandaudit-unpack"]);
        assert_eq!(names("containers"), ["app"]);
        assert_eq!(ours["spec"]["containers"][0].get("lifecycle"), None);

        run.assert_hides(SECRET);
        let audited = run.audited();
        let view = audited.report.target.cluster.as_ref().unwrap();
        assert_eq!(view.admission.as_deref(), Some("restricted"));
        let left_out =
            ["the init container `migrate`", "the container `shipper`", "its lifecycle hooks"];
        assert_eq!(view.left_out[..3], left_out);
        if *arguments == manifest {
            assert!(view.left_out[3].contains("serviceaccount/worker, service/worker"));
            assert!(audited.report.to_json().contains("API_TOKEN"), "the probe saw no secret");
        }
        namespace.assert_clean();
    }

    namespace.kubectl(r#"patch service worker -p '{"spec": {"publishNotReadyAddresses": true}}'"#);
    let (run, changes) = namespace.watching_pods(|| namespace.audit(QUICK, &manifest));
    run.assert_fails(4, "the Service `worker` has publishNotReadyAddresses");
    assert_eq!(changes, [Value::Null; 0]);
    namespace.assert_clean();
}

#[test]
fn a_refusal_does_not_quote_a_secret_with_kubernetes() {
    let namespace = Namespace::new("secrets");
    let variable = json!({"name": "API_TOKEN", "value": SECRET});
    // The API server repeats a value that it finds wrong.
    let container = json!({"name": "app", "env": [variable], "imagePullPolicy": SECRET});
    let run = namespace.audit(QUICK, &namespace.pod(json!({"spec": {"containers": [container]}})));
    run.assert_fails(2, "imagePullPolicy");
    run.assert_hides(SECRET);
}
