//! Removes, narrows and covers mounts. No source is ever taken from the report: a new mount shows a
//! part of one that the user made, or nothing.

use std::path::Path;

use sandaudit_model::{Form, ItemKind};

use super::{Remedy, Situation, only};
use crate::{
    Change, Mount, Storage,
    layout::OnHost,
    names::{absolute, is_mountable},
    setup::{holding, is_same_place},
};

impl Situation<'_> {
    pub(super) fn shared_at(&self, path: &Path) -> Option<&Mount> {
        holding(&self.layout.mounts, path).filter(|mount| mount.storage != Storage::Memory)
    }

    /// Removes the mount that shows a path, and mounts its granted parts in its place. `None` if
    /// the whole of it is granted.
    pub(super) fn close_mount(&self, path: &Path) -> Option<Remedy> {
        let mount = self.shared_at(path)?;
        let target = &mount.target;
        let is_refused = is_same_place(target, path)
            || self.open_items().any(|item| {
                item.kind == ItemKind::Readable && absolute(&item.name).as_ref() == Some(target)
            });
        // The kubelet renames the files of a Secret at each update, so no cover would last.
        let is_projected = self.configuration.pod().is_some_and(|pod| pod.is_projected(target));
        if self.is_named(mount) && self.grants.may_write(target)
            || self.grants.may_read(target) && !is_refused && !is_projected
        {
            return None;
        }
        let parts = self.granted_parts(mount, |_| true)?;
        let title = match parts.is_empty() {
            true => format!("Do not mount {}", target.display()),
            false => format!("Mount only the granted parts of {}", target.display()),
        };
        let way =
            [self.layout.clearing(target, &parts), parts, vec![Change::Unmount(target.clone())]];
        Some(Remedy { title, ways: vec![way.concat()] })
    }

    /// Makes the mount that holds a path read-only, apart from the policy's writable paths in it.
    pub(super) fn stop_writes(&self, path: &Path) -> Option<Remedy> {
        let mount = self.shared_at(path).filter(|mount| !self.grants.may_write(&mount.target))?;
        let target = &mount.target;
        let parts = self.granted_parts(mount, |writable| writable)?;
        let title = match parts.is_empty() {
            true if self.is_named(mount) => return None,
            true => format!("Mount {} read-only", target.display()),
            false => format!("Mount {} read-only, apart from its writable paths", target.display()),
        };
        Some(Remedy { title, ways: vec![[parts, vec![Change::Protect(target.clone())]].concat()] })
    }

    /// `None` if a part that exists cannot be mounted by itself.
    fn granted_parts(&self, mount: &Mount, picks: fn(bool) -> bool) -> Option<Vec<Change>> {
        let mut changes = Vec::new();
        for part in self.grants.parts_below(&mount.target) {
            let holder = holding(&self.layout.mounts, &part.path);
            let is_elsewhere = holder.is_some_and(|it| it != mount && !self.layout.is_added(it));
            let is_missing = match self.on_host(&part.path) {
                OnHost::Unseen => !part.is_seen && self.configuration.pod().is_some(),
                found => found == OnHost::Missing,
            };
            if is_elsewhere || is_missing || !picks(part.writable) {
                continue;
            }
            self.can_mount_part(&part.path).then_some(())?;
            changes.push(Change::MountPart { target: part.path, writable: part.writable });
        }
        // A part is no more writable than the mount that it is cut from, so the inner ones go first.
        changes.reverse();
        Some(changes)
    }

    /// Covers a path that exists. If its form is not known, both covers are tried.
    pub(super) fn cover(&self, path: &Path, form: Option<Form>) -> Option<Remedy> {
        let holds_workspace =
            self.writable().chain(self.grants.working_dir.clone()).any(|dir| dir.starts_with(path));
        if holds_workspace && self.shared_at(path).is_some() || !self.is_mountable(path) {
            return None;
        }
        let file = vec![Change::CoverFile(path.into())];
        let dir =
            [self.layout.clearing(path, &[]), vec![Change::CoverFolder(path.into())]].concat();
        let ways = match (self.on_host(path), form) {
            (OnHost::Missing | OnHost::Linked, _) => return None,
            (OnHost::File, _) | (OnHost::Unseen, Some(Form::File)) => vec![file],
            (OnHost::Directory, _) | (OnHost::Unseen, Some(Form::Directory)) => vec![dir],
            (OnHost::Unseen, _) => vec![file, dir],
        };
        Some(Remedy { title: format!("Cover {}", path.display()), ways })
    }

    /// Makes a path read-only. It may lie within one that the policy wants writable.
    pub(super) fn keep_read_only(&self, path: &Path) -> Option<Remedy> {
        let Some(mount) = self.shared_at(path) else { return Some(self.read_only_root()) };
        let is_listed = |dir: &&Path| self.grants.read_only.iter().any(|it| it.matches(dir));
        let listed = path.ancestors().filter(is_listed).last();
        let is_whole = listed.is_some_and(|dir| mount.target.starts_with(dir));
        if !self.is_named(mount) && (is_whole || !self.grants.may_write(&mount.target)) {
            let title = format!("Mount {} read-only", mount.target.display());
            return Some(only(&title, Change::Protect(mount.target.clone())));
        }
        let target = listed?.to_owned();
        let title = format!("Mount {} read-only", target.display());
        let change = match self.configuration.pod() {
            // The part is found by its place in the container.
            Some(_) if self.is_mountable(&target) => {
                Change::ProtectPart { source: target.clone(), target }
            }
            None if self.can_mount_part(&target) => Change::MountPart { target, writable: false },
            _ => return None,
        };
        Some(only(&title, change))
    }

    /// A pod's paths are on its node, whatever this machine has at them.
    pub(super) fn on_host(&self, path: &Path) -> OnHost {
        self.configuration.pod().map_or_else(|| self.layout.on_host(path), |_| OnHost::Unseen)
    }

    pub(super) fn is_mountable(&self, path: &Path) -> bool {
        let source = self.layout.source_of(path).unwrap_or_default();
        is_mountable(&format!("{}{}", source.display(), path.display()))
            && is_mountable(&path.to_string_lossy())
    }

    /// Whether a mount of this path alone is sure to show nothing beyond the mount that holds it.
    pub(super) fn can_mount_part(&self, path: &Path) -> bool {
        self.is_mountable(path)
            && match self.configuration.pod() {
                Some(pod) => pod.mounts_whole_volume_at(path),
                None => matches!(self.on_host(path), OnHost::File | OnHost::Directory),
            }
    }
}
