//! A batch's entries that do not pass.

use super::{
    escape::{cell, table},
    inventory,
};
use crate::{BatchEntry, Fleet};

/// So that the page fits a GitHub comment.
const MAX_BYTES: usize = 12 << 10;

pub(super) fn describe(fleet: &Fleet, bad: &[&BatchEntry]) -> Vec<String> {
    let line = |entry: &&BatchEntry| {
        let verdict = format!("**{}**", entry.verdict);
        vec![cell(&entry.name), verdict, cell(&entry.reason()), cell(&entry.brief_identity())]
    };
    let lines = inventory::fitting(bad.iter().map(line), &mut { MAX_BYTES });
    let rest = Some(bad.len() - lines.len()).filter(|rest| *rest > 0);
    let mut blocks = vec![format!("## {}", fleet.tally())];
    if !lines.is_empty() {
        blocks.push(table(&["Sandbox", "Verdict", "Causes", "Identity"], lines.into_iter()));
    }
    blocks
        .extend(rest.map(|rest| format!("And {rest} more, which the JSON and HTML reports list.")));
    blocks
}
