//! What the host knows of a runtime, from a survey and from its process.

use std::path::{Path, PathBuf};

use sandaudit_model::{
    Kernel, Observation, Storage,
    portable::{Act, Program, Try},
};

use crate::Flags;

/// What a probe says that it runs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Runtime {
    Deno,
    Node,
    Python,
    Pyodide,
    Wasi,
    /// JavaScript with neither Deno's nor Node's interfaces.
    Bare,
}

impl Runtime {
    pub fn of(tries: &[Try]) -> Option<(Self, &Try)> {
        let said = tries.iter().find(|it| it.act == Act::Runtime)?;
        Some((said.path.parse().ok()?, said))
    }
}

/// The default knows nothing, as for code that is run by hand.
#[derive(Clone, Debug, Default)]
pub struct Setting {
    /// The program that was seen to run the code, and what its command line grants.
    pub program: Option<Program>,
    pub flags: Option<Flags>,
    /// That of the runtime's process.
    pub cwd: Option<PathBuf>,
    pub user: Option<u32>,
    /// Set if the runtime is known to be on this kernel.
    pub kernel: Option<Kernel>,
    /// It is in the audit's own mount namespace, and its own network namespace.
    pub shares_files: bool,
    pub shares_network: bool,
    /// Its network namespace has only a loopback, and no socket.
    pub is_unplugged: bool,
    /// It has the socket of a service that looks up names for the C library.
    pub has_name_service: bool,
    pub preopens: Vec<Preopen>,
    /// Every build of the probe was offered to it, so one that gave no answer did not load.
    pub got_every_module: bool,
    pub limit_tests: LimitTests,
}

/// What came of going past the bounds of a WebAssembly runtime.
#[derive(Clone, Debug, Default)]
pub struct LimitTests {
    pub memory: Option<Observation>,
    pub time: Option<Observation>,
}

/// A preopened directory that the runtime's process was seen to hold.
#[derive(Clone, Debug)]
pub struct Preopen {
    pub guest: PathBuf,
    /// `None` if the host does not have it under the name that the runtime does.
    pub source: Option<PathBuf>,
    pub device: u64,
    pub storage: Storage,
}

impl Setting {
    pub(crate) fn host_path(&self, inside: &Path) -> Option<PathBuf> {
        if self.preopens.is_empty() {
            return self.shares_files.then(|| inside.into());
        }
        let holding = self.preopens.iter().filter(|it| inside.starts_with(&it.guest));
        let preopen = holding.max_by_key(|it| it.guest.iter().count())?;
        let below = inside.strip_prefix(&preopen.guest).ok()?;
        Some(preopen.source.as_ref()?.join(below).components().collect())
    }

    /// Where the preopened directories show a path of the host's, or a part of it.
    pub(crate) fn views_of<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = PathBuf> + 'a {
        self.preopens.iter().filter_map(move |Preopen { guest, source, .. }| {
            match path.strip_prefix(source.as_ref()?) {
                Ok(below) => Some(guest.join(below).components().collect()),
                Err(_) => source.as_ref()?.starts_with(path).then(|| guest.clone()),
            }
        })
    }
}
