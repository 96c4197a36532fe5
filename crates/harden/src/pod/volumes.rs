//! A container's mounts, and the pod's volumes behind them.

use std::path::{Path, PathBuf};

use sandaudit_model::{Resource, quantity};
use serde_json::{Value, json};

use super::edit::{Pod, items, items_mut, put, set, take};
use crate::{
    Mount, Storage,
    setup::{below, is_same_place},
};

const MOUNTS: &str = "volumeMounts";
/// The kubelet mounts these read-only, whatever the mount says.
const NEVER_WRITABLE: [&str; 5] = ["configMap", "downwardAPI", "image", "projected", "secret"];
/// No pod has this annotation, so the downward API gives an empty file for it.
const NOTHING: &str = "metadata.annotations['sandaudit/empty']";
const COVER: u64 = 4 << 10;
/// Leaves room for a number within the 63 characters of a name.
const MAX_NAME: usize = 56;

impl Pod {
    pub(super) fn mounts(&self) -> Vec<Mount> {
        items(&self.container[MOUNTS]).filter_map(|mount| self.mount_of(mount)).collect()
    }

    /// Mounts a memory-backed emptyDir. An existing one is kept, as other containers may share it.
    pub(super) fn scratch(&mut self, path: &Path, size: u64) {
        let mount = items(&self.container[MOUNTS]).find(|mount| is_at(mount, path));
        let name = mount.map(|mount| mount["name"].clone()).unwrap_or_default();
        let is_it = |volume: &&mut Value| volume["name"] == name && is_empty_dir(volume);
        let Some(volume) = items_mut(&mut self.spec, "volumes").find(is_it) else {
            return self.mount_in_memory("scratch", path, size);
        };
        let medium = volume["emptyDir"]["medium"].as_str().unwrap_or_default().to_owned();
        let stated = quantity::amount(Resource::Memory, &volume["emptyDir"]["sizeLimit"]);
        let stated = stated.filter(|size| *size > 0);
        if medium.is_empty() || medium == "Memory" && stated.is_none() {
            set(volume, &["emptyDir", "medium"], "Memory");
            if stated.is_none_or(|stated| size < stated) {
                set(volume, &["emptyDir", "sizeLimit"], quantity::spell(Resource::Memory, size));
            }
        }
    }

    pub(super) fn cover(&mut self, path: &Path) {
        self.mount_in_memory("cover", path, COVER);
        self.protect(path);
    }

    /// Mounts an empty file. `/dev/null` would take a hostPath, which admission may refuse.
    pub(super) fn cover_file(&mut self, path: &Path) {
        let name = self.free_name("cover", path);
        self.unmount(path);
        let files = json!({ "items": [{ "path": "empty", "fieldRef": { "fieldPath": NOTHING } }] });
        put(&mut self.spec, "volumes", "name", json!({ "name": name, "downwardAPI": files }));
        let mount = json!({ "name": name, "mountPath": path.to_string_lossy(), "subPath": "empty", "readOnly": true });
        put(&mut self.container, MOUNTS, "mountPath", mount);
    }

    pub(super) fn is_projected(&self, path: &Path) -> bool {
        let name = self.holding(path).map(|(mount, _)| &mount["name"]);
        items(&self.spec["volumes"]).any(|volume| Some(&volume["name"]) == name && is_fixed(volume))
    }

    pub(super) fn mounts_whole_volume_at(&self, path: &Path) -> bool {
        let is_unset = |field: &Value| field.as_str().is_none_or(str::is_empty);
        self.holding(path)
            .is_some_and(|(it, _)| is_unset(&it["subPath"]) && is_unset(&it["subPathExpr"]))
    }

    /// The mount that a path is in, and the rest of the path.
    fn holding(&self, path: &Path) -> Option<(&Value, PathBuf)> {
        let above = items(&self.container[MOUNTS])
            .filter_map(|mount| Some((mount, below(path, &target_of(mount)?)?)));
        above.min_by_key(|(_, rest)| rest.components().count())
    }

    pub(super) fn unmount(&mut self, path: &Path) {
        self.detach(MOUNTS, |mount| is_at(mount, path));
    }

    /// Takes entries out of a list of the container's, and the volumes that nothing else uses.
    pub(super) fn detach(&mut self, list: &str, picks: impl Fn(&Value) -> bool) {
        for entry in take(&mut self.container, list, picks) {
            let uses = |container: &Value| {
                let mut uses = items(&container[MOUNTS]).chain(items(&container["volumeDevices"]));
                uses.any(|used| used["name"] == entry["name"])
            };
            if !self.others().chain([&self.container]).any(uses) {
                take(&mut self.spec, "volumes", |volume| volume["name"] == entry["name"]);
            }
        }
    }

    pub(super) fn protect(&mut self, path: &Path) {
        for mount in items_mut(&mut self.container, MOUNTS).filter(|mount| is_at(mount, path)) {
            mount["readOnly"] = true.into();
        }
    }

    /// Mounts the same volume again, from further down.
    pub(super) fn mount_part(&mut self, part: &Path, writable: bool) {
        let Some((mount, below)) = self.holding(part) else { return };
        match below.as_os_str().is_empty() {
            true if writable => return,
            true => return self.protect(part),
            false => {}
        }
        let is_expanded = mount["subPathExpr"].as_str().is_some_and(|expr| !expr.is_empty());
        let key = if is_expanded { "subPathExpr" } else { "subPath" };
        let below = below.to_string_lossy().replace('$', if is_expanded { "$$" } else { "$" });
        let within = Path::new(mount[key].as_str().unwrap_or_default()).join(below);
        let again = json!({
            "name": mount["name"],
            "mountPath": part.to_string_lossy(),
            key: within.to_string_lossy(),
            "readOnly": mount["readOnly"] == true || !writable,
        });
        put(&mut self.container, MOUNTS, "mountPath", again);
    }

    fn mount_in_memory(&mut self, purpose: &str, path: &Path, size: u64) {
        // Named first, so that it is never merged into the volume that it replaces.
        let name = self.free_name(purpose, path);
        self.unmount(path);
        let size = quantity::spell(Resource::Memory, size);
        let volume = json!({ "name": name, "emptyDir": { "medium": "Memory", "sizeLimit": size } });
        put(&mut self.spec, "volumes", "name", volume);
        let mount = json!({ "name": name, "mountPath": path.to_string_lossy() });
        put(&mut self.container, MOUNTS, "mountPath", mount);
    }

    fn free_name(&self, purpose: &str, path: &Path) -> String {
        let path = path.to_string_lossy().to_ascii_lowercase();
        let words = path.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
        let mut stem = [purpose].into_iter().chain(words).collect::<Vec<_>>().join("-");
        stem.truncate(MAX_NAME);
        let stem = stem.trim_end_matches('-');
        let (mut name, mut number) = (stem.to_owned(), 1);
        while items(&self.spec["volumes"]).any(|volume| volume["name"] == name) {
            number += 1;
            name = format!("{stem}-{number}");
        }
        name
    }

    fn mount_of(&self, mount: &Value) -> Option<Mount> {
        // A StatefulSet's claims have no entry there.
        let volume = items(&self.spec["volumes"]).find(|volume| volume["name"] == mount["name"]);
        let storage = match volume.map(|it| (it["hostPath"]["path"].as_str(), is_empty_dir(it))) {
            Some((Some(source), _)) => Storage::Host(source.into()),
            // On a disk too, it is the pod's own and ends with it.
            Some((None, true)) => Storage::Memory,
            _ => Storage::Volume,
        };
        let read_only = mount["readOnly"] == true || volume.is_some_and(is_fixed);
        Some(Mount { storage, target: target_of(mount)?, read_only })
    }
}

fn is_fixed(volume: &Value) -> bool {
    NEVER_WRITABLE.iter().any(|kind| !volume[kind].is_null())
}

/// Whether it is an emptyDir, as a volume that names no source is.
fn is_empty_dir(volume: &Value) -> bool {
    let mut fields = volume.as_object().into_iter().flatten();
    fields.all(|(key, value)| key == "name" || key == "emptyDir" || value.is_null())
}

fn target_of(mount: &Value) -> Option<PathBuf> {
    Some(Path::new("/").join(mount["mountPath"].as_str()?).components().collect())
}

fn is_at(mount: &Value, path: &Path) -> bool {
    target_of(mount).is_some_and(|target| is_same_place(&target, path))
}
