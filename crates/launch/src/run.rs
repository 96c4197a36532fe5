//! A target with what its launches need. The loop that follows one start is in `follow`.

mod follow;
mod printed;

use std::{
    path::Path,
    sync::atomic::AtomicBool,
    time::{Duration, Instant},
};

use sandaudit_model::{Plan, Progress, Step, Token, secrets::Redactor};

use self::follow::Follower;
use crate::{
    CommandOutcome, Cue, Error, Launched, Outside, Programs, Result, Stage, Target, Watcher,
    backend::{Context, Location, Neighbours, Start, Started, UserCommand, VersionQuery},
    cleanup::leftovers,
    configuration::{Configuration, Fingerprint},
    process::{executor::Executor, session::Session},
    setup::Setup,
};

pub struct Launch<'a> {
    pub target: &'a Target,
    pub stage: &'a Stage,
    pub redactor: &'a Redactor,
    pub timeout: Duration,
    pub deadline: Instant,
    pub cancel: &'a AtomicBool,
    /// Told of each step as the probe begins it.
    pub on_step: &'a dyn Fn(Step),
    /// Told the name of a container that could not be removed.
    pub on_leftover: &'a dyn Fn(&str),
    /// What the host says to a probe that listens.
    pub greeting: &'a Token,
}

/// A target that is ready to be launched. Dropping it removes what its launches have left.
#[doc(hidden)]
pub struct Prepared<'a> {
    pub target: Target,
    /// `None` if an earlier preparation, which outlives this one, does that.
    context: Option<Context<'a>>,
}

impl Drop for Prepared<'_> {
    fn drop(&mut self) {
        self.context.inspect(|context| self.target.backend.clean_up(*context));
    }
}

/// The question about the runtime, if it could be put before the launch.
#[derive(Default)]
pub struct RuntimeInquiry(Option<Session>);

impl<'a> Launch<'a> {
    pub(crate) fn context(&self) -> Context<'a> {
        let Self { target, stage, redactor, timeout, deadline, cancel, on_leftover, .. } = *self;
        let executor = Executor { deadline, ..Executor::new(redactor, timeout, cancel) };
        Context { executor, stage, on_leftover, history: &target.history }
    }

    /// Logs in to the target, and asks whatever the plan depends on. `run` is a fresh token.
    #[doc(hidden)]
    pub fn prepare(&self, programs: Programs, run: &Token) -> Result<Prepared<'a>> {
        let (mut target, context) = (self.target.clone(), self.context());
        let Some(ready) = target.backend.prepare(context, programs, run)? else {
            return Ok(Prepared { target, context: None });
        };
        (target.backend, target.warnings) = (ready.backend, ready.warnings);
        Ok(Prepared { target, context: Some(context) })
    }

    pub fn run(&self, plan: &Plan, outside: Outside) -> Result<Launched> {
        self.watch(plan, outside, &mut |_, _| Cue::GoOn)
    }

    /// Starts the probe as often as it takes. A launch that the watcher cuts short is no error, and
    /// its steps are unfinished.
    #[doc(hidden)]
    pub fn watch(&self, plan: &Plan, outside: Outside, watcher: Watcher) -> Result<Launched> {
        self.attend(plan, outside, watcher, &|_| ())
    }

    /// The same, and passes on what the user must do for the probe to start.
    #[doc(hidden)]
    pub fn attend(
        &self,
        plan: &Plan,
        mut outside: Outside,
        watcher: Watcher,
        instruct: &dyn Fn(&str),
    ) -> Result<Launched> {
        outside.machine = match self.target.topology().location {
            Location::Elsewhere(machine) => Some(machine),
            Location::Here | Location::Unknown => None,
        };
        let mut state = Launched::new(Progress::new(plan), outside, self.target.warnings.clone());
        let mut starts = (0..).map(|number| {
            let (context, plan) = (self.context(), state.progress.rest_of(plan));
            self.start(
                Start { context, plan, number, token: self.greeting },
                &mut state,
                watcher,
                instruct,
            )
        });
        let outcome = starts.find(|result| !matches!(result, Ok(false))).transpose();
        let has_time = leftovers::time_to_remove();
        let is_removed = |path: &Path| has_time() && self.remove_file(path, &state.outside);
        let notes = leftovers::notes(&plan.run, &state.progress, is_removed);
        state.notes.extend(notes);
        outcome.map(|_| state)
    }

    /// `false` means that another start would get further.
    fn start(
        &self,
        start: Start,
        state: &mut Launched,
        watcher: Watcher,
        instruct: &dyn Fn(&str),
    ) -> Result<bool> {
        let (session, mut instance) = match self.target.backend.start(&start, state)? {
            Started::Running(session, instance) => (*session, instance),
            Started::Finished(progress) => {
                state.progress = *progress;
                return Ok(true);
            }
        };
        instance.instruction().inspect(|text| instruct(text));
        let on_step = self.on_step;
        let follower =
            Follower { start: &start, on_step, session, instance: &mut *instance, state };
        follower.follow(watcher).inspect_err(|_| instance.failed())
    }

    /// Whether a file that the probe made is known to be gone. Its name must hold a token of the audit's.
    #[doc(hidden)]
    pub fn remove_file(&self, inside: &Path, outside: &Outside) -> bool {
        self.target.backend.remove_file(self.context(), inside, outside)
    }

    /// The command runs behind the entrypoint. One that outlasts the deadline is [`Error::Hung`].
    pub fn try_command(&self, run: &Token, words: &[String]) -> Result<CommandOutcome> {
        if words.is_empty() {
            return Err(Error::Usage("the command to try is empty".into()));
        }
        let refusal =
            || format!("`{}` makes no new container to try a command in", self.target.kind());
        let command = UserCommand { context: self.context(), run, words };
        self.target.backend.run_command(command)?.ok_or_else(|| Error::Usage(refusal()))
    }

    #[doc(hidden)]
    pub fn announcements(&self) -> Result<Vec<String>> {
        self.target.backend.announcements(self.context())
    }

    #[doc(hidden)]
    pub fn setup(&self) -> Result<Option<Setup>> {
        self.target.backend.setup(self.context())
    }

    #[doc(hidden)]
    pub fn neighbours(&self) -> Result<Neighbours> {
        self.target.backend.neighbours(self.context())
    }

    /// Identifies a prepared target. `seen` is the outside view of a launch, if there has been one.
    #[doc(hidden)]
    pub fn fingerprint(&self, seen: Option<&Outside>) -> Result<Fingerprint> {
        let (target, redactor) = (self.target, self.redactor);
        let seen = seen.and_then(|outside| outside.engine.as_ref());
        let configuration = match target.backend.configuration(self.context(), seen)? {
            Some(configuration) => configuration,
            None => {
                // Settings that `harden` refuses to revise can still be audited.
                let (shown, setup) =
                    (target.shown_arguments(redactor), self.setup().ok().flatten());
                let mut configuration =
                    Configuration::of_command(&shown, target.topology().entry, setup);
                if let Some(grants) = target.backend.grants() {
                    configuration.settings["grants"] = grants.into();
                }
                configuration
            }
        };
        Ok(configuration.fingerprint(target.kind(), redactor))
    }

    /// Asks for the runtime's version, where that can go on while the sandbox starts.
    pub fn inquire_about_runtime(&self) -> RuntimeInquiry {
        RuntimeInquiry(self.target.backend.ask_versions())
    }

    /// Adds the runtime to the outside view's components. An engine that does not say is no error.
    pub fn read_runtime_from(&self, inquiry: RuntimeInquiry, outside: &mut Outside) -> Result<()> {
        let query = VersionQuery { executor: self.context().executor, asked: inquiry.0 };
        self.target.backend.read_versions(query, outside)
    }
}
