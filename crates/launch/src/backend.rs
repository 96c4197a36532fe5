//! What a kind of target must do to be audited. The run loop asks no more of it than this.

use std::{
    any::Any,
    fmt::Debug,
    panic::RefUnwindSafe,
    path::{Path, PathBuf},
    process::ExitStatus,
    sync::Arc,
};

pub use sandaudit_model::view::Entry;
use sandaudit_model::{
    Plan, Progress, Token,
    briefing::Service,
    secrets::{Purpose, Redactor, Syntax},
};

pub use crate::error::Fault;
use crate::{
    CommandOutcome, EngineView, Error, Launched, MachineView, Outside, Programs, Result, Stage,
    Standing, Terms,
    cleanup::leftovers,
    configuration::Configuration,
    history::History,
    process::{delivery, executor::Executor, session::Session},
    setup::{OwnFiles, Revision, Setup},
};

pub trait Backend: Any + Debug + Send + Sync + RefUnwindSafe {
    fn topology(&self) -> Topology;

    fn supports(&self, feature: Feature) -> bool;

    /// Starts the probe once.
    fn start<'a>(&'a self, start: &Start<'a>, state: &mut Launched) -> Result<Started<'a>>;

    /// What the user must be told before [`Self::prepare`] starts anything.
    fn announcements(&self, _: Context) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Logs in, and asks whatever the plan depends on. `None` if it can be started as it is.
    ///
    /// A back end whose connection carries one launch at a time makes a new one at each call.
    fn prepare(&self, _: Context, _: Programs, _run: &Token) -> Result<Option<Ready>> {
        Ok(None)
    }

    /// Removes what [`Self::prepare`] and the launches since have left.
    fn clean_up(&self, _: Context) {}

    /// This back end with one change, if that is one that it takes.
    fn changed(&self, _: Change) -> Option<Arc<dyn Backend>> {
        None
    }

    /// Whether `harden` can revise its [`Self::setup`].
    fn is_revisable(&self) -> bool {
        false
    }

    fn setup(&self, _: Context) -> Result<Option<Setup>> {
        Ok(None)
    }

    /// Known once it has been prepared.
    fn own_files(&self) -> OwnFiles {
        OwnFiles::default()
    }

    /// Runs the user's own command in place of the probe. `None` if it makes no new sandbox.
    fn run_command(&self, _: UserCommand) -> Result<Option<CommandOutcome>> {
        Ok(None)
    }

    /// Removes a file that the probe made. `true` if it is known to be gone.
    fn remove_file(&self, context: Context, inside: &Path, outside: &Outside) -> bool {
        leftovers::remove_from_host(context.executor, inside, outside)
    }

    /// Lists the containers or pods that may be on the sandbox's networks.
    fn neighbours(&self, _: Context) -> Result<Neighbours> {
        Ok(Neighbours::default())
    }

    /// Another sandbox in use, for `lifecycle.neighbours` to try this one against.
    fn beside(&self) -> Option<Arc<dyn Backend>> {
        None
    }

    /// Starts a slow question about the runtime, which [`Self::read_versions`] then gets.
    fn ask_versions(&self) -> Option<Session> {
        None
    }

    /// Adds the software around the sandbox to the outside view.
    fn read_versions(&self, _: VersionQuery, _: &mut Outside) -> Result<()> {
        Ok(())
    }

    /// The image and the settings. `seen` is a launch's view; without one, the back end asks.
    /// `None` if the arguments and the [`Self::setup`] are all that is known.
    fn configuration(
        &self,
        _: Context,
        _seen: Option<&EngineView>,
    ) -> Result<Option<Configuration>> {
        Ok(None)
    }

    /// What the runtime was seen to be granted, which its shown arguments may not tell.
    fn grants(&self) -> Option<String> {
        None
    }

    /// What a report may show of the target's arguments.
    fn shown_arguments(&self, words: &[String], redactor: &Redactor) -> Vec<String> {
        let is_command =
            matches!(self.topology().entry, Entry::Direct | Entry::Wrapper | Entry::Code);
        let syntax = if is_command { Syntax::Program } else { Syntax::Target };
        redactor.arguments(words, syntax, Purpose::Report)
    }

    /// What to try after an error, where this back end knows better than the general advice.
    fn hint(&self, _: &Error) -> Option<String> {
        None
    }
}

/// How a sandbox stands to the audit. There is no default, since a wrong one could be a false pass.
#[derive(Clone, Debug)]
pub struct Topology {
    pub location: Location,
    pub entry: Entry,
    pub lifetime: Lifetime,
    /// The host's directories that are mounted, each with its path inside.
    pub mounts: Vec<(PathBuf, PathBuf)>,
    /// Other paths of the host's that may be in view.
    pub named_paths: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
pub enum Location {
    /// On the kernel that runs the audit.
    Here,
    Elsewhere(MachineView),
    /// [`Backend::prepare`] will find out.
    Unknown,
}

impl From<MachineView> for Location {
    fn from(machine: MachineView) -> Self {
        if machine.standing == Standing::Here { Self::Here } else { Self::Elsewhere(machine) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    /// It is there before any launch, so every launch enters the same one.
    InUse,
    /// The audit makes one for each launch, and removes it.
    Disposable,
    /// The user's command decides.
    Launchers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// A launch may go past a limit, and so kill its sandbox.
    LimitTests,
    /// A launch can be held, cut short and run beside another.
    Lifecycle,
}

#[derive(Clone, Copy)]
pub enum Change<'a> {
    SkipEntrypoint,
    /// One more override file or patch, with this text.
    Override(&'a str),
    Terms(Option<Terms>),
    Revised(&'a Revision),
}

#[derive(Default)]
pub struct Neighbours {
    pub services: Vec<Service>,
    /// Services that would share a network with the sandbox, and are not running.
    pub stopped: Vec<String>,
    /// Why there may be others.
    pub gaps: Vec<String>,
}

/// A back end that has been prepared.
pub struct Ready {
    pub backend: Arc<dyn Backend>,
    /// What the user wrote and the audit leaves unread.
    pub warnings: Vec<String>,
}

impl Ready {
    pub fn new(backend: impl Backend) -> Self {
        Self { backend: Arc::new(backend), warnings: Vec::new() }
    }
}

/// What the audit lends a back end.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub executor: Executor<'a>,
    pub stage: &'a Stage,
    /// Told the name of something that could not be removed.
    pub on_leftover: &'a dyn Fn(&str),
    pub(crate) history: &'a History,
}

/// One start of the probe. A launch takes several if a seccomp filter kills the probe.
pub struct Start<'a> {
    pub context: Context<'a>,
    /// The steps that are left.
    pub plan: Plan,
    /// Counts from 0.
    pub number: usize,
    /// What the host sends to a probe that listens.
    pub token: &'a Token,
}

impl Start<'_> {
    /// The probe's one argument. The probe waits while the staged file's ctime is what it is now.
    pub fn argument(&self) -> String {
        Plan { hold: self.context.stage.stamp(), ..self.plan.clone() }.to_argument()
    }

    /// A name for what is made for this start.
    pub fn name(&self) -> String {
        format!("{}-{}", self.plan.run.folder_name(), self.number)
    }
}

/// A command of the user's, to be run in a new sandbox.
pub struct UserCommand<'a> {
    pub context: Context<'a>,
    pub run: &'a Token,
    pub words: &'a [String],
}

pub struct VersionQuery<'a> {
    pub executor: Executor<'a>,
    /// What [`Backend::ask_versions`] started.
    pub asked: Option<Session>,
}

pub enum Started<'a> {
    /// The command that prints the probe's records, and the sandbox that it runs in.
    Running(Box<Session>, Box<dyn Instance + 'a>),
    /// The sandbox cannot be followed record by record, and has run the whole plan.
    Finished(Box<Progress>),
}

impl<'a> Started<'a> {
    pub fn running(session: Session, instance: impl Instance + 'a) -> Self {
        Self::Running(session.into(), Box::new(instance))
    }
}

/// A sandbox with the probe in it. Dropping it removes whatever was made for it.
pub trait Instance {
    /// What the user must do for the probe to start.
    fn instruction(&self) -> Option<String> {
        None
    }

    /// Takes the outside view, while the probe waits.
    fn look(&mut self, run: &Token, state: &mut Launched) -> Result<()> {
        state.outside.look_at_probe(run);
        Ok(())
    }

    /// Lets the probe go on.
    fn release(&self, session: &Session) -> Result<()>;

    /// The command has exited with success, after the probe's last record.
    fn succeeded(&mut self) {}

    /// How the sandbox ended, given that the command exited before the probe's last record.
    fn exit_status(&mut self, command: ExitStatus, _: &Session) -> Result<ExitStatus> {
        Ok(command)
    }

    /// Explains why the probe never started. `Ok(true)` if another start will get further.
    fn diagnose(&mut self, _: &NoStart, _: &Session, _: &mut Launched) -> Result<bool> {
        Ok(false)
    }

    /// The launch has failed, and its command has been ended.
    fn failed(&self) {}
}

/// What a launcher did in place of starting the probe.
pub enum NoStart {
    Exited { code: Option<i32>, status: String },
    Hung,
    PrintedProbe,
}

/// A sandbox that runs the staged file itself.
impl Instance for &Stage {
    fn release(&self, _: &Session) -> Result<()> {
        Stage::release(self);
        Ok(())
    }
}

/// A sandbox that was sent the probe by a [`delivery::Delivery`].
pub struct Piped;

impl Instance for Piped {
    fn release(&self, session: &Session) -> Result<()> {
        delivery::release(session);
        Ok(())
    }
}
