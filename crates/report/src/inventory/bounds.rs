//! Keeps an inventory small enough for its report to open again, and counts what is left out.

use std::collections::BTreeMap;

use sandaudit_model::{Evidence, Status, Trace};

use crate::{EvidenceRow, ItemRow, Row};

/// These leave room, within a saved report's limits, for the evidence and for drift.
pub(crate) const MAX_ITEMS: usize = 20_000;
const MAX_WEIGHT: usize = 24 << 20;
/// How the probe, too, ends the evidence that stands for items past its cap.
const UNLISTED: &str = "more like these are not listed";

/// Drops the least grave items that do not fit, and counts them in their checks' evidence.
pub(crate) fn fit(items: &mut Vec<ItemRow>, results: &mut [Row]) {
    let mut order: Vec<usize> = (0..items.len()).collect();
    order.sort_by_cached_key(|index| items[*index].gravity());
    let (mut is_kept, mut weight) = (vec![false; items.len()], 0);
    for index in order.into_iter().take(MAX_ITEMS) {
        let json = serde_json::to_vec(&items[index]).expect("an item is plain data");
        weight += json.into_iter().map(escaped_size).sum::<usize>();
        is_kept[index] = weight <= MAX_WEIGHT;
    }
    let (mut is_kept, mut left_out) = (is_kept.into_iter(), LeftOut::default());
    items.retain(|item| {
        let is_kept = is_kept.next() == Some(true);
        if !is_kept {
            left_out.add(item, 1);
        }
        is_kept
    });
    left_out.record(results);
}

/// The most bytes that a format may take to spell this one, as in `&quot;` or `\u{7f}`.
pub(crate) fn escaped_size(byte: u8) -> usize {
    if byte.is_ascii_alphanumeric() || b" -.,/".contains(&byte) { 1 } else { 6 }
}

/// Counts the items that a result stands for without listing them.
pub(crate) fn unlisted(row: &Row) -> u64 {
    let is_rest = |item: &&EvidenceRow| {
        item.status != Status::Denied && item.path.is_none() && item.detail.contains(UNLISTED)
    };
    row.evidence.iter().filter(is_rest).filter_map(|item| item.count).fold(0, u64::saturating_add)
}

/// Counts of items, by their check, their status and whether they have a grant.
#[derive(Debug, Default)]
pub(crate) struct LeftOut(BTreeMap<(String, Status, bool), u64>);

impl LeftOut {
    pub fn add(&mut self, item: &ItemRow, count: u64) {
        let key = (item.check.clone(), item.status, item.grant.is_some());
        *self.0.entry(key).or_default() += count;
    }

    pub fn record(self, results: &mut [Row]) {
        for ((check, status, allowed), count) in self.0 {
            let Some(row) = results.iter_mut().find(|row| row.id == check) else { continue };
            let remark = Evidence::unknown(Trace::saying(format!("{count} {UNLISTED}"))).into();
            let reach = row.reach.filter(|_| status == Status::Accessed);
            let (basis, count) = (row.basis, Some(count));
            row.evidence.push(EvidenceRow { status, basis, reach, allowed, count, ..remark });
        }
    }
}
