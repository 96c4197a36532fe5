//! What is to be audited.

use std::{
    any::Any,
    path::{Path, PathBuf},
    sync::Arc,
};

use sandaudit_model::secrets::Redactor;

use crate::{
    Error, MachineView, Result, Standing, TargetKind, Terms,
    backend::{Backend, Change, Feature, Lifetime, Location, Topology},
    hints,
    history::{Entrypoint, History},
    setup::{OwnFiles, Revision},
};

#[derive(Clone, Debug)]
pub struct Target {
    kind: TargetKind,
    arguments: Vec<String>,
    pub(crate) backend: Arc<dyn Backend>,
    /// What the user wrote and the audit leaves unread. Known once it has been prepared.
    pub(crate) warnings: Vec<String>,
    pub(crate) history: History,
}

impl Target {
    /// Says what code a `runner` takes. Other targets take none.
    pub fn on_terms(self, terms: Option<Terms>) -> Self {
        self.changed(Change::Terms(terms)).unwrap_or(self)
    }

    /// Starts the probe without the entrypoint of a `docker`, `podman`, `gvisor` or `compose`
    /// target. Any other target is an error.
    pub fn skipping_entrypoint(self) -> Result<Self> {
        let kinds = "`docker`, `podman`, `gvisor` and `compose`";
        let refusal = || format!("--skip-entrypoint is for {kinds}, not `{}`", self.kind);
        self.changed(Change::SkipEntrypoint).ok_or_else(|| Error::Usage(refusal()))
    }

    /// This target with one more override file for `compose`, or one more strategic merge patch
    /// for the workload of `k8s`.
    pub fn with_override(&self, text: &str) -> Result<Self> {
        self.changed(Change::Override(text)).ok_or_else(|| self.not_compose())
    }

    pub fn kind(&self) -> TargetKind {
        self.kind
    }

    /// As the user gave them, secrets included.
    pub fn arguments(&self) -> &[String] {
        &self.arguments
    }

    /// Whether the sandbox is there before any launch, so that every launch enters the same one.
    pub fn is_already_running(&self) -> bool {
        self.topology().lifetime == Lifetime::InUse
    }

    /// Whether the audit makes a container for each launch, and removes it.
    pub fn is_disposable(&self) -> bool {
        self.topology().lifetime == Lifetime::Disposable
    }

    /// Where the arguments mount a path of the host's, or a part of it.
    pub fn mounted_at(&self, path: &Path) -> Vec<PathBuf> {
        let Topology { mounts, location, .. } = self.topology();
        let inside = |(mut source, point): (PathBuf, PathBuf)| {
            if let Location::Unknown = location {
                source = source.canonicalize().ok()?;
            }
            match path.strip_prefix(&source) {
                Ok(below) => Some(point.join(below).components().collect()),
                Err(_) => source.starts_with(path).then_some(point),
            }
        };
        mounts.into_iter().filter_map(inside).collect()
    }

    fn changed(&self, change: Change) -> Option<Self> {
        Some(Self { backend: self.backend.changed(change)?, ..self.clone() })
    }

    pub(crate) fn backend_as<T: Backend>(&self) -> Option<&T> {
        (&*self.backend as &dyn Any).downcast_ref()
    }

    pub(crate) fn not_compose(&self) -> Error {
        Error::Usage(format!("`{}` has no compose file", self.kind))
    }
}

#[doc(hidden)]
impl Target {
    /// `kind` and `arguments` are only what the report calls it.
    pub fn with_backend(
        kind: TargetKind,
        arguments: Vec<String>,
        backend: Arc<dyn Backend>,
    ) -> Self {
        Self { kind, arguments, backend, warnings: Vec::new(), history: History::default() }
    }

    pub fn topology(&self) -> Topology {
        let mut topology = self.backend.topology();
        if self.history.has_remote_engine() {
            topology.location = Location::Elsewhere(MachineView::new(Standing::Undetermined));
        }
        topology
    }

    pub fn is_revisable(&self) -> bool {
        self.backend.is_revisable()
    }

    /// This target under other settings. `None` if it has no settings file.
    pub fn revised(&self, revision: &Revision) -> Option<Self> {
        self.changed(Change::Revised(revision))
    }

    /// The sandbox that `--beside` names. It is prepared if this is.
    pub fn beside(&self) -> Option<Self> {
        // A killed audit's markers are known by their target's arguments, so these must differ.
        let arguments = [&self.arguments[..], &["--beside".into()]].concat();
        Some(Self::with_backend(self.kind, arguments, self.backend.beside()?))
    }

    pub fn own_files(&self) -> OwnFiles {
        self.backend.own_files()
    }

    pub fn supports(&self, feature: Feature) -> bool {
        self.backend.supports(feature)
    }

    /// What to try after an error of this target's.
    pub fn hint(&self, error: &Error) -> Option<String> {
        self.backend.hint(error).or_else(|| hints::hint(error))
    }

    /// The arguments of a target that has run, so that the things they name are known to exist.
    pub fn shown_arguments(&self, redactor: &Redactor) -> Vec<String> {
        self.backend.shown_arguments(&self.arguments, redactor)
    }

    /// This target with a history, which its clones share. One that it has already is kept.
    pub fn with_history(&self) -> Self {
        let mut target = self.clone();
        target.history.0.get_or_insert_default();
        target
    }

    /// This target as a variant of `original`, with the same image on the same engine.
    pub fn with_history_of(self, original: &Self) -> Self {
        Self { history: original.history.clone(), ..self }
    }

    /// The warnings of a prepared target that have not been returned before.
    pub fn new_warnings(&self) -> Vec<String> {
        let is_new = |text: &&String| self.history.with(|it| it.announced.insert((*text).clone()));
        self.warnings.iter().filter(is_new).cloned().collect()
    }

    /// The digest of a prepared target's image, if nothing runs in its container before the probe.
    pub fn untouched_image(&self) -> Option<String> {
        self.history.with(|learnt| match learnt.entrypoint {
            Entrypoint::Absent | Entrypoint::Bypassed(_) => learnt.image.clone(),
            _ => None,
        })
    }

    /// Whether the next launch of a prepared target runs its entrypoint for the first time. It is
    /// true only once.
    pub fn announce_entrypoint(&self) -> bool {
        self.history.with(|learnt| match &mut learnt.entrypoint {
            Entrypoint::Untried { is_announced } => !std::mem::replace(is_announced, true),
            _ => false,
        })
    }
}
