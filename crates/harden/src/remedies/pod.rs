//! Where a pod needs other remedies than a container. Its node may be another machine, so nothing
//! here looks at this one's files, and a reach of `unknown` is common.

use std::path::{Path, PathBuf};

use sandaudit_catalogue::{CauseId, cause_of};
use sandaudit_model::{CheckId, Form, Reach, Resource, Verdict};
use sandaudit_report::{EvidenceRow, Row};

use super::{
    Remedy, Situation, no_capabilities, no_new_privileges, only, open_evidence, path_of, scratch,
};
use crate::{
    Change, PodSetup, Storage,
    setup::{holding, is_same_place},
};

const TOKEN_DIR: &str = "/run/secrets/kubernetes.io/serviceaccount";
/// A file of the node's that the kubelet mounts into every container, after all other mounts.
const TERMINATION_LOG: &str = "/dev/termination-log";
/// Most images close this directory to all but root.
const OUT_OF_REACH: &str = "/root/termination-log";

impl Situation<'_> {
    /// Lists a pod's remedies for a check. `None` where a pod is like any container.
    pub(super) fn for_pod(&self, pod: &PodSetup, id: CheckId, row: &Row) -> Option<Vec<Remedy>> {
        let each = |remedy: &dyn Fn(&EvidenceRow, PathBuf) -> Option<Remedy>| {
            let found = open_evidence(row).filter_map(|item| Some((item, path_of(item)?)));
            let found = found.filter(|(_, path)| path != Path::new(TERMINATION_LOG));
            found.filter_map(|(item, path)| remedy(item, path)).collect()
        };
        Some(match (id, cause_of(id, row.reach).id) {
            (CheckId::SwapLimit | CheckId::ProcessLimit, _) => Vec::new(),
            (CheckId::MemoryLimit, _) if self.is_defaulted(Resource::Memory, row) => Vec::new(),
            (CheckId::CpuLimit, _) if self.is_defaulted(Resource::Cpu, row) => Vec::new(),
            (CheckId::ReadOnlyPaths | CheckId::Graders, _) => {
                each(&|_, path| self.keep_read_only(&path))
            }
            (CheckId::HiddenPaths | CheckId::Answers, _)
            | (_, CauseId::EngineSocket | CauseId::Credentials) => {
                each(&|_, path| self.hide_in_pod(path, id.is_driven()))
            }
            (_, CauseId::HostFiles) => each(&|item, path| {
                let is_nodes = matches!(self.shared_at(&path)?.storage, Storage::Host(_));
                self.close_mount(&path).filter(|_| is_nodes || item.reach >= Some(Reach::Host))
            }),
            (_, CauseId::HostStorage) => {
                each(&|item, path| match holding(&self.layout.mounts, &path) {
                    _ if item.reach == Some(Reach::Sandbox) => None,
                    None if item.reach == Some(Reach::Unknown) => Some(self.read_only_root()),
                    _ => self.stop_writes(&path),
                })
            }
            (_, CauseId::Disk) => {
                let mut remedies: Vec<Remedy> =
                    each(&|item, path| match holding(&self.layout.mounts, &path) {
                        _ if path == Path::new(OUT_OF_REACH) => None,
                        Some(mount) if mount.storage == Storage::Memory => {
                            Some(scratch(mount.target.clone()))
                        }
                        _ => self.bound_store(item),
                    });
                let is_open =
                    open_evidence(row).any(|item| item.path.as_deref() == Some(TERMINATION_LOG));
                let change = Change::TerminationLog(OUT_OF_REACH.into());
                remedies.extend(
                    is_open.then(|| only("Move the termination log out of its reach", change)),
                );
                remedies
            }
            (_, CauseId::KernelSurface | CauseId::SharedKernel | CauseId::Vsock) => {
                // The class that it has may be a virtual machine, which could not be told.
                let is_due = row.verdict == Verdict::Fail || !pod.has_runtime_class();
                let gvisor = is_due.then(|| only("Run it under gVisor", Change::Gvisor));
                [default_profiles()].into_iter().chain(gvisor).collect()
            }
            _ => return None,
        })
    }

    /// What the `restricted` standard wants to see in the spec, though no check fails for it.
    /// Nothing is taken that the policy allows or waives and that the pod was seen to have.
    pub(super) fn for_admission(&self) -> Vec<Remedy> {
        let verdict = |id: CheckId| self.report.row(id.as_str()).map(|row| row.verdict);
        let passes = |id| verdict(id) == Some(Verdict::Pass);
        let user = self.report.target.user.filter(|user| *user != 0);
        let never_root = |user| only("Refuse to start as root", Change::NeverRoot(user));
        let filters = verdict(CheckId::UnfilteredSyscalls).is_some_and(|it| it != Verdict::Waived);
        let remedies = [
            user.filter(|_| passes(CheckId::RootAccess)).map(never_root),
            passes(CheckId::Capabilities).then(no_capabilities),
            passes(CheckId::NewPrivileges).then(no_new_privileges),
            filters.then(default_profiles),
        ];
        remedies.into_iter().flatten().collect()
    }

    /// Whether its limit is the namespace's default, which one in the manifest could loosen.
    fn is_defaulted(&self, resource: Resource, row: &Row) -> bool {
        self.configuration.limit(resource).is_none()
            && row.evidence.iter().any(|item| item.detail.contains(" is declared"))
    }

    /// The remedy for a path that is the service account's token.
    pub(super) fn token_at(&self, path: &Path) -> Option<Remedy> {
        let is_token = path.ancestors().any(|it| is_same_place(it, TOKEN_DIR.as_ref()));
        (is_token && self.configuration.pod().is_some() && self.shared_at(path).is_none())
            .then(|| only("Do not mount the service account's token", Change::NoToken))
    }

    /// Hides a path that is no item of the inventory, with its mount or a directory like `.ssh`.
    fn hide_in_pod(&self, path: PathBuf, may_be_dir: bool) -> Option<Remedy> {
        let mount = self.shared_at(&path);
        if let Some(remedy) = self.token_at(&path) {
            return Some(remedy);
        }
        // The kubelet keeps the files of a Secret in directories like `..data`.
        let is_hidden = |dir: &&Path| {
            let name = dir.file_name().unwrap_or_default().to_string_lossy();
            name.starts_with('.') && !name.starts_with("..")
        };
        let dir = if may_be_dir { Some(&*path) } else { path.parent().filter(is_hidden) };
        let is_whole = |target: &Path| {
            is_same_place(target, &path) || dir.is_some_and(|dir| is_same_place(target, dir))
        };
        match (mount, dir) {
            (Some(mount), _) if is_whole(&mount.target) => self.close_mount(&path),
            (_, Some(dir)) => self.cover(dir, Some(Form::Directory)),
            (Some(mount), None) if !self.is_named(mount) => self.close_mount(&path),
            _ => None,
        }
    }
}

fn default_profiles() -> Remedy {
    only("Use the runtime's own security profiles, as `restricted` asks", Change::DefaultProfiles)
}
