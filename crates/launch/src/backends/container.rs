//! The `docker`, `podman` and `gvisor` targets: a new container from the arguments of `run`.

mod instance;
mod run_line;

use std::{os::unix::fs::FileTypeExt, sync::Arc};

pub use run_line::{RunLine, RunOption};
use sandaudit_model::{
    Token,
    secrets::{HIDDEN, Purpose, Redactor, Syntax},
};
use serde_json::json;

use self::instance::Container;
use crate::{
    CommandOutcome, Engine, EngineView, Error, Launch, Launched, Outside, Programs, Result, Target,
    backend::{
        Backend, Change, Context, Feature, Neighbours, Ready, Start, Started, Topology,
        UserCommand, VersionQuery,
    },
    configuration::{Configuration, scrubbed},
    engine::{
        arguments::RunArguments, client::Client, errors, new_container::NewContainer, versions,
    },
    process::session::Session,
};

#[derive(Clone, Debug)]
struct Run {
    base: NewContainer,
    arguments: RunArguments,
    /// The runtime that the target's name stands for.
    runtime: Option<&'static str>,
    /// An option names a pipe, which only the first launch can read.
    reads_pipe: bool,
    /// For a container that is made only to be described. Known once it has been prepared.
    spare_name: String,
}

pub(super) fn parse(
    engine: Engine,
    runtime: Option<&'static str>,
    words: &[String],
) -> Result<Arc<dyn Backend>> {
    let arguments = runtime.into_iter().fold(RunArguments::parse(words)?, RunArguments::or_runtime);
    Ok(Arc::new(Run {
        base: NewContainer::new(engine),
        arguments,
        runtime,
        reads_pipe: false,
        spare_name: String::new(),
    }))
}

impl Backend for Run {
    fn topology(&self) -> Topology {
        match self.base.topology() {
            topology if self.base.is_prepared() => topology,
            topology => Topology { mounts: self.arguments.binds(), ..topology },
        }
    }

    fn supports(&self, _: Feature) -> bool {
        true
    }

    fn prepare(&self, context: Context, _: Programs, run: &Token) -> Result<Option<Ready>> {
        if self.base.is_prepared() {
            return Ok(None);
        }
        let (client, arguments) =
            (Client::new(self.base.engine, context.executor), &self.arguments);
        let mut reads_pipe = false;
        for file in arguments.files() {
            reads_pipe |=
                client.metadata(file.as_ref())?.is_some_and(|it| it.file_type().is_fifo());
        }
        let base = self.base.prepared(context, arguments.binds(), || {
            client.may_have_entrypoint(arguments, context.history)
        })?;
        let warnings = Vec::from_iter(arguments.unset_variables());
        let spare_name = format!("{}-unstarted", run.folder_name());
        Ok(Some(Ready {
            warnings,
            ..Ready::new(Self { base, reads_pipe, spare_name, ..self.clone() })
        }))
    }

    fn changed(&self, change: Change) -> Option<Arc<dyn Backend>> {
        Some(Arc::new(Self { base: self.base.changed(change)?, ..self.clone() }))
    }

    fn start<'a>(&'a self, start: &Start<'a>, state: &mut Launched) -> Result<Started<'a>> {
        // The pipe would seem empty now.
        if self.reads_pipe
            && start.context.history.with(|it| std::mem::replace(&mut it.has_drained_pipe, true))
        {
            return Err(Error::Usage(
                "this audit takes several launches, and a pipe can be read only once: give --env-file or --label-file a regular file".into(),
            ));
        }
        self.arguments.notes().into_iter().for_each(|note| state.note(note));
        let creation = self.base.for_probe(start, state);
        let (container, session, view) = Container::start(creation, &self.arguments)?;
        state.outside.engine =
            view.or(state.outside.engine.take().map(crate::EngineView::unstarted));
        Ok(Started::running(session, container))
    }

    fn run_command(&self, command: UserCommand) -> Result<Option<CommandOutcome>> {
        let creation = self.base.for_command(&command);
        let (container, session, _) = Container::start(creation, &self.arguments)?;
        let outcome =
            CommandOutcome::of(session, command.context.executor, |status, _| Ok(status))?;
        // `run` exits so if it could not make the container. Then this says why.
        if outcome.status == 125 {
            container.create_twin(command.words.to_vec())?;
        }
        Ok(Some(outcome))
    }

    fn neighbours(&self, context: Context) -> Result<Neighbours> {
        Client::new(self.base.engine, context.executor).neighbours(|_| true)
    }

    fn configuration(
        &self,
        context: Context,
        seen: Option<&EngineView>,
    ) -> Result<Option<Configuration>> {
        let view = match seen {
            Some(view) => view.clone(),
            None => Container::describe_unstarted(
                context,
                &self.base,
                &self.arguments,
                self.spare_name.clone(),
            )?,
        };
        let program =
            self.arguments.value(&["--entrypoint"]).and_then(|it| it.split_whitespace().next());
        let own = json!([scrubbed(&json!({"name": program})), self.base.skips_entrypoint]);
        Client::new(self.base.engine, context.executor).configuration(&view, own).map(Some)
    }

    /// Docker takes long to answer, and can do so while the container starts.
    fn ask_versions(&self) -> Option<Session> {
        (self.base.engine == Engine::Docker).then(|| versions::ask(Engine::Docker, None).ok())?
    }

    fn read_versions(&self, query: VersionQuery, outside: &mut Outside) -> Result<()> {
        let runtime = self.arguments.value(&["--runtime"]);
        versions::read(Client::new(self.base.engine, query.executor), runtime, query.asked, outside)
    }

    fn shown_arguments(&self, words: &[String], redactor: &Redactor) -> Vec<String> {
        let end = words.len() - self.arguments.command.len();
        let mut shown = redactor.arguments(&words[..end], Syntax::Run, Purpose::Report);
        shown.extend((end < words.len()).then(|| HIDDEN.to_owned()));
        shown
    }

    fn hint(&self, error: &Error) -> Option<String> {
        errors::hint_for_new_container(error).or_else(|| match error {
            Error::Engine { output, .. }
                if self.runtime.is_some() && output.contains("untime") && !output.contains("start failed") =>
            {
                Some("install gVisor and run `runsc install`, or name its runtime with `--runtime NAME`".into())
            }
            // That is how Go ends when it cannot start a thread.
            Error::Died { status, .. }
                if status == "exit status 2" && self.arguments.value(&["--pids-limit"]).is_some() =>
            {
                Some("under gVisor, raise --pids-limit: its own threads count, and can be more than 40".into())
            }
            _ => None,
        })
    }
}

impl Target {
    /// `None` unless the target is a new container.
    pub fn run_line(&self) -> Option<RunLine> {
        self.backend_as::<Run>().map(|run| RunLine::new(run.base.engine, &run.arguments))
    }

    /// The words after the image of a new container, secrets included.
    #[doc(hidden)]
    pub fn command_after_image(&self) -> &[String] {
        self.backend_as::<Run>().map_or(&[], |run| &run.arguments.command)
    }

    /// Whether Docker's or Podman's `run` has an option of this name.
    #[doc(hidden)]
    pub fn is_run_option(name: &str) -> bool {
        crate::engine::arguments::is_known(name)
    }
}

impl Launch<'_> {
    /// The target's arguments, with the engine that really answers: `docker` may be Podman's shim,
    /// or a client of its socket.
    #[doc(hidden)]
    pub fn run_line(&self) -> Result<Option<RunLine>> {
        let Some(mut line) = self.target.run_line() else { return Ok(None) };
        if line.engine == Engine::Docker {
            let client = Client::new(line.engine, self.context().executor);
            if client
                .lines("print its version", &["version"])?
                .iter()
                .any(|line| line.contains("Podman Engine"))
            {
                line.engine = Engine::Podman;
            }
        }
        Ok(Some(line))
    }
}
