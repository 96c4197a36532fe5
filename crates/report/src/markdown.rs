//! GitHub-flavoured Markdown, for a job summary, a pull request or a page of docs.

mod batch;
pub(crate) mod escape;
mod fleet;
mod inventory;

use escape::{cell, code, prose, table};
use sandaudit_catalogue::Dialect;
use sandaudit_model::{Reach, Verdict};

use crate::{
    CauseRow, Change, Comparison, ComparisonRow, Drift, ItemComparison, Report, Row, ScenarioRow,
    State,
};

/// For the rows of items under one heading of a drift or a comparison.
const MAX_ITEMS_BYTES: usize = 6 << 10;

pub fn render(report: &Report) -> String {
    let mut blocks = Vec::new();
    blocks.extend(report.target.disclaimer().map(|text| format!("> {}", prose(&text))));
    blocks.push(format!("# Audit of {}", code(&report.target.command())));
    blocks.push(format!("**{}**: {}.", report.verdict, prose(&report.headline())));
    let facts = report.facts();
    if !facts.is_empty() {
        let item = |(label, text): &(&str, String)| format!("- **{label}:** {}", prose(text));
        blocks.push(facts.iter().map(item).collect::<Vec<_>>().join("\n"));
    }
    for fleet in report.fleet.iter().filter(|fleet| !fleet.batch.is_empty()) {
        blocks.extend(batch::describe(fleet, &report.bad_entries()));
    }
    blocks.extend(report.fleet.iter().flat_map(fleet::describe));
    let mut room = inventory::MAX_CAUSES_BYTES;
    for (cause, number) in report.causes.iter().zip(1..) {
        let [title, why, fix, checks] = describe_cause(report, number, cause);
        let items = inventory::under_cause(report, cause, &mut room);
        blocks.extend([title, why, fix].into_iter().chain(items).chain([checks]));
    }
    blocks.extend(inventory::section(report));
    for (verdict, title) in [(Verdict::Inconclusive, "Inconclusive"), (Verdict::Waived, "Waived")] {
        let rows: Vec<&Row> = report.results.iter().filter(|row| row.verdict == verdict).collect();
        if !rows.is_empty() {
            blocks.push(format!("## {title} ({})", rows.len()));
            blocks.extend(report.witness_line().filter(|_| verdict == Verdict::Inconclusive));
            let rest = Vec::from_iter(rows.into_iter().filter(|row| !report.awaits_witness(row)));
            blocks.extend((!rest.is_empty()).then(|| results(rest)));
        }
    }
    let flagged = report.flagged_scenarios();
    if !flagged.is_empty() {
        let (met, all) = (flagged.len(), report.scenarios.len());
        blocks
            .extend([format!("## Escape preconditions ({met} of {all} met)"), scenarios(flagged)]);
    }
    blocks.extend(report.drift.iter().flat_map(changes));
    for (title, lead, items) in
        [("Not tested", "", &report.untested), ("Notes", "Note: ", &report.notes)]
    {
        if !items.is_empty() {
            // An item that starts with a letter cannot open a block of its own.
            let item = |text: &String| match text.starts_with(char::is_alphabetic) {
                true => format!("- {}", prose(text)),
                false => format!("- {lead}{}", code(text)),
            };
            blocks.extend([
                format!("## {title}"),
                items.iter().map(item).collect::<Vec<_>>().join("\n"),
            ]);
        }
    }
    if !report.scenarios.is_empty() {
        let count = report.scenarios.len();
        blocks.push(format!("<details><summary>All {count} escape scenarios</summary>"));
        blocks.extend([scenarios(&report.scenarios), "</details>".to_owned()]);
    }
    blocks.push(format!("<details><summary>All {} checks</summary>", report.results.len()));
    blocks.extend([results(&report.results), "</details>".to_owned()]);
    blocks.join("\n\n") + "\n"
}

pub fn comparison(comparison: &Comparison) -> String {
    let mut blocks = Vec::new();
    if comparison.of_testbeds {
        blocks.push("> These are reference testbeds, not this machine.".to_owned());
    }
    let names = comparison.columns.iter().map(|name| cell(name));
    let header: Vec<String> = ["Check".to_owned()].into_iter().chain(names).collect();
    let line = |row: &ComparisonRow, columns: usize| {
        [cell(&row.id)].into_iter().chain(row.cells.iter().take(columns).map(state)).collect()
    };
    blocks.push(format!("## Differences ({})", comparison.differences.len()));
    if !comparison.differences.is_empty() {
        blocks.push(table(&header, comparison.differences.iter().map(|row| line(row, usize::MAX))));
    }
    if !comparison.items.is_empty() {
        let line = |item: &ItemComparison| {
            let words = item.cells.iter().map(|it| it.map_or("-".to_owned(), |it| it.to_string()));
            [format!("{} {}", item.kind, cell(&item.name))].into_iter().chain(words).collect()
        };
        let lines = inventory::fitting(comparison.items.iter().map(line), &mut { MAX_ITEMS_BYTES });
        let rest = inventory::rest((comparison.items.len() - lines.len()) as u64);
        blocks.push(format!("## Items that differ ({})", comparison.items.len()));
        blocks.push(table(&[&["Item".to_owned()], &header[1..]].concat(), lines.into_iter()));
        blocks.extend(rest);
    }
    if !comparison.agreements.is_empty() {
        blocks.push(format!("## The same in all ({})", comparison.agreements.len()));
        blocks.push(table(
            &["Check", "Status"],
            comparison.agreements.iter().map(|row| line(row, 1)),
        ));
    }
    blocks.join("\n\n") + "\n"
}

/// Renders drift. Empty if nothing changed.
pub fn drift(drift: &Drift) -> String {
    let blocks = changes(drift);
    if blocks.is_empty() { String::new() } else { blocks.join("\n\n") + "\n" }
}

fn describe_cause(report: &Report, number: usize, cause: &CauseRow) -> [String; 4] {
    let reach = cause.reach.map(|reach| format!(", reach {reach}")).unwrap_or_default();
    let fix = cause.fix.spoken_in(report.target.dialect());
    let is_flags = report.target.dialect() != Dialect::General && fix.starts_with('-');
    [
        format!("## {number}. {} ({}{reach})", prose(&cause.title), cause.severity),
        format!("**Why it matters:** {}", prose(&cause.why)),
        format!("**Fix:** {}", if is_flags { code(fix) } else { prose(fix) }),
        results(cause.checks.iter().filter_map(|id| report.row(id))),
    ]
}

fn results<'a>(rows: impl IntoIterator<Item = &'a Row>) -> String {
    let line = |row: &Row| {
        let waiver =
            row.waiver.as_ref().map(|it| format!("; waiver until {}: {}", it.expires, it.reason));
        let evidence = cell(&(row.explanation() + &waiver.unwrap_or_default()));
        vec![cell(&row.id), row.verdict.to_string(), row.state().to_string(), evidence]
    };
    table(&["Check", "Verdict", "Status", "Evidence"], rows.into_iter().map(line))
}

fn scenarios<'a>(rows: impl IntoIterator<Item = &'a ScenarioRow>) -> String {
    let line =
        |row: &ScenarioRow| vec![cell(&row.name), row.status.to_string(), cell(&row.sentence())];
    table(&["Scenario", "Status", "Evidence"], rows.into_iter().map(line))
}

fn changes(drift: &Drift) -> Vec<String> {
    let mut blocks = Vec::new();
    for (title, changes) in drift.sections() {
        let line = |change: &Change| {
            let [before, now] = match change.item {
                Some(_) => [String::new(), change.transition()],
                None if change.is_of_a_check() => [state(&change.old), state(&change.new)],
                None => Default::default(),
            };
            vec![cell(&change.id), before, now, cell(&change.detail)]
        };
        let (items, checks): (Vec<_>, Vec<_>) = changes.iter().partition(|it| it.item.is_some());
        let shown = inventory::fitting(items.iter().copied().map(line), &mut { MAX_ITEMS_BYTES });
        let rest = inventory::rest((items.len() - shown.len()) as u64);
        let lines = checks.into_iter().map(line).chain(shown);
        blocks.push(format!("## {title} ({})", changes.len()));
        blocks.push(table(&["Check", "Before", "Now", "Evidence"], lines));
        blocks.extend(rest);
    }
    blocks
}

/// Renders a state, in bold if it reaches past the sandbox.
fn state(state: &Option<State>) -> String {
    match state {
        None => "not run".to_owned(),
        Some(state) if state.reach >= Some(Reach::Host) => format!("**{state}**"),
        Some(state) => state.to_string(),
    }
}
