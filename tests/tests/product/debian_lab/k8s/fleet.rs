//! One audit on each node.

use sandaudit_lab::world::WITNESS_V4;
use sandaudit_model::Status;
use sandaudit_report::{Conclusion, Fleet};
use sandaudit_tests::{Run, readme, sandaudit};
use serde_json::Value;

use super::{FIXTURES, Namespace, QUICK};

fn select(namespace: &Namespace, selector_and_flags: &str) -> Run {
    let flags = format!("{QUICK} --node-selector {selector_and_flags}");
    namespace.audit(&flags, &format!("{FIXTURES}/pod.yaml"))
}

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
fn like_nodes_fold_and_the_odd_one_stands_out_with_kubernetes() {
    let namespace = Namespace::new("fleet");
    let (run, changes) =
        namespace.watching_pods(|| select(&namespace, "simulation/fault!=dead --parallel 2"));
    let audited = run.audited();
    let fleet = audited.report.fleet.as_ref().unwrap();
    assert_eq!(columns(fleet), ["node-001 node-004 node-005 node-006", "node-003"], "{fleet:#?}");
    let cells = fleet.groups.iter().map(|it| (it.cell("network.http").unwrap().status, it.verdict));
    let expected = [(Status::Denied, Conclusion::Pass), (Status::Accessed, Conclusion::Fail)];
    assert_eq!(cells.collect::<Vec<_>>(), expected);
    audited.assert("network.http", "accessed");
    assert_eq!(audited.exit, 1);
    assert_eq!(most_at_once(&changes), 2);
    select(&namespace, "pool=c").assert_fails(2, "no node matches `pool=c`");
    namespace.assert_clean();
}

#[test]
fn a_dead_node_is_listed_and_keeps_a_fleet_from_passing_with_kubernetes() {
    let namespace = Namespace::new("dead");
    let audited = select(&namespace, "pool=b --timeout 30").audited();
    let fleet = audited.report.fleet.as_ref().unwrap();
    assert_eq!(columns(fleet), ["node-004 node-006"], "{fleet:#?}");
    assert_eq!(fleet.groups[0].verdict, Conclusion::Pass);
    assert_eq!((audited.exit, audited.report.verdict), (3, Conclusion::Inconclusive));
    assert_eq!(fleet.unaudited_count(), 1);
    assert_eq!(fleet.unaudited[0].nodes, ["node-002"]);
    assert!(fleet.unaudited[0].cause.contains("did not start in 30 s"), "{fleet:#?}");
    namespace.assert_clean();
}

#[test]
fn the_readmes_command_audits_a_deployment_with_kubernetes() {
    let namespace = Namespace::new("readme");
    let printed = namespace.sh(&format!(
        "grep -v simulation/hold {FIXTURES}/worker.yaml | kubectl apply -f -
        cp ~/.kube/config /srv/readme.config; export KUBECONFIG=/srv/readme.config
        command kubectl config set-context --current --namespace readme
        {} || echo exit $?",
        readme::command("sandaudit audit k8s")
    ));
    assert!(printed.contains("node-001") && printed.ends_with("exit 1\n"), "{printed}");
    namespace.assert_clean();
}

#[test]
fn a_batch_of_manifests_is_one_pod_for_each_with_kubernetes() {
    let namespace = Namespace::new("batch");
    namespace.sh(&format!(
        "mkdir /srv/batch; cd /srv/batch
        for n in 1 3 4; do
            {{ cat {FIXTURES}/pod.yaml; echo \"  nodeSelector: {{kubernetes.io/hostname: node-00$n}}\"; }} >$n.yaml
        done
        echo 'kind: Nothing' >5.yaml; ls /srv/batch/*.yaml >/srv/batch/list"
    ));
    let line = format!(
        "batch k8s --format json --witness {WITNESS_V4} {QUICK} --each /srv/batch/list -n batch {{}}"
    );
    let (run, changes) = namespace.watching_pods(|| Run::of(&mut sandaudit(&namespace.lab, &line)));
    let audited = run.audited();
    let entries = audited.report.batch();
    let verdicts =
        Vec::from_iter(entries.iter().map(|it| (&it.name["/srv/batch/".len()..], it.verdict)));
    let expected = [
        ("3.yaml", Conclusion::Fail),
        ("5.yaml", Conclusion::Inconclusive),
        ("1.yaml", Conclusion::Pass),
        ("4.yaml", Conclusion::Pass),
    ];
    assert_eq!((audited.exit, verdicts), (1, expected.to_vec()), "{entries:#?}");
    assert_eq!(entries[0].identity.as_ref().unwrap().image.as_deref(), Some("lab/empty"));
    assert_eq!(entries[2].identity, entries[3].identity);
    assert_eq!(changes.iter().filter(|change| change["type"] == "ADDED").count(), 3);
    namespace.assert_clean();
}
