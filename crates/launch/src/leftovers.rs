//! The files that a sandbox says it was left with. It may name any number of them.

use std::{
    path::Path,
    time::{Duration, Instant},
};

const MOST_NAMED: usize = 20;
/// A removal may be a command in the sandbox, which Ctrl-C does not end.
const PATIENCE: Duration = Duration::from_secs(30);

/// A test of whether there is still time to begin another removal.
pub fn time_to_remove() -> impl Fn() -> bool {
    let start = Instant::now();
    move || start.elapsed() < PATIENCE
}

pub(crate) fn notes<'a>(mut left: impl Iterator<Item = &'a Path>) -> Vec<String> {
    let note = |path: &Path| format!("The probe may have left the empty file {}.", path.display());
    let mut notes: Vec<String> = left.by_ref().take(MOST_NAMED).map(note).collect();
    if let more @ 1.. = left.count() {
        notes.push(format!("It may have left {more} more files of that name."));
    }
    notes
}
