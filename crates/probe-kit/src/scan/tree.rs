//! The results of the scan, for each tree and in all.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    path::{Path, PathBuf},
};

use sandaudit_model::{Observation, Subject};
use sandaudit_sys::{
    Failed,
    fs::{self, Volume},
};

use super::{Trait, suspects::Contents};
use crate::{
    rights::Right,
    walk::{Gap, Seen},
};

/// How far below a directory a listing goes.
pub const LISTING_DEPTH: usize = 10;

pub struct Census {
    pub trees: Vec<Tree>,
    /// Roots that could not be examined at all.
    pub failures: Vec<(PathBuf, Failed)>,
    /// Entries with a watched name, special files, and directories that cannot be listed.
    pub notable: Vec<Notable>,
    /// The mounts of mqueue and hugetlbfs. They keep what is written, but hold no ordinary files.
    pub(crate) object_trees: Vec<Tree>,
    /// The writable mounts through which the kernel is configured, apart from `/proc` and `/sys`.
    pub(crate) control_roots: Vec<PathBuf>,
    /// What no other tree includes: every tree's root, and the probe's own file.
    pub(super) roots: BTreeSet<OsString>,
}

pub type Notable = Seen;

pub struct Tree {
    pub root: PathBuf,
    /// The root's own.
    pub metadata: fs::Metadata,
    pub subject: Subject,
    pub volume: Volume,
    pub gap: Option<Gap>,
    /// Entries at each depth, as far as a listing goes.
    pub by_depth: [u64; LISTING_DEPTH + 1],
    pub entries: u64,
    pub(super) counts: [u64; Trait::COUNT],
    /// For each trait, the entries that have it, if they are few and all known.
    pub(super) holders: [Option<Vec<Seen>>; Trait::COUNT],
    pub(super) contents: Contents,
}

impl Tree {
    pub fn count(&self, right: Right) -> u64 {
        self.counts[right as usize]
    }

    /// Whether a readable file that is not empty may be below `dir`.
    #[doc(hidden)]
    pub fn may_have_content_in(&self, dir: &Path) -> bool {
        let files = self.holders[Trait::Content.index()].as_ref();
        files.is_none_or(|all| all.iter().any(|file| file.path.starts_with(dir)))
    }

    /// Names the tree in an observation about it.
    pub fn describe(&self, observation: Observation) -> Observation {
        observation.about(self.subject.clone()).path(&self.root)
    }

    pub fn doubt(&self) -> Option<Observation> {
        self.gap.map(|gap| self.describe(Observation::unknown(gap.to_string())))
    }
}
