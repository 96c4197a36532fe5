mod search;

use sandaudit_model::Resource;

use super::*;
use crate::{Change, Configuration, Fix, Ids};

fn deployment(spec: Value) -> PodSetup {
    PodSetup {
        kind: "Deployment".into(),
        name: "web".into(),
        namespace: "shop".into(),
        container: "app".into(),
        template_path: vec!["spec".into(), "template".into()],
        labels: [("app".into(), "web".into())].into(),
        spec,
    }
}

fn lax() -> PodSetup {
    deployment(serde_json::from_str(include_str!("tests/lax.json")).unwrap())
}

fn text(setup: &PodSetup, changes: &[Change]) -> String {
    let Fix::Override(text) = setup.fix(changes, None) else { unreachable!() };
    text
}

/// The patch of the pod spec alone.
fn patch_of(spec: &Value, changes: &[Change]) -> Value {
    let mut pod = Pod::new(spec, "app");
    changes.iter().for_each(|change| pod.make(change));
    patch::between(spec, &pod.into_spec()).unwrap_or_default()
}

fn scratch(path: &str) -> Change {
    Change::Scratch { path: path.into(), size: 256 << 20, runs_programs: false }
}

#[test]
fn every_change_makes_one_patch_with_no_secret_in_it() {
    let changes = [
        Change::NoNetwork,
        Change::OwnProcesses,
        Change::NoCapabilities,
        Change::NoDevices,
        Change::NoNewPrivileges,
        Change::DefaultProfiles,
        Change::Gvisor,
        Change::NoToken,
        Change::User(Ids::NOBODY),
        Change::Limit(Resource::Memory, 1 << 30),
        Change::Limit(Resource::Cpu, 1000),
        Change::ReadOnlyRoot,
        scratch("/tmp"),
        scratch("/cache"),
        Change::WorkIn("/work".into()),
        Change::Home("/tmp".into()),
        Change::Unset("TOKEN".into()),
        Change::Unset("FROM_A_SECRET".into()),
        Change::Unmount("/run/docker.sock".into()),
        Change::Unmount("/logs".into()),
        Change::Protect("/data".into()),
        Change::ProtectPart { source: "".into(), target: "/work/.git".into() },
        Change::CoverFolder("/root/.ssh".into()),
    ];
    let patch = text(&lax(), &changes);
    assert!(!patch.contains("hunter22"));
    assert_eq!(patch, include_str!("tests/lax.patch.yaml"));
}

#[test]
fn what_no_field_can_do_or_is_done_already_changes_nothing() {
    let spec = json!({
        "securityContext": {
            "runAsNonRoot": true,
            "seccompProfile": { "type": "Localhost", "localhostProfile": "tight.json" },
        },
        "containers": [{
            "name": "app",
            "securityContext": { "capabilities": { "drop": ["ALL"] } },
            "volumeMounts": [{ "name": "tmp", "mountPath": "/tmp" }],
        }],
        "volumes": [{ "name": "tmp", "emptyDir": { "medium": "Memory", "sizeLimit": "2Gi" } }],
    });
    let changes = [
        Change::NoNetwork,
        Change::OwnProcesses,
        Change::NoCapabilities,
        Change::NoDevices,
        Change::DefaultProfiles,
        Change::NeverRoot(7),
        Change::Limit(Resource::Processes, 256),
        Change::Limit(Resource::Swap, 1 << 30),
        scratch("/tmp"),
    ];
    assert_eq!(
        text(&deployment(spec), &changes),
        "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\n"
    );
}

#[test]
fn a_limit_is_never_loosened_and_never_below_the_request() {
    let limit = |own: Value, pods: Value| {
        let spec =
            json!({ "resources": pods, "containers": [{ "name": "app", "resources": own }] });
        let patch = patch_of(&spec, &[Change::Limit(Resource::Cpu, 1000)]);
        patch["containers"][0]["resources"]["limits"]["cpu"].clone()
    };
    let cpu = |side: &str, amount: Value| json!({ side: { "cpu": amount } });
    assert_eq!(limit(Value::Null, Value::Null), "1");
    assert_eq!(limit(cpu("limits", json!("1e3")), Value::Null), "1");
    assert_eq!(limit(cpu("limits", json!(0.25)), Value::Null), Value::Null);
    assert_eq!(limit(Value::Null, cpu("limits", json!("500m"))), Value::Null);
    assert_eq!(limit(cpu("requests", json!(2.5)), Value::Null), "2500m");
}

#[test]
fn lax_settings_of_the_pod_go_if_no_other_container_has_them() {
    let off = json!({ "type": "Unconfined" });
    let mut spec = json!({
        "securityContext": {
            "runAsUser": 0, "runAsGroup": 50, "seccompProfile": off, "appArmorProfile": off,
        },
        "containers": [{ "name": "app" }],
    });
    let changes = [Change::User(Ids::NOBODY), Change::DefaultProfiles];
    let default = json!({ "type": "RuntimeDefault" });
    let mut own = json!({ "runAsNonRoot": true, "runAsUser": 65534, "seccompProfile": default });
    assert_eq!(
        patch_of(&spec, &changes),
        json!({
            "securityContext": { "runAsUser": null, "seccompProfile": null, "appArmorProfile": null },
            "containers": [{ "name": "app", "securityContext": own }],
        })
    );
    spec["initContainers"] = json!([{ "name": "setup" }]);
    own["appArmorProfile"] = default;
    assert_eq!(
        patch_of(&spec, &changes),
        json!({ "containers": [{ "name": "app", "securityContext": own }] })
    );
}

#[test]
fn the_patch_goes_where_the_kind_keeps_its_template() {
    let of = |kind: &str, path: &[&str]| {
        let template_path = path.iter().map(|key| key.to_string()).collect();
        text(&PodSetup { kind: kind.into(), template_path, ..lax() }, &[Change::Gvisor])
    };
    assert_eq!(
        of("Pod", &[]),
        "apiVersion: v1\nkind: Pod\nmetadata:\n  name: web\nspec:\n  runtimeClassName: gvisor\n"
    );
    let nightly = of("CronJob", &["spec", "jobTemplate", "spec", "template"]);
    assert!(nightly.starts_with("apiVersion: batch/v1\n"));
    assert!(
        nightly.contains("\nspec:\n  jobTemplate:\n    spec:\n      template:\n        spec:\n")
    );
}

#[test]
fn no_network_policy_selects_a_whole_namespace() {
    assert!(lax().network_policy().unwrap().contains("    matchLabels:\n      app: web\n"));
    assert_eq!(PodSetup { labels: BTreeMap::new(), ..lax() }.network_policy(), None);
}
