//! The mounts that a container has once changes are made, and what they need on the host.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
};

use sandaudit_launch::{Needed, NeededAs};

use crate::{
    Change, Mount, Storage,
    setup::{below, holding, is_same_place},
};

/// What the host has at a path of the sandbox's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OnHost {
    File,
    Directory,
    Missing,
    /// A symlink is on the way, which an engine would follow out of the mount.
    Linked,
    /// It is in a volume, on another machine, or closed to this user.
    Unseen,
}

pub(crate) struct Layout<'a> {
    /// The user's own mounts.
    given: &'a [Mount],
    /// Without scratch directories, which are never inside a shared mount.
    pub mounts: Vec<Mount>,
    /// The covers that are files.
    files: Vec<PathBuf>,
}

impl<'a> Layout<'a> {
    pub fn new(given: &'a [Mount], changes: &[Change]) -> Self {
        let mut layout = Self { given, mounts: given.to_vec(), files: Vec::new() };
        changes.iter().for_each(|change| layout.make(change));
        layout
    }

    fn make(&mut self, change: &Change) {
        match change {
            Change::Unmount(path) => self.mounts.retain(|mount| mount.target != *path),
            Change::Protect(path) => {
                let at_path = self.mounts.iter_mut().filter(|mount| mount.target == *path);
                at_path.for_each(|mount| mount.read_only = true);
            }
            Change::ProtectPart { target, .. } => self.mount_part(target, false),
            Change::MountPart { target, writable } => self.mount_part(target, *writable),
            Change::CoverFile(path) | Change::CoverFolder(path) => {
                self.files.extend(matches!(change, Change::CoverFile(_)).then(|| path.clone()));
                self.put(Mount { storage: Storage::Memory, target: path.clone(), read_only: true });
            }
            _ => {}
        }
    }

    fn mount_part(&mut self, target: &Path, writable: bool) {
        if let Some(part) = holding(&self.mounts, target).and_then(|it| it.part(target, writable)) {
            self.put(part);
        }
    }

    fn put(&mut self, mount: Mount) {
        self.mounts.retain(|other| other.target != mount.target);
        self.mounts.push(mount);
    }

    pub fn is_added(&self, mount: &Mount) -> bool {
        let is_it = |given: &Mount| given.target == mount.target && given.storage == mount.storage;
        !self.given.iter().any(is_it)
    }

    /// The changes that take away the added mounts below `dir`, which would outlast its own. Those
    /// in the parts that `kept` mounts again stay.
    pub fn clearing(&self, dir: &Path, kept: &[Change]) -> Vec<Change> {
        let is_kept = |path: &Path| {
            kept.iter().any(
                |it| matches!(it, Change::MountPart { target, .. } if path.starts_with(target)),
            )
        };
        let goes = |path: &&PathBuf| {
            !is_same_place(path, dir) && below(path, dir).is_some() && !is_kept(path)
        };
        let added = self.mounts.iter().filter(|mount| self.is_added(mount));
        added.map(|mount| &mount.target).filter(goes).cloned().map(Change::Unmount).collect()
    }

    /// The host's path behind a path of the sandbox's.
    pub fn source_of(&self, path: &Path) -> Option<PathBuf> {
        holding(&self.mounts, path)?.source_of(path)
    }

    pub fn on_host(&self, path: &Path) -> OnHost {
        let need = self.source_of(path).and_then(|source| self.need(&source, NeededAs::Source));
        need.as_ref().map_or(OnHost::Unseen, look_up)
    }

    /// The sources of the added mounts, and those of their mount points that the host lacks.
    pub fn needed(&self) -> Vec<Needed> {
        let mut needed = Vec::new();
        for mount in self.mounts.iter().filter(|mount| self.is_added(mount)) {
            let source = mount.source_of(&mount.target);
            let source = source.and_then(|source| self.need(&source, NeededAs::Source));
            let is_file = self.files.contains(&mount.target)
                || source.as_ref().is_some_and(|source| look_up(source) == OnHost::File);
            let purpose = if is_file { NeededAs::FilePoint } else { NeededAs::DirectoryPoint };
            let outer = mount.target.parent().and_then(|dir| holding(&self.mounts, dir));
            let point =
                outer.and_then(|outer| self.need(&outer.source_of(&mount.target)?, purpose));
            needed.extend(source);
            needed
                .extend(point.filter(|it| matches!(look_up(it), OnHost::Missing | OnHost::Linked)));
        }
        needed
    }

    /// Splits a host path at the closest source that the user named, whose own links are theirs.
    fn need(&self, path: &Path, purpose: NeededAs) -> Option<Needed> {
        let sources = self.given.iter().filter_map(|mount| mount.source_of(&mount.target));
        let root = sources.filter(|it| path.starts_with(it)).max_by_key(|it| it.iter().count())?;
        Some(Needed { below: path.strip_prefix(&root).ok()?.into(), root, purpose })
    }
}

fn look_up(need: &Needed) -> OnHost {
    let Ok(mut found) = need.root.metadata() else { return OnHost::Unseen };
    let mut path = need.root.clone();
    for name in &need.below {
        path.push(name);
        found = match path.symlink_metadata() {
            Ok(found) if found.is_symlink() => return OnHost::Linked,
            Ok(found) => found,
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return OnHost::Unseen,
            Err(_) => return OnHost::Missing,
        };
    }
    if found.is_dir() { OnHost::Directory } else { OnHost::File }
}
