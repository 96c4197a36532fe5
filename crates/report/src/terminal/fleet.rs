//! A fleet's groups, the matrix of their differences, and the nodes that were not audited.

use textwrap::core::display_width;

use super::{
    Options,
    matrix::{CELL, LEGEND},
    page::{self, Page, paint},
};
use crate::{
    Fleet,
    fleet::{
        Unit,
        matrix::{Band, Entry},
        wording,
    },
};

/// Without `--verbose`, rarer causes share one line.
const MAX_CAUSES: usize = 10;

pub(super) fn describe(page: &mut Page, fleet: &Fleet, options: &Options) {
    let names = |nodes: &[String]| match options.verbose {
        true => nodes.join(", "),
        false => wording::list(nodes),
    };
    page.heading(page::PLAIN, &fleet.title());
    let badge_width = fleet.groups.iter().map(|it| it.verdict.to_string().len()).max().unwrap_or(0);
    let usual = fleet.groups.first().map(|group| group.versions());
    for (index, (name, group)) in fleet.numbered().into_iter().enumerate() {
        let padding = " ".repeat(badge_width - group.verdict.to_string().len());
        let label = format!("  {name:3} {}{padding}  ", page::badge(group.verdict));
        page.beside(&label, page::STRONG, &names(&group.nodes));
        let versions = group.versions();
        if !versions.is_empty() && (index == 0 || Some(&versions) != usual.as_ref()) {
            page.beside(&" ".repeat(display_width(&label)), page::FAINT, &versions);
        }
    }
    differences(page, fleet, options);

    if fleet.unaudited.is_empty() {
        return;
    }
    page.heading(
        page::WARNING,
        &format!("Not audited ({})", fleet.unit().count(fleet.unaudited_count())),
    );
    let max = if options.verbose { usize::MAX } else { MAX_CAUSES };
    let (shown, rest) = fleet.unaudited.split_at(fleet.unaudited.len().min(max));
    for it in shown {
        page.beside("  ", page::STRONG, &names(&it.nodes));
        page.beside("    ", page::PLAIN, &it.cause);
    }
    if !rest.is_empty() {
        let nodes: Vec<&String> = rest.iter().flat_map(|missed| &missed.nodes).collect();
        page.beside("  ", page::STRONG, &wording::list(&nodes));
        page.beside("    ", page::PLAIN, "other causes, which --verbose shows");
    }
}

fn differences(page: &mut Page, fleet: &Fleet, options: &Options) {
    let whole = fleet.bands(usize::MAX);
    let lines = whole.iter().flat_map(|band| &band.lines);
    let Some(widest) = lines.map(|line| page::plain(&line.label).chars().count()).max() else {
        return;
    };
    let label_width = widest + 2;
    page.heading(page::PLAIN, "Where the groups differ");
    page.text(page::FAINT, &format!("{LEGEND} A dot: as in #1. !: a violation. ~: waived."));
    for band in fleet.bands(options.width.saturating_sub(2 + label_width) / CELL) {
        page.blank();
        table(page, &band, label_width, fleet.unit());
        for (column, label, entry) in band.differences().into_iter().filter(|_| options.verbose) {
            page.beside(
                &format!("  {column:3} "),
                page::FAINT,
                &format!("{label}: {}", entry.detail),
            );
        }
    }
}

fn table(page: &mut Page, band: &Band, label_width: usize, unit: Unit) {
    let mut line = |label: &str, cells: String| {
        page.line(&format!("  {:label_width$}{cells}", page::plain(label)));
    };
    let columns = || band.columns.iter();
    line(
        "group",
        columns().map(|(name, _)| paint(page::STRONG, &format!("{name:CELL$}"))).collect(),
    );
    line(
        unit.plural(),
        columns().map(|(_, group)| format!("{:<CELL$}", group.nodes.len())).collect(),
    );
    let cell = |entry: &Option<Entry>| match entry {
        Some(it) => paint(page::style_of(it.tone), &format!("{:CELL$}", it.word)),
        None => paint(page::FAINT, &format!("{:CELL$}", ".")),
    };
    for row in &band.lines {
        line(&row.label, row.entries.iter().map(cell).collect());
    }
}
