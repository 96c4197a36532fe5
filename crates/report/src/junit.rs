//! JUnit XML: a suite for each family, and a case for each check and each item. Only a pass is a pass.

use std::collections::BTreeMap;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use sandaudit_model::Verdict;

use crate::{
    BatchEntry, Conclusion, Fleet, ItemRow, Report, Row, inventory::wording::standing,
    wording::plain,
};

/// Each suite repeats the target and the notes, and a saved report can name any number of families.
const MAX_DESCRIBED_SUITES: usize = 12;
/// One more case counts the rest, which are less grave.
const MAX_ITEMS: usize = 1000;

pub fn render(report: &Report) -> String {
    let mut families: BTreeMap<&str, Vec<TestCase>> = BTreeMap::new();
    for row in &report.results {
        families.entry(row.family()).or_default().push(case(report, row));
    }
    let items = report.items();
    for item in items.iter().take(MAX_ITEMS) {
        families.entry("inventory").or_default().push(item_case(item));
    }
    if let rest @ 1.. = report.rest_of(&items, MAX_ITEMS) {
        let mut status = TestCaseStatus::skipped();
        status.set_message(format!("{rest} more items are not listed"));
        let mut case = TestCase::new("the other items", status);
        case.set_classname("sandaudit.inventory");
        families.entry("inventory").or_default().push(case);
    }
    if let Some(drift) = &report.drift {
        let changes = drift.worse.iter().map(|it| plain(&format!("{}: {}", it.id, it.summary())));
        let mut status = TestCaseStatus::success();
        if !drift.worse.is_empty() {
            status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            let changes: Vec<String> = changes.collect();
            status.set_message(changes.join("; ")).set_description(changes.join("\n"));
        }
        let mut case = TestCase::new("nothing is worse than in the baseline", status);
        case.set_classname("sandaudit.baseline");
        families.entry("baseline").or_default().push(case);
    }
    if let Some(fleet) = &report.fleet {
        families.entry("fleet").or_default().push(coverage(fleet));
    }
    for entry in report.batch() {
        families.entry("batch").or_default().push(entry_case(entry));
    }
    let mut document = quick_junit::Report::new("sandaudit");
    for (index, (family, cases)) in families.into_iter().enumerate() {
        let mut suite = TestSuite::new(plain(family));
        for (name, value) in
            (index < MAX_DESCRIBED_SUITES).then(|| properties(report)).into_iter().flatten()
        {
            suite.add_property(quick_junit::Property::new(name, plain(&value)));
        }
        suite.add_test_cases(cases);
        document.add_test_suite(suite);
    }
    document.to_string().expect("writing to memory cannot fail")
}

fn properties(report: &Report) -> impl Iterator<Item = (&'static str, String)> {
    let always = [
        ("target", report.target.command()),
        ("policy", report.policy.clone()),
        ("not-tested", report.untested.join("; ")),
    ];
    let identity = report.identity.clone().unwrap_or_default();
    let identity = [
        ("identity.image", identity.image),
        ("identity.image_digest", identity.image_digest),
        ("identity.configuration", identity.configuration),
        ("identity.policy", identity.policy),
    ];
    let always = always
        .into_iter()
        .chain(identity.into_iter().filter_map(|(name, value)| Some((name, value?))));
    let notes = report.notes.iter().cloned().chain(report.target.omissions());
    let notes = notes.map(|note| ("note", note));
    report.target.disclaimer().map(|text| ("testbed", text)).into_iter().chain(always).chain(notes)
}

fn status_of(verdict: Verdict) -> TestCaseStatus {
    match verdict {
        Verdict::Pass => TestCaseStatus::success(),
        Verdict::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Inconclusive => TestCaseStatus::non_success(NonSuccessKind::Error),
        Verdict::Waived | Verdict::Info => TestCaseStatus::skipped(),
    }
}

fn item_case(item: &ItemRow) -> TestCase {
    let mut status = status_of(item.verdict);
    status
        .set_type(item.verdict.to_string())
        .set_message(plain(&format!("{}: {}", standing(item.verdict), item.sentence())))
        .set_description(item.advice().map(|line| plain(&line)).collect::<Vec<_>>().join("\n"));
    let (kind, name) = item.identity();
    let mut case = TestCase::new(plain(&format!("{kind} {name}")), status);
    case.set_classname("sandaudit.inventory");
    case
}

fn case(report: &Report, row: &Row) -> TestCase {
    let mut status = status_of(row.verdict);
    let fix = report.cause_of(row).map(|cause| {
        format!("{}. Fix: {}", cause.title, cause.fix.spoken_in(report.target.dialect()))
    });
    let evidence = row.evidence.iter().map(|item| format!("{}: {}", item.status, item.sentence()));
    let lines = report.target.disclaimer().into_iter().chain(fix).chain(evidence);
    status
        .set_type(row.verdict.to_string())
        .set_message(plain(&format!("{} {}", row.finding(), row.explanation())))
        .set_description(lines.map(|line| plain(&line)).collect::<Vec<_>>().join("\n"));
    let mut case = TestCase::new(plain(&row.id), status);
    case.set_classname(format!("sandaudit.{}", plain(row.family())));
    case
}

fn entry_case(entry: &BatchEntry) -> TestCase {
    let verdict = match entry.verdict {
        Conclusion::Pass => Verdict::Pass,
        Conclusion::Fail => Verdict::Fail,
        Conclusion::Inconclusive => Verdict::Inconclusive,
    };
    let mut status = status_of(verdict);
    status
        .set_type(verdict.to_string())
        .set_message(plain(&entry.reason()))
        .set_description(Vec::from_iter(entry.details().iter().map(|line| plain(line))).join("\n"));
    let mut case = TestCase::new(plain(&entry.name), status);
    case.set_classname("sandaudit.batch");
    case
}

fn coverage(fleet: &Fleet) -> TestCase {
    let mut status = TestCaseStatus::success();
    if let Some(gap) = fleet.gap() {
        let causes: Vec<String> = fleet.unaudited.iter().map(|it| plain(&it.sentence())).collect();
        status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_type(Verdict::Inconclusive.to_string());
        status.set_message(gap).set_description(causes.join("\n"));
    }
    let mut case = TestCase::new(format!("every {} was audited", fleet.unit()), status);
    case.set_classname("sandaudit.fleet");
    case
}
