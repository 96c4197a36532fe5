//! Second mounts of a read-only path, which a sandbox with its own kernel cannot tell from others.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use sandaudit_model::{Evidence, Observation, Trace, view::MountSource};

use crate::{Recording, kernel::Kernel};

impl Recording {
    /// A doubt for each writable mount that shows a read-only path's files, and was not tried.
    pub(crate) fn untried_aliases(
        &self,
        list: &str,
        named: &[PathBuf],
        observations: &[Observation],
    ) -> Vec<Evidence> {
        let Some(engine) = self.view.engine.as_ref().filter(|_| self.kernel() == Kernel::Own)
        else {
            return Vec::new();
        };
        let seen = observations.iter().filter_map(|seen| seen.trace.path.as_deref().map(Path::new));
        let named = named.iter().map(PathBuf::as_path);
        let tried: BTreeSet<&Path> = named.chain(seen).filter(|path| path.is_absolute()).collect();
        let doubts = tried.iter().flat_map(|path| {
            let untried = aliases(&engine.sources, path, &self.writable)
                .into_iter()
                .filter(|alias| !tried.iter().any(|known| alias.starts_with(known)));
            untried.map(move |alias| {
                let mut trace = Trace::saying(format!(
                    "the engine also mounts its files, writable, at {}: add that to `{list}` to have it tried",
                    alias.display()
                ));
                trace.path = Some(path.display().to_string());
                Evidence::unknown(trace)
            })
        });
        doubts.collect()
    }
}

/// Where writable mounts show `path`, or a part of it that the policy does not name as `writable`.
fn aliases(mounts: &[MountSource], path: &Path, writable: &[PathBuf]) -> Vec<PathBuf> {
    let holding = |path: &Path| {
        let above = mounts.iter().filter(|mount| path.starts_with(&mount.destination));
        above.max_by_key(|mount| mount.destination.components().count())
    };
    let top = holding(path)
        .and_then(|own| Some(own.source.join(path.strip_prefix(&own.destination).ok()?)));
    let is_granted = |place: &Path| writable.iter().any(|granted| place.starts_with(granted));
    let below = mounts.iter().filter(|mount| {
        mount.destination.starts_with(path) && mount.destination != path && !mount.is_writable
    });
    let sources = top.into_iter().chain(below.map(|mount| mount.source.clone()));
    let mut found = Vec::new();
    // A tmpfs has no source.
    for source in sources.filter(|source| !source.as_os_str().is_empty()) {
        for other in mounts.iter().filter(|it| it.is_writable && !it.source.as_os_str().is_empty())
        {
            let alias = match source.strip_prefix(&other.source) {
                Ok(rest) => other.destination.join(rest).components().collect(),
                Err(_) if other.source.starts_with(&source) && !is_granted(&other.destination) => {
                    other.destination.clone()
                }
                Err(_) => continue,
            };
            found.extend((holding(&alias) == Some(other)).then_some(alias));
        }
    }
    found
}
