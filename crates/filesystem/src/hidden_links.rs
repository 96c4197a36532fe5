//! A hard link to a hidden file of the sandbox's own root, which the host cannot search.

use std::path::{Path, PathBuf};

use sandaudit_model::{Observation, path_pattern::is_installed, sorting};
use sandaudit_probe_kit::{
    Context,
    scan::{Author, Classifier, Right},
    search::{Gap, Search},
    walk::Next,
};
use sandaudit_sys::fs;

const MAX_DOUBTS: usize = 5;

/// Doubts each readable file of the root that has a name which the code cannot see.
pub(crate) fn doubts(context: &Context) -> Vec<Observation> {
    let (scan, mut search) = (context.census(), Search::new(""));
    let mut names: Vec<((u64, u64), u64, PathBuf)> = Vec::new();
    for tree in scan.trees.iter().filter(|tree| context.is_on_root_mount(&tree.root)) {
        let classifier = Classifier::new(context, &tree.root);
        let gap = scan.revisit(context, tree, Right::ReadFile, |entry| {
            if entry.metadata.size > 0 && classifier.author(entry) == Author::Owner {
                let count = fs::link_count(entry.folder, entry.name);
                let count = search.found(count, "counting its links", entry.path);
                let file = (entry.metadata.device, entry.metadata.inode);
                names.extend(count.filter(|it| *it > 1).map(|it| (file, it, entry.path.into())));
            }
            Next::Continue
        });
        gap.inspect(|gap| search.gap_at(Gap::Skipped(&gap.to_string()), &tree.root));
    }
    sorting::sort_by_key(&mut names, |(file, ..)| *file);
    let why = "it is a hard link to a file that the code cannot see, which may be a hidden one: make it a copy, or remove it";
    for known in names.chunk_by(|a, b| a.0 == b.0) {
        let (_, count, path) = &known[0];
        if (known.len() as u64) < *count && !is_installed(path) {
            search.record(Observation::unknown(why).path(path));
        }
    }
    search.thinned(MAX_DOUBTS).into_gaps()
}

/// Whether the root is no directory of the host's, and keeps what it has at `place` from the code.
pub(crate) fn conceals(context: &Context, place: &Path) -> bool {
    let is_closed = fs::metadata(place).is_err_and(|failed| !failed.is_absent());
    let is_covered = || !context.is_on_root_mount(place);
    context.mounts().is_some()
        && context.host_path(Path::new("/")).is_none()
        && (is_closed || is_covered() || fs::list_start(place, 1).is_err_and(|it| !it.is_absent()))
}
