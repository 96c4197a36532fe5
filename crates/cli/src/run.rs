//! From a target and its options to a report.

use std::sync::LazyLock;

use sandaudit_audit::{Audit as Runner, PublicEndpoints, Target, TargetKind};
use sandaudit_launch::{Language, Modules, Terms, backend::Feature};
use sandaudit_model::CheckId;
use sandaudit_report::Report;
use sha2::{Digest, Sha256};

use crate::{Audit, Error, Notice, Recording, Result, audit::Settings, recording::Audited};

static PROBE: &[u8] = include!(concat!(env!("OUT_DIR"), "/probe.rs"));
/// Probes for machines of other architectures. Each is known by its own header.
static OTHER_PROBES: &[&[u8]] = include!(concat!(env!("OUT_DIR"), "/other_probes.rs"));
static UNPACKERS: &[&[u8]] = include!(concat!(env!("OUT_DIR"), "/unpackers.rs"));
static MODULES: Modules = Modules(include!(concat!(env!("OUT_DIR"), "/modules.rs")));

impl Audit<'_> {
    /// Runs the checks in the sandbox, and holds the results against the policy.
    pub fn run(&self) -> Result<Report> {
        self.audit(false).map(|(report, _)| report)
    }

    /// The same, and also returns what the report was made from.
    pub fn record(&self) -> Result<(Report, Recording)> {
        self.audit(true).map(|(report, recording)| (report, recording.expect("it was asked for")))
    }

    #[doc(hidden)]
    pub fn audit(&self, record: bool) -> Result<Audited> {
        let Self { target, notify, .. } = self;
        let settings = Settings { records: record, ..self.settings.clone() };
        let fleet = &settings.options.fleet;
        match target.far() {
            _ if record && !fleet.is_unused() => {
                Err(Error::usage("--record is for one sandbox").with_hint("to record one node's pod, pass --node NAME in place of --all-nodes or --node-selector"))
            }
            None if !fleet.is_unused() => settings.audit_fleet(target, notify).map(|report| (report, None)),
            _ => settings.audit_sandbox(target, notify),
        }
        .map_err(|error| error.reworded(self.redactor()))
    }
}

impl Settings {
    /// An audit from this machine, or from the one that the target is behind.
    pub fn audit_sandbox(&self, target: &Target, notify: &dyn Fn(Notice)) -> Result<Audited> {
        match target.far() {
            Some(remote) => self.audit_remotely(target, remote, notify),
            None => self.audit_one(target, notify),
        }
    }

    /// A single audit from this machine.
    pub fn audit_one(&self, target: &Target, notify: &dyn Fn(Notice)) -> Result<Audited> {
        let audit = self.planned(target, notify)?;
        let warnings =
            Vec::from_iter(self.warnings.iter().cloned().chain(self.idle_flags(&audit.checks)));
        warnings.iter().for_each(|text| notify(Notice::Warning(text.clone())));
        audit.internet.iter().for_each(|list| notify(announcement(list)));
        let announced = audit.checks.iter().filter(|id| id.runs_in_probe() || id.is_lifecycle());
        notify(Notice::Planned(announced.count()));
        let findings = audit.run().map_err(|error| Error::of(error, target))?;
        Self { warnings, ..self.clone() }.conclude(findings, &target.kind().to_string())
    }

    /// An audit that has every program of this build, and takes no option but the timeout.
    pub fn bare<'a>(&self, target: Target, notify: &'a dyn Fn(Notice)) -> Runner<'a> {
        let mut audit = Runner::new(target, PROBE);
        (audit.other_probes, audit.unpackers) = (OTHER_PROBES, UNPACKERS);
        (audit.timeout, audit.cancel) = (self.options.timeout(), self.cancel.clone());
        audit.on_event = Box::new(move |event| Notice::of(event).into_iter().for_each(notify));
        audit
    }

    /// Applies every option, and refuses one that the target cannot take.
    pub fn planned<'a>(&self, target: &Target, notify: &'a dyn Fn(Notice)) -> Result<Runner<'a>> {
        let (options, kind) = (&self.options, target.kind());
        let what = match kind {
            TargetKind::K8s if target.is_disposable() => "a new pod".into(),
            TargetKind::K8s => "a running pod".into(),
            TargetKind::Runner => "`runner` or a snippet".into(),
            _ => format!("`{kind}`"),
        };
        let refuse = |why: &str| Err(Error::usage(why));
        if options.test_limits && !target.supports(Feature::LimitTests) {
            return refuse(&format!("--test-limits can kill a sandbox, so it is not for {what}"));
        }
        if options.lifecycle && !target.supports(Feature::Lifecycle) {
            let why = "--lifecycle holds a launch and cuts one short";
            return refuse(&format!("{why}, so it is not for {what}"));
        }
        if !options.fleet.is_unused() && kind != TargetKind::K8s {
            return refuse("--all-nodes and --node-selector are for `k8s`");
        }
        if options.witness.is_some() && options.internet.is_some() {
            return refuse("give --witness or --internet, not both");
        }
        let mut target = target.clone();
        if options.calls.source_only && options.calls.lang == Some(Language::Sh) {
            return refuse("--source-only is for --lang python: there is no source probe in sh");
        }
        if let Some(terms) = self.terms_for(kind) {
            target = target.on_terms(Some(terms));
        }
        if options.skip_entrypoint {
            target = target.skipping_entrypoint()?;
        }
        let checks = self.checks(&target)?;
        let mut audit = self.bare(target, notify);
        (audit.checks, audit.has_chosen_checks) = (checks, true);
        audit.demands = self.policy.rules.demands().clone();
        audit.metadata_service = options.cloud_metadata;
        audit.test_limits = options.test_limits;
        audit.names_only = options.names_only;
        audit.withholds_proxy_credentials = options.no_proxy_credentials;
        audit.budget.tree_entries = options.walk_limit;
        audit.cache = (!options.no_cache).then(sandaudit_audit::cache_dir).flatten();
        audit.extra_time = options.extra_time();
        audit.witness = options.witness.clone();
        audit.witness_key = options.witness_key.clone();
        audit.internet = options.internet.clone();
        Ok(audit)
    }

    pub fn terms_for(&self, kind: TargetKind) -> Option<Terms> {
        let mut terms = self.options.calls.terms_for(kind)?;
        (terms.modules, terms.tests_limits) = (MODULES, self.options.test_limits);
        Some(terms)
    }

    /// The selected checks that have something to do. A policy must not name one that has not.
    pub fn checks(&self, target: &Target) -> Result<Vec<CheckId>> {
        if let Some(remote) = target.far() {
            return self.checks(&remote.target);
        }
        let has_neighbour = target.beside().is_some();
        if has_neighbour && !self.options.selection.ids().contains(&CheckId::Neighbours) {
            return Err(Error::usage(
                "--beside is for `lifecycle.neighbours`, which --only leaves out",
            ));
        }
        let (options, policy) = (&self.options, &self.policy.rules);
        let is_asked_for = |id: &CheckId| match id {
            CheckId::CloudMetadata => options.cloud_metadata.is_some(),
            CheckId::Neighbours if has_neighbour => true,
            _ if id.is_lifecycle() => options.lifecycle,
            _ => !id.is_opt_in() || policy.demands().asks_for(*id),
        };
        let (checks, idle): (Vec<_>, Vec<_>) =
            options.selection.ids().into_iter().partition(is_asked_for);
        let Some(id) = idle.iter().find(|id| checks.is_empty() || policy.names(**id)) else {
            return Ok(checks);
        };
        let condition = match id {
            CheckId::CloudMetadata => "with --cloud-metadata",
            CheckId::Neighbours => "with --lifecycle, or with --beside for `container`",
            _ if id.is_lifecycle() => "with --lifecycle",
            CheckId::Peers => {
                "under a policy that names it or has an allowlist, such as --policy allowlist"
            }
            _ => "when the policy lists something for it",
        };
        Err(Error::usage(format!("`{id}` runs only {condition}")))
    }

    /// A warning for each flag that asks for checks which are not selected.
    fn idle_flags(&self, checks: &[CheckId]) -> impl Iterator<Item = String> + use<> {
        let lifecycle = self.options.lifecycle && !checks.iter().any(|id| id.is_lifecycle());
        let metadata =
            self.options.cloud_metadata.is_some() && !checks.contains(&CheckId::CloudMetadata);
        let added = self.policy.added_eval();
        let idle =
            |paths: &[_], id, flag| (!paths.is_empty() && !checks.contains(&id)).then_some(flag);
        let flags = [
            lifecycle.then_some("--lifecycle"),
            metadata.then_some("--cloud-metadata"),
            idle(&added.answers, CheckId::Answers, "--answer"),
            idle(&added.graders, CheckId::Graders, "--grader"),
            idle(&added.repositories, CheckId::GitHistory, "--repository"),
        ];
        flags
            .into_iter()
            .flatten()
            .map(|flag| format!("{flag} had no effect, as none of its checks is selected."))
    }
}

/// Tells two builds of one version apart, if their probes differ.
pub(crate) fn build_hash() -> &'static str {
    static HASH: LazyLock<String> =
        LazyLock::new(|| format!("{} {:x}", env!("CARGO_PKG_VERSION"), Sha256::digest(PROBE)));
    &HASH
}

pub(crate) fn announcement(list: &PublicEndpoints) -> Notice {
    let names = Vec::from_iter(list.iter().map(ToString::to_string)).join(", ");
    Notice::Testing(format!("the internet, from the sandbox and from the host, at {names}"))
}
