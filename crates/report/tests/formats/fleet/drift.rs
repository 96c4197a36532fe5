use sandaudit_report::{Drift, Report};

use super::{Node, fleet, pod};

const HTTP: &[&str] = &["network.http"];
const DNS: &[&str] = &["network.dns"];

fn worse_between(old: &Report, new: &Report) -> Vec<String> {
    let changes = Drift::between(old, new).worse;
    changes.iter().map(|change| format!("{} {}", change.id, change.nodes.join(","))).collect()
}

fn worse(old: &[Node], new: &[Node]) -> Vec<String> {
    worse_between(&fleet(old), &fleet(new))
}

#[test]
fn a_node_that_got_as_bad_as_another_is_worse() {
    let old = [("a", Ok(HTTP)), ("b", Ok(&[][..]))];
    assert_eq!(worse(&old, &[("a", Ok(HTTP)), ("b", Ok(HTTP))]), ["network.http b"]);
    let swapped = Drift::between(&fleet(&old), &fleet(&[("a", Ok(&[])), ("b", Ok(HTTP))]));
    assert_eq!(swapped.worse[0].detail, "b: got through from b");
    assert_eq!(swapped.other[0].nodes, ["a"]);
}

#[test]
fn nodes_that_come_and_go_are_no_drift() {
    let old = fleet(&[("a", Ok(&[])), ("b", Ok(HTTP)), ("c", Err("c is not Linux"))]);
    let new = fleet(&[("x", Ok(HTTP)), ("y", Ok(&[])), ("z", Err("z is not Linux"))]);
    for later in [&old, &new, &fleet(&[("a", Ok(&[]))])] {
        assert_eq!(Drift::between(&old, later), Drift::default());
    }
}

#[test]
fn a_new_node_must_be_no_worse_than_some_node_of_the_baseline() {
    assert_eq!(worse(&[("a", Ok(&[]))], &[("x", Ok(DNS))]), ["network.dns x"]);
    let both = Ok(&["network.http", "network.dns"][..]);
    assert_eq!(worse(&[("a", Ok(HTTP)), ("b", Ok(DNS))], &[("x", both)]), ["network.dns x"]);
}

#[test]
fn a_node_that_cannot_be_audited_is_worse_unless_it_was_so_before() {
    let old = [("a", Ok(&[][..])), ("b", Ok(&[])), ("c", Err("down"))];
    let new = [("a", Ok(&[][..])), ("b", Err("down")), ("c", Err("full")), ("x", Err("no image"))];
    assert_eq!(worse(&old, &new), ["fleet.coverage b", "fleet.coverage x"]);
    assert_eq!(worse(&old, &[("c", Ok(HTTP))]), ["network.http c"]);
}

#[test]
fn nothing_passes_where_either_side_audited_no_node() {
    let (none, some) = (fleet(&[("a", Err("down"))]), fleet(&[("b", Ok(&[]))]));
    let single = pod("b", &[]);
    for other in [&none, &some, &single, &fleet(&[])] {
        assert!(!worse_between(&none, other).is_empty());
        assert!(!worse_between(other, &none).is_empty());
    }
}

#[test]
fn one_pod_can_be_the_baseline_of_a_fleet() {
    let many = fleet(&[("a", Ok(&[])), ("b", Ok(HTTP))]);
    assert_eq!(worse_between(&pod("a", &[]), &many), ["network.http b"]);
    assert_eq!(worse_between(&many, &pod("a", HTTP)), ["network.http a"]);
}
