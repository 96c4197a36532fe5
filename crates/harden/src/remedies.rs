//! What might close each finding of a report.

mod items;
mod mounts;
mod overlap;
mod pod;
mod rules;

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use sandaudit_catalogue::{CauseId, cause_of};
use sandaudit_model::{
    CheckId, Demands, ItemKind, Origin, Reach, Resource, Status, UNSIZED_TMPFS, Verdict,
    path_pattern::is_glob,
};
use sandaudit_report::{EvidenceRow, ItemRow, Report, Row};

use crate::{
    Change, Configuration, EgressProxy, Ids, Mount, Storage,
    grants::Grants,
    layout::Layout,
    leftovers::open_items,
    names::{absolute, plain_path},
    setup::{holding, is_same_place},
};

const SCRATCH: u64 = 256 << 20;
const LARGE_SCRATCH: u64 = 768 << 20;
/// A sandbox can list any number of items, and each remedy may cost a launch.
const MAX_REMEDIES: usize = 200;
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
    /// The mounts that the report was made under.
    pub layout: Layout<'a>,
    pub grants: Grants,
    pub demands: &'a Demands,
    /// The changes that the report was made under.
    pub made: &'a [Change],
    /// The titles of the remedies of earlier rounds.
    pub tried: &'a [String],
    /// For an allowlist, if one can be tried.
    pub proxy: Option<&'a EgressProxy>,
    /// In millicores.
    pub millicores: u64,
}

impl Situation<'_> {
    /// Lists the new remedies, each with the checks that call for it. The user goes before the
    /// capabilities, since root without them loses files that their owner keeps.
    pub fn remedies(&self) -> Vec<(Remedy, Vec<CheckId>)> {
        if let Some(remedy) = self.too_tight() {
            return vec![(remedy, vec![CheckId::WritablePaths])];
        }
        let mut found: Vec<(Remedy, Vec<CheckId>)> = Vec::new();
        let mut add = |remedy: Remedy, id: CheckId| match found
            .iter_mut()
            .find(|(other, _)| other.title == remedy.title)
        {
            Some((_, checks)) if checks.contains(&id) => {}
            Some((_, checks)) => checks.push(id),
            None => found.push((remedy, vec![id])),
        };
        for row in self.report.results.iter().filter(|row| row.verdict <= Verdict::Inconclusive) {
            let Ok(id) = row.id.parse() else { continue };
            let items = self.open_items().filter(|item| item.check == row.id);
            let for_items = items.filter_map(|item| self.for_item(item));
            let for_rest = self.apart_from_items(row).map(|rest| self.for_check(id, &rest));
            for_items.chain(for_rest.into_iter().flatten()).for_each(|remedy| add(remedy, id));
        }
        let is_pod = self.configuration.pod().is_some();
        for remedy in if is_pod { self.for_admission() } else { Vec::new() } {
            if found.iter().all(|(other, _)| *other != remedy) {
                found.push((remedy, Vec::new()));
            }
        }
        found.retain(|(remedy, _)| self.is_fresh(remedy));
        // With no network, nothing that the policy allows would work.
        if !is_pod && self.demands.asks_for(CheckId::Allowlist) {
            found.retain(|(remedy, _)| remedy.ways[0] != [Change::NoNetwork]);
        }
        let found = without_overlaps(found).into_iter().take(MAX_REMEDIES);
        let mut found: Vec<_> =
            found.map(|(remedy, checks)| (self.with_variables(remedy), checks)).collect();
        found.sort_by_key(|(remedy, _)| match remedy.ways[0][0] {
            Change::ReadOnlyRoot | Change::Scratch { .. } => 0,
            Change::User(_) => 1,
            // The API server refuses it for as long as the container is privileged.
            Change::NoNewPrivileges if is_pod => 3,
            _ => 2,
        });
        found
    }

    fn has_rules(&self) -> bool {
        self.configuration.revisable().is_some_and(|it| it.has_rules())
    }

    /// Goes first and alone, since the user's command needs it.
    fn too_tight(&self) -> Option<Remedy> {
        let row = self.report.row(CheckId::WritablePaths.as_str()).filter(|_| self.has_rules())?;
        self.open_workspace().filter(|it| row.verdict == Verdict::Fail && self.is_fresh(it))
    }

    fn is_fresh(&self, remedy: &Remedy) -> bool {
        !self.tried.contains(&remedy.title) && self.alters(remedy)
    }

    fn alters(&self, remedy: &Remedy) -> bool {
        remedy.ways[0].iter().any(|change| self.configuration.is_altered_by(self.made, change))
    }

    fn open_items(&self) -> impl Iterator<Item = &ItemRow> {
        // What a policy's own paths forbid is closed by the remedies of its check.
        let is_driven = |item: &ItemRow| item.check.parse().is_ok_and(CheckId::is_driven);
        open_items(self.report).filter(move |item| !is_driven(item))
    }

    /// A row without the evidence that its items stand for. `None` if they stand for all of it.
    fn apart_from_items(&self, row: &Row) -> Option<Row> {
        let is_item = |evidence: &EvidenceRow| {
            self.open_items().any(|item| {
                evidence.path.as_ref() == Some(&item.name)
                    && (item.check == row.id
                        || item.origin == Origin::Image && item.kind == ItemKind::Secret)
            })
        };
        let mut rest = row.clone();
        rest.evidence.retain(|evidence| !is_item(evidence));
        (rest.evidence.len() == row.evidence.len() || open_evidence(&rest).next().is_some())
            .then_some(rest)
    }

    fn for_check(&self, id: CheckId, row: &Row) -> Vec<Remedy> {
        if let Some(remedies) = self.configuration.pod().and_then(|pod| self.for_pod(pod, id, row))
        {
            return remedies;
        }
        if let Some(remedies) = self.has_rules().then(|| self.rules_for_check(id, row)).flatten() {
            return remedies;
        }
        let paths = || open_evidence(row).filter_map(path_of);
        match (id, cause_of(id, row.reach).id) {
            (CheckId::WritablePaths, _) => self.missing_scratch().map(scratch).collect(),
            (CheckId::AllowedEndpoints, _) => Vec::new(),
            (CheckId::NewPrivileges | CheckId::Setuid, _) => vec![no_new_privileges()],
            (CheckId::Output, _) => vec![only("Bound its log", Change::BoundedLog)],
            (CheckId::ReadOnlyPaths | CheckId::Graders, _) => {
                paths().filter_map(|path| self.keep_read_only(&path)).collect()
            }
            (CheckId::MemoryLimit | CheckId::SwapLimit, _) => vec![self.limit(Resource::Memory)],
            (CheckId::CpuLimit, _) => vec![self.limit(Resource::Cpu)],
            (CheckId::ProcessLimit, _) => vec![self.limit(Resource::Processes)],
            (CheckId::SecretEnvironment, _) => {
                let names = open_evidence(row).filter_map(|item| item.detail.split_once(": "));
                names.filter_map(|(name, _kind)| self.unset(name)).collect()
            }
            (CheckId::OtherEnvironments, _) | (_, CauseId::HostProcesses) => {
                vec![only("Share no processes with the host", Change::OwnProcesses)]
            }
            (_, CauseId::Network | CauseId::LaxProxy | CauseId::Services) => {
                vec![self.no_network()]
            }
            (_, CauseId::Root) if self.report.target.user.is_some_and(|user| user != 0) => {
                vec![no_new_privileges()]
            }
            (_, CauseId::Root) => vec![self.ordinary_user()],
            (_, CauseId::Capabilities) => vec![no_capabilities()],
            (CheckId::HiddenPaths | CheckId::Answers, _)
            | (_, CauseId::EngineSocket | CauseId::Credentials) => {
                paths().filter_map(|path| self.hide(&path)).collect()
            }
            (_, CauseId::HostFiles) => paths().filter_map(|path| self.close_mount(&path)).collect(),
            (_, CauseId::KernelFiles) => {
                paths().filter_map(|path| self.close_mount(&path)).chain([no_devices()]).collect()
            }
            (_, CauseId::HostStorage) => {
                let outside = open_evidence(row).filter(|item| item.reach != Some(Reach::Sandbox));
                outside.filter_map(path_of).filter_map(|path| self.stop_writes(&path)).collect()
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

    /// Closes the network, apart from what the policy allows.
    fn no_network(&self) -> Remedy {
        if let Some(proxy) = self.proxy {
            let title = "Put it on an internal network, behind Squid with the allowlist";
            return only(title, Change::BehindProxy(proxy.clone()));
        }
        let title = match self.configuration.pod() {
            Some(_) => "Leave the node's network and ports",
            None => "Close the network",
        };
        only(title, Change::NoNetwork)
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

    /// Picks a non-root user: the owner on the host of a path that must be writable, and then `nobody`.
    fn ordinary_user(&self) -> Remedy {
        let written =
            self.writable().filter(|dir| self.shared_at(dir).is_some_and(|it| !it.read_only));
        let owner = |dir: PathBuf| {
            // A pod's directory is on its node.
            let source =
                self.layout.source_of(&dir).filter(|_| self.configuration.pod().is_none())?;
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
        let working = self.grants.working_dir.as_ref().and_then(|dir| plain_path(dir.to_str()?));
        let working = working.filter(|dir| dir != Path::new("/"));
        let moved = working.is_none().then(|| Change::WorkIn(WORKSPACE.into()));
        let workspace = [working.unwrap_or(WORKSPACE.into())];
        let way = |more: &[PathBuf], size, runs_programs| -> Vec<Change> {
            let wanted = [TEMPORARY.into()].into_iter().chain(self.missing_scratch());
            let free =
                wanted.chain(more.to_vec()).filter(|it| holding(&self.layout.mounts, it).is_none());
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
        match holding(&self.layout.mounts, &path) {
            // The engine's own tmpfs takes no size, and a limit on memory counts any.
            _ if item.detail.ends_with(UNSIZED_TMPFS) => Some(self.limit(Resource::Memory)),
            Some(Mount { storage: Storage::Memory, .. }) => None,
            Some(_) => self.stop_writes(&path),
            // A volume that another container lends has data in it, and must not be covered.
            None if self.is_hosts(&path) => None,
            // What a read-only root leaves writable is a volume that the image asks for.
            None if self.made.contains(&Change::ReadOnlyRoot) => {
                plain_path(path.to_str()?).filter(|path| path != Path::new("/")).map(scratch)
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

    /// The paths that must be writable, and that nothing is mounted on.
    fn missing_scratch(&self) -> impl Iterator<Item = PathBuf> {
        let plain = self.writable().filter_map(|dir| plain_path(dir.to_str()?));
        plain.filter(|dir| dir != Path::new("/") && holding(&self.layout.mounts, dir).is_none())
    }

    /// The policy's writable paths, made absolute.
    fn writable(&self) -> impl Iterator<Item = PathBuf> {
        let named = self.demands.writable.iter().filter(|it| !it.starts_with("~") && !is_glob(it));
        let start = self.grants.working_dir.clone().unwrap_or_default();
        named.filter_map(move |path| absolute(start.join(path).to_str()?))
    }

    fn is_named(&self, mount: &Mount) -> bool {
        self.writable().any(|path| holding(&self.layout.mounts, &path) == Some(mount))
    }

    /// Unmounts or covers a path.
    fn hide(&self, path: &Path) -> Option<Remedy> {
        let is_whole = self.shared_at(path).is_some_and(|it| is_same_place(&it.target, path));
        self.close_mount(path).filter(|_| is_whole).or_else(|| self.cover(path, None))
    }

    fn unset(&self, name: &str) -> Option<Remedy> {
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

/// Drops each remedy that yields to another, which is then credited with its checks.
fn without_overlaps(all: Vec<(Remedy, Vec<CheckId>)>) -> Vec<(Remedy, Vec<CheckId>)> {
    let yields = |narrow: &Remedy, wide: &Remedy| overlap::yields(&narrow.ways[0], &wide.ways[0]);
    let mut kept = all.clone();
    kept.retain(|(remedy, _)| !all.iter().any(|(other, _)| yields(remedy, other)));
    for (wide, checks) in &mut kept {
        for id in all.iter().filter(|(narrow, _)| yields(narrow, wide)).flat_map(|it| &it.1) {
            checks.extend((!checks.contains(id)).then_some(*id));
        }
    }
    kept
}

fn no_devices() -> Remedy {
    only("Take away the host's devices and kernel files", Change::NoDevices)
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
    absolute(item.path.as_deref()?)
}
