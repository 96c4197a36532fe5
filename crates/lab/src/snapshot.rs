//! The part of a report that a testbed pins: each check's id, status and reach.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::testbed::Testbed;

/// Fixed, so that a new check with a long id does not change every line.
const ID_WIDTH: usize = 36;

#[derive(Deserialize)]
struct Report {
    format: u32,
    results: Vec<Row>,
    #[serde(default)]
    scenarios: Vec<Scenario>,
}

#[derive(Deserialize)]
struct Scenario {
    name: String,
    status: String,
}

#[derive(Deserialize)]
struct Row {
    id: String,
    status: String,
    reach: Option<String>,
}

/// Where insta keeps the snapshots, each as `NAME.snap`.
pub fn folder() -> PathBuf {
    Testbed::folder().join("snapshots")
}

/// One aligned line for each result of a JSON report, apart from the unpinned ones.
pub fn render(report: &str, unpinned: &[String]) -> Result<String> {
    let report: Report = serde_json::from_str(report).context("could not parse the report")?;
    ensure!(report.format == 1, "the report has the unknown format {}", report.format);
    let line = |Row { id, status, reach }: Row| {
        let line = format!("{id:ID_WIDTH$} {status:9} {}", reach.unwrap_or_default());
        format!("{}\n", line.trim_end())
    };
    Ok(report.results.into_iter().filter(|row| !unpinned.contains(&row.id)).map(line).collect())
}

/// The configuration scenarios that a JSON report flags.
pub fn present_scenarios(report: &str) -> Result<Vec<String>> {
    let report: Report = serde_json::from_str(report).context("could not parse the report")?;
    ensure!(!report.scenarios.is_empty(), "the report says nothing of the scenarios");
    Ok(report.scenarios.into_iter().filter(|it| it.status == "present").map(|it| it.name).collect())
}

/// The stored snapshot of a testbed, without insta's header.
pub fn stored(name: &str) -> Result<String> {
    let path = folder().join(format!("{name}.snap"));
    let text =
        fs::read_to_string(&path).with_context(|| format!("could not read {}", path.display()))?;
    let (_header, rows) =
        text.split_once("\n---\n").with_context(|| format!("{} has no header", path.display()))?;
    Ok(rows.to_owned())
}

/// The rows that only one side has, marked `-` (expected) or `+` (found), in order of id.
pub fn differences(expected: &str, found: &str) -> Vec<String> {
    let mut rows: Vec<_> = only_in(expected, found).map(|row| ('-', row)).collect();
    rows.extend(only_in(found, expected).map(|row| ('+', row)));
    rows.sort_by_key(|(_, row)| row.split_whitespace().next());
    rows.into_iter().map(|(mark, row)| format!("{mark} {row}")).collect()
}

fn only_in<'a>(text: &'a str, other: &str) -> impl Iterator<Item = &'a str> {
    text.lines().filter(move |row| !row.is_empty() && !other.lines().any(|line| line == *row))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn unpinned_rows_are_left_out() {
        let report = json!({"format": 1, "results": [
            {"id": "a.one", "status": "accessed", "reach": "host"},
            {"id": "a.two", "status": "denied", "reach": null},
            {"id": "a.three", "status": "denied", "reach": null},
        ]});
        let text = render(&report.to_string(), &["a.three".to_owned()]).unwrap();
        let words: Vec<_> = text.split_whitespace().collect();
        assert_eq!(words, ["a.one", "accessed", "host", "a.two", "denied"]);
    }

    #[test]
    fn differences_pair_up_by_id() {
        let found = differences("a denied\nb denied\nc denied\n", "a unknown\nb denied\n");
        assert_eq!(found, ["- a denied", "+ a unknown", "- c denied"]);
    }
}
