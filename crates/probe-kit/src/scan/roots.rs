//! Where the walks start.

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
};

use sandaudit_sys::fs;

use crate::{Context, context::working_folder, search::Search};

const WELL_KNOWN: [&str; 12] = [
    "/",
    "/app",
    "/dev/shm",
    "/etc",
    "/home",
    "/opt",
    "/root",
    "/tmp",
    "/usr",
    "/var",
    "/var/tmp",
    "/workspace",
];

pub(super) fn roots(context: &Context) -> VecDeque<PathBuf> {
    let working = working_folder();
    let parent = working.as_deref().and_then(Path::parent).map(Path::to_owned);
    let named = ["HOME", "TMPDIR"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    let lists = context.lists();
    // The checks of these lists report a glob's gaps.
    let demanded = lists.read_only.iter().chain(&lists.writable).flat_map(|pattern| match pattern
        .has_wildcard()
    {
        true => Search::new("").matching(context, pattern),
        false => vec![pattern.base()],
    });
    let dirs = WELL_KNOWN
        .map(PathBuf::from)
        .into_iter()
        .chain(named)
        .chain(working)
        .chain(parent)
        .chain(context.plan.paths.hinted.iter().cloned())
        .chain(demanded);
    // A root that cannot be resolved stays in, so that its failure is seen.
    let dirs = dirs.filter(|path| path.is_absolute());
    let mut roots =
        sandaudit_model::sorting::set(dirs.map(|path| fs::resolve(&path).unwrap_or(path)));
    let mounts = context.mounts().into_iter().flat_map(|mounts| mounts.visible());
    roots.extend(mounts.map(|mount| mount.point.clone()));
    roots.retain(|root| !context.is_delivery(root) && !context.is_in_stage_mount(root));
    roots.into_iter().collect()
}
