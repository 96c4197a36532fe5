//! What hardening needs to know of the way that a container is configured.

use std::path::{Path, PathBuf};

use sandaudit_launch::RunLine;
use sandaudit_model::{Resource, path_pattern::follow_var_run};

use crate::{Change, Ids, PodSetup, revised::Revisable};

/// The user's arguments, compose service or pod.
pub trait Configuration {
    fn mounts(&self) -> Vec<Mount>;

    /// The limit that it asks for, which no change may loosen.
    fn limit(&self, resource: Resource) -> Option<u64>;

    /// Whether `change` would alter what is there once `made` have been made.
    fn is_altered_by(&self, made: &[Change], change: &Change) -> bool {
        let both: Vec<Change> = made.iter().chain([change]).cloned().collect();
        self.fix(made, None) != self.fix(&both, None)
    }

    /// The configuration with the changes made. `user` is who the sandbox ran as without them.
    fn fix(&self, changes: &[Change], user: Option<Ids>) -> Fix;

    /// The variables that it sets, with their values. Those that can name no socket may be left out.
    #[doc(hidden)]
    fn variables(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// Returns itself if its fix is a settings file or a command line of its own.
    #[doc(hidden)]
    fn revisable(&self) -> Option<&dyn Revisable> {
        None
    }

    /// Returns itself if it is a pod, which has other remedies and other advice.
    fn pod(&self) -> Option<&PodSetup> {
        None
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mount {
    pub storage: Storage,
    pub target: PathBuf,
    pub read_only: bool,
}

impl Mount {
    /// What Docker's `--use-api-socket` and Compose's `use_api_socket` mount.
    pub(crate) fn api_socket() -> Self {
        let socket = PathBuf::from("/var/run/docker.sock");
        Self { storage: Storage::Host(socket.clone()), target: socket, read_only: false }
    }

    /// The host's path behind a path in this mount.
    pub(crate) fn source_of(&self, path: &Path) -> Option<PathBuf> {
        let Storage::Host(source) = &self.storage else { return None };
        Some(source.components().chain(below(path, &self.target)?.components()).collect())
    }

    /// The mount that shows only `target` of this one.
    pub(crate) fn part(&self, target: &Path, writable: bool) -> Option<Self> {
        let storage = match self.storage {
            Storage::Host(_) => Storage::Host(self.source_of(target)?),
            Storage::Volume => Storage::Volume,
            Storage::Memory => return None,
        };
        Some(Self { storage, target: target.into(), read_only: self.read_only || !writable })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Storage {
    /// A file or directory of the host's.
    Host(PathBuf),
    Volume,
    Memory,
}

/// The mount that a path inside leads to.
pub(crate) fn holding<'a>(mounts: &'a [Mount], path: &Path) -> Option<&'a Mount> {
    let holds = |mount: &&Mount| follow_var_run(path).starts_with(follow_var_run(&mount.target));
    mounts
        .iter()
        .filter(holds)
        .max_by_key(|mount| follow_var_run(&mount.target).components().count())
}

/// The rest of a path that is in `dir`, or is `dir`.
pub(crate) fn below(path: &Path, dir: &Path) -> Option<PathBuf> {
    follow_var_run(path).strip_prefix(follow_var_run(dir)).ok().map(Path::to_owned)
}

pub(crate) fn is_same_place(one: &Path, other: &Path) -> bool {
    follow_var_run(one) == follow_var_run(other)
}

/// A configuration with its changes made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fix {
    /// All of the options, secrets included.
    Arguments(RunLine),
    /// The text of a compose override file, or of a pod's patch. For another target it is opaque.
    Override(String),
}
