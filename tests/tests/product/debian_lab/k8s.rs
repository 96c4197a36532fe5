//! The `k8s` target against a real control plane, whose nodes are simulated.

mod copies;
mod endings;
mod fleet;
mod refusals;
mod rights;
mod watches;

use std::{
    process::{Child, Stdio},
    sync::{Arc, Mutex, PoisonError, Weak},
};

use sandaudit_lab::{Fault, Lab, programs};
use sandaudit_tests::{Run, audit_command, debian_lab};
use serde_json::{Value, json};

const NODES: usize = 6;
const FAULTS: [(usize, Fault); 2] = [(2, Fault::Dead), (3, Fault::Open)];
const FIXTURES: &str = "/srv/k8s";
const EXAMPLES: &str = "/srv/examples";
const QUICK: &str = "--only network.http";

/// One test's part of a cluster that lasts for as long as any test has a part.
struct Namespace {
    lab: Arc<Lab>,
    name: &'static str,
}

impl Namespace {
    fn new(name: &'static str) -> Self {
        let this = Self { lab: shared_lab(), name };
        this.kubectl(&format!("create namespace {name}"));
        this.kubectl("wait --for=create --timeout=120s serviceaccount/default");
        this
    }

    /// In the script, `kubectl` is for this namespace.
    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let kubectl = format!("kubectl() {{ command kubectl --namespace {} \"$@\"; }}", self.name);
        self.lab.sh(&format!("{kubectl}; {script}")).unwrap()
    }

    #[track_caller]
    fn kubectl(&self, line: &str) -> String {
        self.sh(&format!("kubectl {line}"))
    }

    fn list(&self, what: &str) -> Vec<Value> {
        let list: Value =
            serde_json::from_str(&self.kubectl(&format!("get {what} -o json"))).unwrap();
        list["items"].as_array().unwrap().clone()
    }

    #[track_caller]
    fn await_that(&self, condition: &str) {
        let give_up = "[ $(date +%s) -lt $end ] || { kubectl get all,configmaps >&2; exit 1; }";
        self.sh(&format!(
            "end=$(($(date +%s) + 120)); until {{ {condition}; }} 2>/dev/null; do {give_up}; sleep 0.5; done"
        ));
    }

    /// The arguments for `pod.yaml` on a sound node, with a patch.
    fn pod(&self, mut patch: Value) -> String {
        if patch["spec"]["nodeSelector"].is_null() {
            patch["spec"]["nodeSelector"] = json!({"kubernetes.io/hostname": "node-001"});
        }
        let file = format!("/srv/{}.patch", self.name);
        self.lab.write(&file, patch.to_string()).unwrap();
        format!("{FIXTURES}/pod.yaml --patch {file}")
    }

    fn audit(&self, flags: &str, arguments: &str) -> Run {
        Run::of(&mut audit_command(&self.lab, &self.line(flags, arguments)))
    }

    fn start_audit(&self, flags: &str, arguments: &str) -> Child {
        let mut command = audit_command(&self.lab, &self.line(flags, arguments));
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    fn line(&self, flags: &str, arguments: &str) -> String {
        format!("k8s {flags} -- -n {} {arguments}", self.name)
    }

    /// The kinds of the objects that audits have made, and that are still there.
    fn leftovers(&self) -> Vec<String> {
        let objects = self.list("pods,configmaps,jobs --selector sandaudit/run");
        let mut kinds: Vec<String> =
            objects.iter().map(|it| it["kind"].as_str().unwrap().to_owned()).collect();
        kinds.dedup();
        kinds
    }

    #[track_caller]
    fn assert_clean(&self) {
        assert_eq!(self.leftovers(), [""; 0]);
    }

    /// What `work` returns, and every change to the pods meanwhile.
    fn watching_pods<T>(&self, work: impl FnOnce() -> T) -> (T, Vec<Value>) {
        let path = format!("/api/v1/namespaces/{}/pods", self.name);
        let list: Value =
            serde_json::from_str(&self.kubectl(&format!("get --raw {path}"))).unwrap();
        let since = list["metadata"]["resourceVersion"].as_str().unwrap();
        let result = work();
        let changes = self.kubectl(&format!(
            "get --raw '{path}?watch=true&resourceVersion={since}&timeoutSeconds=2'"
        ));
        (result, changes.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
    }
}

fn shared_lab() -> Arc<Lab> {
    static SHARED: Mutex<Weak<Lab>> = Mutex::new(Weak::new());
    let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
    shared.upgrade().unwrap_or_else(|| {
        let mut lab = debian_lab();
        lab.simulate_nodes(NODES, &FAULTS).unwrap();
        for (source, folder) in
            [("tests/fixtures/k8s", FIXTURES), ("examples/kubernetes", EXAMPLES)]
        {
            lab.copy_in(&programs::workspace().join(source), folder).unwrap();
        }
        let lab = Arc::new(lab);
        *shared = Arc::downgrade(&lab);
        lab
    })
}
