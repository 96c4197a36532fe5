//! Reports for a terminal. They carry ANSI styles, for the printer to strip where it should.

mod batch;
mod catalogue;
mod fleet;
mod inventory;
mod matrix;
mod page;

pub use catalogue::{checks, explain};
use inventory::Detail;
pub use matrix::{comparison, side_by_side};
pub use page::Options;
use page::{Page, paint};
use sandaudit_catalogue::Severity;
use sandaudit_model::Verdict;

pub use crate::wording::plain;
use crate::{CauseRow, Drift, Report, Row};

/// With no more checks than this, each is shown.
const FEW: usize = 8;
/// The causes show less of their items until they fit in this many lines.
const MAX_CAUSE_LINES: usize = 36;
/// A batch needs the rest of the screen for its entries.
const MAX_CAUSE_LINES_IN_BATCH: usize = 18;
/// Without `--verbose`, the other changed items under a heading are counted.
const MAX_ITEM_CHANGES: usize = 10;

pub fn render(report: &Report, options: &Options) -> String {
    let mut page = Page::new(options.width);
    if let Some(disclaimer) = report.target.disclaimer() {
        page.text(page::WARNING, &disclaimer);
    }
    page.text(page::STRONG, &format!("Audit of {}", report.target.command()));
    let brief = report.identity.iter().map(|identity| ("Identity", identity.brief()));
    let facts = match options.verbose {
        true => report.facts(),
        false => report.target.cluster_facts().into_iter().chain(brief).collect(),
    };
    for (label, text) in facts {
        let label = format!("{:10}", format!("{label}: "));
        page.beside(&paint(page::FAINT, &label), page::PLAIN, &text);
    }
    let causes = |page: &mut Page, detail| {
        for (cause, number) in report.causes.iter().zip(1..) {
            describe_cause(page, report, number, cause, detail);
        }
    };
    let is_batch = !report.batch().is_empty();
    let fits = |detail: &Detail| {
        let mut draft = Page::new(options.width);
        causes(&mut draft, *detail);
        draft.height() <= if is_batch { MAX_CAUSE_LINES_IN_BATCH } else { MAX_CAUSE_LINES }
    };
    causes(&mut page, Detail::CHOICES.into_iter().find(fits).unwrap_or(Detail::LEAST));
    if options.verbose {
        inventory::in_full(&mut page, report);
    }
    let shows_all = options.verbose || report.results.len() <= FEW && !is_batch;
    for (verdict, title) in [
        (Verdict::Fail, "Violations"),
        (Verdict::Inconclusive, "Inconclusive"),
        (Verdict::Waived, "Waived"),
        (Verdict::Pass, "Passed"),
        (Verdict::Info, "For information"),
    ] {
        let has_cause =
            |row: &Row| report.causes.iter().any(|cause| cause.checks.contains(&row.id));
        let is_shown = |row: &&Row| {
            row.verdict == verdict && (shows_all || verdict <= Verdict::Waived && !has_cause(row))
        };
        let rows: Vec<&Row> = report.results.iter().filter(is_shown).collect();
        if !rows.is_empty() {
            page.heading(page::style_of(verdict), &format!("{title} ({})", rows.len()));
            if shows_all {
                detailed(&mut page, &rows, options.verbose)
            } else {
                let line = report.witness_line().filter(|_| verdict == Verdict::Inconclusive);
                line.iter().for_each(|line| page.beside("   ", page::PLAIN, line));
                folded(
                    &mut page,
                    &Vec::from_iter(rows.into_iter().filter(|row| !report.awaits_witness(row))),
                )
            }
        }
    }
    scenarios(&mut page, report, options.verbose);
    if let Some(fleet) = &report.fleet {
        if !is_batch || options.verbose {
            fleet::describe(&mut page, fleet, options);
        }
        if is_batch {
            batch::describe(&mut page, fleet, &report.bad_entries(), options);
        }
    }
    report.drift.iter().for_each(|drift| changes(&mut page, drift, options));
    page.blank();
    for note in &report.notes {
        page.beside(&paint(page::WARNING, "Note: "), page::PLAIN, note);
    }
    if let Some(summary) = report.inventory_summary() {
        page.beside(&paint(page::STRONG, "Inventory: "), page::FAINT, &summary);
    }
    page.beside(&paint(page::STRONG, "Not tested: "), page::FAINT, &report.untested.join("; "));
    page.beside(&format!("{}  ", page::badge(report.verdict)), page::PLAIN, &report.headline());
    page.finish()
}

/// Renders drift. Empty if nothing changed.
pub fn drift(drift: &Drift, options: &Options) -> String {
    let mut page = Page::new(options.width);
    changes(&mut page, drift, options);
    page.finish().trim_start().to_owned()
}

fn describe_cause(
    page: &mut Page,
    report: &Report,
    number: usize,
    cause: &CauseRow,
    detail: Detail,
) {
    let style = if cause.severity >= Severity::High {
        page::style_of(Verdict::Fail)
    } else {
        page::WARNING
    };
    let reach = cause.reach.map(|reach| format!(", reach {reach}")).unwrap_or_default();
    page.blank();
    page.beside(
        &format!("{number}. "),
        style.bold(),
        &format!("{} ({}{reach})", cause.title, cause.severity),
    );
    let items = report.items_of(cause);
    if let Some(row) = report.seen_beside(cause, &items) {
        page.beside(&paint(page::FAINT, "   Seen:   "), page::PLAIN, &row.explanation());
    }
    inventory::under_cause(page, report, &items, detail);
    let checks = match cause.checks.as_slice() {
        all if all.len() <= 4 => all.join(", "),
        all => format!("{} and {} more", all[..3].join(", "), all.len() - 3),
    };
    page.beside(&paint(page::FAINT, "   Checks: "), page::FAINT, &checks);
    let fix = inventory::sole_fix(report, cause, &items, detail)
        .unwrap_or_else(|| cause.fix.spoken_in(report.target.dialect()));
    page.beside(&paint(page::style_of(Verdict::Pass), "   Fix:    "), page::PLAIN, fix);
}

fn detailed(page: &mut Page, rows: &[&Row], verbose: bool) {
    let id_width = rows.iter().map(|row| row.id.chars().count()).max().unwrap_or(0);
    for row in rows {
        let state = paint(page::style_of(row.verdict), &format!("{:17}", row.state()));
        let label = format!("  {:id_width$}  {state} ", page::plain(&row.id));
        if !verbose {
            page.beside(&label, page::FAINT, &reason(row));
            continue;
        }
        page.beside(&label, page::PLAIN, row.entry().map_or("", |entry| &entry.can));
        for item in &row.evidence {
            let label = format!("      {:8}  {:9}  ", item.status, item.basis);
            page.beside(&paint(page::FAINT, &label), page::FAINT, &item.sentence());
        }
    }
}

fn scenarios(page: &mut Page, report: &Report, verbose: bool) {
    let rows: Vec<_> = report.scenarios.iter().filter(|row| verbose || row.is_flagged()).collect();
    let Some(width) = rows.iter().map(|row| row.name.chars().count()).max() else { return };
    let (flagged, all) = (report.flagged_scenarios().len(), report.scenarios.len());
    page.heading(page::WARNING, &format!("Escape preconditions ({flagged} of {all} met)"));
    for row in rows {
        let style = if row.is_flagged() { page::WARNING } else { page::PLAIN };
        let status = paint(style, &format!("{:17}", row.status));
        let label = format!("  {:width$}  {status} ", page::plain(&row.name));
        page.beside(&label, page::FAINT, &row.sentence());
    }
}

/// Lists rows, with one line for the checks that share a reason.
fn folded(page: &mut Page, rows: &[&Row]) {
    let mut groups: Vec<(String, Vec<&str>)> = Vec::new();
    for row in rows {
        match groups.iter_mut().find(|(text, _)| *text == reason(row)) {
            Some((_, ids)) => ids.push(&row.id),
            None => groups.push((reason(row), vec![&row.id])),
        }
    }
    for (text, ids) in groups {
        page.beside("   ", page::PLAIN, &ids.join(", "));
        page.beside("     ", page::FAINT, &text);
    }
}

fn reason(row: &Row) -> String {
    match &row.waiver {
        Some(waiver) => format!("until {}: {}", waiver.expires, waiver.reason),
        None => row.explanation(),
    }
}

fn changes(page: &mut Page, drift: &Drift, options: &Options) {
    for (index, (title, changes)) in drift.sections().enumerate() {
        let style = if index == 0 && !drift.worse.is_empty() {
            page::style_of(Verdict::Fail)
        } else {
            page::PLAIN
        };
        page.heading(style, &format!("{title} ({})", changes.len()));
        let id_width = changes.iter().map(|change| change.id.chars().count()).max().unwrap_or(0);
        let max_items = if options.verbose { usize::MAX } else { MAX_ITEM_CHANGES };
        let mut items = 0_usize;
        for change in changes {
            items += usize::from(change.item.is_some());
            if change.item.is_some() && items > max_items {
                continue;
            }
            let mut label = format!("  {:id_width$}  ", page::plain(&change.id));
            if change.is_of_a_check() || change.item.is_some() {
                label += &format!("{}  ", paint(style, &change.transition()));
            }
            page.beside(&label, page::FAINT, &change.detail);
        }
        if let rest @ 1.. = items.saturating_sub(max_items) {
            page.beside("  ", page::FAINT, &format!("and {rest} more items (--verbose)"));
        }
    }
}
