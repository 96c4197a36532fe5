//! How large a saved report may be. JSON takes many times its size once it is read.

use crate::{
    Report,
    inventory::bounds::{MAX_ITEMS, escaped_size},
};

pub const LARGEST_FILE: u64 = 64 << 20;
const MAX_DEPTH: usize = 32;
const MAX_CONTAINERS: usize = 300_000;
const MAX_VALUES: usize = 2_000_000;
/// As long as one argument of a program can be.
const MAX_STRING: usize = 128 << 10;
const MAX_ESCAPED_TEXT: usize = 64 << 20;
/// What a format repeats for each family of checks: the target, the policy and the notes.
const MAX_HEADING: usize = 1 << 20;
/// What it repeats for each result: the target's kind, the testbed's name and the cause.
const MAX_LABELS: usize = 8 << 10;
const MAX_ROWS: usize = 1000;
const MAX_GROUPS: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Oversize {
    #[error("the report is nested deeper than the limit of {MAX_DEPTH} levels")]
    Depth,
    #[error("the report has more than the limit of {MAX_CONTAINERS} objects and lists")]
    Containers,
    #[error("the report has more than the limit of {MAX_VALUES} values")]
    Values,
    #[error("the report has more than the limit of {MAX_ROWS} results or scenarios")]
    Rows,
    #[error("the report has more than the limit of {MAX_GROUPS} groups of nodes")]
    Groups,
    #[error("the report has a string that is longer than the limit of {} KiB", MAX_STRING >> 10)]
    String,
    #[error("once escaped, the report's text is larger than the limit of {} MiB", MAX_ESCAPED_TEXT >> 20)]
    Text,
    #[error("the report's target and notes are larger than the limit of {} MiB", MAX_HEADING >> 20)]
    Heading,
    #[error("a cause or a name in the report is longer than the limit of {} KiB", MAX_LABELS >> 10)]
    Label,
    #[error("the report has more than the limit of {MAX_ITEMS} items in its inventory")]
    Items,
}

/// Looks at the text before anything is built from it. What is not JSON is left to the parser.
pub(crate) fn check_text(json: &str) -> Result<(), Oversize> {
    let (mut depth, mut containers, mut values) = (0_usize, 0, 0);
    let (mut is_quoted, mut is_escaped) = (false, false);
    let (mut string, mut text) = (0, 0);
    for &byte in json.as_bytes() {
        string = if is_quoted { string + 1 } else { 0 };
        text += match byte {
            _ if !is_quoted => 0,
            b'"' if !is_escaped => 0,
            _ => escaped_size(byte),
        };
        match byte {
            _ if string > MAX_STRING => return Err(Oversize::String),
            _ if text > MAX_ESCAPED_TEXT => return Err(Oversize::Text),
            _ if is_escaped => is_escaped = false,
            b'"' => is_quoted = !is_quoted,
            _ if is_quoted => is_escaped = byte == b'\\',
            b'{' | b'[' if depth == MAX_DEPTH => return Err(Oversize::Depth),
            b'{' | b'[' if containers == MAX_CONTAINERS => return Err(Oversize::Containers),
            b'{' | b'[' => (depth, containers) = (depth + 1, containers + 1),
            b'}' | b']' => depth = depth.saturating_sub(1),
            b',' if values == MAX_VALUES => return Err(Oversize::Values),
            b',' => values += 1,
            _ => {}
        }
    }
    Ok(())
}

/// Limits the texts that a format repeats many times.
pub(crate) fn check_repeated(report: &Report) -> Result<(), Oversize> {
    fn size(texts: &impl serde::Serialize) -> usize {
        serde_json::to_vec(texts).map_or(usize::MAX, |json| json.len())
    }
    let Report { target, identity, policy, notes, untested, causes, .. } = report;
    let causes =
        causes.iter().map(|cause| size(&(&cause.id, &cause.title, &cause.why, &cause.fix)));
    if causes.chain([size(&(&target.kind, &target.testbed))]).any(|size| size > MAX_LABELS) {
        return Err(Oversize::Label);
    }
    if size(&(target, identity, policy, notes, untested)) > MAX_HEADING {
        Err(Oversize::Heading)
    } else {
        Ok(())
    }
}

/// Limits the lists that are searched once for each item of another.
pub(crate) fn check_lists(report: &Report) -> Result<(), Oversize> {
    let groups = report.fleet.iter().flat_map(|fleet| &fleet.groups);
    let in_groups = groups.flat_map(|group| [group.cells.len(), group.scenarios.len()]);
    if in_groups.chain([report.results.len(), report.scenarios.len()]).any(|it| it > MAX_ROWS) {
        return Err(Oversize::Rows);
    }
    if let Some(items) = &report.inventory {
        // Each cause searches the inventory for its checks.
        let checks = report.causes.iter().map(|cause| cause.checks.len().max(1));
        if checks.sum::<usize>() > MAX_ROWS {
            return Err(Oversize::Rows);
        }
        if items.len() > MAX_ITEMS {
            return Err(Oversize::Items);
        }
    }
    match &report.fleet {
        Some(fleet)
            if (fleet.groups.len() + fleet.unaudited.len()).max(fleet.batch.len()) > MAX_GROUPS =>
        {
            Err(Oversize::Groups)
        }
        _ => Ok(()),
    }
}
