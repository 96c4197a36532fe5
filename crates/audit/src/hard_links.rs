//! The other names of hidden files, among the host's directories that a sandbox may see.

use std::{
    collections::BTreeMap,
    fs::{self, Metadata},
    io::ErrorKind::{NotADirectory, NotFound},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

/// A larger hidden tree is a home or the like, whose package caches link into projects on purpose.
const MAX_HIDDEN: usize = 5_000;
const MAX_SEARCHED: usize = 500_000;

/// `None` if a name may be in what was not searched.
pub(crate) fn other_names(hidden: &Path, roots: &[PathBuf]) -> Option<Vec<PathBuf>> {
    // For each file with several names, how many have not been seen.
    let mut unseen = BTreeMap::new();
    let walked = walk(hidden, &|_| true, MAX_HIDDEN, &mut |_, file| {
        let count = unseen.entry((file.dev(), file.ino())).or_insert(file.nlink());
        *count = count.saturating_sub(1);
    });
    unseen.retain(|_, count| *count > 0);
    let mut names = Vec::new();
    if walked == Walked::ToLimit || unseen.is_empty() {
        return Some(names);
    }
    let enters = |dir: &Path| {
        !dir.starts_with(hidden) && !["/proc", "/sys"].iter().any(|it| dir.starts_with(it))
    };
    let mut is_whole = true;
    for root in roots {
        let walked = walk(root, &enters, MAX_SEARCHED, &mut |path, file| {
            let is_new = unseen.contains_key(&(file.dev(), file.ino()))
                && !names.iter().any(|it| it == path);
            names.extend((is_new && !path.starts_with(hidden)).then(|| path.to_owned()));
        });
        is_whole &= walked == Walked::Whole;
    }
    (is_whole || names.len() as u64 == unseen.values().sum::<u64>()).then_some(names)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Walked {
    Whole,
    /// Something could not be listed or looked up.
    WithGaps,
    ToLimit,
}

/// Passes on each regular file that has several names.
fn walk(
    root: &Path,
    enters: &dyn Fn(&Path) -> bool,
    limit: usize,
    take: &mut dyn FnMut(&Path, &Metadata),
) -> Walked {
    let (mut pending, mut walked) = (vec![root.to_owned()], Walked::Whole);
    for _ in 0..limit {
        let Some(path) = pending.pop() else { break };
        let visited = fs::symlink_metadata(&path).and_then(|found| {
            if found.is_dir() && enters(&path) {
                for entry in fs::read_dir(&path)? {
                    pending.push(entry?.path());
                }
            } else if found.is_file() && found.nlink() > 1 {
                take(&path, &found);
            }
            Ok(())
        });
        if visited.is_err_and(|it| !matches!(it.kind(), NotFound | NotADirectory)) {
            walked = Walked::WithGaps;
        }
    }
    if pending.is_empty() { walked } else { Walked::ToLimit }
}
