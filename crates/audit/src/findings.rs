//! What an audit found, without its secrets.

use std::{fmt, sync::Arc};

use sandaudit_interpret::{Interpretation, Recording, Remote, interpret};
use sandaudit_launch::{Outside, configuration::Fingerprint};
use sandaudit_model::{CheckResult, Item, Origin, ScenarioResult, secrets::Redactor};

use crate::PodView;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Findings {
    /// One for each check that was asked for, in the catalogue's order.
    pub results: Vec<CheckResult>,
    /// One for each escape scenario. It is unknown if the check that it rests on was not run.
    pub scenarios: Vec<ScenarioResult>,
    /// What crosses the boundary, as far as the checks that were asked for list it.
    pub inventory: Vec<Item>,
    /// The target's arguments, without their secrets.
    pub arguments: Vec<String>,
    /// The runtime that the engine named.
    pub runtime: Option<String>,
    /// The program that started the sandbox, with its version.
    pub launcher: Option<String>,
    /// The container's image, and the digest by which the engine knows it.
    pub image: Option<String>,
    pub image_id: Option<String>,
    /// A snippet has none.
    #[doc(hidden)]
    pub fingerprint: Option<Fingerprint>,
    /// The kernel release that the sandbox reports.
    pub kernel: Option<String>,
    /// The id of the user that the probe ran as.
    pub user: Option<u32>,
    pub bypassed_entrypoint: bool,
    /// A new container stood in for the running one.
    pub is_copy: bool,
    /// Whether a witness on another machine took part.
    pub had_remote_witness: bool,
    /// The public endpoints that were tried.
    pub public_endpoints: Vec<String>,
    /// What the cluster says of a `k8s` target.
    pub pod: Option<PodView>,
    pub notes: Vec<String>,
    source: Arc<Source>,
}

/// What the findings were made from. It may hold secrets.
struct Source {
    recording: Recording,
    /// For paths and names.
    names: Redactor,
    /// For sentences. The sandbox may repeat an argument, as its host name or its proxy, so what is
    /// hidden among the arguments is hidden here too.
    prose: Redactor,
}

impl fmt::Debug for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Source").finish_non_exhaustive()
    }
}

impl Findings {
    /// `words` are the target's arguments, and `arguments` what may be shown of them.
    pub(crate) fn of(
        recording: Recording,
        outside: Outside,
        names: Redactor,
        words: &[String],
        arguments: Vec<String>,
    ) -> Self {
        let prose = names.clone().showing(arguments.iter().map(String::as_str)).quoting(words);
        let Interpretation { mut results, mut scenarios, mut inventory, mut notes } =
            interpret(&recording);
        for item in results.iter_mut().flat_map(|result| &mut result.evidence) {
            item.trace.detail = prose.message(&item.trace.detail);
            item.trace.path = item.trace.path.as_deref().map(|path| names.message(path));
            item.trace.item = None;
        }
        for item in &mut inventory {
            item.what = prose.message(&item.what);
            let mount = match &mut item.origin {
                Origin::Mount { point, source } => [Some(point), source.as_mut()],
                _ => [None, None],
            };
            let own = [Some(&mut item.name), item.host_path.as_mut()];
            for name in own.into_iter().chain(mount).flatten() {
                *name = names.message(name);
            }
        }
        for text in scenarios.iter_mut().map(|scenario| &mut scenario.detail).chain(&mut notes) {
            *text = prose.message(text);
        }
        let kernel = recording.facts.kernel.name.as_ref().and_then(|name| name.split(' ').next());
        let mut public_endpoints =
            Vec::from_iter(recording.exchanges.iter().map(|it| it.endpoint.to_string()));
        public_endpoints.dedup();
        let engine = outside.engine.unwrap_or_default();
        Self {
            image: engine.image.map(|name| names.name(&name)),
            image_id: engine.image_id,
            fingerprint: None,
            results,
            scenarios,
            inventory,
            arguments,
            runtime: engine.runtime,
            launcher: outside.launcher,
            kernel: kernel.map(str::to_owned),
            user: recording.facts.user,
            bypassed_entrypoint: false,
            is_copy: outside.is_copy,
            had_remote_witness: recording.remote == Remote::Elsewhere,
            public_endpoints,
            pod: outside.pod,
            notes,
            source: Arc::new(Source { recording, names, prose }),
        }
    }

    /// What they were made from. `None` if that cannot be had without its secrets.
    #[doc(hidden)]
    pub fn recording(&self) -> Option<Recording> {
        self.source.recording.redacted(&self.source.names, &self.source.prose)
    }
}
