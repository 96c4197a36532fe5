//! One container, from `create` to `rm`.

use std::{process::Command, time::Duration};

use sandaudit_model::Token;

use crate::{
    Engine, EngineView, Error, Launched, Outside, ProcessView, Result,
    backend::{Context, Instance, NoStart},
    cleanup::journal::Object,
    engine::{
        arguments::{RunArguments, Verb},
        client::Client,
        new_container::{Creation, NewContainer, Payload},
        probe_mount::{PROBE_INSIDE, ProbeMount},
        sight,
    },
    process::{executor, session::Session},
};

/// With these, `run` would use the standard streams in another way than `create` and `start` do.
const STREAM_OPTIONS: [&str; 7] =
    ["--attach", "--interactive", "--pull", "--tty", "-a", "-i", "-t"];
/// About how long an engine takes to make a container.
const TO_CREATE: Duration = Duration::from_millis(40);

/// Removed when dropped, with its anonymous volumes.
pub(super) struct Container<'a> {
    creation: Creation<'a>,
    arguments: &'a RunArguments,
    probe: Option<ProbeMount<'a>>,
    /// The engine is known to have removed it already.
    is_gone: bool,
}

impl<'a> Container<'a> {
    /// Makes and starts it, and describes it unless it has ended by then.
    pub fn start(
        creation: Creation<'a>,
        arguments: &'a RunArguments,
    ) -> Result<(Self, Session, Option<EngineView>)> {
        let (probe, client) = (creation.mount(&arguments.image_words())?, creation.client());
        let mut container = Self { creation, arguments, probe, is_gone: false };
        // `run` saves the start of one client.
        let prefers_run =
            client.engine == Engine::Docker && !STREAM_OPTIONS.iter().any(|it| arguments.has(it));
        if !prefers_run && !arguments.needs_run() {
            container.create()?;
            let mut start = container.command(["start", "--attach", &container.creation.name]);
            let (session, view) = (Session::start(&mut start)?, container.inspect(client).ok());
            return Ok((container, session, view));
        }
        let mut session = container.make(Verb::Run)?;
        let describe = |client: Client| container.inspect(client);
        let view = client.await_container(&mut session, TO_CREATE, describe)?;
        Ok((container, session, view))
    }

    /// Makes one, describes it and removes it. Nothing runs.
    pub fn describe_unstarted(
        context: Context<'a>,
        base: &'a NewContainer,
        arguments: &'a RunArguments,
        name: String,
    ) -> Result<EngineView> {
        let payload = Payload::Command(vec![PROBE_INSIDE.into()]);
        let creation = Creation { context, base, name, payload };
        let mut container = Self { creation, arguments, probe: None, is_gone: false };
        container.create()?;
        container.inspect(container.creation.client())
    }

    /// Makes another like it, which is never started.
    pub fn create_twin(&self, words: Vec<String>) -> Result<Self> {
        let name = format!("{}-unstarted", self.creation.name);
        let creation = Creation { name, payload: Payload::Command(words), ..self.creation };
        let mut twin = Self { creation, arguments: self.arguments, probe: None, is_gone: false };
        twin.create()?;
        Ok(twin)
    }

    fn create(&mut self) -> Result<()> {
        let (client, mut session) = (self.creation.client(), self.make(Verb::Create)?);
        match client.lingering().finish("create the container", &mut session) {
            Err(refusal @ Error::Engine { .. }) => {
                self.is_gone = true;
                sight::check(self.creation.context, client, &session)?;
                if ["No such image", "image not known"].iter().any(|it| session.has_said(it)) {
                    let image = client.redactor.name(&self.arguments.image);
                    return Err(Error::MissingImage { engine: client.engine.program(), image });
                }
                Err(refusal)
            }
            created => created.map(drop),
        }
    }

    fn make(&mut self, verb: Verb) -> Result<Session> {
        let Creation { context, base, name, .. } = &self.creation;
        context.stage.journal.enter(Object::Container, base.engine, name);
        let mut command =
            self.command([&verb.to_string(), "--rm", "--pull=never", "--label=sandaudit"]);
        command.arg(format!("--name={name}"));
        command.args(self.probe.as_ref().map(ProbeMount::run_option));
        command.args(self.arguments.options(verb));
        command.args(self.creation.words(&self.arguments.image, self.probe.as_ref()));
        Session::start(&mut command).inspect_err(|_| self.is_gone = true)
    }

    fn inspect(&self, client: Client) -> Result<EngineView> {
        let step = "describe the container";
        let json = client.ask(step, ["container", "inspect", &self.creation.name])?;
        EngineView::parse(&json, self.arguments).map_err(|error| client.unexpected(step, &error))
    }

    /// If it ended before it could be described, a twin stands in.
    fn describe_if_missed(&self, outside: &mut Outside) -> Result<()> {
        if outside.engine.is_none() {
            let twin = self.create_twin(vec![PROBE_INSIDE.into()])?;
            outside.engine = Some(twin.inspect(self.creation.client())?);
        }
        Ok(())
    }

    fn command<const N: usize>(&self, arguments: [&str; N]) -> Command {
        let mut command = executor::command(self.creation.base.engine.program());
        command.args(arguments);
        command
    }
}

impl Instance for Container<'_> {
    fn look(&mut self, run: &Token, state: &mut Launched) -> Result<()> {
        let (outside, probe) = (&mut state.outside, ProcessView::of_probe(run));
        // Starting gives a container its process, addresses and ports, and under Podman its overlays.
        let is_described = |view: &EngineView| {
            view.process.is_some() || probe.is_some() && view.has_no_network && view.is_docker
        };
        if !outside.engine.as_ref().is_some_and(is_described) {
            outside.engine = self.inspect(self.creation.client()).ok().or(outside.engine.take());
        }
        outside.look_at(probe);
        self.describe_if_missed(outside)?;
        if let Some(view) = &mut outside.engine {
            self.creation.client().describe_networks(view)?;
        }
        self.creation.probe_has_started(state);
        Ok(())
    }

    fn release(&self, _: &Session) -> Result<()> {
        self.probe.as_ref().map_or(Ok(()), ProbeMount::release)
    }

    /// Docker's client waits for `--rm`.
    fn succeeded(&mut self) {
        self.is_gone = self.creation.base.engine == Engine::Docker;
    }

    fn diagnose(&mut self, why: &NoStart, session: &Session, state: &mut Launched) -> Result<bool> {
        let describe = |outside: &mut Outside| self.describe_if_missed(outside);
        self.creation.diagnose(why, session, state, describe)
    }
}

impl Drop for Container<'_> {
    fn drop(&mut self) {
        let objects = (!self.is_gone).then_some((Object::Container, &*self.creation.name));
        self.creation.client().remove_all(objects, self.creation.context);
    }
}
