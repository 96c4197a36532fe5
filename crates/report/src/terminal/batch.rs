//! A batch's entries that do not pass.

use super::{
    Options,
    page::{self, Page},
};
use crate::{BatchEntry, Fleet, fleet::wording};

/// With more than this, entries that have one reason share a line, unless `--verbose` is given.
const MAX_ENTRIES: usize = 5;
const MAX_REASONS: usize = 6;
const INDENT: &str = "    ";

pub(super) fn describe(page: &mut Page, fleet: &Fleet, bad: &[&BatchEntry], options: &Options) {
    page.heading(page::PLAIN, &fleet.tally());
    let label = |entry: &BatchEntry| format!("  {}  ", page::badge(entry.verdict));
    if options.verbose || bad.len() <= MAX_ENTRIES {
        for entry in bad {
            page.beside(&label(entry), page::STRONG, &entry.name);
            page.beside(INDENT, page::PLAIN, &entry.reason());
            let more = if options.verbose { entry.details() } else { vec![entry.brief_identity()] };
            more.iter()
                .filter(|line| !line.is_empty())
                .for_each(|line| page.beside(INDENT, page::FAINT, line));
        }
        return;
    }
    let mut alike: Vec<(String, Vec<&BatchEntry>)> = Vec::new();
    for entry in bad {
        let reason = wording::without_name(&entry.reason(), &entry.name);
        // Those past the limit are only counted.
        match alike.iter().position(|(known, _)| *known == reason) {
            Some(index) => alike[index].1.push(entry),
            None if alike.len() < MAX_REASONS => alike.push((reason, vec![entry])),
            None => {}
        }
    }
    for (reason, entries) in &alike {
        let names = Vec::from_iter(entries.iter().map(|entry| &entry.name));
        page.beside(&label(entries[0]), page::STRONG, &wording::list(&names));
        page.beside(INDENT, page::PLAIN, reason);
    }
    let others = match bad.len() - alike.iter().map(|(_, entries)| entries.len()).sum::<usize>() {
        0 => String::new(),
        rest => format!("{rest} more have other causes. "),
    };
    page.beside("  ", page::FAINT, &format!("{others}--verbose lists each, with its identity."));
}
