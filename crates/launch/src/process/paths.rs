//! Looks at the user's paths on this machine. Any of them may be on a file system that hangs.

use std::{
    fs::Metadata,
    path::{Path, PathBuf},
};

use super::{
    bounded::Resolver,
    executor::Executor,
    wait::{Abandoned, Wait},
};
use crate::{Error, Result};

const MAX_NAMED_PATHS: usize = 100;
const FEW_BINDS: usize = 8;

impl Executor<'_> {
    /// See [`Wait::canonicalize`].
    pub fn canonicalize(&self, path: &Path) -> Result<Option<PathBuf>> {
        self.wait().canonicalize(path).map_err(|why| self.gave_up(path, why))
    }

    /// See [`Wait::on_path`].
    pub fn on_path<T: Send + 'static>(
        &self,
        path: &Path,
        call: impl FnOnce(&Path) -> T + Send + 'static,
    ) -> Result<T> {
        self.wait().on_path(path, call).map_err(|why| self.gave_up(path, why))
    }

    /// `None` if there is no such file that this user can look at.
    pub fn metadata(&self, path: &Path) -> Result<Option<Metadata>> {
        self.on_path(path, |path| path.metadata().ok())
    }

    /// Canonicalizes the sources of bind mounts. One that only the engine has stays as it is.
    pub fn resolve_binds(
        &self,
        binds: impl IntoIterator<Item = (PathBuf, PathBuf)>,
    ) -> Result<Vec<(PathBuf, PathBuf)>> {
        let binds = Vec::from_iter(binds);
        let sources = Vec::from_iter(binds.iter().map(|(source, _)| source.as_path()));
        let is_safe = sources.len() > FEW_BINDS
            && Resolver::new(self.timeout, self.cancel).all_answer(&sources);
        let resolve =
            |(source, inside): (PathBuf, PathBuf)| match is_safe.then(|| source.canonicalize()) {
                Some(Ok(real)) => Ok((real, inside)),
                _ => Ok((self.canonicalize(&source)?.unwrap_or(source), inside)),
            };
        binds.into_iter().map(resolve).collect()
    }

    /// The absolute paths in a command's arguments that exist.
    pub fn paths_among(&self, command: &[String]) -> Result<Vec<PathBuf>> {
        let parts = command.iter().skip(1).flat_map(|word| word.split([' ', '=', ':', ',']));
        let mut found = Vec::new();
        for path in parts.map(PathBuf::from).filter(|path| path.is_absolute()) {
            if found.len() < MAX_NAMED_PATHS && self.metadata(&path)?.is_some() {
                found.push(path);
            }
        }
        Ok(found)
    }

    pub fn wait(&self) -> Wait<'_> {
        Wait { deadline: self.deadline, cancel: self.cancel }
    }

    fn gave_up(&self, path: &Path, why: Abandoned) -> Error {
        match why {
            Abandoned::TimedOut => Error::HungPath(self.redactor.name(&path.to_string_lossy())),
            Abandoned::Cancelled => Error::Cancelled,
        }
    }
}
