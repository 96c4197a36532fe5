//! Walks the host's directories one mount at a time. A hard link stays on its file system, so
//! no other is touched: it might hang, or be mounted on demand.

use std::{
    collections::BTreeSet,
    fs,
    io::ErrorKind::{NotADirectory, NotFound},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use sandaudit_sys::mounts::Mounts;

/// One name of a regular file that has several.
pub(super) struct Name {
    pub path: PathBuf,
    pub file: (u64, u64),
    /// How many the file has.
    pub of: u64,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Walked {
    Whole,
    /// This could not be listed or looked up.
    WithGap(PathBuf),
    ToLimit,
}

pub(super) struct Disks {
    mounts: Mounts,
    points: BTreeSet<PathBuf>,
}

impl Disks {
    /// Without a mount table, all is taken for one file system.
    pub fn current() -> Self {
        let mounts = Mounts::current().unwrap_or_default();
        let points = mounts.visible().map(|mount| mount.point.clone());
        Self { points: points.chain(["/proc".into(), "/sys".into()]).collect(), mounts }
    }

    /// The devices that these paths are on.
    pub fn holding(&self, paths: &[PathBuf]) -> BTreeSet<u64> {
        paths.iter().filter_map(|path| Some(self.mounts.holding(path)?.device)).collect()
    }

    /// The device that a directory is on, and those mounted below it.
    pub fn in_tree(&self, dir: &Path) -> BTreeSet<u64> {
        let below =
            self.mounts.visible().filter(|it| it.point.starts_with(dir) && it.kind != "autofs");
        below.chain(self.mounts.holding(dir)).map(|mount| mount.device).collect()
    }

    /// These paths and the mounts below them, as far as they are on one of `devices`.
    pub fn starts(&self, paths: &[PathBuf], devices: &BTreeSet<u64>) -> Vec<PathBuf> {
        let below = self.mounts.visible().map(|mount| &mount.point);
        let below = below.filter(|point| paths.iter().any(|path| point.starts_with(path)));
        let is_due = |path: &&PathBuf| {
            self.mounts.holding(path).is_none_or(|mount| devices.contains(&mount.device))
                && !path.starts_with("/proc")
                && !path.starts_with("/sys")
        };
        BTreeSet::from_iter(paths.iter().chain(below).filter(is_due)).into_iter().cloned().collect()
    }

    pub fn walk(
        &self,
        start: &Path,
        enters: &dyn Fn(&Path) -> bool,
        limit: usize,
        take: &mut dyn FnMut(Name),
    ) -> Walked {
        let (mut pending, mut walked) = (vec![start.to_owned()], Walked::Whole);
        for _ in 0..limit {
            let Some(path) = pending.pop() else { break };
            let visited = fs::symlink_metadata(&path).and_then(|found| {
                if found.is_dir() && enters(&path) {
                    for entry in fs::read_dir(&path)? {
                        pending.extend(Some(entry?.path()).filter(|it| !self.points.contains(it)));
                    }
                } else if found.is_file() && found.nlink() > 1 {
                    take(Name {
                        path: path.clone(),
                        file: (found.dev(), found.ino()),
                        of: found.nlink(),
                    });
                }
                Ok(())
            });
            if visited.is_err_and(|it| !matches!(it.kind(), NotFound | NotADirectory)) {
                walked = Walked::WithGap(path);
            }
        }
        if pending.is_empty() { walked } else { Walked::ToLimit }
    }
}
