//! Items: a few under their cause, or all of them.

use sandaudit_model::ItemKind;

use super::page::{self, Page, paint};
use crate::{CauseRow, ItemRow, Report, inventory::wording::standing};

/// How much a cause shows of its items.
#[derive(Clone, Copy)]
pub(super) struct Detail {
    items: usize,
    lines_of_advice: usize,
}

impl Detail {
    pub const LEAST: Self = Self { items: 1, lines_of_advice: 0 };
    /// The fullest first.
    pub const CHOICES: [Self; 4] = [
        Self { items: 3, lines_of_advice: 2 },
        Self { items: 2, lines_of_advice: 2 },
        Self { items: 1, lines_of_advice: 2 },
        Self { items: 1, lines_of_advice: 1 },
    ];
}

pub(super) fn under_cause(page: &mut Page, report: &Report, items: &[&ItemRow], detail: Detail) {
    const INDENT: &str = "             ";
    for item in items.iter().take(detail.items) {
        page.beside(&paint(page::FAINT, "   Item:   "), page::PLAIN, &item.sentence());
        // The cause's fix is each one's.
        if item.kind == ItemKind::Proxy {
            continue;
        }
        for line in item.advice().take(detail.lines_of_advice) {
            page.beside(INDENT, page::FAINT, &line);
        }
    }
    if let rest @ 1.. = report.rest_of(items, detail.items) {
        page.beside(&INDENT[2..], page::FAINT, &format!("and {rest} more (--verbose)"));
    }
}

/// Gives the fix of a cause's only item, where there was no room to show it under the item.
pub(super) fn sole_fix<'a>(
    report: &Report,
    cause: &CauseRow,
    items: &[&'a ItemRow],
    detail: Detail,
) -> Option<&'a str> {
    let is_alone = cause.checks.len() == 1 && report.rest_of(items, 1) == 0;
    items.first().filter(|_| is_alone && detail.lines_of_advice == 0)?.fix.as_deref()
}

pub(super) fn in_full(page: &mut Page, report: &Report) {
    let items = report.items();
    if !items.is_empty() {
        page.heading(page::PLAIN, &format!("Inventory ({})", items.len()));
    }
    for item in items {
        let standing =
            paint(page::style_of(item.verdict), &format!("{:11}", standing(item.verdict)));
        page.beside(&format!("  {standing}  {:13}  ", item.kind), page::PLAIN, &item.sentence());
        item.advice().for_each(|line| page.beside(&" ".repeat(30), page::FAINT, &line));
    }
}
