//! The targets `codex` and `srt`: a coding agent's sandbox, started by its own program.

pub(super) mod codex;
pub(super) mod srt;

use std::{fmt::Debug, panic::RefUnwindSafe, path::PathBuf, process::Command, sync::Arc};

use sandaudit_model::{
    Token,
    secrets::{Purpose, Redactor, Syntax},
};

use crate::{
    CommandOutcome, Error, Launched, Programs, Result,
    backend::{
        Backend, Change, Context, Entry, Feature, Lifetime, Location, Ready, Start, Started,
        Topology, UserCommand,
    },
    process::{
        executor::{self, Executor},
        program::{self, Program},
        routes::{Route, Routes},
        session::Session,
    },
    setup::{AgentSetup, OwnFiles, Setup},
};

#[derive(Clone, Debug, clap::Args)]
struct Common {
    /// The program's path, if it is not on PATH
    #[arg(long, value_name = "PATH")]
    program: Option<String>,
    /// The command that you start it behind, such as `unshare --ipc ...`
    #[arg(long, value_name = "COMMAND")]
    behind: Option<String>,
}

/// What differs between the programs.
trait Agent: Debug + Send + Sync + RefUnwindSafe + 'static {
    /// `revised` is to be used in place of the user's settings file.
    fn invocation(&self, revised: Option<&str>, context: Context) -> Result<Invocation>;

    /// `command` has only the program in it.
    fn setup(&self, partial: Partial, executor: Executor) -> Result<Setup>;

    fn hint(&self) -> &'static str;
}

#[derive(Debug, Default)]
struct Invocation {
    /// Between the program and the command that it is to run.
    arguments: Vec<String>,
    variables: Vec<(&'static str, PathBuf)>,
    /// With the user's settings files, whether they exist or not.
    own: OwnFiles,
    notes: Vec<String>,
}

/// An [`AgentSetup`] that lacks its file.
struct Partial {
    behind: Vec<String>,
    command: Vec<String>,
    installed: PathBuf,
}

impl Partial {
    fn with(self, file: crate::setup::SettingsFile, options: Vec<String>) -> AgentSetup {
        let Self { behind, command, installed } = self;
        AgentSetup { file, behind, command: [command, options].concat(), installed }
    }
}

#[derive(Debug)]
struct Launcher {
    agent: Arc<dyn Agent>,
    program: Program,
    behind: Vec<String>,
    revised: Option<String>,
    /// These two are known once it has been prepared.
    invocation: Invocation,
    path: Option<PathBuf>,
    routes: Routes,
}

fn launcher(
    agent: impl Agent,
    name: &'static str,
    tested: &'static str,
    common: Common,
) -> Result<Arc<dyn Backend>> {
    let behind = shell_words::split(&common.behind.unwrap_or_default())
        .map_err(|_| Error::Usage("--behind has a quote that is not closed".into()))?;
    let program = Program::new(name, tested, common.program);
    Ok(Arc::new(Launcher::new(Arc::new(agent), program, behind, None)))
}

impl Launcher {
    fn new(
        agent: Arc<dyn Agent>,
        program: Program,
        behind: Vec<String>,
        revised: Option<String>,
    ) -> Self {
        // An agent gives no command its own input. The path is for a sandbox with no `/proc`.
        let routes = Routes::new(&[Route::Input, Route::Carried]);
        Self { agent, program, behind, revised, invocation: Default::default(), path: None, routes }
    }

    fn command(&self, words: &[String]) -> Command {
        let Invocation { arguments, variables, .. } = &self.invocation;
        let line = [&self.behind, std::slice::from_ref(&self.program.word), arguments].concat();
        let mut command = executor::command(&line[0]);
        command.args(&line[1..]).arg("--").args(words).envs(variables.iter().cloned());
        command
    }
}

impl Backend for Launcher {
    fn topology(&self) -> Topology {
        Topology {
            location: Location::Here,
            entry: Entry::Wrapper,
            lifetime: Lifetime::Launchers,
            mounts: Vec::new(),
            named_paths: Vec::new(),
        }
    }

    fn supports(&self, _: Feature) -> bool {
        true
    }

    fn prepare(&self, context: Context, _: Programs, _: &Token) -> Result<Option<Ready>> {
        let Self { agent, program, behind, revised, .. } = self;
        let path = Some(program.path(context.executor)?);
        let invocation = agent.invocation(revised.as_deref(), context)?;
        program.ask_version(context.executor)?;
        let same = Self::new(agent.clone(), program.clone(), behind.clone(), revised.clone());
        Ok(Some(Ready::new(Self { invocation, path, ..same })))
    }

    fn start<'a>(&'a self, start: &Start<'a>, state: &mut Launched) -> Result<Started<'a>> {
        self.program.describe(state);
        self.invocation.notes.iter().for_each(|note| state.note(note));
        let command = |probe: &str, plan: &str| self.command(&[probe.into(), plan.into()]);
        self.routes.start(start, command, Session::start_tidy)
    }

    fn changed(&self, change: Change) -> Option<Arc<dyn Backend>> {
        let Change::Revised(revision) = change else { return None };
        let (behind, revised) = (revision.words.clone(), Some(revision.settings.clone()));
        Some(Arc::new(Self::new(self.agent.clone(), self.program.clone(), behind, revised)))
    }

    fn is_revisable(&self) -> bool {
        true
    }

    fn setup(&self, Context { executor, .. }: Context) -> Result<Option<Setup>> {
        let installed = program::installation(&self.program.path(executor)?);
        let (behind, command) = (self.behind.clone(), vec![self.program.word.clone()]);
        self.agent.setup(Partial { behind, command, installed }, executor).map(Some)
    }

    fn own_files(&self) -> OwnFiles {
        let mut own = self.invocation.own.clone();
        own.obeyed.extend(self.path.clone());
        own.installed.extend(self.path.as_deref().map(program::installation));
        own
    }

    fn run_command(&self, user: UserCommand) -> Result<Option<CommandOutcome>> {
        let session = Session::start_tidy(&mut self.command(user.words))?;
        CommandOutcome::of(session, user.context.executor, |status, _| Ok(status)).map(Some)
    }

    fn shown_arguments(&self, words: &[String], redactor: &Redactor) -> Vec<String> {
        let mut shown = redactor.arguments(words, Syntax::Target, Purpose::Report);
        let behind = redactor.arguments(&self.behind, Syntax::Program, Purpose::Report).join(" ");
        if let Some(at) = shown.iter().position(|word| word == "--behind")
            && let Some(value) = shown.get_mut(at + 1)
        {
            *value = behind;
        }
        shown
    }

    fn hint(&self, error: &Error) -> Option<String> {
        match error {
            Error::NeverStarted { .. } => Some(self.agent.hint().into()),
            Error::MissingProgram(_) => {
                Some("install it, or give its path with --program; `sandaudit doctor` says what else it needs".into())
            }
            _ => None,
        }
    }
}

fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}
