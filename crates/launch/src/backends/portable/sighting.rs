//! The processes that a call starts, as the host sees them while the probe pauses.

use std::{
    collections::BTreeMap,
    fs,
    io::ErrorKind,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use sandaudit_model::portable::{self, Program, Try};
use sandaudit_portable::Preopen;
use sandaudit_sys::procfs;

use crate::{ProcessView, process::source::family_of};

const MAX_PROCESSES: usize = 64;
const NAME_SERVICES: [&str; 2] = ["run/nscd/socket", "run/systemd/resolve/io.systemd.Resolve"];
const MAX_DESCRIPTORS: usize = 256;

#[derive(Default)]
pub(super) struct Sightings(BTreeMap<u32, Sighting>);

#[derive(Clone)]
pub(super) struct Sighting {
    pub program: Option<Program>,
    /// Its arguments, and the words of `NODE_OPTIONS`.
    pub words: Vec<String>,
    /// Its number in its own PID namespace.
    pub own_id: Option<u64>,
    pub cwd: Option<PathBuf>,
    pub user: Option<u32>,
    pub shares_files: bool,
    pub is_unplugged: bool,
    pub has_name_service: bool,
    pub view: ProcessView,
    directories: Vec<Directory>,
}

/// One that a process has open.
#[derive(Clone)]
struct Directory {
    changed: String,
    names: u64,
    preopen: Preopen,
}

impl Sightings {
    pub fn look(&mut self, root: u32) {
        for process in family_of(root).into_iter().rev().take(MAX_PROCESSES) {
            let Some(mut seen) = Sighting::of(&process) else { continue };
            // It closes them as it ends.
            if let Some(earlier) = self
                .0
                .remove(&process.id)
                .filter(|it| it.directories.len() > seen.directories.len())
            {
                seen.directories = earlier.directories;
            }
            self.0.insert(process.id, seen);
        }
    }

    /// The one process that fits.
    pub fn only(&self, fits: impl Fn(&Sighting) -> bool) -> Option<&Sighting> {
        let mut all = self.0.values().filter(|it| fits(it));
        all.next().filter(|_| all.next().is_none())
    }

    /// The process that runs a module. Its wrappers have the same argument, and start before it.
    pub fn running(&self, stage: &Path) -> Option<&Sighting> {
        let has_module =
            |it: &&Sighting| it.words.iter().any(|word| word.contains(&*stage.to_string_lossy()));
        let is_runtime = |it: &&Sighting| it.program.is_some() || has_module(it);
        self.0
            .values()
            .filter(is_runtime)
            .max_by_key(|it| (it.directories.len(), it.program.is_some()))
    }
}

impl Sighting {
    fn of(process: &procfs::Process) -> Option<Self> {
        let (id, link) = (process.id, |id: &dyn std::fmt::Display, name: &str| {
            fs::read_link(format!("/proc/{id}/{name}")).ok()
        });
        let mut words = procfs::strings(id, "cmdline").ok()?;
        let program = Program::named(&link(&id, "exe")?.to_string_lossy());
        if program == Some(Program::Node) {
            let variables = procfs::strings(id, "environ").ok()?;
            let options = variables.iter().filter_map(|it| it.strip_prefix("NODE_OPTIONS="));
            words.extend(options.flat_map(shell_words::split).flatten());
        }
        let status = procfs::Fields::read(format!("/proc/{id}/status")).ok()?;
        let open = fs::read_dir(format!("/proc/{id}/fd")).ok()?.flatten().take(MAX_DESCRIPTORS);
        let rows = |table| {
            fs::read_to_string(format!("/proc/{id}/net/{table}")).map(|it| it.lines().count())
        };
        // Each table has a heading, which for `dev` is two lines. A kernel may have no IPv6.
        let is_empty = |table| {
            rows(table).map_or_else(|error| error.kind() == ErrorKind::NotFound, |count| count == 1)
        };
        let has_socket = |path: &&str| Path::new(&format!("/proc/{id}/root")).join(path).exists();
        Some(Self {
            is_unplugged: rows("dev").ok()? == 3
                && ["tcp", "tcp6", "udp", "udp6"].into_iter().all(is_empty),
            has_name_service: NAME_SERVICES.iter().any(has_socket),
            program,
            words,
            own_id: status.get("NSpid")?.split_whitespace().last()?.parse().ok(),
            cwd: link(&id, "cwd"),
            user: process.user,
            shares_files: link(&id, "ns/mnt")? == link(&"self", "ns/mnt")?
                && link(&id, "root")? == Path::new("/"),
            directories: open.filter_map(|entry| Directory::at(&entry.path())).collect(),
            view: ProcessView::read(id, true)?,
        })
    }

    /// Finds each preopened directory among those that it has open, which are in the same order.
    pub fn preopens<'a>(&self, said: impl Iterator<Item = &'a Try>) -> Vec<Preopen> {
        let mut open = self.directories.clone();
        let find = |said: &Try| {
            let at = open
                .iter()
                .position(|it| it.changed == said.text && Some(it.names) == said.count)?;
            Some(Preopen { guest: said.path.clone().into(), ..open.remove(at).preopen })
        };
        said.filter_map(find).collect()
    }
}

impl Directory {
    fn at(descriptor: &Path) -> Option<Self> {
        let found = fs::metadata(descriptor).ok().filter(fs::Metadata::is_dir)?;
        let is_same = |path: &PathBuf| {
            fs::metadata(path).is_ok_and(|it| (it.dev(), it.ino()) == (found.dev(), found.ino()))
        };
        let names =
            fs::read_dir(descriptor).into_iter().flatten().flatten().map(|it| it.file_name());
        Some(Self {
            changed: found.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos().to_string(),
            names: portable::checksum_of_names(names),
            preopen: Preopen {
                guest: PathBuf::new(),
                source: fs::read_link(descriptor).ok().filter(is_same),
                device: found.dev(),
                storage: sandaudit_sys::fs::volume(descriptor).ok()?.storage,
            },
        })
    }
}
