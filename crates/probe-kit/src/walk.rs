//! Walks one tree: to any depth, with a handful of descriptors, following no symlink, and opening
//! nothing but directories.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    path::{Path, PathBuf},
    time::Instant,
};

use sandaudit_sys::{
    Errno, Failed, Result,
    fs::{self, CWD, Kind, Metadata, OFlag},
};

use crate::pace;

/// Directories further up than this are closed, and found again through `..`.
const MAX_OPEN_DIRS: usize = 6;

pub struct Entry<'a> {
    /// With `name`, reaches the entry even where `path` is too long for the kernel.
    pub folder: BorrowedFd<'a>,
    pub name: &'a Path,
    pub path: &'a Path,
    /// The tree's root is at 0.
    pub depth: usize,
    pub metadata: Metadata,
}

impl<'a> Entry<'a> {
    /// What is now at a path that an earlier walk saw.
    pub(crate) fn at(path: &'a Path, depth: usize) -> Option<Self> {
        let metadata = fs::metadata_at(CWD, path).ok()?;
        Some(Self { folder: CWD, name: path, path, depth, metadata })
    }
}

/// An entry that has been visited, to be found again by its path.
pub struct Seen {
    pub path: PathBuf,
    /// Below the root of its tree.
    pub depth: usize,
    pub metadata: Metadata,
}

impl Seen {
    pub(crate) fn of(&Entry { path, depth, metadata, .. }: &Entry) -> Self {
        Self { path: path.to_owned(), depth, metadata }
    }

    /// Looks the entry up again. `None` unless the path still leads to the same inode.
    #[doc(hidden)]
    pub fn again(&self) -> Option<Entry<'_>> {
        Entry::at(&self.path, self.depth).filter(|now| now.metadata.is_same_file(&self.metadata))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Next {
    Continue,
    /// Do not go into this entry.
    Skip,
    Stop,
}

#[derive(Clone, Copy)]
pub struct Allowance {
    pub entries: u64,
    pub deadline: Instant,
}

/// Why a walk may have missed something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    TooMany(u64),
    TooSlow,
    Moved,
    Failed(Failed),
}

impl std::fmt::Display for Gap {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("the scan is incomplete: ")?;
        match self {
            Self::TooMany(entries) => {
                write!(formatter, "more than {entries} entries to examine: raise --walk-limit")
            }
            Self::TooSlow => formatter.write_str("it ran out of time: raise --timeout"),
            Self::Moved => formatter.write_str("a directory was moved meanwhile"),
            Self::Failed(failed) => write!(formatter, "{failed}"),
        }
    }
}

/// Visits `root` and all below it, apart from the paths in `others`, which it does not even
/// `stat`. Entries that vanish or are closed to the caller are no gap: untrusted code would not
/// find them either.
pub fn walk(
    root: &Path,
    allowance: Allowance,
    others: &BTreeSet<OsString>,
    mut visit: impl FnMut(&Entry) -> Next,
) -> Option<Gap> {
    let (path, visit, refused) = (root.to_owned(), &mut visit, &mut |_: &Metadata| ());
    let mut walk =
        Walk { path, allowance, others, seen: 0, gap: None, was_refused: false, visit, refused };
    let top = walk.entry(CWD, root, Kind::Anonymous, 0);
    let end = top.and_then(|top| top.map_or(Ok(()), |top| walk.below(open_dir(CWD, root), top, 0)));
    end.err().flatten().or(walk.gap)
}

/// Walks what is below a directory, when `seen` entries of the allowance are spent already.
/// `refused` gets each directory that, or an entry of which, was closed to the caller.
pub(crate) fn walk_below(
    dir: &Seen,
    seen: u64,
    allowance: Allowance,
    others: &BTreeSet<OsString>,
    visit: &mut dyn FnMut(&Entry) -> Next,
    refused: &mut dyn FnMut(&Metadata),
) -> Option<Gap> {
    let opened = open_dir(CWD, &dir.path);
    let is_same = match &opened {
        Ok(it) => fs::metadata_of(it.as_fd()).is_ok_and(|now| now.is_same_file(&dir.metadata)),
        Err(failed) => !failed.is_absent() && dir.again().is_some(),
    };
    if !is_same {
        return Some(Gap::Moved);
    }
    let mut walk = Walk {
        path: dir.path.clone(),
        allowance,
        others,
        seen,
        gap: None,
        was_refused: false,
        visit,
        refused,
    };
    walk.below(opened, dir.metadata, dir.depth).err().flatten().or(walk.gap)
}

fn open_dir(parent: BorrowedFd, name: &Path) -> Result<OwnedFd> {
    fs::open_at(parent, name, OFlag::O_RDONLY | OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW)
}

/// The error ends the walk: with a gap, or without one at the visitor's wish.
type Step<T> = std::result::Result<T, Option<Gap>>;

struct Walk<'a> {
    others: &'a BTreeSet<OsString>,
    path: PathBuf,
    allowance: Allowance,
    seen: u64,
    gap: Option<Gap>,
    /// In the directory that is being listed.
    was_refused: bool,
    visit: &'a mut dyn FnMut(&Entry) -> Next,
    refused: &'a mut dyn FnMut(&Metadata),
}

struct Level {
    dir: Option<OwnedFd>,
    metadata: Metadata,
    subdirs: Vec<(OsString, Metadata)>,
}

impl Walk<'_> {
    fn below(&mut self, root: Result<OwnedFd>, metadata: Metadata, top: usize) -> Step<()> {
        let mut levels = Vec::from_iter(self.enter(root, metadata, top + 1)?);
        while let depth @ 1.. = levels.len() {
            let level = &mut levels[depth - 1];
            let dir = level.dir.as_ref().ok_or(Gap::Moved)?.as_fd();
            let Some((name, metadata)) = level.subdirs.pop() else {
                if depth > 1 && levels[depth - 2].dir.is_none() {
                    let parent = parent_of(&levels[depth - 1], &levels[depth - 2].metadata)?;
                    levels[depth - 2].dir = Some(parent);
                }
                levels.pop();
                self.path.pop();
                continue;
            };
            self.path.push(&name);
            match self.enter(open_dir(dir, Path::new(&name)), metadata, top + depth + 1)? {
                Some(below) if !below.subdirs.is_empty() => levels.push(below),
                _ => drop(self.path.pop()),
            }
            if let Some(distant) = levels.len().checked_sub(MAX_OPEN_DIRS + 1) {
                levels[distant].dir = None;
            }
        }
        Ok(())
    }

    /// Visits everything directly in a directory.
    fn enter(
        &mut self,
        opened: Result<OwnedFd>,
        metadata: Metadata,
        depth: usize,
    ) -> Step<Option<Level>> {
        let level = self.list(opened, metadata, depth);
        if std::mem::take(&mut self.was_refused) {
            (self.refused)(&metadata);
        }
        level
    }

    fn list(
        &mut self,
        opened: Result<OwnedFd>,
        metadata: Metadata,
        depth: usize,
    ) -> Step<Option<Level>> {
        let Some(dir) = self.note(opened) else { return Ok(None) };
        let (mut subdirs, mut block) = (Vec::new(), [0; fs::NAMES_BLOCK]);
        while let Some(names) = self.note(fs::next_entries_in(dir.as_fd(), &mut block)).flatten() {
            for (name, kind) in names {
                self.path.push(name);
                let entry = self.entry(dir.as_fd(), Path::new(name), kind, depth);
                self.path.pop();
                subdirs.extend(entry?.map(|metadata| (name.to_owned(), metadata)));
            }
        }
        Ok(Some(Level { dir: Some(dir), metadata, subdirs }))
    }

    /// Visits one entry, and returns it if it is a directory to go into.
    fn entry(
        &mut self,
        dir: BorrowedFd,
        name: &Path,
        listed: Kind,
        depth: usize,
    ) -> Step<Option<Metadata>> {
        if depth > 0 && self.others.contains(self.path.as_os_str()) {
            return Ok(None);
        }
        self.seen += 1;
        if self.seen > self.allowance.entries {
            return Err(Some(Gap::TooMany(self.allowance.entries)));
        }
        if self.seen.is_multiple_of(64) && !pace::has_time(self.allowance.deadline) {
            return Err(Some(Gap::TooSlow));
        }
        let found =
            fs::leave_untouched(&self.path, listed).map_or_else(|| fs::metadata_at(dir, name), Ok);
        let Some(metadata) = self.note(found) else { return Ok(None) };
        match (self.visit)(&Entry { folder: dir, name, path: &self.path, depth, metadata }) {
            Next::Stop => Err(None),
            next => {
                Ok((next == Next::Continue && metadata.kind == Kind::Folder).then_some(metadata))
            }
        }
    }

    fn note<T>(&mut self, result: Result<T>) -> Option<T> {
        let is_gap = |failed: &Failed| !failed.is_absent() && !failed.is(Errno::EACCES);
        let failure = result.as_ref().err().copied();
        self.was_refused |= failure.is_some_and(|failed| failed.is(Errno::EACCES));
        self.gap = self.gap.or(failure.filter(is_gap).map(Gap::Failed));
        result.ok()
    }
}

fn parent_of(level: &Level, expected: &Metadata) -> std::result::Result<OwnedFd, Gap> {
    let dir = level.dir.as_ref().ok_or(Gap::Moved)?;
    let flags = OFlag::O_RDONLY | OFlag::O_DIRECTORY;
    let parent = fs::open_at(dir.as_fd(), Path::new(".."), flags).map_err(Gap::Failed)?;
    let found = fs::metadata_of(parent.as_fd()).map_err(Gap::Failed)?;
    if found.is_same_file(expected) { Ok(parent) } else { Err(Gap::Moved) }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn allowance(entries: u64) -> Allowance {
        Allowance { entries, deadline: Instant::now() + Duration::from_secs(600) }
    }

    #[test]
    fn every_entry_of_a_deep_branching_tree_is_visited_once() {
        let fixture = tempfile::tempdir().unwrap();
        let mut dir = fixture.path().to_owned();
        for _ in 0..40 {
            std::fs::create_dir_all(dir.join("a/leaf")).unwrap();
            std::fs::create_dir_all(dir.join("z/leaf")).unwrap();
            dir.push("m");
        }
        std::os::unix::fs::symlink(".", fixture.path().join("loop")).unwrap();
        let mut paths = std::collections::BTreeSet::new();
        let gap = walk(fixture.path(), allowance(1000), &BTreeSet::new(), |entry| {
            assert!(entry.path.symlink_metadata().is_ok(), "{}", entry.path.display());
            assert!(paths.insert(entry.path.to_owned()));
            Next::Continue
        });
        assert_eq!((gap, paths.len()), (None, 40 * 5 + 1));
    }

    #[test]
    fn a_directory_that_was_put_off_must_still_be_the_same() {
        let fixture = tempfile::tempdir().unwrap();
        let (path, elsewhere) = (fixture.path().join("a"), fixture.path().join("b"));
        std::fs::create_dir(&path).unwrap();
        let seen = Seen::of(&Entry::at(&path, 1).unwrap());
        let gap = || {
            walk_below(
                &seen,
                0,
                allowance(9),
                &BTreeSet::new(),
                &mut |_| Next::Continue,
                &mut |_| (),
            )
        };
        assert_eq!(gap(), None);
        std::fs::rename(&path, elsewhere).unwrap();
        assert_eq!(gap(), Some(Gap::Moved));
        std::fs::create_dir(&path).unwrap();
        assert_eq!(gap(), Some(Gap::Moved));
    }

    #[test]
    fn vanishing_entries_are_no_gap_but_a_spent_allowance_is() {
        let fixture = tempfile::tempdir().unwrap();
        let names = ["a", "b", "c", "d"].map(|name| fixture.path().join(name));
        names.iter().for_each(|name| std::fs::create_dir(name).unwrap());
        assert_eq!(
            walk(fixture.path(), allowance(3), &BTreeSet::new(), |_| Next::Continue),
            Some(Gap::TooMany(3))
        );
        let mut visits = 0;
        let gap = walk(fixture.path(), allowance(100), &BTreeSet::new(), |entry| {
            if entry.depth == 1 {
                visits += 1;
                names.iter().for_each(|name| std::fs::remove_dir(name).unwrap());
            }
            Next::Continue
        });
        assert_eq!((gap, visits), (None, 1));
    }
}
