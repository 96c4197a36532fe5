//! The remedy for each item of the inventory.

use std::path::Path;

use sandaudit_model::{Form, ItemKind, Origin};
use sandaudit_report::ItemRow;

use super::{Remedy, Situation, no_devices, only};
use crate::{
    Change, Storage,
    layout::OnHost,
    names::{absolute, socket_in},
    setup::{below, is_same_place},
};

impl Situation<'_> {
    pub(super) fn for_item(&self, item: &ItemRow) -> Option<Remedy> {
        let path = || absolute(&item.name);
        match item.kind {
            _ if self.has_rules() => self.rule_for_item(item),
            ItemKind::Variable => self.unset(&item.name),
            ItemKind::Service | ItemKind::Proxy => Some(self.no_network()),
            ItemKind::Socket if item.origin == Origin::NetworkNamespace => Some(self.no_network()),
            // A cover would leave it in the image, for whoever can pull that.
            ItemKind::Secret if item.origin == Origin::Image => None,
            // It goes with the variable that it is written from.
            ItemKind::Secret if matches!(item.origin, Origin::Option { .. }) => None,
            ItemKind::Secret | ItemKind::Socket | ItemKind::Fifo | ItemKind::Readable => {
                self.take_away(&path()?, item.form)
            }
            ItemKind::Writable => self.stop_writes(&path()?),
            ItemKind::HostExecuted => self.pin(&path()?, item.form?),
            ItemKind::Device | ItemKind::Accelerator => self.take_device(&path()?, item.kind),
            _ => None,
        }
    }

    /// Removes or narrows the mount that shows a path. Where it must stay, covers the path.
    fn take_away(&self, path: &Path, form: Option<Form>) -> Option<Remedy> {
        let removal = self.token_at(path).or_else(|| self.close_mount(path));
        removal.filter(|remedy| self.is_fresh(remedy)).or_else(|| self.cover(path, form))
    }

    /// Keeps the code from changing or creating what the host runs, and the rest writable.
    fn pin(&self, path: &Path, form: Form) -> Option<Remedy> {
        if !self.grants.may_write(path) {
            let wider = self.stop_writes(path).filter(|remedy| self.is_fresh(remedy));
            if wider.is_some() {
                return wider;
            }
        }
        // A directory that is made only to hold a mount point could be renamed.
        let missing = path.ancestors().skip(1).take_while(|it| self.on_host(it) == OnHost::Missing);
        let (path, form) = match (missing.last(), form) {
            (Some(dir), Form::MissingFile | Form::MissingDirectory) => {
                (dir, Form::MissingDirectory)
            }
            _ => (path, form),
        };
        let mount = self.shared_at(path).filter(|mount| !mount.read_only)?;
        let (shown, target) = (path.display(), path.to_owned());
        let holds_writable = self.writable().any(|dir| dir.starts_with(path));
        // Only here can a try take away the mount point that it needs.
        let can_create = self.on_host(path) == OnHost::Missing && self.is_mountable(path);
        let empty = |change| only(&format!("Pin {shown} as empty and read-only"), change);
        match form {
            Form::Parent if is_same_place(&mount.target, path) => None,
            Form::Parent => self.can_mount_part(path).then(|| {
                let change = Change::MountPart { target, writable: true };
                only(&format!("Pin {shown} against renaming"), change)
            }),
            _ if holds_writable => None,
            Form::MissingFile => can_create.then(|| empty(Change::CoverFile(target))),
            Form::MissingDirectory => can_create.then(|| empty(Change::CoverFolder(target))),
            _ => {
                let change = match is_same_place(&mount.target, path) {
                    true => Change::Protect(mount.target.clone()),
                    false if self.can_mount_part(path) => {
                        Change::MountPart { target, writable: false }
                    }
                    false => return None,
                };
                Some(only(&format!("Pin {shown} read-only"), change))
            }
        }
    }

    /// Removes the narrowest option that could pass the device, so that granted ones stay.
    fn take_device(&self, path: &Path, kind: ItemKind) -> Option<Remedy> {
        if self.shared_at(path).is_some_and(|mount| matches!(mount.storage, Storage::Host(_))) {
            return self.take_away(path, Some(Form::File));
        }
        let one = only(&format!("Do not pass {}", path.display()), Change::NoDevice(path.into()));
        let gpus = (kind == ItemKind::Accelerator).then(|| only("Pass no GPU", Change::NoGpus));
        let mut narrow_first = [one].into_iter().chain(gpus).chain([no_devices()]);
        narrow_first.find(|remedy| self.alters(remedy))
    }

    /// Adds to each way the removal of the variables that name a socket which it takes away.
    pub(super) fn with_variables(&self, mut remedy: Remedy) -> Remedy {
        let sockets =
            self.open_items().filter(|it| matches!(it.kind, ItemKind::Socket | ItemKind::Fifo));
        let sockets: Vec<_> = sockets.filter_map(|item| absolute(&item.name)).collect();
        for (name, value) in self.configuration.variables() {
            let is_open =
                |path: &_| sockets.iter().any(|socket| is_same_place(socket, Path::new(path)));
            let Some(socket) = socket_in(&value).filter(is_open) else { continue };
            let takes_it = |change: &Change| match change {
                Change::Unmount(dir) => self.shared_at(&socket).is_some_and(|it| it.target == *dir),
                _ => change.hides().is_some_and(|dir| below(&socket, dir).is_some()),
            };
            for way in remedy.ways.iter_mut().filter(|way| way.iter().any(takes_it)) {
                way.push(Change::Unset(name.clone()));
            }
        }
        remedy
    }
}
