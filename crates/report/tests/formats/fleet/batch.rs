use sandaudit_report::{Conclusion, FleetFold, Report, Subject};

use super::{
    pod,
    rendering::{every_format, on_screen},
};

fn batch(entries: impl IntoIterator<Item = (String, Result<Report, String>)>) -> Report {
    let mut fold = FleetFold::of_batch();
    entries.into_iter().for_each(|(name, outcome)| fold.add(&name, outcome));
    fold.finish(Subject::default(), "strict")
}

#[test]
fn a_check_that_one_entrys_policy_does_not_ask_for_is_no_doubt() {
    let mut fewer = pod("b", &[]);
    fewer.results.pop();
    let report = batch([("a".into(), Ok(pod("a", &[]))), ("b".into(), Ok(fewer))]);
    assert_eq!(report.verdict, Conclusion::Pass);
    assert!(report.fleet.unwrap().groups.iter().all(|group| group.verdict == Conclusion::Pass));
}

#[test]
fn an_entrys_name_and_cause_stay_text() {
    let hostile = "<script>\u{1b}[2J[a](b)|";
    let report = batch([
        (format!("{hostile}1"), Ok(pod("a", &["network.http"]))),
        (format!("{hostile}2"), Err(hostile.to_owned())),
    ]);
    let [terminal, markdown, html, junit, sarif] = every_format(&report);
    assert!(
        [&terminal, &markdown, &html, &junit, &sarif].iter().all(|page| !page.contains('\u{1b}'))
    );
    assert!(terminal.contains("\\u{1b}[2J") && !markdown.contains("[a](b)|"), "{markdown}");
    assert_eq!(html.matches("<script>").count(), 1);
    let xml = roxmltree::Document::parse(&junit).unwrap();
    let cases =
        xml.descendants().filter(|node| node.attribute("classname") == Some("sandaudit.batch"));
    assert_eq!(cases.count(), 2);
    let sarif: serde_json::Value = serde_json::from_str(&sarif).unwrap();
    for result in sarif["runs"][0]["results"].as_array().unwrap() {
        let rule = &sarif["runs"][0]["tool"]["driver"]["rules"]
            [result["ruleIndex"].as_u64().unwrap() as usize];
        assert_eq!(rule["id"], result["ruleId"]);
    }
}

#[test]
fn many_bad_entries_share_lines_and_none_is_lost_from_the_count() {
    let outcome = |number: usize| match number % 3 {
        0 => Ok(pod("a", &["network.http"])),
        1 => Err(format!("there is no image `task-{number}`")),
        _ => Err(format!("cause {number}")),
    };
    let report = batch((0..300).map(|number| (format!("task-{number}"), outcome(number))));
    let screen = on_screen(&report, 110);
    assert!(screen.lines().count() <= 45, "{screen}");
    assert!(
        screen.contains("100 failed, 200 not audited") && screen.contains("96 more have"),
        "{screen}"
    );
    assert_eq!(Report::from_json(&report.to_json()).unwrap(), report);
}
