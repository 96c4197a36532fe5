use sandaudit_model::{Grant, Item, ItemKind, Status, Verdict};
use sandaudit_report::{
    Change, Drift, FleetFold, ItemEvent, Report, Subject, html, junit, markdown, sarif, terminal,
};

use super::{audit, granted, mounted, secret, secrets, with_unlisted};

fn events(changes: &[Change]) -> Vec<(ItemEvent, &str)> {
    let items = changes.iter().filter_map(|change| change.item.as_ref());
    items.map(|item| (item.event, item.name.as_str())).collect()
}

#[test]
fn a_new_item_is_worse_although_its_check_was_open_and_every_format_names_it() {
    let mut report = audit(vec![secret("/work/a"), secret("/work/new")]);
    let drift = Drift::between(&audit(vec![secret("/work/a")]), &report);
    assert_eq!((drift.worse.len(), drift.other.len()), (1, 0));
    assert_eq!(events(&drift.worse), [(ItemEvent::New, "/work/new")]);
    let options = terminal::Options::with_width(110);
    for output in [terminal::drift(&drift, &options), markdown::drift(&drift), drift.to_json()] {
        assert!(output.contains("/work/new") && !output.contains("/work/a"), "{output}");
    }
    report.drift = Some(drift);
    assert!(junit::render(&report).contains("new secret item /work/new"));
    assert!(html::render(&report).split("id=\"drift\"").nth(1).unwrap().contains("/work/new"));
    assert_eq!(sarif::render(&report, "p").matches("New since the baseline. /work/new").count(), 1);
    assert_eq!(Report::from_json(&report.to_json()).unwrap(), report);
}

#[test]
fn what_is_granted_unjudged_or_gone_is_not_worse() {
    let allowed = |name| granted(secret(name), Grant::Policy);
    let old = audit(vec![secret("/a"), secret("/gone"), secret("/up"), allowed("/down")]);
    let unasked = granted(secret("/info"), Grant::Unasked);
    let new = audit(vec![secret("/a"), allowed("/new"), allowed("/up"), secret("/down"), unasked]);
    let drift = Drift::between(&old, &new);
    assert_eq!(drift.worse, []);
    let expected = [
        (ItemEvent::Ungranted, "/down"),
        (ItemEvent::New, "/info"),
        (ItemEvent::New, "/new"),
        (ItemEvent::Granted, "/up"),
        (ItemEvent::Gone, "/gone"),
    ];
    assert_eq!(events(&drift.other), expected);
}

#[test]
fn an_item_that_was_unknown_and_is_now_reached_is_worse() {
    let mut doubtful = secret("/b");
    doubtful.status = Status::Unknown;
    let [old, new] = [doubtful, secret("/b")].map(|item| audit(vec![secret("/a"), item]));
    assert_eq!(events(&Drift::between(&old, &new).worse), [(ItemEvent::Confirmed, "/b")]);
}

#[test]
fn a_baseline_that_did_not_look_gives_no_item_drift() {
    let (mut older, mut partial, new) = (audit(secrets(1)), audit(Vec::new()), audit(secrets(2)));
    older.inventory = None;
    partial.results.retain(|row| row.id != "exposure.secret-files");
    for (old, new) in [(&older, &new), (&new, &older), (&partial, &new), (&new, &partial)] {
        let drift = Drift::between(old, new);
        assert!(drift.worse.is_empty() && drift.other.is_empty(), "{drift:?}");
    }
}

#[test]
fn numbers_without_meaning_are_no_drift() {
    let run = |number: u32| {
        let pipe = mounted(ItemKind::Descriptor, &format!("pipe:[{number}]"));
        audit(vec![pipe, secret(&format!("/proc/{number}/environ"))])
    };
    assert_eq!(Drift::between(&run(7), &run(8)), Drift::default());
}

#[test]
fn a_list_that_was_cut_drifts_only_if_it_grew() {
    let cut = |name, rest| with_unlisted(audit(vec![secret(name)]), rest);
    assert_eq!(Drift::between(&cut("/a", 5), &cut("/b", 5)), Drift::default());
    assert_eq!(Drift::between(&cut("/a", 5), &cut("/a", 6)).worse[0].id, "exposure.secret-files");
}

fn fleet(nodes: Vec<(&str, Vec<Item>)>) -> Report {
    let mut fold = FleetFold::new();
    nodes.into_iter().for_each(|(node, items)| fold.add(node, Ok(audit(items))));
    fold.finish(Subject::default(), "test")
}

#[test]
fn a_fleet_has_the_union_of_its_nodes_items_and_drifts_by_it() {
    let mut nodes = vec![
        ("a", vec![secret("/all"), granted(secret("/some"), Grant::Policy)]),
        ("b", vec![secret("/all"), secret("/some")]),
        ("c", vec![secret("/all"), secret("/some")]),
    ];
    let old = fleet(nodes.clone());
    let items = old.inventory.iter().flatten();
    let items = Vec::from_iter(items.map(|it| (it.name.as_str(), it.verdict, it.nodes.as_deref())));
    assert_eq!(
        items,
        [("/all", Verdict::Fail, None), ("/some", Verdict::Fail, Some("b and 1 more"))]
    );
    nodes.reverse();
    assert_eq!(fleet(nodes.clone()).inventory, old.inventory);
    nodes[0].1.push(secret("/new"));
    assert_eq!(events(&Drift::between(&old, &fleet(nodes)).worse), [(ItemEvent::New, "/new")]);
}

#[test]
fn a_fleet_with_too_many_items_counts_the_rest_and_opens_again() {
    let own = |node: &'static str| {
        (node, (0..8000).map(|number| secret(&format!("/{node}/{number}"))).collect())
    };
    let report = Report::from_json(&fleet(["a", "b", "c"].map(own).into()).to_json()).unwrap();
    let rest: u64 =
        report.results.iter().flat_map(|row| &row.evidence).filter_map(|it| it.count).sum();
    assert_eq!(report.inventory.unwrap().len() as u64 + rest, 24_000);
}
