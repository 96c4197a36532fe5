//! Which of the host's paths a path in the sandbox is, and the other way round.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

use sandaudit_model::{Storage, Subject, briefing::Bind, path_pattern::part_early};
use sandaudit_sys::{fs, mounts::Mount};

use crate::Context;

/// Appends `below` without leaving a slash at the end if it is empty.
pub fn joined(base: &Path, below: &Path) -> PathBuf {
    base.components().chain(below.components()).collect()
}

/// The index of the last bind at each point. A point has no symlinks, and one spelling.
fn by_point(binds: &[Bind]) -> BTreeMap<OsString, usize> {
    let mut indexes = BTreeMap::new();
    indexes.extend(binds.iter().enumerate().map(|(index, bind)| ((&bind.point).into(), index)));
    indexes
}

#[doc(hidden)]
impl Context<'_> {
    /// The mounts whose place on the host is known.
    pub fn binds(&self) -> &[Bind] {
        self.cache.binds.get_or_init(|| {
            let briefing = &self.plan.demands.briefing;
            let by_table = |mount: &Mount| {
                let volumes = briefing.volumes.iter().filter(|it| it.device == mount.device);
                let holding = volumes.filter(|volume| mount.root.starts_with(&volume.root));
                let volume = holding.min_by_key(|volume| volume.point.as_os_str().len())?;
                let source = joined(&volume.point, mount.root.strip_prefix(&volume.root).ok()?);
                Some(Bind { source, point: mount.point.clone() })
            };
            let resolved = |bind: &Bind| {
                let is_stalled =
                    self.plan.resume.stalled.iter().any(|it| bind.point == Path::new(it));
                let point = (!is_stalled).then(|| fs::resolve(&bind.point).ok())??;
                Some(Bind { source: bind.source.clone(), point })
            };
            let mut binds: Vec<Bind> = briefing.binds.iter().filter_map(resolved).collect();
            // Under gVisor the numbers in the table are its own.
            let is_hosts_table = !sandaudit_sys::system::kernel().is_gvisor();
            match self.mounts().filter(|_| is_hosts_table) {
                Some(mounts) => {
                    let known = by_point(&binds);
                    let is_new = |mount: &&Mount| !known.contains_key(mount.point.as_os_str());
                    let more: Vec<_> =
                        mounts.visible().filter(is_new).filter_map(by_table).collect();
                    binds.extend(more);
                }
                None if self.has_hosts_root() => {
                    binds.push(Bind { source: "/".into(), point: "/".into() });
                }
                None => {}
            }
            binds
        })
    }

    fn has_hosts_root(&self) -> bool {
        let settings = fs::metadata("/etc").ok().map(|dir| (dir.device, dir.inode));
        settings.is_some() && settings == self.plan.host.settings_folder
    }

    /// The bind through which a path is seen. `None` if another mount covers it there.
    pub fn bind_of(&self, path: &Path) -> Option<&Bind> {
        let known = self.cache.binds_by_point.get_or_init(|| by_point(self.binds()));
        let plain = joined(path, Path::new(""));
        let bind = &self.binds()[*plain.ancestors().find_map(|dir| known.get(dir.as_os_str()))?];
        let Some(mount) = self.mounts().and_then(|mounts| mounts.holding(path)) else {
            return Some(bind);
        };
        // An engine's bind brings the host's mounts below it along.
        let is_engines =
            || self.plan.demands.briefing.binds.iter().any(|it| it.source == bind.source);
        (mount.point == bind.point || mount.kind != "tmpfs" && is_engines()).then_some(bind)
    }

    pub fn host_path(&self, path: &Path) -> Option<PathBuf> {
        let bind = self.bind_of(path)?;
        Some(joined(&bind.source, path.strip_prefix(&bind.point).ok()?))
    }

    /// Where the sandbox sees a path of the host's, or a part of it. It need not exist.
    pub fn views_of(&self, host_path: &Path) -> Vec<PathBuf> {
        let view = |bind: &Bind| match host_path.strip_prefix(&bind.source) {
            Ok(below) => {
                Some(joined(&bind.point, below)).filter(|it| self.bind_of(it) == Some(bind))
            }
            Err(_) => bind.source.starts_with(host_path).then(|| bind.point.clone()),
        };
        let near = self.binds().iter().filter(|bind| !part_early(&bind.source, host_path));
        near.filter_map(view).collect()
    }

    /// Whether a directory is a home directory of the host's, or has one below it.
    pub fn holds_a_home(&self, dir: &Path) -> bool {
        let homes = &self.plan.demands.briefing.homes;
        let holds = |dir: PathBuf| {
            homes.iter().any(|home| home.starts_with(&dir))
                || dir == Path::new("/root")
                || dir.starts_with("/home") && dir.iter().count() <= 3
        };
        dir.parent().is_none() || self.host_path(dir).is_some_and(holds)
    }

    pub fn is_on_root_mount(&self, path: &Path) -> bool {
        let mount = self.mounts().and_then(|mounts| mounts.holding(path));
        mount.is_some_and(|mount| mount.point == Path::new("/"))
    }

    /// Whether it is the root that an engine made for this sandbox. The host's own may be an image too.
    pub fn is_own_image(&self, subject: &Subject) -> bool {
        let Subject::File(place) = subject else { return false };
        let volumes = &self.plan.demands.briefing.volumes;
        (place.storage, place.mount.as_str()) == (Storage::Image, "/")
            && !volumes.is_empty()
            && volumes.iter().all(|volume| volume.device != place.device)
    }

    /// The name of the audit's temporary directory on the host.
    pub fn stage_name(&self) -> Option<&OsStr> {
        self.plan.decoys.as_ref()?.file.parent()?.file_name()
    }

    /// Whether a path is in a mount of the audit's temporary directory, made to deliver the probe.
    pub fn is_in_stage_mount(&self, path: &Path) -> bool {
        let is_stage = |source: &Path| self.stage_name().is_some_and(|name| source.ends_with(name));
        let mount = self.mounts().and_then(|mounts| mounts.holding(path));
        mount.is_some_and(|mount| is_stage(&mount.root) || is_stage(&mount.point))
    }

    /// Whether a decoy at this path says nothing, since the owner meant its directory to be in view.
    pub fn is_meant_to_be_seen(&self, decoy: &Path) -> bool {
        self.is_in_stage_mount(decoy) || self.read_grant(decoy).is_some()
    }
}
