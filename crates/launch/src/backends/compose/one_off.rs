//! One container of a service, from `compose run` to the removal of all that came with it.

use std::time::Duration;

use sandaudit_model::{Token, secrets::Redactor};

use super::{
    adjustments::{Adjustments, Names},
    client::{Compose, ComposeArguments},
    made_dirs::MadeDirs,
    per_run::PerRun,
    project::{Definition, literal},
};
use crate::{
    Engine, EngineView, Error, Launched, MountKind, Outside, Result,
    backend::{Instance, NoStart},
    cleanup::journal::Object,
    engine::{client::Client, new_container::Creation, probe_mount::ProbeMount, sight},
    process::session::Session,
};

/// About how long Compose takes to get to the container.
const TO_CREATE: Duration = Duration::from_millis(150);

/// Removed when dropped. Drop its session first.
pub(super) struct OneOff<'a> {
    compose: Compose<'a>,
    creation: Creation<'a>,
    own: Names,
    _dirs: MadeDirs<'a>,
    secrets: Redactor,
    publishes_ports: bool,
    has_entrypoint: bool,
    shares_project: bool,
    is_own_project: bool,
    notes: Vec<String>,
    probe: Option<ProbeMount<'a>>,
}

impl<'a> OneOff<'a> {
    /// Creates nothing of the service's yet.
    pub fn prepare(
        creation: Creation<'a>,
        arguments: &'a ComposeArguments,
        per_run: Option<&PerRun>,
    ) -> Result<Self> {
        let (context, client) = (creation.context, creation.client());
        let mut compose = Compose::find(context, arguments)?;
        let (project, definition) = compose.project()?;
        if !definition.models.is_empty() {
            return Err(Error::Usage(
                "Compose would pull this service's models: start it, and audit its `container`"
                    .into(),
            ));
        }
        let service = &arguments.service;
        let image = &definition.image_name(&project, service);
        let has_entrypoint = definition.has_entrypoint(client, image)?;
        let dirs = MadeDirs::new(client);
        dirs.add(definition.service(service).missing_dirs(client)?);
        let existing = &Names {
            networks: client.names(Object::Network)?,
            volumes: client.names(Object::Volume)?,
        };
        let probe = creation.mount(&[literal(image)])?;
        let (project, definition, prefix) = (&project, &definition, &*creation.name);
        let adjustments = Adjustments {
            project,
            service,
            definition,
            image,
            probe: probe.as_ref(),
            existing,
            prefix,
            per_run,
        };
        let (text, own) = adjustments.file();
        compose.add_file(&text)?;
        for (object, name) in objects(prefix, &own) {
            context.stage.journal.enter(object, Engine::Docker, name);
        }
        let shares_project = adjustments.shares_project();
        let mut joined = adjustments.joined();
        // Such a one is `harden`'s own.
        joined.retain(|name| Token::find(name.as_bytes()).is_none());
        let running =
            if definition.depends_on.is_empty() { Vec::new() } else { project.running(client)? };
        Ok(Self {
            notes: notes(definition, &joined, &running),
            compose,
            creation,
            own,
            _dirs: dirs,
            secrets: definition.redactor(),
            publishes_ports: !definition.ports.is_empty(),
            has_entrypoint,
            shares_project,
            is_own_project: per_run.is_some(),
            probe,
        })
    }

    /// Returns when the container exists, or Compose has given up. To stop Compose sooner could
    /// leave a container that appears only after the clean-up.
    pub fn start(&self) -> Result<Session> {
        let (mut command, service) = (self.compose.command(), &self.compose.arguments.service);
        command.args(["run", "--rm", "--no-deps", "-T", "--interactive=false"]);
        command.arg("--label=sandaudit=");
        command.arg(format!("--name={}", self.creation.name));
        command.args(self.creation.words(service, self.probe.as_ref()));
        let mut session = Session::start(&mut command)?.hiding(self.secrets.clone());
        let question = ["container", "inspect", "--format={{.Id}}", &self.creation.name];
        let find = |client: Client| client.ask("find the container", question);
        self.compose.client.await_container(&mut session, TO_CREATE, find)?;
        Ok(session)
    }

    /// Adds what is known before the container exists.
    pub fn describe(&self, state: &mut Launched) {
        self.notes.iter().for_each(|note| state.note(note));
        let outside = &mut state.outside;
        outside.engine =
            Some(EngineView { has_entrypoint: self.has_entrypoint, ..EngineView::default() });
    }

    /// Adds what launches in one project share, and what they do not although real runs would.
    pub fn describe_sharing(&self, outside: &mut Outside) {
        outside.shares_project = self.shares_project;
        outside.has_throwaway_networks = !self.own.networks.is_empty();
        outside.has_throwaway_volumes = !self.own.volumes.is_empty();
    }
}

impl Instance for OneOff<'_> {
    fn look(&mut self, run: &Token, state: &mut Launched) -> Result<()> {
        let mut view = self.compose.client.describe(&self.creation.name)?.view;
        self.compose.client.describe_networks(&mut view)?;
        // No marker outlasts a volume that goes with this launch.
        for mount in view.mounts.iter_mut().filter(|_| self.is_own_project) {
            if self.own.volumes.iter().any(|name| mount.source.contains(name)) {
                mount.kind = MountKind::Private;
            }
        }
        // The one-off container publishes no port, but the service would.
        state.outside.engine = Some(EngineView { publishes_ports: self.publishes_ports, ..view });
        state.outside.look_at_probe(run);
        self.creation.probe_has_started(state);
        Ok(())
    }

    fn release(&self, _: &Session) -> Result<()> {
        self.probe.as_ref().map_or(Ok(()), ProbeMount::release)
    }

    fn diagnose(&mut self, why: &NoStart, session: &Session, state: &mut Launched) -> Result<bool> {
        // Compose complains so of a file in the stage if it has its own `/tmp`.
        let mut paths = self.compose.overrides.iter().map(|file| file.path().to_string_lossy());
        if paths.any(|path| session.has_said(&format!("{path}: no such file"))) {
            return Err(sight::unseen(self.creation.context.stage, "Compose"));
        }
        self.creation.diagnose(why, session, state, |_| Ok(()))
    }
}

impl Drop for OneOff<'_> {
    fn drop(&mut self) {
        let client = self.compose.client;
        client.remove_all(objects(&self.creation.name, &self.own), self.creation.context);
    }
}

fn objects<'a>(container: &'a str, own: &'a Names) -> impl Iterator<Item = (Object, &'a str)> {
    let networks = own.networks.iter().map(|name| (Object::Network, name.as_str()));
    let volumes = own.volumes.iter().map(|name| (Object::Volume, name.as_str()));
    [(Object::Container, container)].into_iter().chain(networks).chain(volumes)
}

fn notes(definition: &Definition, joined: &[String], running: &[String]) -> Vec<String> {
    let needed: Vec<&str> = definition
        .depends_on
        .keys()
        .filter(|name| !running.contains(name))
        .map(String::as_str)
        .collect();
    let mut notes = Vec::new();
    if !joined.is_empty() {
        notes.push(format!(
            "Existing networks were joined as they are, even if the file has changed since: {}.",
            joined.join(", ")
        ));
    }
    if !needed.is_empty() {
        notes.push(format!("These services that it depends on are not running, and the audit starts none: {}. What could be reached through them is not in these results.", needed.join(", ")));
    }
    if !definition.post_start.is_empty() {
        notes.push("The probe did not wait for the service's `post_start` hooks.".into());
    }
    let restarts = definition.restart.as_ref().is_some_and(|policy| policy != "no");
    let lost = [("restart", restarts), ("tty", definition.tty)];
    let lost: Vec<&str> = lost.iter().filter(|it| it.1).map(|it| it.0).collect();
    if !lost.is_empty() {
        notes.push(format!(
            "These settings were left out: {}. The audit's container runs once, without a \
             terminal, and is then removed.",
            lost.join(", ")
        ));
    }
    notes
}
