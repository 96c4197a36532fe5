use super::*;
use crate::backends::k8s::arguments::Arguments;

fn template(spec: Value) -> Template {
    let annotations = json!({format!("{APPARMOR}proxy"): "unconfined", format!("{APPARMOR}app"): "localhost/own", "k8s.ovn.org/pod-networks": "{}"});
    let metadata =
        json!({"labels": {"app": "web"}, "annotations": annotations, "finalizers": ["a/b"]});
    let job = json!({
        "apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "run"},
        "spec": {"template": {"metadata": metadata, "spec": spec}},
    });
    let arguments = Arguments::parse(&["job/run".into()]).unwrap();
    Template::of(&WorkloadView::of(&job, Vec::new(), &arguments).unwrap())
}

fn pod(template: &Template, is_behind_entrypoint: bool) -> Value {
    template.pod(&PodOptions {
        name: "copy",
        run: "run",
        node: Some("n1"),
        architecture: "amd64",
        lifetime: Duration::from_secs(9),
        words: &["echo".into(), "$(HOME)".into()],
        is_behind_entrypoint,
    })
}

#[test]
fn the_copy_is_confined_alike_and_does_none_of_the_work() {
    let template = template(json!({
        "serviceAccountName": "robot", "runtimeClassName": "gvisor", "priorityClassName": "high",
        "securityContext": {"runAsUser": 7},
        "initContainers": [{"name": "migrate"}, {"name": "logs", "restartPolicy": "Always"}],
        "containers": [
            {
                "name": "app", "command": ["serve"], "args": ["--now"],
                "securityContext": {"readOnlyRootFilesystem": true},
                "lifecycle": {"preStop": {"exec": {"command": ["drain"]}}},
                "ports": [{"containerPort": 80, "hostPort": 80}],
                "volumeMounts": [{"name": "data", "mountPath": "/data"}],
            },
            {"name": "proxy"},
        ],
        "volumes": [{"name": "data", "emptyDir": {}}, {"name": "keys", "secret": {}}],
    }));
    let expected = [
        "the init container `migrate`",
        "the sidecar `logs`",
        "the container `proxy`",
        "its lifecycle hooks",
        "its ports on the node",
        "its priority",
    ];
    let template = template.without_priority().unwrap();
    assert_eq!(template.left_out, expected);
    let pod = pod(&template, true);
    let spec = &pod["spec"];
    let container = json!({
        "name": "app", "command": ["echo", "$$(HOME)"],
        "securityContext": {"readOnlyRootFilesystem": true},
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    });
    assert_eq!((&spec["containers"], &spec["initContainers"]), (&json!([container]), &Value::Null));
    assert_eq!(spec["volumes"], json!([{"name": "data", "emptyDir": {}}]));
    assert_eq!([&spec["serviceAccountName"], &spec["runtimeClassName"]], ["robot", "gvisor"]);
    assert_eq!([&spec["securityContext"]["runAsUser"], &spec["activeDeadlineSeconds"]], [7, 9]);
    assert_eq!(spec["readinessGates"][0]["conditionType"], GATE);
    let metadata = &pod["metadata"];
    assert_eq!([&metadata["labels"]["app"], &metadata["labels"]["job-name"]], ["web", "run"]);
    assert_eq!(metadata["annotations"], json!({format!("{APPARMOR}app"): "localhost/own"}));
    assert_eq!(metadata["finalizers"], Value::Null);
}

#[test]
fn the_entrypoint_runs_only_if_asked_for() {
    let template = template(json!({"containers": [{"name": "app", "args": ["work"]}]}));
    let has =
        |is_behind, key| pod(&template, is_behind)["spec"]["containers"][0].get(key).is_some();
    assert!(has(false, "command") && !has(false, "args"));
    assert!(has(true, "args") && !has(true, "command"));
}

#[test]
fn a_node_is_added_to_each_of_the_pods_own_terms() {
    let term = |value| json!({"matchExpressions": [{"key": ARCHITECTURE, "operator": "In", "values": [value]}]});
    let affinity =
        json!({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term("arm64"), term("amd64")]}}});
    let template = template(json!({"containers": [{"name": "app"}], "affinity": affinity}));
    assert_eq!(template.architectures(), ["arm64", "amd64"]);
    let pod = pod(&template, false);
    let terms: Vec<_> =
        items(&pod["spec"]["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]).collect();
    let is_pinned = |term: &&Value| {
        term["matchFields"][0]["values"][0] == "n1" && is_set(&term["matchExpressions"])
    };
    assert!(terms.len() == 2 && terms.iter().all(is_pinned));
}

#[test]
fn the_copy_leaves_a_claims_files_and_a_running_pods_address_alone() {
    let template =
        template(json!({"containers": [{"name": "app"}], "securityContext": {"fsGroup": 7}}));
    let pod = pod(&template, false);
    assert_eq!(pod["spec"]["securityContext"]["fsGroupChangePolicy"], "OnRootMismatch");
    assert!(pod["metadata"]["annotations"].get("k8s.ovn.org/pod-networks").is_none());
}

#[test]
fn fields_of_the_wrong_type_are_no_panic() {
    let odd = json!({"containers": [{"name": "app", "resources": 1}], "affinity": "x", "nodeSelector": [], "volumes": 3});
    let template = template(odd);
    assert_eq!(pod(&template, false)["spec"]["nodeSelector"][ARCHITECTURE], "amd64");
    assert_eq!(template.helper_container("a", &[])["resources"], 1);
}
