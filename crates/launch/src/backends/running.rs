//! The `container` target: one that is running already, and is entered by `exec`.

mod copy;
mod passed;

use std::{
    path::Path,
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use sandaudit_model::Token;
use serde_json::json;

use super::options;
use crate::{
    Engine, EngineView, Error, Launched, Outside, Programs, Result, TargetKind,
    backend::{
        Backend, Context, Feature, Instance, Neighbours, NoStart, Piped, Ready, Start, Started,
        Topology, VersionQuery,
    },
    configuration::Configuration,
    engine::{
        client::Client,
        entrypoint::ENTERED_BY_EXEC,
        existing::{self, Existing},
    },
    process::{
        delivery::{self, Delivery},
        executor::{self, Executor},
        session::Session,
    },
};

#[derive(clap::Args)]
pub(super) struct Options {
    /// Which engine has the container, if both have one of that name
    #[arg(long, value_parser = existing::ENGINE_NAMES)]
    engine: Option<String>,
    /// Enter as this user [default: the container's]
    #[arg(long, short)]
    user: Option<String>,
    /// Enter in this working directory [default: the container's]
    #[arg(long, short, value_name = "DIRECTORY")]
    workdir: Option<String>,
    /// Enter with this variable. May be repeated
    #[arg(long, short, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// Audit a new container with the same image and settings. That needs no shell and no writable directory
    #[arg(long)]
    copy: bool,
    /// Also try whether it and this other running container can reach each other
    #[arg(long, value_name = "OTHER")]
    beside: Option<String>,
    operands: Vec<String>,
}

#[derive(Clone, Debug)]
struct Running {
    container: Existing,
    /// Those of `exec`.
    options: Vec<String>,
    /// The words that run a command in it, if that is not for the engine's `exec`.
    entrance: Option<Vec<String>>,
    beside: Option<Existing>,
    /// The probe could not be piped in, and the engine can pass it as a descriptor.
    passes_probe: Arc<AtomicBool>,
}

pub(super) fn parse(words: &[String]) -> Result<Arc<dyn Backend>> {
    let Options { engine, user, workdir, env, copy, beside, operands } =
        options::parse(TargetKind::Container, words)?;
    let Ok([name]) = <[String; 1]>::try_from(operands) else {
        return Err(Error::Usage("`container` needs the name of one running container".into()));
    };
    let container = Existing::named(name, engine.as_deref());
    if copy && beside.is_some() {
        return Err(Error::Usage(
            "--beside is for two running containers, so leave out --copy".into(),
        ));
    }
    if copy {
        return Ok(copy::of(container, copy::Overrides { user, workdir, env }));
    }
    let beside = beside.map(|name| Existing::named(name, engine.as_deref()));
    let given =
        [("--user", Vec::from_iter(user)), ("--workdir", Vec::from_iter(workdir)), ("--env", env)];
    let options = given
        .iter()
        .flat_map(|(name, values)| values.iter().map(move |value| format!("{name}={value}")));
    Ok(Arc::new(Running { beside, ..Running::new(container, options.collect()) }))
}

/// A container that another program enters. It needs no preparing.
pub(super) fn entered_by(
    engine: Engine,
    id: &str,
    entrance: Vec<String>,
    executor: Executor,
) -> Result<Arc<dyn Backend>> {
    let container = Existing::named(id.into(), Some(engine.program())).found(executor)?;
    Ok(Arc::new(Running { entrance: Some(entrance), ..Running::new(container, Vec::new()) }))
}

impl Running {
    fn new(container: Existing, options: Vec<String>) -> Self {
        Self { container, options, entrance: None, beside: None, passes_probe: Arc::default() }
    }
}

impl Backend for Running {
    fn topology(&self) -> Topology {
        self.container.topology()
    }

    fn supports(&self, feature: Feature) -> bool {
        feature == Feature::Lifecycle
    }

    fn prepare(&self, context: Context, _: Programs, _: &Token) -> Result<Option<Ready>> {
        if self.container.is_found() {
            return Ok(None);
        }
        let container = self.container.found(context.executor)?;
        let beside = self.beside.as_ref().map(|it| it.found(context.executor)).transpose()?;
        if beside.as_ref().is_some_and(|other| other.name == container.name) {
            return Err(Error::Usage("--beside names the audited container itself".into()));
        }
        Ok(Some(Ready::new(Self { container, beside, ..self.clone() })))
    }

    fn beside(&self) -> Option<Arc<dyn Backend>> {
        Some(Arc::new(Self::new(self.beside.clone()?, self.options.clone())))
    }

    fn start<'a>(&'a self, start: &Start<'a>, state: &mut Launched) -> Result<Started<'a>> {
        let Context { executor, stage, .. } = start.context;
        let (client, view) = self.container.view(executor)?;
        let probe = stage.probe_for(|| client.architecture())?;
        if self.passes_probe.load(Ordering::Relaxed) {
            [ENTERED_BY_EXEC, passed::NOTE].into_iter().for_each(|note| state.note(note));
            let id = &state.outside.engine.insert(view).id;
            return passed::start(start, &probe, &self.options, id);
        }
        let can_pass = self.entrance.is_none() && passed::is_possible(client.engine, &view);
        let plan = start.argument();
        let delivery = Delivery::of_probe(&start.plan.run, &probe, &plan);
        let words = self.entrance.clone().unwrap_or_else(|| {
            state.note(ENTERED_BY_EXEC);
            let exec = [client.engine.program(), "exec", "--interactive"].map(String::from);
            [&exec[..], &self.options, std::slice::from_ref(&view.id)].concat()
        });
        let mut command = executor::command(&words[0]);
        command.args(&words[1..]);
        state.outside.engine = Some(view);
        // Ending the client would not end what it started. The end of its input does.
        let session = Session::start(command.args(delivery.command()).stdin(Stdio::piped()))?;
        delivery.send(&session);
        let instance = Entered { fallback: can_pass.then_some(&self.passes_probe) };
        Ok(Started::running(session.with_grace(delivery::GRACE), instance))
    }

    fn neighbours(&self, context: Context) -> Result<Neighbours> {
        self.container.neighbours(context.executor)
    }

    fn configuration(
        &self,
        context: Context,
        seen: Option<&EngineView>,
    ) -> Result<Option<Configuration>> {
        let of = |flag| Vec::from_iter(self.options.iter().filter_map(|it| it.strip_prefix(flag)));
        let exec =
            json!({"user": of("--user="), "workingDir": of("--workdir="), "env": of("--env=")});
        self.container.configuration(context.executor, seen, &exec).map(Some)
    }

    fn remove_file(&self, context: Context, file: &Path, _: &Outside) -> bool {
        let Existing { engine, name, .. } = &self.container;
        let (file, options) = (file.to_string_lossy(), self.options.iter().map(String::as_str));
        let words = ["exec"].into_iter().chain(options).chain([name, "rm", "-f", "--", &file]);
        let client = engine.map(|engine| Client::new(engine, context.executor.for_clean_up()));
        client.is_some_and(|client| client.ask("remove a file", words).is_ok())
    }

    fn read_versions(&self, query: VersionQuery, outside: &mut Outside) -> Result<()> {
        self.container.read_versions(query.executor, outside)
    }

    fn hint(&self, error: &Error) -> Option<String> {
        let hint = match error {
            Error::NeverStarted { output, .. }
                if ["unable to find", "chdir"].iter().any(|it| output.contains(it)) =>
            {
                "check --user and --workdir"
            }
            Error::NeverStarted { .. } => {
                "a running container needs `sh`, and a writable directory that allows programs to run. Do not \
                 loosen it: `container NAME --copy` can audit the same configuration in a new container"
            }
            _ => return existing::hint(error),
        };
        Some(hint.into())
    }
}

/// A container that the probe is piped into.
struct Entered<'a> {
    /// Set this to have the next start pass it as a descriptor.
    fallback: Option<&'a AtomicBool>,
}

impl Instance for Entered<'_> {
    fn release(&self, session: &Session) -> Result<()> {
        Piped.release(session)
    }

    fn diagnose(&mut self, failure: &NoStart, _: &Session, _: &mut Launched) -> Result<bool> {
        let fallback = self.fallback.filter(|_| matches!(failure, NoStart::Exited { .. }));
        Ok(fallback.inspect(|flag| flag.store(true, Ordering::Relaxed)).is_some())
    }
}
