//! Finds the options that close what fails, and proves them by auditing again.

use std::{cell::RefCell, collections::BTreeSet, sync::atomic::Ordering};

use sandaudit_audit::{LaunchError, WorkloadView};
use sandaudit_harden::{
    Bench, ComposeSetup, Configuration, DEFAULT_PROXY_IMAGE, EgressProxy, EngineSetup, Fix,
    PodSetup, Summary, Trouble, Unproxied, revised,
};
use sandaudit_launch::{Engine, MountPoints, Needed, Sidecar, process::wait::Wait, setup::Setup};
use sandaudit_model::near_misses::allowed_names;
use sandaudit_witness::fresh_token;

use crate::{Audit, Error, Notice, Report, Result, Target, TargetKind, audit::Settings};

const UNREVISABLE: &str = "use docker, podman, gvisor, compose, k8s, codex, srt, devcontainer, or exec with \
    bwrap or systemd-run; `audit` gives advice for any target";

/// What [`Audit::harden`] came to.
#[non_exhaustive]
pub struct Hardening {
    /// What was changed and what is still open. [`Summary::fix`] gives the options, the override
    /// file or the patch.
    pub summary: Summary,
    /// The audit of the target with those changes. It may pass where `summary.after` does not: see
    /// [`Summary::image_secrets`].
    pub report: Report,
    #[doc(hidden)]
    pub fix: Fix,
    #[doc(hidden)]
    pub pod: Option<PodSetup>,
}

impl Hardening {
    /// The new text of an agent's or a Dev Container's settings file, secrets included.
    pub fn settings_text(&self) -> Option<String> {
        self.summary.revised.settings_path.as_ref()?;
        Some(revised::revision(&self.fix)?.settings)
    }
}

impl Audit<'_> {
    /// Names the image, with Squid and `sh` in it, that [`Self::harden`] makes an allowlist with.
    /// It is never pulled.
    #[must_use]
    pub fn proxy_image(mut self, image: impl Into<String>) -> Self {
        self.settings.proxy_image = Some(image.into());
        self
    }

    /// Works out what would close each finding, and tries it in new sandboxes. A change is backed
    /// off if the command `verify`, given as its words, then fails in the sandbox.
    pub fn harden(&self, verify: Option<&[String]>) -> Result<Hardening> {
        let (kind, warned) = (self.target.kind(), RefCell::new(BTreeSet::new()));
        let can_revise = self.target.is_disposable() || self.target.is_revisable();
        if !can_revise || kind == TargetKind::Container {
            return Err(match kind {
                TargetKind::K8s => Error::usage("`harden` cannot launch a running pod anew")
                    .with_hint("name its manifest or its workload, such as deployment/NAME, or add --copy to try copies of it"),
                TargetKind::DevContainer => Error::usage("`harden` cannot launch a running container anew: leave out --running"),
                _ => Error::usage(format!("`harden` launches anew with other options, which it cannot do for `{kind}`"))
                    .with_hint(UNREVISABLE),
            });
        }
        if !self.settings.options.fleet.is_unused() {
            return Err(Error::usage("--all-nodes and --node-selector are not for `harden`")
                .with_hint("harden it on one node, then pass the patch to `audit k8s --all-nodes` with --patch FILE"));
        }
        // Each audit repeats the warnings of the one before.
        let notify = &|notice| match &notice {
            Notice::Warning(text) if !warned.borrow_mut().insert(text.clone()) => {}
            _ => (self.notify)(notice),
        };
        let (target, settings) = (self.target.with_history(), &self.settings);
        Launcher {
            target,
            settings,
            notify,
            verify,
            needed: Vec::new(),
            is_dockers: false,
            unchanged: None,
            proxy: None,
            sidecar: None,
        }
        .harden()
        .map_err(|error| error.reworded(self.redactor()))
    }
}

struct Launcher<'a> {
    target: Target,
    settings: &'a Settings,
    notify: &'a dyn Fn(Notice),
    verify: Option<&'a [String]>,
    /// What the next launch needs on the host.
    needed: Vec<Needed>,
    is_dockers: bool,
    /// The fix that changes nothing, for a target with settings of its own.
    unchanged: Option<Fix>,
    /// The proxy that a launch has needed, and its container once that runs.
    proxy: Option<EgressProxy>,
    sidecar: Option<Result<Sidecar, String>>,
}

impl Launcher<'_> {
    fn harden(mut self) -> Result<Hardening> {
        let (before, _) = self.settings.audit_one(&self.target, self.notify)?;
        let configuration = self.configuration().map_err(|error| Error::of(error, &self.target))?;
        let demands = self.settings.policy.rules.demands();
        let hardened = sandaudit_harden::harden(&*configuration, demands, before, &mut self)
            .map_err(|trouble| match trouble {
                Trouble::Broken(how) => Error::usage(format!("before any change, {how}")),
                Trouble::Fatal(error) => error,
            })?;
        let (summary, pod) =
            (hardened.summary(self.verify.is_some()), configuration.pod().cloned());
        Ok(Hardening { summary, report: hardened.after, fix: hardened.fix, pod })
    }

    fn configuration(&mut self) -> Result<Box<dyn Configuration>, sandaudit_audit::Error> {
        let audit = self.settings.bare(self.target.clone(), self.notify);
        if let Some(setup) = audit.setup()? {
            self.is_dockers =
                matches!(&setup, Setup::DevContainer(it) if it.engine == Engine::Docker);
            let why = "`harden` cannot change a wrapper inside a script: give its words one by one";
            let configuration =
                revised::configuration(setup).ok_or(LaunchError::Usage(why.into()))?;
            self.unchanged = Some(configuration.fix(&[], None));
            return Ok(configuration);
        }
        if let Some(line) = audit.run_line()? {
            self.is_dockers = line.engine == Engine::Docker;
            return Ok(Box::new(EngineSetup(line)));
        }
        if self.target.kind() == TargetKind::Compose {
            self.is_dockers = true;
            return Ok(Box::new(ComposeSetup(audit.service()?)));
        }
        let WorkloadView { kind, name, namespace, container, template_path, labels, spec, .. } =
            audit.workload()?;
        Ok(Box::new(PodSetup { kind, name, namespace, container, template_path, labels, spec }))
    }

    /// Keep the result until the launch is over.
    fn mount_points(&self) -> Result<MountPoints, Trouble<Error>> {
        let cancel = &*self.settings.cancel;
        let wait = Wait::new(self.settings.options.timeout(), cancel);
        MountPoints::make(&self.needed, wait).map_err(|error| {
            match cancel.load(Ordering::Relaxed) {
                true => Trouble::Fatal(LaunchError::Cancelled.into()),
                false => Trouble::Broken(format!("a mount cannot be prepared at {error}")),
            }
        })
    }

    /// Starts the proxy once, if this fix is on its network.
    fn start_proxy(&mut self, fix: &Fix) -> Result<(), Trouble<Error>> {
        let Some((proxy, name)) = self.proxy.as_ref().and_then(|it| Some((it, it.trial.as_ref()?)))
        else {
            return Ok(());
        };
        let is_on_it = match fix {
            Fix::Arguments(line) => line.options.iter().any(|it| it.value.as_ref() == Some(name)),
            Fix::Override(text) => text.contains(name),
        };
        let (timeout, cancel) = (self.settings.options.timeout(), &*self.settings.cancel);
        let start = || {
            Sidecar::start(name, &proxy.commands(), EgressProxy::PORT, timeout, cancel)
                .map_err(|it| it.to_string())
        };
        match is_on_it.then(|| self.sidecar.get_or_insert_with(start)) {
            Some(Err(_)) if cancel.load(Ordering::Relaxed) => {
                Err(Trouble::Fatal(LaunchError::Cancelled.into()))
            }
            Some(Err(how)) => {
                Err(Trouble::Broken(format!("Squid from {} did not start: {how}", proxy.image)))
            }
            _ => Ok(()),
        }
    }

    fn changed(&self, fix: &Fix) -> Result<Target, Trouble<Error>> {
        let target = match fix {
            _ if self.unchanged.as_ref() == Some(fix) => Ok(self.target.clone()),
            _ if let Some(revision) = self.unchanged.as_ref().and(revised::revision(fix)) => {
                let as_line = || Target::new(self.target.kind(), revision.words.clone());
                self.target.revised(&revision).map_or_else(as_line, Ok)
            }
            Fix::Arguments(line) => Target::new(self.target.kind(), line.words()),
            Fix::Override(text) => self.target.with_override(text),
        };
        let target = target.map(|target| target.with_history_of(&self.target));
        target.map_err(|error| Trouble::Fatal(Error::could_not_run(error)))
    }
}

impl Bench for Launcher<'_> {
    type Error = Error;

    fn audit(&mut self, fix: &Fix) -> Result<Report, Trouble<Error>> {
        self.start_proxy(fix)?;
        let _points = self.mount_points()?;
        match self.settings.audit_one(&self.changed(fix)?, self.notify) {
            Ok((report, _)) => Ok(report),
            Err(error) if self.settings.cancel.load(Ordering::Relaxed) => {
                Err(Trouble::Fatal(error))
            }
            Err(error) => Err(Trouble::Broken(error.to_string())),
        }
    }

    fn verify(&mut self, fix: &Fix) -> Result<(), Trouble<Error>> {
        let Some(words) = self.verify else { return Ok(()) };
        self.start_proxy(fix)?;
        let _points = self.mount_points()?;
        match self.settings.bare(self.changed(fix)?, self.notify).try_command(words) {
            Ok(outcome) if outcome.succeeded() => Ok(()),
            Ok(outcome) => {
                let said = outcome.output.lines().last().map(|line| format!(": {line}"));
                let (status, said) = (outcome.status, said.unwrap_or_default());
                Err(Trouble::Broken(format!("the --verify command exits with {status}{said}")))
            }
            Err(sandaudit_audit::Error::Launch(error @ LaunchError::Cancelled)) => {
                Err(Trouble::Fatal(error.into()))
            }
            Err(error) => Err(Trouble::Broken(format!("with the --verify command, {error}"))),
        }
    }

    fn require(&mut self, needed: Vec<Needed>) {
        self.needed = needed;
    }

    fn offer_proxy(&mut self) -> Result<EgressProxy, Unproxied> {
        let Settings { options, policy, proxy_image, cancel, .. } = self.settings;
        let (demands, image) =
            (policy.rules.demands(), proxy_image.as_deref().unwrap_or(DEFAULT_PROXY_IMAGE));
        let mut names = allowed_names(demands).into_iter().map(|(name, _)| name);
        match names.find(|name| !name.contains('.')) {
            _ if !self.is_dockers => Err(Unproxied::Unsupported),
            Some(name) => Err(Unproxied::Sibling(name)),
            None if !Sidecar::has_image(image, options.timeout(), cancel) => {
                Err(Unproxied::MissingImage(image.into()))
            }
            None => Ok(EgressProxy::new(
                image,
                demands,
                Some(format!("{}-proxy", fresh_token().folder_name())),
            )),
        }
    }

    fn require_proxy(&mut self, proxy: &EgressProxy) {
        self.proxy = Some(proxy.clone());
    }

    fn announce(&mut self, what: &str) {
        (self.notify)(Notice::Trying(what.to_owned()));
    }
}
