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
        new_container::{NewContainer, Payload},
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
    context: Context<'a>,
    base: &'a NewContainer,
    arguments: &'a RunArguments,
    name: String,
    probe: Option<ProbeMount<'a>>,
    /// The engine is known to have removed it already.
    is_gone: bool,
}

impl<'a> Container<'a> {
    /// Makes and starts it, and describes it unless it has ended by then.
    pub fn start(
        context: Context<'a>,
        base: &'a NewContainer,
        arguments: &'a RunArguments,
        name: String,
        payload: &Payload,
    ) -> Result<(Self, Session, Option<EngineView>)> {
        let probe = payload.mount(context, base.engine, &arguments.image_words(), &name)?;
        let mut container = Self { context, base, arguments, name, probe, is_gone: false };
        // `run` saves the start of one client.
        let prefers_run =
            base.engine == Engine::Docker && !STREAM_OPTIONS.iter().any(|it| arguments.has(it));
        if !prefers_run && !arguments.needs_run() {
            container.create(payload)?;
            let session =
                Session::start(&mut container.command(["start", "--attach", &container.name]))?;
            let view = container.inspect(container.client()).ok();
            return Ok((container, session, view));
        }
        let mut session = container.make(Verb::Run, payload)?;
        let describe = |client: Client| container.inspect(client);
        let view = container.client().await_container(&mut session, TO_CREATE, describe)?;
        Ok((container, session, view))
    }

    /// Makes another like it, which is never started.
    pub fn create_twin(&self, payload: &Payload) -> Result<Self> {
        let name = format!("{}-unstarted", self.name);
        let mut twin = Self { name, probe: None, is_gone: false, ..*self };
        twin.create(payload)?;
        Ok(twin)
    }

    fn create(&mut self, payload: &Payload) -> Result<()> {
        let (client, mut session) = (self.client(), self.make(Verb::Create, payload)?);
        match client.lingering().finish("create the container", &mut session) {
            Err(refusal @ Error::Engine { .. }) => {
                self.is_gone = true;
                sight::check(self.context, client, &session)?;
                if ["No such image", "image not known"].iter().any(|it| session.has_said(it)) {
                    let image = client.redactor.name(&self.arguments.image);
                    return Err(Error::MissingImage { engine: client.engine.program(), image });
                }
                Err(refusal)
            }
            created => created.map(drop),
        }
    }

    fn make(&mut self, verb: Verb, payload: &Payload) -> Result<Session> {
        self.context.stage.journal.enter(Object::Container, self.base.engine, &self.name);
        let mut command =
            self.command([&verb.to_string(), "--rm", "--pull=never", "--label=sandaudit"]);
        command.arg(format!("--name={}", self.name));
        command.args(self.probe.as_ref().map(ProbeMount::run_option));
        command.args(self.arguments.options(verb));
        command.args(payload.words(&self.arguments.image, self.probe.as_ref()));
        Session::start(&mut command).inspect_err(|_| self.is_gone = true)
    }

    fn inspect(&self, client: Client) -> Result<EngineView> {
        let step = "describe the container";
        let json = client.ask(step, ["container", "inspect", &self.name])?;
        EngineView::parse(&json, self.arguments).map_err(|error| client.unexpected(step, &error))
    }

    /// If it ended before it could be described, a twin stands in.
    fn describe_if_missed(&self, outside: &mut Outside) -> Result<()> {
        if outside.engine.is_none() {
            let twin = self.create_twin(&Payload::Command(&[PROBE_INSIDE.into()]))?;
            outside.engine = Some(twin.inspect(self.client())?);
        }
        Ok(())
    }

    fn client(&self) -> Client<'a> {
        Client::new(self.base.engine, self.context.executor)
    }

    fn command<const N: usize>(&self, arguments: [&str; N]) -> Command {
        let mut command = executor::command(self.base.engine.program());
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
            outside.engine = self.inspect(self.client()).ok().or(outside.engine.take());
        }
        outside.look_at(probe);
        self.describe_if_missed(outside)?;
        self.base.probe_has_started(self.context, state);
        Ok(())
    }

    fn release(&self, _: &Session) -> Result<()> {
        self.probe.as_ref().map_or(Ok(()), ProbeMount::release)
    }

    /// Docker's client waits for `--rm`.
    fn succeeded(&mut self) {
        self.is_gone = self.base.engine == Engine::Docker;
    }

    fn diagnose(&mut self, why: &NoStart, session: &Session, state: &mut Launched) -> Result<bool> {
        let describe = |outside: &mut Outside| self.describe_if_missed(outside);
        self.base.diagnose(self.context, &self.name, why, session, state, describe)
    }
}

impl Drop for Container<'_> {
    fn drop(&mut self) {
        let objects = (!self.is_gone).then_some((Object::Container, &*self.name));
        self.client().remove_all(objects, self.context.stage, self.context.on_leftover);
    }
}
