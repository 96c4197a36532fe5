//! Markdown, JUnit, SARIF and the terminal.

use pulldown_cmark::{Event, Options, Parser};
use sandaudit_report::{Comparison, Report, html, junit, markdown, sarif, terminal};
use serde_json::Value;

use crate::fixtures::{self, hostile, hostile_shown, hostile_text, tame};

fn compared(report: &Report) -> Comparison {
    let mut other = report.clone();
    other.results.remove(1);
    other.inventory = Some(Vec::new());
    Comparison::of_reports(&[(report.policy.clone(), report.clone()), ("other".to_owned(), other)])
}

/// The structure of all three Markdown documents, and their text.
fn parse_markdown(report: &Report) -> (Vec<String>, String) {
    let drift = markdown::drift(report.drift.as_ref().unwrap());
    let source =
        [markdown::render(report), markdown::comparison(&compared(report)), drift].join("\n");
    let (mut structure, mut text) = (Vec::new(), String::new());
    let github = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH;
    for event in Parser::new_ext(&source, github) {
        match event {
            Event::Text(part) | Event::Code(part) => text += &part,
            other => structure.push(format!("{other:?}")),
        }
    }
    (structure, text)
}

#[test]
fn hostile_text_adds_no_structure_to_markdown() {
    let expected = parse_markdown(&tame()).0;
    let whole = hostile_text();
    let pieces = whole.split([' ', '\n']).chain(whole.lines());
    for text in
        pieces.chain([whole.as_str(), "`<b>`", "a`<b>", "\\`<b>`", "`a@b`c@d", "1. a", "---"])
    {
        assert_eq!(parse_markdown(&fixtures::report(text)).0, expected, "{text}");
    }
    assert!(parse_markdown(&hostile()).1.contains(&format!("{0}: {0}", hostile_shown())));
}

#[test]
fn junit_passes_only_a_pass_and_keeps_hostile_text() {
    let xml = junit::render(&hostile());
    let document = roxmltree::Document::parse(&xml).unwrap();
    let outcome = |id: &str| {
        let case = document.descendants().find(|node| node.attribute("name") == Some(id)).unwrap();
        case.first_element_child().map(|node| node.tag_name().name())
    };
    assert_eq!(outcome("network.http"), Some("failure"));
    assert_eq!(outcome("network.dns"), Some("error"));
    assert_eq!(outcome("dangerous.memory"), Some("skipped"));
    assert_eq!(outcome("exposure.locale"), Some("skipped"));
    assert_eq!(outcome("filesystem.write"), None);
    assert_eq!(outcome(&hostile_shown()), Some("failure"));
    for failure in document.descendants().filter(|node| node.has_tag_name("failure")) {
        assert!(failure.text().unwrap().contains(&hostile_shown()));
    }
}

fn sarif_run(report: &Report) -> Value {
    let log: Value = serde_json::from_str(&sarif::render(report, "./ci/my policy#1.toml")).unwrap();
    assert_eq!(log["version"], "2.1.0");
    log["runs"][0].clone()
}

#[test]
fn sarif_has_what_code_scanning_requires() {
    let run = sarif_run(&hostile());
    let results = run["results"].as_array().unwrap();
    let levels: Vec<&Value> = results.iter().map(|result| &result["level"]).collect();
    assert_eq!(levels, ["error", "warning", "error", "error", "error", "warning"]);
    for (index, result) in results.iter().enumerate() {
        let rule = &run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize];
        assert_eq!(rule["id"], result["ruleId"]);
        assert!(
            ["shortDescription", "fullDescription", "help"]
                .iter()
                .all(|key| rule[key]["text"].is_string())
        );
        let location = &result["locations"][0]["physicalLocation"];
        assert_eq!(location["artifactLocation"]["uri"], "ci/my%20policy%231.toml");
        assert_eq!(result["suppressions"].as_array().unwrap().len(), usize::from(index == 2));
        let message = result["message"]["text"].as_str().unwrap();
        assert!(
            message.contains(r"\[link\](x) !\[\](y) {{0}}") && !message.contains(char::is_control)
        );
    }
    assert_eq!(run["tool"]["driver"]["rules"][0]["properties"]["security-severity"], "8.0");
}

#[test]
fn a_fingerprint_outlasts_the_evidence() {
    let mut later = tame();
    later.results[0].evidence.clear();
    later.target.arguments.clear();
    let fingerprint =
        |report, index: usize| sarif_run(report)["results"][index]["partialFingerprints"].clone();
    let first = tame();
    assert_eq!(fingerprint(&first, 0), fingerprint(&later, 0));
    assert_ne!(fingerprint(&first, 0), fingerprint(&first, 1));
}

/// A terminal that takes text, line ends and colours, and nothing else.
pub struct Screen(pub String);

impl vte::Perform for Screen {
    fn print(&mut self, character: char) {
        self.0.push(character);
    }

    fn execute(&mut self, byte: u8) {
        assert_eq!(byte, b'\n');
        self.0.push('\n');
    }

    fn csi_dispatch(&mut self, _: &vte::Params, _: &[u8], _: bool, action: char) {
        assert_eq!(action, 'm');
    }

    fn osc_dispatch(&mut self, _: &[&[u8]], _: bool) {
        panic!("an operating system command reached the terminal");
    }

    fn esc_dispatch(&mut self, _: &[u8], _: bool, _: u8) {
        panic!("an escape sequence reached the terminal");
    }
}

#[test]
fn hostile_text_does_not_drive_the_terminal() {
    let report = hostile();
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    for (width, verbose) in [(30, false), (80, true), (160, false)] {
        let mut options = terminal::Options::with_width(width);
        options.verbose = verbose;
        for output in [
            terminal::render(&report, &options),
            terminal::drift(report.drift.as_ref().unwrap(), &options),
            terminal::comparison(&compared(&report), &options),
            terminal::side_by_side(std::slice::from_ref(&report), &options),
        ] {
            let mut screen = Screen(String::new());
            vte::Parser::new().advance(&mut screen, output.as_bytes());
            assert!(squeezed(&screen.0).contains(&squeezed(&hostile_shown())));
            assert!(!screen.0.contains('\u{202e}'));
        }
    }
}

#[test]
fn every_format_names_its_testbed_and_none_says_secure() {
    let report = tame();
    let sarif = sarif::render(&report, "sandaudit.toml");
    for output in [markdown::render(&report), junit::render(&report), sarif, html::render(&report)]
    {
        assert!(output.contains("not this machine"));
        assert!(!output.to_lowercase().contains("secure"));
    }
}
