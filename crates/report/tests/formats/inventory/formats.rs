use sandaudit_model::{Grant, ItemKind, Verdict};
use sandaudit_report::{
    Comparison, Drift, Presence, Report, junit, markdown, sarif,
    terminal::{self, Options},
};
use serde_json::Value;

use super::{audit, granted, mounted, secret, secrets, with_unlisted};

#[test]
fn the_terminal_stays_one_screen_and_verbose_lists_all() {
    let mut items = secrets(500);
    for kind in [ItemKind::Socket, ItemKind::HostExecuted, ItemKind::Writable, ItemKind::Device] {
        items.extend((0..9).map(|number| mounted(kind, &format!("/work/{kind}{number}"))));
    }
    items.push(granted(mounted(ItemKind::Readable, "/granted"), Grant::Policy));
    let report = with_unlisted(audit(items), 7000);
    let mut options = Options::with_width(110);
    let screen = terminal::render(&report, &options);
    assert!(screen.lines().count() <= 45, "{screen}");
    assert!(screen.contains("/work/00000/.env") && screen.contains("and 7499 more"), "{screen}");
    assert!(screen.contains("536 not granted, 1 granted") && !screen.contains("/granted"));
    options.verbose = true;
    let all = terminal::render(&report, &options);
    assert!(report.inventory.unwrap().iter().all(|item| all.contains(&item.name)));
}

#[test]
fn markdown_fits_a_comment_and_counts_the_rest() {
    let mut report = audit(secrets(3000));
    report.drift = Some(Drift::between(&audit(secrets(1)), &report));
    let text = markdown::render(&report);
    assert!(text.len() < 65_536, "{}", text.len());
    let rows = text.lines().filter(|line| line.starts_with("| not granted | secret |")).count();
    assert!(rows > 20 && text.contains(&format!("And {} more", 3000 - rows)));
}

fn item_results(report: &Report) -> Vec<Value> {
    let log: Value = serde_json::from_str(&sarif::render(report, "p.toml")).unwrap();
    let results = log["runs"][0]["results"].as_array().unwrap().iter();
    results.filter(|it| it["locations"][0]["logicalLocations"].is_array()).cloned().collect()
}

#[test]
fn sarif_has_a_result_for_each_failing_item_with_its_line_and_a_stable_fingerprint() {
    let run = |line, pipe| {
        let mut file = secret("/work/a b/.env");
        file.line = Some(line);
        let allowed = granted(secret("/work/fixture"), Grant::Policy);
        item_results(&audit(vec![file, allowed, mounted(ItemKind::Descriptor, pipe)]))
    };
    let (first, later) = (run(3, "pipe:[1]"), run(9, "pipe:[2]"));
    assert_eq!(first.len(), 2);
    let file = first.iter().find(|it| it["ruleId"] == "exposure.secret-files").unwrap();
    let place = &file["relatedLocations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "file:///work/a%20b/.env");
    assert_eq!(place["region"]["startLine"], 3);
    let prints =
        |run: &[Value]| Vec::from_iter(run.iter().map(|it| it["partialFingerprints"].clone()));
    assert_eq!(prints(&first), prints(&later));
    let two = prints(&item_results(&audit(secrets(2))));
    assert_ne!(two[0], two[1]);
    assert_eq!(item_results(&audit(secrets(1001))).len(), 1000);
}

#[test]
fn junit_has_a_case_for_each_item() {
    let items = vec![
        secret("/a"),
        granted(secret("/b"), Grant::Policy),
        granted(secret("/c"), Grant::Unasked),
    ];
    let xml = junit::render(&audit(items));
    let document = roxmltree::Document::parse(&xml).unwrap();
    let outcomes = ["secret /a", "secret /b", "secret /c"].map(|name| {
        let case = document.descendants().find(|node| node.attribute("name") == Some(name));
        case.unwrap().first_element_child().map(|node| node.tag_name().name())
    });
    assert_eq!(outcomes, [Some("failure"), None, Some("skipped")]);
}

#[test]
fn a_huge_inventory_keeps_its_gravest_items_and_opens_again() {
    let long = |number| format!("/work/{number}{}", "<'".repeat(190));
    let short = |number| format!("/{number}");
    for (name, count) in [(&long as &dyn Fn(u64) -> String, 4000), (&short, 21_000)] {
        let unjudged = |number| granted(secret(&name(number)), Grant::Unasked);
        let mut report = audit((0..count).map(unjudged).chain([secret("/zzz")]).collect());
        report.drift = Some(Drift::between(&audit(Vec::new()), &report));
        let read = Report::from_json(&report.to_json()).unwrap();
        let items = read.inventory.as_ref().unwrap();
        let rest = read.row("exposure.secret-files").unwrap().evidence[1].count.unwrap();
        assert_eq!(items.len() as u64 + rest, count + 1);
        assert!(items.iter().any(|item| item.verdict == Verdict::Fail));
    }
}

#[test]
fn only_a_grant_of_the_policys_own_ties_a_baseline_to_it() {
    let rests = |grant| {
        let mut report = audit(vec![granted(mounted(ItemKind::Device, "/dev/x"), grant)]);
        report.results[0].evidence[0].allowed = true;
        report.rests_on_lists()
    };
    assert_eq!([Grant::BuiltIn, Grant::Unasked, Grant::Policy].map(rests), [false, false, true]);
}

#[test]
fn a_comparison_lists_the_items_that_differ() {
    let mut older = audit(Vec::new());
    older.inventory = None;
    let columns = [audit(secrets(2)), audit(secrets(1)), older].map(|it| (String::new(), it));
    let comparison = Comparison::of_reports(&columns);
    let [item] = comparison.items.as_slice() else { panic!("{:?}", comparison.items) };
    assert_eq!(item.cells, [Some(Presence::Open), Some(Presence::Absent), None]);
    let screen = terminal::comparison(&comparison, &Options::with_width(110));
    assert!(screen.contains(&item.name) && markdown::comparison(&comparison).contains(&item.name));
}
