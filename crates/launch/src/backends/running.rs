//! The `container` target: one that is running already, and is entered by `exec`.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
};

use sandaudit_model::{Namespace, Token};
use serde_json::json;

use super::options;
use crate::{
    Engine, EngineView, Error, Launched, Outside, Programs, Result, TargetKind,
    backend::{
        Backend, Context, Entry, Feature, Lifetime, Location, Neighbours, Piped, Ready, Start,
        Started, Topology, VersionQuery,
    },
    configuration::{Configuration, scrubbed},
    engine::{
        client::{self, Client},
        described::Described,
        entrypoint::ENTERED_BY_EXEC,
        errors, versions,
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
    #[arg(long, value_parser = ["docker", "podman"])]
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
    operands: Vec<String>,
}

#[derive(Clone, Debug)]
struct Running {
    /// Known once the container has been found, if not before.
    engine: Option<Engine>,
    /// Its id once it has been found, so that no later namesake takes its place.
    name: String,
    /// Those of `exec`.
    options: Vec<String>,
    mounts: Option<Vec<(PathBuf, PathBuf)>>,
    /// The words that run a command in it, if that is not for the engine's `exec`.
    entrance: Option<Vec<String>>,
}

pub(super) fn parse(words: &[String]) -> Result<Arc<dyn Backend>> {
    let Options { engine, user, workdir, env, operands } =
        options::parse(TargetKind::Container, words)?;
    let Ok([name]) = <[String; 1]>::try_from(operands) else {
        return Err(Error::Usage("`container` needs the name of one running container".into()));
    };
    let engine = ENGINES.into_iter().find(|it| engine.as_deref() == Some(it.program()));
    let given =
        [("--user", Vec::from_iter(user)), ("--workdir", Vec::from_iter(workdir)), ("--env", env)];
    let options = given
        .iter()
        .flat_map(|(name, values)| values.iter().map(move |value| format!("{name}={value}")));
    let options = options.collect();
    Ok(Arc::new(Running { engine, name, options, mounts: None, entrance: None }))
}

/// A container that another program enters. It needs no preparing.
pub(super) fn entered_by(
    engine: Engine,
    id: &str,
    entrance: Vec<String>,
    executor: Executor,
) -> Result<Arc<dyn Backend>> {
    let (engine, entrance) = (Some(engine), Some(entrance));
    let named = Running { engine, name: id.into(), options: Vec::new(), mounts: None, entrance };
    Ok(Arc::new(named.found(executor)?))
}

const ENGINES: [Engine; 2] = [Engine::Docker, Engine::Podman];

impl Backend for Running {
    fn topology(&self) -> Topology {
        Topology {
            location: Location::Here,
            entry: Entry::Engine,
            lifetime: Lifetime::InUse,
            mounts: self.mounts.clone().unwrap_or_default(),
            named_paths: Vec::new(),
        }
    }

    fn supports(&self, feature: Feature) -> bool {
        feature == Feature::Lifecycle
    }

    fn prepare(&self, context: Context, _: Programs, _: &Token) -> Result<Option<Ready>> {
        if self.mounts.is_some() {
            return Ok(None);
        }
        Ok(Some(Ready::new(self.found(context.executor)?)))
    }

    fn start<'a>(&'a self, start: &Start<'a>, state: &mut Launched) -> Result<Started<'a>> {
        let Context { executor, stage, .. } = start.context;
        let (engine, Described { mut view, .. }) = self.find(executor)?;
        Client::new(engine, executor).describe_networks(&mut view)?;
        let probe = stage.probe_for(|| Client::new(engine, executor).architecture())?;
        let plan = start.argument();
        let delivery = Delivery::of_probe(&start.plan.run, &probe, &plan);
        let words = self.entrance.clone().unwrap_or_else(|| {
            state.note(ENTERED_BY_EXEC);
            let exec = [engine.program(), "exec", "--interactive"].map(String::from);
            [&exec[..], &self.options, std::slice::from_ref(&view.id)].concat()
        });
        let mut command = executor::command(&words[0]);
        command.args(&words[1..]);
        state.outside.engine = Some(view);
        // Ending the client would not end what it started. The end of its input does.
        let session = Session::start(command.args(delivery.command()).stdin(Stdio::piped()))?;
        delivery.send(&session);
        Ok(Started::running(session.with_grace(delivery::GRACE), Piped))
    }

    /// Code that runs there already must learn of no container on another network.
    fn neighbours(&self, context: Context) -> Result<Neighbours> {
        let (engine, Described { view: own, .. }) = self.find(context.executor)?;
        Client::new(engine, context.executor).neighbours(|other| {
            let is_near = other.networks.iter().any(|name| own.networks.contains(name));
            other.id != own.id && (is_near || own.shares(Namespace::Network) != Some(false))
        })
    }

    fn configuration(
        &self,
        context: Context,
        seen: Option<&EngineView>,
    ) -> Result<Option<Configuration>> {
        let (engine, view) = match self.engine.zip(seen.cloned()) {
            Some(known) => known,
            None => self.find(context.executor).map(|(engine, found)| (engine, found.view))?,
        };
        let of = |flag| Vec::from_iter(self.options.iter().filter_map(|it| it.strip_prefix(flag)));
        let exec =
            json!({"user": of("--user="), "workingDir": of("--workdir="), "env": of("--env=")});
        let own = json!([scrubbed(&exec), view.inspected.program]);
        Client::new(engine, context.executor).configuration(&view, own).map(Some)
    }

    fn remove_file(&self, context: Context, file: &Path, _: &Outside) -> bool {
        let (file, options) = (file.to_string_lossy(), self.options.iter().map(String::as_str));
        let words =
            ["exec"].into_iter().chain(options).chain([&*self.name, "rm", "-f", "--", &file]);
        let client = self.engine.map(|engine| Client::new(engine, context.executor.for_clean_up()));
        client.is_some_and(|client| client.ask("remove a file", words).is_ok())
    }

    fn read_versions(&self, query: VersionQuery, outside: &mut Outside) -> Result<()> {
        let Some(engine) = self.engine else { return Ok(()) };
        let runtime = outside.engine.as_ref().and_then(|view| view.runtime.clone());
        versions::read(Client::new(engine, query.executor), runtime.as_deref(), None, outside)
    }

    fn hint(&self, error: &Error) -> Option<String> {
        let hint = match error {
            Error::TwoContainers(_) => "add `--engine docker` or `--engine podman`",
            Error::NotRunning { .. } => {
                "an audit never starts or unpauses it; `docker`, `podman` or `compose` audits a new one like it"
            }
            Error::NeverStarted { output, .. }
                if ["unable to find", "chdir"].iter().any(|it| output.contains(it)) =>
            {
                "check --user and --workdir"
            }
            Error::NeverStarted { .. } => {
                "a running container needs `sh`, and a writable directory that allows programs to run. Do not \
                 loosen it: `docker`, `podman` or `compose` can audit the same configuration"
            }
            _ => return errors::hint(error),
        };
        Some(hint.into())
    }
}

impl Running {
    fn found(&self, executor: Executor) -> Result<Self> {
        let (engine, Described { view, binds, .. }) = self.find(executor)?;
        Ok(Self { engine: Some(engine), name: view.id, mounts: Some(binds), ..self.clone() })
    }

    fn find(&self, executor: Executor) -> Result<(Engine, Described)> {
        let (mut found, mut answers) = (Vec::new(), Vec::new());
        for engine in ENGINES.into_iter().filter(|it| self.engine.is_none_or(|own| own == *it)) {
            let program = engine.program();
            match Client::new(engine, executor).describe(&self.name) {
                Ok(described) => found.push((engine, described)),
                Err(error) if client::is_absence(&error) => {
                    answers.push(format!("{program} has none"))
                }
                Err(error @ (Error::MissingProgram(_) | Error::Engine { .. })) => {
                    answers.push(error.to_string())
                }
                Err(error) => return Err(error),
            }
        }
        // Podman may be installed under Docker's name as well.
        found.reverse();
        found.dedup_by(|one, other| one.1.view.id == other.1.view.id);
        let name = executor.redactor.name(&self.name);
        match (found.pop(), found.is_empty()) {
            (None, _) => Err(Error::NoContainer { name, answers: answers.join("\n") }),
            (Some(_), false) => Err(Error::TwoContainers(name)),
            (Some((_, Described { status, .. })), _) if status != "running" => {
                Err(Error::NotRunning { name, status })
            }
            (Some(found), _) => Ok(found),
        }
    }
}
