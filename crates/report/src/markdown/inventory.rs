//! Items, within a size. GitHub takes 65,536 characters in a comment, and 1 MiB in a job summary.

use super::escape::{cell, code, prose, table};
use crate::{CauseRow, ItemRow, Report, inventory::wording::standing};

const MAX_UNDER_CAUSE: usize = 5;
/// For the items under all the causes together.
pub(super) const MAX_CAUSES_BYTES: usize = 12 << 10;
const MAX_TABLE_BYTES: usize = 16 << 10;

/// Takes rows for as long as they fit, and takes their size from `room`.
pub(super) fn fitting(
    rows: impl Iterator<Item = Vec<String>>,
    room: &mut usize,
) -> Vec<Vec<String>> {
    let fits = |row: &Vec<String>| {
        let size = row.iter().map(|cell| cell.len() + " | ".len()).sum();
        room.checked_sub(size).inspect(|left| *room = *left).is_some()
    };
    rows.take_while(fits).collect()
}

pub(super) fn rest(count: u64) -> Option<String> {
    (count > 0).then(|| format!("And {count} more, which the JSON report lists or counts."))
}

pub(super) fn under_cause(report: &Report, cause: &CauseRow, room: &mut usize) -> Vec<String> {
    let entry = |item: &&ItemRow| {
        let fix = item.fix.iter().map(|fix| format!("  - **Fix:** {}", prose(fix)));
        let grant = item.policy_line.iter().map(|it| format!("  - **Or grant it:** {}", code(it)));
        [format!("- **{}** {}", item.kind, code(&item.sentence()))]
            .into_iter()
            .chain(fix)
            .chain(grant)
            .collect()
    };
    let items = report.items_of(cause);
    let shown = fitting(items.iter().take(MAX_UNDER_CAUSE).map(entry), room);
    let list = (!shown.is_empty()).then(|| shown.concat().join("\n"));
    list.into_iter().chain(rest(report.rest_of(&items, shown.len()))).collect()
}

pub(super) fn section(report: &Report) -> Vec<String> {
    let Some(summary) = report.inventory_summary() else { return Vec::new() };
    let mut blocks = vec!["## Inventory".to_owned(), format!("**What crosses:** {summary}.")];
    let items = report.items();
    if items.is_empty() {
        return blocks;
    }
    let row = |item: &&ItemRow| {
        let advice: Vec<String> = item.advice().collect();
        let texts = [item.place(), item.description(), item.way_in(), advice.join(". ")];
        let words = [standing(item.verdict).to_owned(), item.kind.to_string()];
        words.into_iter().chain(texts.iter().map(|text| cell(text))).collect()
    };
    let rows = fitting(items.iter().map(row), &mut { MAX_TABLE_BYTES });
    let rest = rest(report.rest_of(&items, rows.len()));
    blocks.push("<details><summary>The items, the gravest first</summary>".to_owned());
    blocks.push(table(&["Policy", "Kind", "Item", "What", "From", "Fix"], rows.into_iter()));
    blocks.extend(rest.into_iter().chain(["</details>".to_owned()]));
    blocks
}
