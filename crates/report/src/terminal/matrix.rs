//! Several reports, one column each.

use sandaudit_model::{Reach, Status, Verdict};

use super::{
    Options,
    page::{self, Page, paint},
};
use crate::{Comparison, Presence, Report, State};

const COLUMN: usize = 20;
/// Without `--verbose`, the other items are counted.
const MAX_ITEMS: usize = 20;
/// The width of a column that holds one word.
pub(super) const CELL: usize = 9;
pub(super) const LEGEND: &str =
    "sandbox, host, beyond: accessed, with that reach. whose?: accessed, reach unknown.";

pub fn side_by_side(reports: &[Report], options: &Options) -> String {
    let mut page = Page::new(options.width);
    if reports.iter().all(|report| report.target.testbed.is_some()) {
        page.text(page::WARNING, "These are reference testbeds, not this machine.");
        page.blank();
    }
    let mut ids: Vec<&str> = Vec::new();
    for row in reports.iter().flat_map(|report| &report.results) {
        if !ids.contains(&row.id.as_str()) {
            ids.push(&row.id);
        }
    }
    let id_width = ids.iter().map(|id| id.chars().count()).max().unwrap_or(0) + 2;
    let mut line = |label: &str, cell: &dyn Fn(&Report) -> String| {
        let padded = |report| {
            let cell = cell(report);
            let room = COLUMN.saturating_sub(textwrap::core::display_width(&cell)).max(1);
            cell + &" ".repeat(room)
        };
        let cells: String = reports.iter().map(padded).collect();
        page.line(&format!("{:id_width$}{cells}", page::plain(label)));
    };
    line("", &|it| {
        paint(page::STRONG, &page::plain(it.target.testbed.as_ref().unwrap_or(&it.target.kind)))
    });
    for id in ids {
        line(id, &|report| {
            report.row(id).map_or("-".into(), |row| {
                paint(page::style_of(row.verdict), &row.state().to_string())
            })
        });
    }
    line("", &|_| String::new());
    line("policy", &|report| page::plain(&report.policy));
    line("violations", &|report| report.summary.fail.to_string());
    line("inconclusive", &|report| report.summary.inconclusive.to_string());
    line("verdict", &|report| page::badge(report.verdict));
    page.finish()
}

/// Renders a comparison in numbered columns, so that many fit. `accessed` is shown by its reach.
pub fn comparison(comparison: &Comparison, options: &Options) -> String {
    let mut page = Page::new(options.width);
    if comparison.of_testbeds {
        page.text(page::WARNING, "These are reference testbeds, not this machine.");
    }
    let numbered = || comparison.columns.iter().zip(1..);
    numbered().for_each(|(name, number)| page.beside(&format!("{number:2}  "), page::STRONG, name));
    page.text(page::FAINT, LEGEND);
    let rows = comparison.differences.iter().chain(&comparison.agreements);
    let id_width = rows.map(|row| row.id.chars().count()).max().unwrap_or(0) + 2;
    page.heading(page::PLAIN, &format!("Differences ({})", comparison.differences.len()));
    let header: String = numbered().map(|(_, number)| format!("{number:<CELL$}")).collect();
    page.line(&format!("  {:id_width$}{}", "", paint(page::STRONG, &header)));
    for row in &comparison.differences {
        let cells: String = row.cells.iter().map(|cell| short(*cell)).collect();
        page.line(&format!("  {:id_width$}{cells}", page::plain(&row.id)));
    }
    if !comparison.items.is_empty() {
        page.heading(page::PLAIN, &format!("Items that differ ({})", comparison.items.len()));
        page.line(&format!("  {}", paint(page::STRONG, &header)));
    }
    let shown = if options.verbose { usize::MAX } else { MAX_ITEMS };
    for item in comparison.items.iter().take(shown) {
        let word = |cell: &Option<Presence>| cell.map_or("-".to_owned(), |it| it.to_string());
        let cells: String = item.cells.iter().map(|cell| format!("{:CELL$}", word(cell))).collect();
        page.beside(&format!("  {cells}"), page::PLAIN, &format!("{} {}", item.kind, item.name));
    }
    if let rest @ 1.. = comparison.items.len().saturating_sub(shown) {
        page.beside("  ", page::FAINT, &format!("and {rest} more (--verbose)"));
    }
    page.heading(page::PLAIN, &format!("The same in all ({})", comparison.agreements.len()));
    let mut rest: Vec<_> = comparison.agreements.iter().collect();
    rest.sort_by_key(|row| {
        row.cells[0].map(|state| (state.status, std::cmp::Reverse(state.reach)))
    });
    for alike in rest.chunk_by(|a, b| a.cells == b.cells) {
        let ids: Vec<&str> = alike.iter().map(|row| row.id.as_str()).collect();
        page.beside(&format!("  {}", short(alike[0].cells[0])), page::FAINT, &ids.join(", "));
    }
    page.finish()
}

fn short(cell: Option<State>) -> String {
    let tone = match cell.map(|state| (state.status, state.reach)) {
        Some((Status::Denied, _)) => Verdict::Pass,
        Some((Status::Unknown, _) | (_, None | Some(Reach::Unknown))) => Verdict::Inconclusive,
        None | Some((_, Some(Reach::Sandbox))) => Verdict::Info,
        Some(_) => Verdict::Fail,
    };
    let word = cell.map_or("-".to_owned(), State::word);
    paint(page::style_of(tone), &format!("{word:CELL$}"))
}
