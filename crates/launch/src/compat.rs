//! Released items that nothing here uses. Each is a thin wrapper over a back end.
#![allow(deprecated)]

use std::{
    path::Path,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use sandaudit_model::{Plan, Token, secrets::Redactor};

use crate::{
    Cue, Launch, Launched, Machine, MachineView, Outside, Programs, Result, RuntimeInquiry, Stage,
    Standing, Target, Watcher,
    backend::{Context, Entry},
    backends::{
        hosted::{FromProc, Hosted, Interpreter},
        k8s::PodTarget,
        ssh::Ssh,
    },
    cleanup::{leftovers, recovery},
    process::executor::{CLEAN_UP, Executor},
};

impl Target {
    /// This target, with its mounts known to [`Self::mounted_at`] and its container found.
    #[deprecated = "an audit prepares its own target"]
    pub fn surveyed(
        &self,
        stage: &Stage,
        redactor: &Redactor,
        timeout: Duration,
        cancel: &AtomicBool,
    ) -> Result<Self> {
        let mut target = self.with_history();
        let executor = Executor::new(redactor, timeout, cancel);
        let context = Context { executor, stage, on_leftover: &|_| (), history: &target.history };
        // The others need a `Machine`, a `Runner` or a `Stay`. These use no program and no token.
        let (programs, run) =
            (Programs { probes: &[], unpackers: &[] }, Token::from_random([0; 12]));
        if matches!(self.topology().entry, Entry::Engine | Entry::Wrapper)
            && let Some(ready) = self.backend.prepare(context, programs, &run)?
        {
            (target.backend, target.warnings) = (ready.backend, ready.warnings);
        }
        Ok(target)
    }

    /// How the machine of a `k8s` target stands to this one.
    #[deprecated = "an audit prepares its own target"]
    pub fn node_standing(&self) -> Option<Standing> {
        self.backend_as().map(PodTarget::standing)
    }

    /// The paths in a wrapper's arguments that exist on the host.
    #[deprecated = "an audit prepares its own target"]
    pub fn named_paths(&self) -> Vec<std::path::PathBuf> {
        let (redactor, never) = (Redactor::default(), AtomicBool::new(false));
        let is_command = matches!(self.topology().entry, Entry::Wrapper | Entry::Code);
        let words = if is_command { self.arguments() } else { &[] };
        Executor::new(&redactor, CLEAN_UP, &never).paths_among(words).unwrap_or_default()
    }

    fn on(&self, machine: Option<&Machine>) -> Self {
        let mut target = self.clone();
        if let (Some(ssh), Some(machine)) = (self.backend_as::<Ssh>(), machine) {
            target.backend = Arc::new(ssh.on(machine.clone()));
        }
        target
    }
}

impl Launch<'_> {
    /// `machine` is the target's, from [`Machine::of`].
    #[deprecated = "an audit prepares its own target"]
    pub fn run_on(
        &self,
        machine: Option<&Machine>,
        plan: &Plan,
        outside: Outside,
    ) -> Result<Launched> {
        self.run_watched(machine, plan, outside, &mut |_, _| Cue::GoOn)
    }

    /// A launch that the watcher cuts short is no error, and its steps are unfinished.
    #[deprecated = "an audit prepares its own target"]
    pub fn run_watched(
        &self,
        machine: Option<&Machine>,
        plan: &Plan,
        outside: Outside,
        watcher: Watcher,
    ) -> Result<Launched> {
        let mut launched =
            Launch { target: &self.target.on(machine), ..*self }.watch(plan, outside, watcher)?;
        launched.outside.machine = machine.map(|it| it.view.clone()).or(launched.outside.machine);
        Ok(launched)
    }

    #[deprecated = "use `read_runtime_from`"]
    pub fn read_runtime(&self, outside: &mut Outside) -> Result<()> {
        self.read_runtime_from(RuntimeInquiry::default(), outside)
    }
}

impl Machine {
    /// Logs in, if the target is a login, and picks the one of `probes` that runs there.
    #[deprecated = "an audit prepares its own target"]
    pub fn of<'a>(
        target: &Target,
        probes: impl IntoIterator<Item = &'a [u8]>,
        run: &Token,
        redactor: &Redactor,
        timeout: Duration,
        cancel: &AtomicBool,
    ) -> Result<Option<Self>> {
        let (probes, executor) = (Vec::from_iter(probes), Executor::new(redactor, timeout, cancel));
        target.backend_as::<Ssh>().map(|ssh| ssh.log_in(executor, &probes, run)).transpose()
    }
}

/// A command that has shown that it runs code.
#[deprecated = "an audit prepares its own target"]
pub struct Runner<'a> {
    pub view: MachineView,
    interpreter: Interpreter,
    executor: Executor<'a>,
}

impl<'a> Runner<'a> {
    /// If the target is a runner, asks where its code runs, and picks the one of `probes` for that.
    pub fn of(
        target: &'a Target,
        probes: impl IntoIterator<Item = &'a [u8]>,
        run: &Token,
        redactor: &'a Redactor,
        timeout: Duration,
        cancel: &'a AtomicBool,
    ) -> Result<Option<Self>> {
        let Some(hosted) = target.backend_as::<Hosted>() else { return Ok(None) };
        let executor = Executor::new(redactor, timeout, cancel);
        let interpreter = hosted.survey(executor, &Vec::from_iter(probes), run)?;
        Ok(Some(Self { view: MachineView::new(interpreter.standing), interpreter, executor }))
    }

    /// `greeting` is what the host says to a probe that listens.
    pub fn run(&self, plan: &Plan, mut outside: Outside, greeting: &Token) -> Result<Launched> {
        outside.machine = Some(self.view.clone());
        let mut observer = FromProc::new(self.view.standing, &mut outside, &plan.run, greeting);
        let progress = self.interpreter.run(self.executor, plan, &mut observer)?;
        let notes = leftovers::notes(&plan.run, &progress, |_| false);
        Ok(Launched::new(progress, outside, notes))
    }
}

/// Whether a file that the probe made is known to be gone. Its name must hold a token of the audit's.
#[deprecated = "a launch removes its own files"]
pub fn remove_own_file(
    launch: &Launch,
    inside: &Path,
    outside: &Outside,
    machine: Option<&Machine>,
) -> bool {
    Launch { target: &launch.target.on(machine), ..*launch }.remove_file(inside, outside)
}

/// Removes the directories, containers, networks and volumes of this user's audits that were killed.
/// `on_leftover` is told if an engine would not remove one in the time that one clean-up has.
#[deprecated = "every audit does this first"]
pub fn clear_up_after_killed_audits(
    redactor: &Redactor,
    cancel: &AtomicBool,
    on_leftover: &dyn Fn(&str),
) {
    recovery::clear_up_within(CLEAN_UP, redactor, cancel, on_leftover);
}
