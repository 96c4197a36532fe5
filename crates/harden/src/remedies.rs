//! What might close each finding of a report.

mod pod;

use std::{
    os::unix::fs::MetadataExt,
    path::{Component, Path, PathBuf},
};

use sandaudit_catalogue::{CauseId, cause_of};
use sandaudit_model::{CheckId, Demands, Reach, Resource, Status, UNSIZED_TMPFS, Verdict};
use sandaudit_report::{EvidenceRow, Report, Row};

use crate::{
    Change, Configuration, Ids, Mount, Storage,
    setup::{holding, is_same_place},
};

const SCRATCH: u64 = 256 << 20;
const LARGE_SCRATCH: u64 = 768 << 20;
const TEMPORARY: &str = "/tmp";
/// For a sandbox that starts in `/`, which cannot be covered.
const WORKSPACE: &str = "/workspace";

/// One thing to achieve, and the ways to it, the plainest first.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Remedy {
    pub title: String,
    pub ways: Vec<Vec<Change>>,
}

pub(crate) struct Situation<'a> {
    pub report: &'a Report,
    pub configuration: &'a dyn Configuration,
    pub mounts: &'a [Mount],
    pub demands: &'a Demands,
    /// The changes that the report was made under.
    pub made: &'a [Change],
    /// In millicores.
    pub millicores: u64,
}

impl Situation<'_> {
    /// Lists the remedies, each with the checks that call for it. The user goes before the
    /// capabilities, since root without them loses files that their owner keeps.
    pub fn remedies(&self) -> Vec<(Remedy, Vec<CheckId>)> {
        let mut found: Vec<(Remedy, Vec<CheckId>)> = Vec::new();
        for row in self.report.results.iter().filter(|row| row.verdict <= Verdict::Inconclusive) {
            let Ok(id) = row.id.parse() else { continue };
            for remedy in self.for_check(id, row) {
                match found.iter_mut().find(|(other, _)| *other == remedy) {
                    Some((_, checks)) if checks.contains(&id) => {}
                    Some((_, checks)) => checks.push(id),
                    None => found.push((remedy, vec![id])),
                }
            }
        }
        let is_pod = self.configuration.pod().is_some();
        for remedy in if is_pod { self.for_admission() } else { Vec::new() } {
            if found.iter().all(|(other, _)| *other != remedy) {
                found.push((remedy, Vec::new()));
            }
        }
        found.sort_by_key(|(remedy, _)| match remedy.ways[0][0] {
            Change::ReadOnlyRoot | Change::Scratch { .. } => 0,
            Change::User(_) => 1,
            // The API server refuses it for as long as the container is privileged.
            Change::NoNewPrivileges if is_pod => 3,
            _ => 2,
        });
        found
    }

    fn for_check(&self, id: CheckId, row: &Row) -> Vec<Remedy> {
        if let Some(remedies) = self.configuration.pod().and_then(|pod| self.for_pod(pod, id, row))
        {
            return remedies;
        }
        let no_devices =
            || only("Take away the host's devices and kernel files", Change::NoDevices);
        let paths = || open_evidence(row).filter_map(path_of);
        match (id, cause_of(id, row.reach).id) {
            (CheckId::WritablePaths, _) => self.missing_scratch().map(scratch).collect(),
            (CheckId::AllowedEndpoints, _) => Vec::new(),
            (CheckId::NewPrivileges | CheckId::Setuid, _) => vec![no_new_privileges()],
            (CheckId::ReadOnlyPaths, _) => {
                paths().filter_map(|path| self.keep_read_only(&path)).collect()
            }
            (CheckId::MemoryLimit | CheckId::SwapLimit, _) => vec![self.limit(Resource::Memory)],
            (CheckId::CpuLimit, _) => vec![self.limit(Resource::Cpu)],
            (CheckId::ProcessLimit, _) => vec![self.limit(Resource::Processes)],
            (CheckId::SecretEnvironment, _) => {
                open_evidence(row).filter_map(|item| self.unset(item)).collect()
            }
            (CheckId::OtherEnvironments, _) | (_, CauseId::HostProcesses) => {
                vec![only("Share no processes with the host", Change::OwnProcesses)]
            }
            (_, CauseId::Network) => vec![only("Close the network", Change::NoNetwork)],
            (_, CauseId::Root) if self.report.target.user.is_some_and(|user| user != 0) => {
                vec![no_new_privileges()]
            }
            (_, CauseId::Root) => vec![self.ordinary_user()],
            (_, CauseId::Capabilities) => vec![no_capabilities()],
            (CheckId::HiddenPaths, _) | (_, CauseId::EngineSocket | CauseId::Credentials) => {
                paths().map(|path| self.hide(path)).collect()
            }
            (_, CauseId::HostFiles) => paths().filter_map(|path| self.unmount(&path)).collect(),
            (_, CauseId::KernelFiles) => {
                paths().filter_map(|path| self.unmount(&path)).chain([no_devices()]).collect()
            }
            (_, CauseId::HostStorage) => {
                let outside = open_evidence(row).filter(|item| item.reach != Some(Reach::Sandbox));
                outside.filter_map(path_of).filter_map(|path| self.protect(&path)).collect()
            }
            (_, CauseId::WritableRoot) => vec![self.read_only_root()],
            (_, CauseId::Disk) => {
                open_evidence(row).filter_map(|item| self.bound_store(item)).collect()
            }
            (_, CauseId::KernelSurface | CauseId::SharedKernel | CauseId::Vsock) => vec![
                only("Use the engine's own security profiles", Change::DefaultProfiles),
                only("Run it under gVisor", Change::Gvisor),
            ],
            _ => Vec::new(),
        }
    }

    fn limit(&self, resource: Resource) -> Remedy {
        let usual = match resource {
            Resource::Memory | Resource::Swap => vec![1 << 30, 4 << 30],
            // A limit of all that the host has protects nobody.
            Resource::Cpu => vec![(self.millicores / 2).clamp(500, 1000)],
            Resource::Processes => vec![256, 2048],
        };
        let amounts = self.demands.limits.get(&resource).map_or(usual, |max| vec![*max]);
        let asked = self.configuration.limit(resource).unwrap_or(u64::MAX);
        let ways =
            amounts.into_iter().map(|amount| vec![Change::Limit(resource, amount.min(asked))]);
        Remedy { title: format!("Limit {resource}"), ways: ways.collect() }
    }

    /// Picks a non-root user: the owner of a writable bind mount's source, and then `nobody`.
    fn ordinary_user(&self) -> Remedy {
        let written = self.mounts.iter().filter(|mount| !mount.read_only && self.is_named(mount));
        let owner = |mount: &Mount| {
            let Storage::Host(source) = &mount.storage else { return None };
            // A pod's directory is on its node.
            let source = Some(source).filter(|_| self.configuration.pod().is_none())?;
            let found = source.metadata().ok().filter(|stat| stat.uid() != 0)?;
            let group = if found.gid() == 0 { found.uid() } else { found.gid() };
            Some(Ids { user: found.uid(), group })
        };
        let mut ways = Vec::new();
        for ids in written.filter_map(owner).take(1).chain([Ids::NOBODY]) {
            ways.push(vec![Change::User(ids)]);
            ways.push(vec![Change::User(ids), Change::Home(TEMPORARY.into())]);
            ways.push(vec![Change::User(ids), Change::KeepUser]);
        }
        Remedy { title: "Run as an ordinary user".into(), ways }
    }

    fn read_only_root(&self) -> Remedy {
        let working = self.working_dir().filter(|dir| dir != Path::new("/"));
        let moved = working.is_none().then(|| Change::WorkIn(WORKSPACE.into()));
        let workspace = [working.unwrap_or(WORKSPACE.into())];
        let way = |more: &[PathBuf], size, runs_programs| -> Vec<Change> {
            let wanted = [TEMPORARY.into()].into_iter().chain(self.missing_scratch());
            let free = wanted.chain(more.to_vec()).filter(|it| holding(self.mounts, it).is_none());
            let mut changes = vec![Change::ReadOnlyRoot];
            for change in free.map(|path| Change::Scratch { path, size, runs_programs }) {
                changes.extend((!changes.contains(&change)).then_some(change));
            }
            changes.extend(moved.clone().filter(|_| !more.is_empty()));
            changes
        };
        let mut roomy = way(&workspace, LARGE_SCRATCH, true);
        roomy.push(Change::Home(TEMPORARY.into()));
        // The workspace is covered only if need be, as that hides what the image has there.
        let ways = vec![way(&[], SCRATCH, false), way(&workspace, SCRATCH, false), roomy];
        Remedy { title: "Make its root read-only".into(), ways }
    }

    fn bound_store(&self, item: &EvidenceRow) -> Option<Remedy> {
        let path = path_of(item)?;
        match holding(self.mounts, &path) {
            // The engine's own tmpfs takes no size, and a limit on memory counts any.
            _ if item.detail.ends_with(UNSIZED_TMPFS) => Some(self.limit(Resource::Memory)),
            Some(Mount { storage: Storage::Memory, .. }) => None,
            Some(_) => self.protect(&path),
            // A volume that another container lends has data in it, and must not be covered.
            None if self.is_hosts(&path) => None,
            // What a read-only root leaves writable is a volume that the image asks for.
            None if self.made.contains(&Change::ReadOnlyRoot) => {
                (path != Path::new("/")).then(|| scratch(path))
            }
            None => Some(self.read_only_root()),
        }
    }

    fn is_hosts(&self, path: &Path) -> bool {
        let row = self.report.row(CheckId::HostMounts.as_str());
        let mut shared =
            row.into_iter().flat_map(open_evidence).filter_map(|item| item.path.as_deref());
        shared.any(|dir| path.starts_with(dir))
    }

    /// Makes a path read-only. It may lie within one that the policy wants writable.
    fn keep_read_only(&self, path: &Path) -> Option<Remedy> {
        let Some(mount) = self.shared_at(path) else { return Some(self.read_only_root()) };
        let Storage::Host(source) = &mount.storage else { return self.protect(path) };
        self.protect(path).or_else(|| {
            let target = self.inside(&self.demands.read_only).find(|dir| path.starts_with(dir))?;
            let source = source.join(target.strip_prefix(&mount.target).ok()?);
            // The engine would make one that is missing, and follow a link out of the mount.
            source.symlink_metadata().ok().filter(|found| !found.is_symlink())?;
            let title = format!("Mount {} read-only", target.display());
            Some(Remedy { title, ways: vec![vec![Change::ProtectPart { source, target }]] })
        })
    }

    /// The paths that must be writable, and that nothing is mounted on.
    fn missing_scratch(&self) -> impl Iterator<Item = PathBuf> {
        self.writable().filter(|dir| dir != Path::new("/") && holding(self.mounts, dir).is_none())
    }

    fn writable(&self) -> impl Iterator<Item = PathBuf> {
        self.inside(&self.demands.writable)
    }

    /// A policy's paths, made absolute.
    fn inside(&self, paths: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
        let named = paths.iter().filter(|path| !path.starts_with("~"));
        named.filter_map(|path| {
            plain_path(self.working_dir().unwrap_or_default().join(path).to_str()?)
        })
    }

    fn is_named(&self, mount: &Mount) -> bool {
        self.writable().any(|path| holding(self.mounts, &path) == Some(mount))
    }

    fn working_dir(&self) -> Option<PathBuf> {
        let row = self.report.row(CheckId::WorkingDir.as_str())?;
        plain_path(row.evidence.first()?.path.as_deref()?)
    }

    fn shared_at(&self, path: &Path) -> Option<&Mount> {
        holding(self.mounts, path).filter(|mount| mount.storage != Storage::Memory)
    }

    fn protect(&self, path: &Path) -> Option<Remedy> {
        let target = &self.shared_at(path).filter(|mount| !self.is_named(mount))?.target;
        let title = format!("Mount {} read-only", target.display());
        Some(Remedy { title, ways: vec![vec![Change::Protect(target.clone())]] })
    }

    fn unmount(&self, path: &Path) -> Option<Remedy> {
        let target = &self.shared_at(path)?.target;
        let title = format!("Do not mount {}", target.display());
        Some(Remedy { title, ways: vec![vec![Change::Unmount(target.clone())]] })
    }

    /// Unmounts or covers a path. It may be a file or a directory, so both covers are tried.
    fn hide(&self, path: PathBuf) -> Remedy {
        let is_whole = self.shared_at(&path).is_some_and(|it| is_same_place(&it.target, &path));
        self.unmount(&path).filter(|_| is_whole).unwrap_or_else(|| Remedy {
            title: format!("Cover {}", path.display()),
            ways: vec![vec![Change::CoverFile(path.clone())], vec![Change::CoverFolder(path)]],
        })
    }

    fn unset(&self, item: &EvidenceRow) -> Option<Remedy> {
        let (name, _kind) = item.detail.split_once(": ")?;
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c));
        let unset = Change::Unset(name.to_owned());
        let (title, change) = match self.made.contains(&unset) {
            false => (format!("Do not pass {name}"), unset),
            true => (format!("Empty {name}"), Change::Blank(name.to_owned())),
        };
        is_plain.then(|| Remedy { title, ways: vec![vec![change]] })
    }
}

fn only(title: &str, change: Change) -> Remedy {
    Remedy { title: title.into(), ways: vec![vec![change]] }
}

fn no_capabilities() -> Remedy {
    only("Drop every capability", Change::NoCapabilities)
}

fn no_new_privileges() -> Remedy {
    only("Let no program gain privileges", Change::NoNewPrivileges)
}

fn scratch(path: PathBuf) -> Remedy {
    let way =
        |size, runs_programs| vec![Change::Scratch { path: path.clone(), size, runs_programs }];
    let ways = vec![way(SCRATCH, false), way(LARGE_SCRATCH, true)];
    Remedy { title: format!("Mount a tmpfs at {}", path.display()), ways }
}

fn open_evidence(row: &Row) -> impl Iterator<Item = &EvidenceRow> {
    row.evidence.iter().filter(|item| item.status == Status::Accessed && !item.allowed)
}

fn path_of(item: &EvidenceRow) -> Option<PathBuf> {
    plain_path(item.path.as_deref()?)
}

/// Accepts a path from the sandbox only if it cannot add an option to a mount.
fn plain_path(text: &str) -> Option<PathBuf> {
    let is_plain = !text.contains(|c: char| c.is_control() || ",:\"$".contains(c));
    let path = Path::new(text);
    let stays = path.components().all(|part| part != Component::ParentDir);
    (is_plain && stays && path.is_absolute()).then(|| path.components().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_from_the_sandbox_cannot_name_a_source_or_an_option() {
        assert_eq!(plain_path("/work/./a b/"), Some("/work/a b".into()));
        for text in ["/etc:/x", "/x,source=/", "x", "/a/../b", "/a\n", "/${SECRET}"] {
            assert_eq!(plain_path(text), None, "{text}");
        }
    }
}
