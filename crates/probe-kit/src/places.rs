//! Finds the mount that holds a file, with or without a mount table.

use std::path::Path;

use sandaudit_model::{Place, Storage, Subject};
use sandaudit_sys::{
    Result,
    fs::{self, Kind, Metadata, Volume},
};

use crate::Context;

const ENGINE_DIRS: [&str; 3] = ["/overlay2/", "/storage/overlay/", "/io.containerd.snapshotter."];

/// Where Apptainer and Singularity mount the image, under their state directory.
const APPTAINER_IMAGE: &str = "/mnt/session/rootfs";

/// Describes the mount that holds `path`, which is absolute and has no symlinks.
pub(crate) fn place(context: &Context, path: &Path) -> Result<Place> {
    let storage = fs::volume(path)?.storage;
    if let Some(mount) = context.mounts().and_then(|mounts| mounts.holding(path)) {
        let point = mount.point.to_string_lossy().into_owned();
        let is_engines = |option: &String| {
            option.starts_with("upperdir=") && ENGINE_DIRS.iter().any(|dir| option.contains(dir))
        };
        let has = |start: &str, part: &str| {
            mount.options.iter().any(|it| it.starts_with(start) && it.contains(part))
        };
        let is_apptainers = has("lowerdir=", APPTAINER_IMAGE) && !has("upperdir=", "");
        let is_image = is_apptainers || mount.options.iter().any(is_engines);
        let storage = if is_image { Storage::Image } else { storage };
        return Ok(Place { mount: point, device: mount.device, storage });
    }
    let (mut top, mut here) = (path, MountTraits::of(context, path)?);
    while let Some(parent) = top.parent() {
        let above = MountTraits::of(context, parent)?;
        if !above.shares_mount_with(&here) {
            break;
        }
        (top, here) = (parent, above);
    }
    Ok(Place { mount: top.to_string_lossy().into_owned(), device: here.metadata.device, storage })
}

/// The `stat` and `statfs` results that tell mounts apart when there is no mount table.
pub(crate) struct MountTraits {
    pub metadata: Metadata,
    pub volume: Volume,
}

impl MountTraits {
    pub fn of(context: &Context, path: &Path) -> Result<Self> {
        Ok(Self { metadata: fs::metadata(path)?, volume: context.volume(path)? })
    }

    pub fn shares_mount_with(&self, below: &Self) -> bool {
        // On overlayfs, only directories carry the mount's own device number.
        let same_device =
            below.metadata.kind != Kind::Folder || below.metadata.device == self.metadata.device;
        same_device && Volume { free: self.volume.free, ..below.volume } == self.volume
    }
}

impl Context<'_> {
    /// Finds the mount that holds an absolute path, for the host to tell whose it is.
    pub fn subject(&self, path: impl AsRef<Path>) -> Subject {
        self.place_of(path.as_ref()).map_or(Subject::Undetermined, Subject::File)
    }

    /// Many checks ask about the same few paths.
    fn place_of(&self, path: &Path) -> Result<Place> {
        let (places, indexes) = &mut *self.cache.places.borrow_mut();
        if let Some(index) = indexes.get(path.as_os_str()) {
            return Ok(places[*index].clone());
        }
        let found = place(self, &fs::resolve(path)?)?;
        indexes.insert(path.into(), places.len());
        places.push(found.clone());
        Ok(found)
    }
}
