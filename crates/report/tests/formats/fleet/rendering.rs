use sandaudit_report::{Comparison, Drift, Report, html, junit, markdown, sarif, terminal};
use serde_json::Value;

use super::{fleet, large, pod};
use crate::files::Screen;

pub(super) fn on_screen(report: &Report, width: usize) -> String {
    let mut screen = Screen(String::new());
    let output = terminal::render(report, &terminal::Options::with_width(width));
    vte::Parser::new().advance(&mut screen, output.as_bytes());
    screen.0
}

pub(super) fn every_format(report: &Report) -> [String; 5] {
    let (terminal, sarif) = (on_screen(report, 160), sarif::render(report, "sandaudit.toml"));
    [terminal, markdown::render(report), html::render(report), junit::render(report), sarif]
}

#[test]
fn a_pod_shows_what_was_left_out_and_a_patch() {
    for output in every_format(&pod("a", &["dangerous.shared-kernel"])) {
        assert!(output.contains("Left out") && output.contains("migrate"), "{output}");
        assert!(output.contains("runtimeClassName:"), "{output}");
    }
}

#[test]
fn no_format_passes_over_a_node_that_was_not_audited() {
    let missed = ("node-9", Err("the image could not be pulled"));
    for report in [fleet(&[("a", Ok(&[])), missed]), fleet(&[missed])] {
        let outputs = every_format(&report);
        for output in &outputs {
            assert!(
                output.contains("node-9") && output.contains("could not be pulled"),
                "{output}"
            );
            assert!(output.to_lowercase().contains("inconclusive"), "{output}");
        }
        let xml = roxmltree::Document::parse(&outputs[3]).unwrap();
        assert_eq!(xml.root_element().attribute("errors"), Some("1"));
        let run = &serde_json::from_str::<Value>(&outputs[4]).unwrap()["runs"][0];
        assert_eq!(run["results"][0]["level"], "warning");
        assert_eq!(run["results"][0]["ruleId"], run["tool"]["driver"]["rules"][0]["id"]);
        let compared = Comparison::of_reports(&[("saved".to_owned(), report)]);
        assert!(compared.columns[0].ends_with("could not be audited)"));
    }
}

#[test]
fn every_format_names_the_node_that_drifted_and_an_empty_baseline() {
    let http = Ok(&["network.http"][..]);
    let before = [("a", http), ("b", http), ("c", http), ("d", http), ("odd-one", Ok(&[]))];
    let mut report = fleet(&before.map(|(node, _)| (node, http)));
    for (baseline, expected) in [(fleet(&before), "odd-one"), (fleet(&[]), "no node was audited")] {
        report.drift = Some(Drift::between(&baseline, &report));
        every_format(&report).iter().for_each(|text| assert!(text.contains(expected), "{text}"));
    }
}

#[test]
fn twenty_groups_fit_a_terminal() {
    let report = large(19);
    for width in [80, 120] {
        let shown = on_screen(&report, width);
        assert!(shown.lines().all(|line| line.chars().count() <= width), "{shown}");
        assert!(shown.contains("node-001 and 478 more"));
        let headers = shown.lines().filter_map(|line| line.strip_prefix("  group "));
        let columns: Vec<&str> = headers.flat_map(|line| line.split_whitespace().skip(1)).collect();
        assert_eq!(columns, (2..=20).map(|number| format!("#{number}")).collect::<Vec<_>>());
        let (_, matrix) = shown.split_once("Where the groups differ").unwrap();
        assert!(!matrix.contains("filesystem.write"), "all groups agree on it");
    }
}
