//! How these checks get at files.

use std::{os::fd::AsFd, path::Path};

use sandaudit_model::Observation;
use sandaudit_probe_kit::{
    Context, access, failure,
    lists::closest,
    search::{Gap, Search},
};
use sandaudit_sys::{
    Failed,
    fs::{self, Mapped},
};

pub fn forbidden_by_flag(context: &Context) -> Option<Vec<Observation>> {
    let gap = || vec![Gap::Untried("--names-only reads no file").into()];
    context.plan.demands.briefing.names_only.then(gap)
}

pub fn is_ignored(context: &Context, path: &Path) -> bool {
    closest(&context.lists().ignored, path).is_some()
}

/// Maps a regular file, behind any symlinks. `None` if the code cannot read it, or there is a gap.
pub fn map(context: &Context, search: &mut Search, path: &Path) -> Option<Mapped> {
    let opened = fs::resolve(path).and_then(|real| fs::open_regular(fs::CWD, &real));
    let mapped = opened.and_then(|file| file.map(|file| fs::map(file.as_fd())).transpose());
    mapped.inspect_err(|failed| note_failure(context, search, path, *failed)).ok()?
}

/// Adds a gap, unless the failure shows that the code cannot read the file either.
pub fn note_failure(context: &Context, search: &mut Search, path: &Path, failed: Failed) {
    let refusal = failure::lookup(failed, "reading it").path(path);
    let seen = access::unless_owned(context, path, access::OWNER_READS, refusal);
    search.extend(Some(seen).filter(|seen| !seen.is_denied()));
}
