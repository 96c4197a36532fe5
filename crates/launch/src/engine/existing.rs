//! A container that was running before the audit, in whichever engine has it.

use std::path::PathBuf;

use sandaudit_model::Namespace;
use serde_json::{Value, json};

use super::{
    client::{self, Client},
    described::Described,
    errors, versions,
};
use crate::{
    Engine, EngineView, Error, Outside, Result,
    backend::{Entry, Lifetime, Location, Neighbours, Topology},
    configuration::{Configuration, scrubbed},
    process::executor::Executor,
};

const ENGINES: [Engine; 2] = [Engine::Docker, Engine::Podman];
pub(crate) const ENGINE_NAMES: [&str; 2] = ["docker", "podman"];

#[derive(Clone, Debug)]
pub(crate) struct Existing {
    /// Known once the container has been found, if not before.
    pub engine: Option<Engine>,
    /// Its id once it has been found, so that no later namesake takes its place.
    pub name: String,
    mounts: Option<Vec<(PathBuf, PathBuf)>>,
}

impl Existing {
    pub fn named(name: String, engine: Option<&str>) -> Self {
        let engine = ENGINES.into_iter().find(|it| engine == Some(it.program()));
        Self { engine, name, mounts: None }
    }

    pub fn is_found(&self) -> bool {
        self.mounts.is_some()
    }

    pub fn found(&self, executor: Executor) -> Result<Self> {
        let (engine, Described { view, binds, .. }) = self.find(executor)?;
        Ok(Self { engine: Some(engine), name: view.id, mounts: Some(binds) })
    }

    pub fn topology(&self) -> Topology {
        Topology {
            location: Location::Here,
            entry: Entry::Engine,
            lifetime: Lifetime::InUse,
            mounts: self.mounts.clone().unwrap_or_default(),
            named_paths: Vec::new(),
        }
    }

    /// What its engine says of it now.
    pub fn view<'a>(&self, executor: Executor<'a>) -> Result<(Client<'a>, EngineView)> {
        let (engine, Described { mut view, .. }) = self.find(executor)?;
        let client = Client::new(engine, executor);
        client.describe_networks(&mut view)?;
        Ok((client, view))
    }

    /// Code that runs there already must learn of no container on another network.
    pub fn neighbours(&self, executor: Executor) -> Result<Neighbours> {
        let (engine, Described { view: own, .. }) = self.find(executor)?;
        Client::new(engine, executor).neighbours(|other| {
            let is_near = other.networks.iter().any(|name| own.networks.contains(name));
            other.id != own.id && (is_near || own.shares(Namespace::Network) != Some(false))
        })
    }

    /// Its image and settings, with `entry`, which says how the probe gets in.
    pub fn configuration(
        &self,
        executor: Executor,
        seen: Option<&EngineView>,
        entry: &Value,
    ) -> Result<Configuration> {
        let (engine, view) = match self.engine.zip(seen.cloned()) {
            Some(known) => known,
            None => self.find(executor).map(|(engine, found)| (engine, found.view))?,
        };
        let own = json!([scrubbed(entry), view.inspected.program]);
        Client::new(engine, executor).configuration(&view, own)
    }

    pub fn read_versions(&self, executor: Executor, outside: &mut Outside) -> Result<()> {
        let Some(engine) = self.engine else { return Ok(()) };
        let runtime = outside.engine.as_ref().and_then(|view| view.runtime.clone());
        versions::read(Client::new(engine, executor), runtime.as_deref(), None, outside)
    }

    pub fn find(&self, executor: Executor) -> Result<(Engine, Described)> {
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

pub(crate) fn hint(error: &Error) -> Option<String> {
    let hint = match error {
        Error::TwoContainers(_) => "add `--engine docker` or `--engine podman`",
        Error::NotRunning { .. } => {
            "an audit never starts or unpauses it; `docker`, `podman` or `compose` audits a new one like it"
        }
        _ => return errors::hint(error),
    };
    Some(hint.into())
}
