//! The host's process that a sandbox runs in, as `/proc` shows it.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    io::Read,
    path::{Path, PathBuf},
};

use sandaudit_model::{Limits, Namespace, Token, view::Passes};
use sandaudit_sys::{
    cgroup, fs, lsm,
    mounts::{Mount, Mounts},
    procfs,
};

use crate::EngineView;

const MAX_MOUNT_TABLE: u64 = 1 << 20;
const MAX_MOUNTS: usize = 1000;
const MAX_CONTAINER_MOUNTS: usize = 32;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ProcessView {
    /// It is the probe itself, so no gVisor or virtual machine stands between.
    pub is_probe: bool,
    /// From the host's own cgroup files.
    pub limits: Limits,
    /// Those of the groups above the sandbox's own, which others draw on too.
    pub(crate) shared_limits: Limits,
    /// Whether each namespace is the host's, where that can be read.
    pub shares: BTreeMap<Namespace, bool>,
    /// Whether AppArmor or SELinux enforces rules on it.
    pub is_confined: Option<bool>,
    pub has_terminal: Option<bool>,
    /// It is gVisor's kernel, started without `--allow-suid`.
    pub(crate) ignores_setuid: bool,
    pub(crate) passes: Option<Passes>,
    /// The mounts that come from a directory which is named by a container's id.
    pub container_mounts: BTreeSet<PathBuf>,
    pub(crate) has_mount_table: bool,
    /// Its mount table, if it has no `/proc` to read that from itself.
    unseen_mounts: Option<Mounts>,
    /// NVIDIA's driver is mounted into it.
    pub(crate) has_nvidia_mount: bool,
    /// The upper directory of its root, if that is an overlay.
    pub(crate) root_layer: Option<String>,
    pub(crate) id: u32,
}

impl ProcessView {
    /// Finds the probe by the name that it gave itself.
    pub(crate) fn of_probe(run: &Token) -> Option<Self> {
        let is_probe = |id: &u32| {
            fs::read_text(format!("/proc/{id}/comm"))
                .is_ok_and(|name| name.trim() == run.process_name())
        };
        let candidates = procfs::process_ids().ok()?.into_iter().filter(is_probe);
        // Its worker comes and goes, and keeps its namespaces to itself.
        candidates
            .filter_map(|id| Self::read(id, true))
            .min_by_key(|view| (std::cmp::Reverse(view.shares.len()), view.id))
    }

    /// The engine's number for the process is this machine's only if the engine runs here.
    pub(crate) fn of_container(container: &EngineView) -> Option<Self> {
        let id = container.process.filter(|_| !container.id.is_empty())?;
        let names_it = |file| {
            fs::read_text(format!("/proc/{id}/{file}")).is_ok_and(|it| it.contains(&container.id))
        };
        (names_it("cgroup") || names_it("cmdline")).then(|| Self::read(id, false))?
    }

    /// Where a mount that the probe cannot know of shows a path of the host's under another name.
    #[doc(hidden)]
    pub fn unseen_views_of(&self, path: &Path, except: &Path) -> Vec<PathBuf> {
        let views = |mounts: &Mounts| {
            let hosts = Mounts::current().ok()?;
            let own = hosts.holding(path)?;
            let within = own.root.join(path.strip_prefix(&own.point).ok()?);
            let view = |mount: &Mount| {
                let (view, source) = match within.strip_prefix(&mount.root) {
                    Ok(below) => (mount.point.join(below), path.to_owned()),
                    Err(_) => {
                        (mount.point.clone(), path.join(mount.root.strip_prefix(&within).ok()?))
                    }
                };
                (view != source
                    && !source.starts_with(except)
                    && mounts.holding(&view) == Some(mount))
                .then_some(view)
            };
            Some(mounts.visible().filter(|it| it.device == own.device).filter_map(view).collect())
        };
        self.unseen_mounts.as_ref().and_then(views).unwrap_or_default()
    }

    pub(crate) fn read(id: u32, is_probe: bool) -> Option<Self> {
        let membership = fs::read_text(format!("/proc/{id}/cgroup")).ok()?;
        let links = [(Namespace::Pid, "pid"), (Namespace::Network, "net"), (Namespace::Ipc, "ipc")];
        let compare = |(namespace, link)| {
            let theirs = fs::read_link(format!("/proc/{id}/ns/{link}")).ok()?;
            Some((namespace, theirs == fs::read_link(format!("/proc/self/ns/{link}")).ok()?))
        };
        // Unlike the links, this file is open to anybody.
        let map = |of: &dyn std::fmt::Display| fs::read_text(format!("/proc/{of}/uid_map")).ok();
        let users =
            map(&id).zip(map(&"self")).map(|(theirs, own)| (Namespace::User, theirs == own));
        let shares =
            links.into_iter().filter_map(compare).chain(users).filter(|_| is_probe).collect();
        let own_mounts = Mounts::current().ok()?;
        let limits = cgroup::limits(&membership, &own_mounts);
        let shared_limits = cgroup::shared_limits(&membership, &own_mounts);
        let is_confined = lsm::confining_label(id).ok().map(|label| label.is_some());
        let has_terminal = procfs::has_terminal(id);
        let table = mount_table(id);
        let mounts = Mounts::parse(table.as_deref().unwrap_or_default());
        let container_mounts = container_mounts(&mounts);
        let root_options = mounts.holding("/".as_ref()).into_iter().flat_map(|root| &root.options);
        let root_layer =
            root_options.filter_map(|it| it.strip_prefix("upperdir=")).map(str::to_owned).next();
        let is_nvidias = |name: &OsStr| name.as_encoded_bytes().starts_with(b"libnvidia-");
        let has_nvidia_mount =
            mounts.all().iter().any(|mount| mount.point.file_name().is_some_and(is_nvidias));
        let has_proc = mounts.holding("/proc/self".as_ref()).is_some_and(|it| it.kind == "proc");
        // A process that has ended is listed in the root group, which has no limits.
        let is_unchanged =
            fs::read_text(format!("/proc/{id}/cgroup")).is_ok_and(|it| it == membership);
        let is_alive = fs::read(format!("/proc/{id}/cmdline")).is_ok_and(|line| !line.is_empty());
        let words =
            (!is_probe).then(|| procfs::strings(id, "cmdline").ok()).flatten().unwrap_or_default();
        (is_unchanged && is_alive).then_some(Self {
            is_probe,
            limits,
            shared_limits,
            has_nvidia_mount,
            root_layer,
            shares,
            is_confined,
            has_terminal,
            ignores_setuid: super::runsc::ignores_setuid(&words),
            passes: super::runsc::passes(&words),
            container_mounts,
            has_mount_table: table.is_some(),
            unseen_mounts: (is_probe && !has_proc).then_some(mounts),
            id,
        })
    }
}

fn container_mounts(mounts: &Mounts) -> BTreeSet<PathBuf> {
    let is_id = |part: &OsStr| crate::kind::is_engine_id(part.as_encoded_bytes());
    let named = mounts.all().iter().filter(|it| it.root.iter().any(is_id));
    let visible =
        named.take(MAX_CONTAINER_MOUNTS).filter(|it| mounts.holding(&it.point) == Some(it));
    visible.map(|it| it.point.clone()).collect()
}

/// `None` past the limits. A sandbox can make mounts of its own, and finding which of a stack is on
/// top takes quadratic time.
fn mount_table(process: u32) -> Option<Vec<u8>> {
    let (file, mut table) =
        (std::fs::File::open(format!("/proc/{process}/mountinfo")).ok()?, Vec::new());
    let length = file.take(MAX_MOUNT_TABLE).read_to_end(&mut table).ok()?;
    let count = table.iter().filter(|byte| **byte == b'\n').count();
    ((length as u64) < MAX_MOUNT_TABLE && count <= MAX_MOUNTS).then_some(table)
}
