//! The `devcontainer` target. The Dev Container CLI makes the container and enters it, so the probe
//! gets the remote user, the workspace and the environment that an editor's terminal does.

mod file;

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use sandaudit_model::Token;
use serde::Deserialize;
use serde_json::json;

use self::file::File;
use super::{options, running};
use crate::{
    CommandOutcome, Engine, EngineView, Error, Launched, Outside, Programs, Result, TargetKind,
    backend::{
        Backend, Change, Context, Entry, Feature, Lifetime, Location, Neighbours, Ready, Start,
        Started, Topology, UserCommand, VersionQuery,
    },
    cleanup::journal::Object,
    configuration::Configuration,
    engine::client::Client,
    process::{
        executor::{self, Executor},
        program::Program,
        session::Session,
    },
    setup::{DevSetup, OwnFiles, Setup},
};

const NAME: &str = "devcontainer";
const TESTED: &str = "0.92";
const START: &str = "start the container";

#[derive(Clone, Debug, clap::Args)]
pub(super) struct Options {
    /// The devcontainer.json, if it is not in a usual place
    #[arg(long, value_name = "FILE")]
    config: Option<String>,
    /// The engine [default: docker]
    #[arg(long, value_parser = ["docker", "podman"])]
    engine: Option<String>,
    /// Run the file's commands, also the one on this machine. They may change your workspace
    #[arg(long)]
    run_commands: bool,
    /// Enter the workspace's running container, in place of a new one
    #[arg(long, conflicts_with = "run_commands")]
    running: bool,
    /// The Dev Container CLI's path, if it is not on PATH
    #[arg(long, value_name = "PATH")]
    program: Option<String>,
    operands: Vec<String>,
}

#[derive(Clone, Debug)]
struct DevContainer {
    options: Options,
    engine: Engine,
    program: Program,
    revised: Option<String>,
    /// Known once it has been prepared.
    up: Option<Up>,
}

#[derive(Clone, Debug)]
struct Up {
    container: Arc<dyn Backend>,
    /// The words that run a command in it.
    entrance: Vec<String>,
    own: OwnFiles,
    notes: Vec<String>,
    made: Vec<(Object, String)>,
}

pub(super) fn parse(words: &[String]) -> Result<Arc<dyn Backend>> {
    let options: Options = options::parse(TargetKind::DevContainer, words)?;
    if options.operands.len() > 1 {
        return Err(Error::Usage("`devcontainer` takes one directory: the workspace".into()));
    }
    let engine = match options.engine.as_deref() {
        Some("podman") => Engine::Podman,
        _ => Engine::Docker,
    };
    let program = Program::new(NAME, TESTED, options.program.clone());
    Ok(Arc::new(DevContainer { options, engine, program, revised: None, up: None }))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Outcome {
    container_id: String,
}

#[derive(Deserialize)]
struct Resolved {
    configuration: serde_json::Value,
    workspace: Workspace,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Workspace {
    workspace_folder: PathBuf,
    workspace_mount: Option<String>,
}

impl DevContainer {
    fn workspace(&self, executor: Executor) -> Result<PathBuf> {
        let given = self.options.operands.first().map_or(".", String::as_str);
        let dir = executor.canonicalize(given.as_ref())?.filter(|dir| dir.is_dir());
        dir.ok_or_else(|| {
            Error::Usage(format!(
                "the workspace `{}` is no directory",
                executor.redactor.name(given)
            ))
        })
    }

    fn file(&self, executor: Executor) -> Result<File> {
        let named = self.options.config.as_deref().map(Path::new);
        File::read(&self.workspace(executor)?, named, self.revised.as_deref(), executor)
    }

    /// A subcommand, with the options that say which container is meant.
    fn words(&self, action: &str, file: &File, executor: Executor) -> Result<Vec<String>> {
        Ok(vec![
            self.program.word.clone(),
            action.into(),
            format!("--workspace-folder={}", self.workspace(executor)?.display()),
            format!("--config={}", file.settings.path.display()),
            format!("--docker-path={}", self.engine.program()),
        ])
    }

    /// Reads the JSON on the last line that a subcommand prints.
    fn ask<T: serde::de::DeserializeOwned>(
        step: &'static str,
        command: &mut Command,
        executor: Executor,
    ) -> Result<T> {
        let printed = executor.collect(NAME, step, &mut Session::start(command)?)?;
        let last =
            printed.trim_ascii_end().rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
        let unexpected = |_| Error::Engine { engine: NAME, step, output: "unexpected JSON".into() };
        serde_json::from_slice(last).map_err(unexpected)
    }

    fn find_running(&self, executor: Executor) -> Result<String> {
        let dir = self.workspace(executor)?;
        let filter = format!("--filter=label=devcontainer.local_folder={}", dir.display());
        let ids = Client::new(self.engine, executor)
            .lines("list its containers", &["ps", "-q", &filter])?;
        match <[String; 1]>::try_from(ids) {
            Ok([id]) => Ok(id),
            Err(ids) => Err(Error::Usage(format!(
                "--running needs one running dev container of {}, and there are {}",
                dir.display(),
                ids.len()
            ))),
        }
    }

    /// Starts a container under `name`, and adds all that it makes to `made`, even if it fails.
    fn make(
        &self,
        (name, file): (&str, &File),
        copy: &str,
        made: &mut Vec<(Object, String)>,
        context: Context,
    ) -> Result<String> {
        let client = Client::new(self.engine, context.executor);
        let volumes = client.names(Object::Volume)?;
        context.stage.journal.enter(Object::Container, self.engine, name);
        let mut command = command(&self.words("up", file, context.executor)?);
        command.arg(copy).arg(format!("--id-label=sandaudit={name}"));
        command.args((!self.options.run_commands).then_some("--skip-post-create"));
        command.args(file.has("features").then_some("--no-lockfile"));
        command.env("COMPOSE_PROJECT_NAME", name);
        let outcome = Self::ask::<Outcome>(START, &mut command, context.executor.lingering());

        let client = Client::new(self.engine, context.executor.for_clean_up());
        let list = |words: &[&str]| client.lines("list what was made", words).unwrap_or_default();
        let filter = format!("--filter=name={name}");
        let mut containers = list(&["ps", "--all", "--format={{.Names}}", &filter]);
        let project = format!("--filter=label=com.docker.compose.project={name}");
        containers.extend(list(&["ps", "--all", "--format={{.Names}}", &project]));
        containers.dedup();
        let mounted = "--format={{range .Mounts}}{{println .Name}}{{end}}";
        let mut new =
            Vec::from_iter(containers.iter().flat_map(|it| list(&["inspect", mounted, it])));
        new.retain(|volume| !volume.is_empty() && !volumes.contains(volume));
        let networks = list(&["network", "ls", "--format={{.Name}}", &filter]);
        for (object, names) in
            [(Object::Container, containers), (Object::Network, networks), (Object::Volume, new)]
        {
            names.iter().for_each(|name| context.stage.journal.enter(object, self.engine, name));
            made.extend(names.into_iter().map(|name| (object, name)));
        }
        outcome.map(|outcome| outcome.container_id)
    }

    fn bring_up(
        &self,
        run: &Token,
        made: &mut Vec<(Object, String)>,
        context: Context,
    ) -> Result<Up> {
        let (executor, name) = (context.executor, run.folder_name());
        let file = self.file(executor)?;
        let mut entrance = self.words("exec", &file, executor)?;
        let id = if self.options.running {
            self.find_running(executor)?
        } else {
            let copy = file
                .for_audit(&name, self.options.run_commands, context.stage)
                .map_err(Error::Stage)?;
            let copy = format!("--override-config={}", copy.display());
            entrance.push(copy.clone());
            self.make((&name, &file), &copy, made, context)?
        };
        entrance.push(format!("--container-id={id}"));
        let container = running::entered_by(self.engine, &id, entrance.clone(), executor)?;
        let notes = match self.options.run_commands || self.options.running {
            true => Vec::new(),
            false => file.announcements(false, executor.redactor),
        };
        let own = file.own_files(&self.workspace(executor)?);
        Ok(Up { container, entrance, own, notes, made: made.clone() })
    }

    fn remove(&self, made: &[(Object, String)], context: Context) {
        let made = made.iter().map(|(object, name)| (*object, name.as_str()));
        Client::new(self.engine, context.executor).remove_all(made, context);
    }

    fn up(&self) -> Result<&Up> {
        self.up.as_ref().ok_or_else(|| Error::Usage("`devcontainer` has not been prepared".into()))
    }
}

fn command(words: &[String]) -> Command {
    let mut command = executor::command(&words[0]);
    command.args(&words[1..]);
    command
}

impl Backend for DevContainer {
    fn topology(&self) -> Topology {
        let before = || Topology {
            location: Location::Here,
            entry: Entry::Engine,
            lifetime: Lifetime::InUse,
            mounts: Vec::new(),
            named_paths: Vec::new(),
        };
        self.up.as_ref().map_or_else(before, |up| up.container.topology())
    }

    fn supports(&self, feature: Feature) -> bool {
        feature == Feature::Lifecycle
    }

    fn announcements(&self, Context { executor, .. }: Context) -> Result<Vec<String>> {
        let all = self.file(executor)?.announcements(self.options.run_commands, executor.redactor);
        Ok(if self.options.running { Vec::new() } else { all })
    }

    fn prepare(&self, context: Context, _: Programs, run: &Token) -> Result<Option<Ready>> {
        if self.up.is_some() {
            return Ok(None);
        }
        self.program.path(context.executor)?;
        self.program.ask_version(context.executor)?;
        let mut made = Vec::new();
        let up =
            self.bring_up(run, &mut made, context).inspect_err(|_| self.remove(&made, context))?;
        Ok(Some(Ready::new(Self { up: Some(up), ..self.clone() })))
    }

    fn clean_up(&self, context: Context) {
        self.up.iter().for_each(|up| self.remove(&up.made, context));
    }

    fn start<'a>(&'a self, start: &Start<'a>, state: &mut Launched) -> Result<Started<'a>> {
        let up = self.up()?;
        self.program.describe(state);
        up.notes.iter().for_each(|note| state.note(note));
        up.container.start(start, state)
    }

    fn changed(&self, change: Change) -> Option<Arc<dyn Backend>> {
        let Change::Revised(revision) = change else { return None };
        Some(Arc::new(Self { revised: Some(revision.settings.clone()), up: None, ..self.clone() }))
    }

    fn is_revisable(&self) -> bool {
        !self.options.running
    }

    fn setup(&self, Context { executor, .. }: Context) -> Result<Option<Setup>> {
        let file = self.file(executor)?;
        if file.uses_compose() {
            let why = "this dev container is a Compose service: use `sandaudit harden compose FILE SERVICE`, \
                and add its override file to dockerComposeFile";
            return Err(Error::Usage(why.into()));
        }
        let mut command = command(&self.words("read-configuration", &file, executor)?);
        let Resolved { configuration, workspace } =
            Self::ask("read the file", &mut command, executor)?;
        Ok(Some(Setup::DevContainer(DevSetup {
            file: file.settings,
            engine: self.engine,
            resolved: configuration,
            workspace: self.workspace(executor)?,
            folder: workspace.workspace_folder,
            mount: workspace.workspace_mount.filter(|mount| !mount.is_empty()),
        })))
    }

    fn own_files(&self) -> OwnFiles {
        self.up.as_ref().map(|up| up.own.clone()).unwrap_or_default()
    }

    fn run_command(&self, user: UserCommand) -> Result<Option<CommandOutcome>> {
        let session = Session::start(command(&self.up()?.entrance).args(user.words))?;
        CommandOutcome::of(session, user.context.executor, |status, _| Ok(status)).map(Some)
    }

    fn neighbours(&self, context: Context) -> Result<Neighbours> {
        self.up()?.container.neighbours(context)
    }

    fn configuration(
        &self,
        context: Context,
        seen: Option<&EngineView>,
    ) -> Result<Option<Configuration>> {
        let own = json!([self.file(context.executor)?.entry_settings(), self.options.run_commands]);
        let container = self.up()?.container.configuration(context, seen)?;
        Ok(container.map(|found| Configuration { settings: json!([found.settings, own]), ..found }))
    }

    fn remove_file(&self, context: Context, file: &Path, outside: &Outside) -> bool {
        self.up.as_ref().is_some_and(|up| up.container.remove_file(context, file, outside))
    }

    fn read_versions(&self, query: VersionQuery, outside: &mut Outside) -> Result<()> {
        self.up()?.container.read_versions(query, outside)
    }

    fn hint(&self, error: &Error) -> Option<String> {
        let hint = match error {
            Error::MissingProgram(name) if name == NAME => {
                "install the Dev Container CLI (`npm install -g @devcontainers/cli`), or give its path with --program"
            }
            Error::Engine { step: START, .. } => {
                "`devcontainer up` prints the whole cause. If the file needs its initializeCommand, pass --run-commands"
            }
            Error::EngineTimeout { step: START, .. } => {
                "build the image first with `devcontainer build`, or raise --timeout"
            }
            Error::NeverStarted { .. } => {
                "the remote user needs `sh`, and a writable directory that allows programs to run"
            }
            _ => return crate::engine::errors::hint(error),
        };
        Some(hint.into())
    }
}
