use sandaudit_model::{Reach, Status, Verdict};
use sandaudit_report::{Conclusion, Report};

use super::{Node, fleet, fold, large, pod};

const MIXED: [Node; 7] = [
    ("a", Ok(&[])),
    ("b", Ok(&["network.http", "dangerous.shared-kernel"])),
    ("c", Ok(&[])),
    ("d", Err("no room on d")),
    ("e", Ok(&["network.http"])),
    ("f", Err("no room on f")),
    ("g", Ok(&[])),
];

#[test]
fn the_order_of_arrival_does_not_matter() {
    let expected = fleet(&MIXED);
    for step in 1..7 {
        for start in 0..7 {
            let order: Vec<Node> = (0..7).map(|at| MIXED[(start + at * step) % 7]).collect();
            assert_eq!(fleet(&order), expected);
        }
    }
}

#[test]
fn like_nodes_fold_and_the_worst_result_says_where_it_is() {
    let report = fleet(&MIXED);
    let fleet = report.fleet.as_ref().unwrap();
    let nodes: Vec<String> = fleet.groups.iter().map(|group| group.nodes.concat()).collect();
    assert_eq!(nodes, ["acg", "b", "e"]);
    let ids: Vec<&str> = fleet.groups[0].cells.iter().map(|cell| cell.id.as_str()).collect();
    assert_eq!(ids, ["network.http", "dangerous.shared-kernel"]);
    assert_eq!(fleet.groups[2].cells[0].detail, "got through from e");
    assert_eq!(fleet.groups[1].kernels, ["5.10.0"]);
    assert_eq!(report.verdict, Conclusion::Fail);
    assert_eq!(report.row("network.http").unwrap().explanation(), "got through from b, on b, e");
    assert_eq!(report.scenarios[0].detail, "by its version, on b");
    assert!(report.scenarios[0].is_flagged());
    assert_eq!(fleet.unaudited.len(), 1);
    assert_eq!(fleet.unaudited[0].cause, "no room on NODE");
    assert_eq!(fleet.unaudited[0].nodes, ["d", "f"]);
    assert_eq!(report.notes, ["The pod POD was slow to start on NODE."]);
    let view = report.target.cluster.unwrap();
    assert_eq!((report.target.kernel, view.pod, view.node), (None, None, None));
    assert_eq!(view.kubelet.as_deref(), Some("v1.34.1"));
}

#[test]
fn only_a_whole_fleet_passes() {
    assert_eq!(fleet(&[("a", Ok(&[])), ("b", Ok(&[]))]).verdict, Conclusion::Pass);
    for nodes in [&[("a", Ok(&[][..])), ("b", Err("down"))][..], &[("b", Err("down"))], &[]] {
        let theirs = fleet(nodes);
        assert_eq!(theirs.verdict, Conclusion::Inconclusive);
        // As an audit through ssh rebuilds it.
        let ours = Report::new(theirs.target, "strict", theirs.notes, theirs.results);
        assert_eq!(ours.with_fleet(theirs.fleet).verdict, Conclusion::Inconclusive);
    }
}

#[test]
fn a_check_that_one_node_lacks_does_not_pass() {
    let mut partial = pod("b", &[]);
    partial.results.remove(1);
    let report = fold([("a", Ok(pod("a", &[]))), ("b", Ok(partial))]);
    assert_eq!(report.verdict, Conclusion::Inconclusive);
    assert_eq!(report.row("network.http").unwrap().explanation(), "not run, on b");
}

#[test]
fn the_furthest_reach_is_the_worst_but_a_violation_is_worse_than_a_waiver() {
    let worst = |verdict| {
        let mut far = pod("b", &["network.http"]);
        (far.results[1].reach, far.results[1].verdict) = (Some(Reach::Beyond), verdict);
        let row = &fold([("a", Ok(pod("a", &["network.http"]))), ("b", Ok(far))]).results[1];
        (row.status, row.reach)
    };
    assert_eq!(worst(Verdict::Fail), (Status::Accessed, Some(Reach::Beyond)));
    assert_eq!(worst(Verdict::Waived), (Status::Accessed, Some(Reach::Host)));
}

#[test]
fn a_node_costs_little_more_than_its_name_and_notes_are_bounded() {
    let names: Vec<String> = (0..5000).map(|number| format!("node-{number:04}")).collect();
    let report = fold(names.iter().zip(0..).map(|(node, number)| {
        let mut report = pod(node, &[]);
        report.notes.push(format!("Try {number} was cut short."));
        (node.as_str(), Ok(report))
    }));
    assert_eq!(report.notes.len(), 21);
    assert_eq!(report.notes[1], "On node-0000: Try 0 was cut short.");
    assert!(report.to_json().len() < 5000 * 30);
}

#[test]
fn a_saved_fleet_opens_as_it_was() {
    let saved = include_str!("../../../../../tests/fixtures/report-1-fleet.json");
    let fleet = Report::from_json(saved).unwrap().fleet.unwrap();
    assert_eq!((fleet.audited_count(), fleet.unaudited_count()), (3, 1));
    let report = large(19);
    assert_eq!(Report::from_json(&report.to_json()).unwrap(), report);
}
