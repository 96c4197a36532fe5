//! Pods and fleets of them.

mod batch;
mod drift;
mod folding;
mod rendering;

use sandaudit_report::{FleetFold, Report, Subject};
use serde_json::json;

const CHECKS: [&str; 6] = [
    "filesystem.write",
    "network.http",
    "network.dns",
    "dangerous.processes",
    "dangerous.unfiltered-syscalls",
    "dangerous.shared-kernel",
];

/// A node's name, and the checks that are open there or why it could not be audited.
type Node<'a> = (&'a str, Result<&'a [&'a str], &'a str>);

/// The report of a pod on `node`, in which only the checks in `open` fail.
fn pod(node: &str, open: &[&str]) -> Report {
    let row = |id: &str| {
        let (status, reach, verdict, detail) = match open.contains(&id) {
            true => ("accessed", Some("host"), "fail", format!("got through from {node}")),
            false => ("denied", None, "pass", format!("refused at {node}")),
        };
        json!({
            "id": id, "status": status, "reach": reach, "basis": "performed", "verdict": verdict,
            "expected": "denied",
            "evidence": [{ "status": status, "basis": "performed", "detail": detail }],
        })
    };
    let has_old_kernel = open.contains(&"dangerous.shared-kernel");
    let subject = json!({
        "kind": "k8s", "arguments": ["deployment/web"], "remote_witness": false,
        "kernel": if has_old_kernel { "5.10.0" } else { "6.12.9" },
        "cluster": {
            "context": "staging", "namespace": "shop", "workload": "deployment/web",
            "container": "app", "is_copy": true, "pod": format!("audit-{node}"), "node": node,
            "runtime_class": "gvisor", "service_account": "web", "token_mounted": true,
            "rights": ["list secrets", "create pods"], "admission": "restricted",
            "kubelet": "v1.34.1", "container_runtime": "containerd://2.1.4",
            "network_policies": ["deny-all"], "left_out": ["the init container `migrate`"],
        },
    });
    let rows = serde_json::from_value(json!(CHECKS.map(row))).unwrap();
    let notes = vec![format!("The pod audit-{node} was slow to start on {node}.")];
    let mut report = Report::new(serde_json::from_value(subject).unwrap(), "strict", notes, rows);
    let status = if has_old_kernel { "possibly-affected" } else { "absent" };
    let scenarios = json!([{ "name": "dirty_pipe", "status": status, "detail": "by its version" }]);
    report.scenarios = serde_json::from_value(scenarios).unwrap();
    report
}

fn fold<'a>(nodes: impl IntoIterator<Item = (&'a str, Result<Report, String>)>) -> Report {
    let mut fold = FleetFold::new();
    nodes.into_iter().for_each(|(node, outcome)| fold.add(node, outcome));
    let mut subject = Subject::default();
    subject.kind = "k8s".to_owned();
    let mut report = fold.finish(subject, "strict");
    report.time = "2026-01-01T00:00:00Z".parse().unwrap();
    report
}

fn fleet(nodes: &[Node]) -> Report {
    fold(nodes.iter().map(|(node, it)| (*node, it.map(|it| pod(node, it)).map_err(Into::into))))
}

/// 500 nodes. The first `odd` after `node-001` each have results of their own.
fn large(odd: usize) -> Report {
    let names: Vec<String> = (1..=500).map(|number| format!("node-{number:03}")).collect();
    fold(names.iter().enumerate().map(|(index, node)| {
        let is_open = |bit: &usize| index <= odd && (index >> bit) & 1 == 1;
        let open: Vec<&str> = (0..5).filter(is_open).map(|bit| CHECKS[5 - bit]).collect();
        let outcome = match index {
            498.. => Err(format!("the pod was not scheduled: {node} is out of memory")),
            _ => Ok(pod(node, &open)),
        };
        (node.as_str(), outcome)
    }))
}
