//! One container, from `create` to `rm`.

use std::{process::Command, time::Duration};

use crate::{
    Engine, EngineView, Error, Launch,
    arguments::RunArguments,
    client::{self, Client},
    ledger::Thing,
    session::Session,
};

/// Where the probe is mounted. The engine makes the mount point, even under a read-only root.
pub(crate) const PROBE_INSIDE: &str = "/.sandaudit-probe";
/// With these, `run` would use the standard streams in another way than `create` and `start` do.
const STREAM_OPTIONS: [&str; 7] =
    ["--attach", "--interactive", "--pull", "--tty", "-a", "-i", "-t"];
/// About how long an engine takes to make a container.
const TO_CREATE: Duration = Duration::from_millis(40);

/// What a new container runs.
#[derive(Clone, Copy)]
pub(crate) enum Payload<'a> {
    Probe { plan: &'a str, bypass_entrypoint: bool },
    Command(&'a [String]),
}

/// Removed when dropped, with its anonymous volumes.
pub(crate) struct Container<'a> {
    engine: Engine,
    arguments: &'a RunArguments,
    launch: &'a Launch<'a>,
    name: String,
    /// The engine is known to have removed it already.
    pub is_gone: bool,
}

impl<'a> Container<'a> {
    /// Makes and starts it, and describes it unless it has ended by then.
    pub fn start(
        launch: &'a Launch,
        (engine, arguments): (Engine, &'a RunArguments),
        name: String,
        payload: Payload,
    ) -> Result<(Self, Session, Option<EngineView>), Error> {
        // `run` saves the start of one client.
        if engine != Engine::Docker || STREAM_OPTIONS.iter().any(|it| arguments.has(it)) {
            let container = Self::create(launch, (engine, arguments), name, payload)?;
            let session = Session::start(&mut container.start_command())?;
            let view = container.inspect().ok();
            return Ok((container, session, view));
        }
        let (mut container, mut command) =
            Self::prepare("run", launch, (engine, arguments), name, payload);
        let mut session = Session::start(&mut command).inspect_err(|_| container.is_gone = true)?;
        // As in `create`, the client must not be stopped before the container exists.
        loop {
            std::thread::sleep(TO_CREATE);
            let has_exited = session.has_exited();
            match container.inspect_by(launch.client(engine).deaf()) {
                Err(error) if client::is_absence(&error) && !has_exited => {}
                view => return Ok((container, session, view.ok())),
            }
        }
    }

    pub fn create(
        launch: &'a Launch,
        (engine, arguments): (Engine, &'a RunArguments),
        name: String,
        payload: Payload,
    ) -> Result<Self, Error> {
        let (mut container, mut command) =
            Self::prepare("create", launch, (engine, arguments), name, payload);
        // Stopping the client now could leave a container that appears only after the clean-up.
        let created = launch.client(engine).deaf().output("create the container", &mut command);
        let Err(error) = created else { return Ok(container) };
        container.is_gone = !matches!(error, Error::Hung { .. });
        let is_missing = |output: &str| {
            ["No such image", "image not known"].iter().any(|it| output.contains(it))
        };
        Err(match error {
            Error::Engine { engine, output, .. } if is_missing(&output) => {
                Error::MissingImage { engine, image: launch.redactor.text(&arguments.image) }
            }
            other => other,
        })
    }

    fn prepare(
        verb: &str,
        launch: &'a Launch,
        (engine, arguments): (Engine, &'a RunArguments),
        name: String,
        payload: Payload,
    ) -> (Self, Command) {
        launch.stage.ledger.enter(Thing::Container, engine, &name);
        let container = Self { engine, arguments, launch, name, is_gone: false };
        let probe = launch.stage.probe();
        let mut command = container.command([verb, "--rm", "--pull=never", "--label=sandaudit"]);
        command.arg(format!("--name={}", container.name));
        if let Payload::Probe { .. } = payload {
            command.arg(format!(
                "--mount=type=bind,source={},target={PROBE_INSIDE},readonly",
                probe.display()
            ));
        }
        command.args(arguments.options());
        match payload {
            Payload::Probe { plan, bypass_entrypoint: true } => {
                command.args([&format!("--entrypoint={PROBE_INSIDE}"), &arguments.image, plan])
            }
            Payload::Probe { plan, .. } => command.args([&arguments.image, PROBE_INSIDE, plan]),
            Payload::Command(words) => command.arg(&arguments.image).args(words),
        };
        (container, command)
    }

    pub fn inspect(&self) -> Result<EngineView, Error> {
        self.inspect_by(self.launch.client(self.engine))
    }

    fn inspect_by(&self, client: Client) -> Result<EngineView, Error> {
        let step = "describe the container";
        let json = client.ask(step, ["container", "inspect", &self.name])?;
        EngineView::parse(&json, self.arguments).map_err(|error| client.unexpected(step, &error))
    }

    pub fn start_command(&self) -> Command {
        self.command(["start", "--attach", &self.name])
    }

    fn command<const N: usize>(&self, arguments: [&str; N]) -> Command {
        let mut command = client::command(self.engine.program());
        command.args(arguments);
        command
    }
}

impl Drop for Container<'_> {
    fn drop(&mut self) {
        let client = self.launch.client(self.engine).for_clean_up();
        if !self.is_gone && !client.remove(Thing::Container, &self.name) {
            (self.launch.on_leftover)(&self.name);
        }
    }
}
