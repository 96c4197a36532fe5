//! One container of a service, from `compose run` to the removal of all that came with it.

use std::{
    path::PathBuf,
    sync::atomic::Ordering,
    time::{Duration, Instant},
};

use sandaudit_model::secrets::Redactor;

use super::{
    Compose, ComposeArguments,
    adjustments::{Adjustments, Names},
    project::{Definition, literal},
};
use crate::{
    Engine, EngineView, Error, Launch, Outside,
    client::{self, Client},
    engine::{PROBE_INSIDE, Payload},
    ledger::Thing,
    session::Session,
};

/// How long an interrupted audit waits for Compose to finish creating the container.
const CREATION: Duration = Duration::from_secs(10);

/// Removed when dropped. Drop its session first.
pub(crate) struct OneOff<'a> {
    compose: Compose<'a>,
    on_leftover: &'a dyn Fn(&str),
    name: String,
    own: Names,
    folders: Vec<PathBuf>,
    secrets: Redactor,
    publishes_ports: bool,
    has_entrypoint: bool,
    pub notes: Vec<String>,
}

impl<'a> OneOff<'a> {
    /// Creates nothing yet.
    pub fn prepare(
        launch: &Launch<'a>,
        arguments: &'a ComposeArguments,
        name: String,
        payload: Payload,
    ) -> Result<Self, Error> {
        let client = launch.client(Engine::Docker);
        let mut compose = Compose::find(client, arguments, launch.stage)?;
        let (project, definition) = compose.project()?;
        if !definition.models.is_empty() {
            return Err(Error::Usage(
                "Compose would pull this service's models: start it, and audit its `container`"
                    .into(),
            ));
        }
        let service = &arguments.service;
        let image = &definition.image.clone().unwrap_or(format!("{}-{service}", project.name));
        let image_has_entrypoint = has_entrypoint(client, &literal(image))?;
        let existing = &Names {
            networks: client.names(Thing::Network)?,
            volumes: client.names(Thing::Volume)?,
        };
        let probe = launch.stage.probe();
        let probe = matches!(payload, Payload::Probe { .. }).then_some(&*probe);
        let (project, definition, prefix) = (&project, &definition, &*name);
        let adjustments =
            Adjustments { project, service, definition, image, probe, existing, prefix };
        let (text, own) = adjustments.file();
        compose.add_file(&text)?;
        for (thing, name) in things(&name, &own) {
            launch.stage.ledger.enter(thing, Engine::Docker, name);
        }
        Ok(Self {
            notes: notes(definition, &adjustments.joined()),
            compose,
            on_leftover: launch.on_leftover,
            name,
            own,
            folders: definition.service(service).missing_folders(),
            secrets: definition.redactor(),
            publishes_ports: !definition.ports.is_empty(),
            has_entrypoint: definition
                .entrypoint
                .as_ref()
                .map_or(image_has_entrypoint, |it| !it.is_empty()),
        })
    }

    /// Returns when the container exists, or Compose has given up. To stop Compose sooner could
    /// leave a container that appears only after the clean-up.
    pub fn start(&self, payload: Payload) -> Result<Session, Error> {
        let (mut command, service) =
            (self.compose.command(), self.compose.arguments.service.as_str());
        command.args([
            "run",
            "--rm",
            "--no-deps",
            "-T",
            "--interactive=false",
            "--label=sandaudit=",
        ]);
        command.arg(format!("--name={}", self.name));
        match payload {
            Payload::Probe { plan, bypass_entrypoint: true } => {
                command.args([&format!("--entrypoint={PROBE_INSIDE}"), service, plan])
            }
            Payload::Probe { plan, .. } => command.args([service, PROBE_INSIDE, plan]),
            Payload::Command(words) => command.arg(service).args(words),
        };
        let mut session = Session::start(&mut command)?.hiding(self.secrets.clone());
        let (client, start) = (self.compose.client, Instant::now());
        let is_overdue = || {
            start.elapsed() > CREATION
                && (Instant::now() > client.deadline || client.cancel.load(Ordering::Relaxed))
        };
        loop {
            std::thread::sleep(Duration::from_millis(150));
            let is_absent =
                || client.for_clean_up().is_gone(Thing::Container, &self.name) == Some(true);
            if session.has_exited() || is_overdue() || !is_absent() {
                return Ok(session);
            }
        }
    }

    /// What is known before the container exists.
    pub fn describe(&self, outside: &mut Outside) {
        outside.engine =
            Some(EngineView { has_entrypoint: self.has_entrypoint, ..EngineView::default() });
        outside.has_throwaway_networks = !self.own.networks.is_empty();
        outside.has_throwaway_volumes = !self.own.volumes.is_empty();
    }

    /// The one-off container publishes no port, but the service would.
    pub fn inspect(&self) -> Result<EngineView, Error> {
        let view = self.compose.client.describe(&self.name)?.view;
        Ok(EngineView { publishes_ports: self.publishes_ports, ..view })
    }
}

impl Drop for OneOff<'_> {
    fn drop(&mut self) {
        let client = self.compose.client.for_clean_up();
        for (thing, name) in things(&self.name, &self.own) {
            if !client.remove(thing, name) {
                (self.on_leftover)(name);
            }
        }
        // One that has been written to stays.
        for folder in &self.folders {
            let _ = std::fs::remove_dir(folder);
        }
    }
}

fn things<'a>(container: &'a String, own: &'a Names) -> impl Iterator<Item = (Thing, &'a String)> {
    let networks = own.networks.iter().map(|name| (Thing::Network, name));
    let volumes = own.volumes.iter().map(|name| (Thing::Volume, name));
    [(Thing::Container, container)].into_iter().chain(networks).chain(volumes)
}

fn has_entrypoint(client: Client, image: &str) -> Result<bool, Error> {
    let step = "describe the image";
    match client.ask(step, ["image", "inspect", "--format={{json .Config}}", "--", image]) {
        Ok(json) => {
            #[derive(serde::Deserialize)]
            struct Config {
                #[serde(rename = "Entrypoint")]
                entrypoint: Option<Vec<serde::de::IgnoredAny>>,
            }
            let config: Option<Config> = client.read(step, &json)?;
            Ok(config.and_then(|it| it.entrypoint).is_some_and(|it| !it.is_empty()))
        }
        Err(error) if client::is_absence(&error) => Err(Error::MissingImage {
            engine: client.engine.program(),
            image: client.redactor.text(image),
        }),
        Err(error) => Err(error),
    }
}

fn notes(definition: &Definition, joined: &[String]) -> Vec<String> {
    let needed: Vec<&str> = definition.depends_on.keys().map(String::as_str).collect();
    let mut notes = Vec::new();
    if !joined.is_empty() {
        notes.push(format!(
            "Existing networks were joined as they are, even if the file has changed since: {}.",
            joined.join(", ")
        ));
    }
    if !needed.is_empty() {
        notes.push(format!("The audit started none of the services that this one depends on: {}. What could be reached through one that is not running is not in these results.", needed.join(", ")));
    }
    if !definition.post_start.is_empty() {
        notes.push("The probe did not wait for the service's `post_start` hooks.".into());
    }
    notes
}
