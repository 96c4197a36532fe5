//! One audit on each node.

use sandaudit_model::Status;
use sandaudit_report::{Conclusion, Fleet};
use serde_json::Value;

use super::{FIXTURES, Namespace, QUICK};

fn columns(fleet: &Fleet) -> Vec<String> {
    fleet.groups.iter().map(|group| group.nodes.join(" ")).collect()
}

fn most_at_once(changes: &[Value]) -> i32 {
    let count = |pods: &mut i32, change: &Value| {
        *pods += i32::from(change["type"] == "ADDED") - i32::from(change["type"] == "DELETED");
        Some(*pods)
    };
    changes.iter().scan(0, count).max().unwrap()
}

#[test]
fn like_nodes_fold_and_the_odd_ones_stand_out_with_kubernetes() {
    let namespace = Namespace::new("fleet");
    let pod = format!("{FIXTURES}/pod.yaml");
    let flags = format!("{QUICK} --all-nodes --parallel 2 --timeout 15");
    let (run, changes) = namespace.watching_pods(|| namespace.audit(&flags, &pod));
    let audited = run.audited();
    let fleet = audited.report.fleet.as_ref().unwrap();
    assert_eq!(columns(fleet), ["node-001 node-004 node-005 node-006", "node-003"], "{fleet:#?}");
    let statuses = fleet.groups.iter().map(|it| it.cell("network.http").unwrap().status);
    assert_eq!(statuses.collect::<Vec<_>>(), [Status::Denied, Status::Accessed]);
    audited.assert("network.http", "accessed");
    assert_eq!(audited.exit, 1);
    assert_eq!(fleet.unaudited_count(), 1);
    assert_eq!(fleet.unaudited[0].nodes, ["node-002"]);
    assert!(fleet.unaudited[0].cause.contains("did not start in 15 s"), "{fleet:#?}");
    assert_eq!(most_at_once(&changes), 2);
    namespace.assert_clean();
}

#[test]
fn a_selection_passes_only_if_each_node_was_audited_with_kubernetes() {
    let namespace = Namespace::new("selection");
    let select = |selector: &str| {
        let flags = format!("{QUICK} --timeout 15 --node-selector {selector}");
        namespace.audit(&flags, &format!("{FIXTURES}/pod.yaml"))
    };
    for (selector, exit, verdict) in
        [("pool=b,!simulation/fault", 0, Conclusion::Pass), ("pool=b", 3, Conclusion::Inconclusive)]
    {
        let audited = select(selector).audited();
        assert_eq!(columns(audited.report.fleet.as_ref().unwrap()), ["node-004 node-006"]);
        assert_eq!((audited.exit, audited.report.verdict), (exit, verdict));
    }
    select("pool=c").assert_fails(2, "no node matches `pool=c`");
    namespace.assert_clean();
}
