//! Items: a few under their cause, or all of them.

use super::page::{self, Page, paint};
use crate::{ItemRow, Report, inventory::wording::standing};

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
        for line in item.advice().take(detail.lines_of_advice) {
            page.beside(INDENT, page::FAINT, &line);
        }
    }
    if let rest @ 1.. = report.rest_of(items, detail.items) {
        page.beside(&INDENT[2..], page::FAINT, &format!("and {rest} more (--verbose)"));
    }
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
