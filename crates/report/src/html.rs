//! One self-contained page for a reviewer. The template escapes every value, and the page's
//! content security policy lets nothing load and only the page's own script run.

mod boundary;
mod lanes;

use askama::Template;
use base64::{Engine, prelude::BASE64_STANDARD};
use sandaudit_catalogue::{Dialect, Group, entry, frameworks};
use sandaudit_model::{CheckId, Status, Verdict};
use sha2::{Digest, Sha256};

use self::boundary::{Crossing, Lane, Zone};
use crate::{
    CauseRow, Fleet, Report, Row, fleet,
    inventory::wording::{VERDICTS, standing},
    wording::plain,
};

const SCRIPT: &str = include_str!("../templates/report.js");
const STYLE: &str =
    concat!(include_str!("../templates/report.css"), include_str!("../templates/boundary.css"));
const FLEET_COLUMNS: usize = 5;
/// A longer command is set in small type, so that it leaves the picture on the first screen.
const MAX_TITLE: usize = 70;
const ITEMS_UNDER_CAUSE: usize = 3;
const LEGEND: [(Crossing, &str); 7] = [
    (Crossing::Open, ": open"),
    (Crossing::Unknown, ""),
    (Crossing::Waived, ""),
    (Crossing::Unjudged, ": open, and the policy does not ask"),
    (Crossing::Granted, ""),
    (Crossing::Closed, ""),
    (Crossing::NotRun, ""),
];

#[derive(Template)]
#[template(path = "report.html", whitespace = "minimize")]
struct Page<'a> {
    report: &'a Report,
}

/// One of the paper's tests, with its status on Dyff and here.
struct PaperRow<'a> {
    id: CheckId,
    dyff: Option<Status>,
    ours: Option<&'a Row>,
}

pub fn render(report: &Report) -> String {
    Page { report }.render().expect("writing to memory cannot fail") + "\n"
}

impl Page<'_> {
    fn script_hash(&self) -> String {
        BASE64_STANDARD.encode(Sha256::digest(SCRIPT))
    }

    fn lanes(&self) -> Vec<Lane<'_>> {
        boundary::lanes(self.report)
    }

    fn caption(&self, lanes: &[Lane]) -> String {
        boundary::caption(lanes)
    }

    fn has_items(&self) -> bool {
        self.report.inventory.as_ref().is_some_and(|items| !items.is_empty())
    }

    fn standing(&self, verdict: impl std::borrow::Borrow<Verdict>) -> &'static str {
        standing(*verdict.borrow())
    }

    fn counts(&self) -> [(Verdict, usize); 5] {
        let count =
            |verdict| self.report.results.iter().filter(|row| row.verdict == verdict).count();
        [Verdict::Fail, Verdict::Inconclusive, Verdict::Waived, Verdict::Pass, Verdict::Info]
            .map(|verdict| (verdict, count(verdict)))
    }

    fn families(&self) -> Vec<(&str, Vec<&Row>)> {
        grouped(self.report.results.iter().map(|row| (row.family(), row)))
    }

    /// What a reviewer must not miss, though no cause lists it.
    fn open_questions(&self) -> Vec<&Row> {
        let is_open =
            |row: &&Row| row.verdict <= Verdict::Waived && self.report.cause_of(row).is_none();
        let rows = self.report.results.iter().filter(is_open);
        rows.filter(|row| !self.report.awaits_witness(row)).collect()
    }

    fn rows_of(&self, cause: &CauseRow) -> Vec<&Row> {
        cause.checks.iter().filter_map(|id| self.report.row(id)).collect()
    }

    /// Lists a cause's fixes, with the one in the target's own dialect first.
    fn fixes<'c>(&self, cause: &'c CauseRow) -> Vec<(Dialect, &'c str)> {
        let mut fixes: Vec<_> = cause.fix.dialects().collect();
        fixes.sort_by_key(|(dialect, _)| *dialect != self.report.target.dialect());
        fixes
    }

    fn paper(&self) -> Vec<(Group, Vec<PaperRow<'_>>)> {
        let mut groups = grouped(CheckId::ALL.iter().filter_map(|&id| {
            let paper = entry(id).paper?;
            Some((
                paper.group,
                PaperRow { id, dyff: paper.dyff, ours: self.report.row(id.as_str()) },
            ))
        }));
        groups.sort_by_key(|(group, _)| *group);
        groups
    }

    fn network_level(&self) -> (frameworks::NetworkLevel, String) {
        frameworks::network_level(|id| {
            self.report.row(id.as_str()).map(|row| (row.status, row.reach))
        })
    }

    /// Tells verdicts apart without colour.
    fn mark(&self, verdict: &Verdict) -> char {
        match verdict {
            Verdict::Fail => '✕',
            Verdict::Inconclusive => '?',
            Verdict::Waived => '~',
            Verdict::Pass => '✓',
            Verdict::Info => '·',
        }
    }

    /// Replaces the backticks around `name`, which suit a terminal, with quotation marks.
    fn quoting(&self, sentence: impl AsRef<str>, name: &str) -> String {
        plain(&sentence.as_ref().replace(&format!("`{name}`"), &format!("“{name}”")))
    }

    fn node_list(&self, nodes: &[String]) -> String {
        plain(&fleet::wording::list(nodes))
    }

    fn node_count(&self, nodes: &[String]) -> String {
        self.report.fleet.as_ref().map(Fleet::unit).unwrap_or_default().count(nodes.len())
    }

    fn text(&self, text: impl AsRef<str>) -> String {
        plain(text.as_ref())
    }
}

/// Groups by key, in the order in which the keys first appear.
fn grouped<K: PartialEq, V>(items: impl Iterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let mut groups: Vec<(K, Vec<V>)> = Vec::new();
    for (key, value) in items {
        match groups.iter_mut().find(|group| group.0 == key) {
            Some(group) => group.1.push(value),
            None => groups.push((key, vec![value])),
        }
    }
    groups
}
