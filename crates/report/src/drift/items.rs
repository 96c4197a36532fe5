//! Compares two inventories. An item is known by its kind and its name.

use std::collections::{BTreeMap, BTreeSet};

use sandaudit_model::{Status, Verdict};

use super::{Change, ChangedItem, Drift, ItemEvent, Shift};
use crate::{ItemRow, Report, State};

/// In each of `worse` and `other`. One more change for each check counts the rest.
const MAX_CHANGES: usize = 500;

pub(super) fn compare(old: &Report, new: &Report, drift: &mut Drift) {
    if old.inventory.is_none() || new.inventory.is_none() {
        return;
    }
    let (before, now) = (gravest_of_each(old), gravest_of_each(new));
    let index = |items: &[&'_ ItemRow]| -> BTreeMap<_, usize> {
        items.iter().enumerate().map(|(at, item)| (item.identity(), at)).collect()
    };
    let (was, is) = (index(&before), index(&now));
    let (old_counts, new_counts) = (counts(old), counts(new));
    let mut changes = Changes { drift, listed: BTreeMap::new(), rest: BTreeMap::new() };
    // Which items a full list holds varies from run to run, so only their number says anything.
    let growth = |check: &str| {
        let (old, new) = (old_counts.get(check)?, new_counts.get(check)?);
        new.all.checked_sub(old.all).filter(|growth| *growth > 0)
    };
    let mut named = BTreeSet::new();
    for item in now.iter().filter(|item| old_counts.contains_key(item.check.as_str())) {
        let earlier = was.get(&item.identity()).map(|at| before[*at]);
        let is_open = item.verdict <= Verdict::Waived;
        let (event, is_worse) = match earlier {
            None if old_counts[item.check.as_str()].is_cut && growth(&item.check).is_none() => {
                continue;
            }
            None => (ItemEvent::New, is_open),
            Some(earlier) if !earlier.granted && item.granted => (ItemEvent::Granted, false),
            Some(earlier) if earlier.granted && !item.granted => (ItemEvent::Ungranted, false),
            Some(earlier) if (earlier.status, item.status) == CONFIRMED => {
                (ItemEvent::Confirmed, is_open)
            }
            Some(_) => continue,
        };
        if is_worse {
            named.insert(item.check.as_str());
        }
        let shift = if is_worse { Shift::Worse } else { Shift::Other };
        changes.add(shift, event, item, earlier);
    }
    let is_complete = |check: &str| new_counts.get(check).is_some_and(|count| !count.is_cut);
    for item in before.iter().filter(|item| is_complete(&item.check)) {
        if !is.contains_key(&item.identity()) {
            changes.add(Shift::Other, ItemEvent::Gone, item, Some(item));
        }
    }
    for (check, count) in new_counts.iter().filter(|(check, _)| !named.contains(*check)) {
        let is_open =
            now.iter().any(|item| item.check == *check && item.verdict <= Verdict::Waived);
        if let Some(growth) = growth(check).filter(|_| count.is_cut && is_open) {
            changes.rest.insert((Shift::Worse, check), growth);
        }
    }
    for ((shift, check), count) in changes.rest {
        let detail = format!("{count} more items changed, and are not listed");
        changes.drift.list(shift).push(Change::new(check, None, None, detail));
    }
}

const CONFIRMED: (Status, Status) = (Status::Unknown, Status::Accessed);

struct Count {
    /// With those that are not listed.
    all: u64,
    is_cut: bool,
}

struct Changes<'a> {
    drift: &'a mut Drift,
    listed: BTreeMap<Shift, usize>,
    rest: BTreeMap<(Shift, &'a str), u64>,
}

impl<'a> Changes<'a> {
    fn add(&mut self, shift: Shift, event: ItemEvent, item: &'a ItemRow, old: Option<&ItemRow>) {
        let listed = self.listed.entry(shift).or_default();
        if *listed == MAX_CHANGES {
            *self.rest.entry((shift, &item.check)).or_default() += 1;
            return;
        }
        *listed += 1;
        let state = |item: &ItemRow| State { status: item.status, reach: item.reach };
        let new = (event != ItemEvent::Gone).then(|| state(item));
        let change = Change::new(&item.check, old.map(state), new, item.sentence());
        let item = Some(ChangedItem { kind: item.kind, name: item.name.clone(), event });
        self.drift.list(shift).push(Change { item, ..change });
    }
}

fn gravest_of_each(report: &Report) -> Vec<&ItemRow> {
    let (mut items, mut seen) = (report.items(), BTreeSet::new());
    items.retain(|item| seen.insert(item.identity()));
    items
}

/// Counts the items of each check that ran.
fn counts(report: &Report) -> BTreeMap<&str, Count> {
    let count = |check| {
        let unlisted = report.unlisted(check);
        (check, Count { all: unlisted, is_cut: unlisted > 0 })
    };
    let mut counts = BTreeMap::from_iter(report.results.iter().map(|row| count(row.id.as_str())));
    for item in report.inventory.iter().flatten() {
        if let Some(count) = counts.get_mut(item.check.as_str()) {
            count.all = count.all.saturating_add(1);
        }
    }
    counts
}
