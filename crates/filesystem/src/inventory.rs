//! How many files in each tree can be read, written and run.
//!
//! The counts come from permissions. A real system call settles whether a tree counts at all.

use sandaudit_model::{Observation, Subject};
use sandaudit_probe_kit::{
    Context, access, failure,
    scan::{Right, Tree},
    search::Search,
};
use sandaudit_sys::fs::{self, OFlag};

pub fn readable(context: &Context) -> Vec<Observation> {
    let scan = context.census();
    let seen = scan.by_tree(|tree| {
        let seen = scan.confirm(context, tree, Right::ReadFile, |entry| {
            Some(match fs::open_at(entry.folder, entry.name, OFlag::O_RDONLY | OFlag::O_NOFOLLOW) {
                Ok(_) => Observation::accessed(Subject::Undetermined, "opened, and closed unread")
                    .call("openat(O_RDONLY)"),
                Err(failed) => failure::lookup(failed, "opening"),
            })
        });
        Some(counted(tree, seen?, tree.count(Right::ReadFile), "readable files"))
    });
    Search::new("no readable file is in view").with(seen).finish()
}

pub fn writable(context: &Context) -> Vec<Observation> {
    let seen = context.census().by_tree(|tree| {
        let count = tree.count(Right::WriteFolder) + tree.count(Right::WriteFile);
        Some(counted(tree, access::write_in_tree(context, tree)?, count, "writable entries"))
    });
    let of_kernel = access::write_in_kernel_mounts(context, |_| true);
    Search::new("no writable file or directory is in view").with(seen).with(of_kernel).finish()
}

/// Counts executable files. None is run, since only a few are known to be harmless.
pub fn executable(context: &Context) -> Vec<Observation> {
    let seen = context.census().by_tree(|tree| match tree.count(Right::Execute) {
        0 => tree.doubt().filter(|_| !tree.volume.no_exec),
        count => {
            let seen = Observation::accessed(Subject::Undetermined, "by mode bits").inferred();
            Some(counted(tree, tree.describe(seen), count, "executable files"))
        }
    });
    Search::new("no executable file is in view").with(seen).finish()
}

fn counted(tree: &Tree, mut seen: Observation, count: u64, what: &str) -> Observation {
    if !seen.is_accessed() {
        return seen;
    }
    let (root, sample) = (tree.root.display(), &seen.trace.detail);
    let gap = tree.gap.map(|gap| format!(" ({gap})")).unwrap_or_default();
    seen.trace.detail = format!("{what} in {root}{gap}: {sample}");
    seen.count(count)
}
