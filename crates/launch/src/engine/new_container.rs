//! What the back ends that have an engine make a new container have in common.

use std::{path::PathBuf, time::Duration};

use super::{
    client::Client, entrypoint, errors::EngineFault, probe_mount::ProbeMount, selinux, sight,
};
use crate::{
    Engine, Error, Launched, Outside, Result,
    backend::{Change, Context, Entry, Lifetime, Location, NoStart, Start, Topology},
    history::Entrypoint,
    process::session::Session,
};

/// How long an engine may take to say what became of a container, once the time is up.
const LAST_QUESTION: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub(crate) struct NewContainer {
    pub engine: Engine,
    /// Known once it has been prepared.
    mounts: Option<Vec<(PathBuf, PathBuf)>>,
    skips_entrypoint: bool,
}

impl NewContainer {
    pub fn new(engine: Engine) -> Self {
        Self { engine, mounts: None, skips_entrypoint: false }
    }

    pub fn topology(&self) -> Topology {
        Topology {
            location: if self.is_prepared() { Location::Here } else { Location::Unknown },
            entry: Entry::Engine,
            lifetime: Lifetime::Disposable,
            mounts: self.mounts.clone().unwrap_or_default(),
            named_paths: Vec::new(),
        }
    }

    pub fn is_prepared(&self) -> bool {
        self.mounts.is_some()
    }

    /// `binds` are as the user wrote them. `has_entrypoint` is called unless an earlier launch knows.
    pub fn prepared(
        &self,
        context: Context,
        binds: Vec<(PathBuf, PathBuf)>,
        has_entrypoint: impl FnOnce() -> Result<bool>,
    ) -> Result<Self> {
        // This machine's symbolic links say nothing of another's.
        let as_written =
            if context.history.has_remote_engine() { binds.clone() } else { Vec::new() };
        let mounts = Some([context.executor.resolve_binds(binds)?, as_written].concat());
        entrypoint::survey(context.history, self.skips_entrypoint, has_entrypoint)?;
        Ok(Self { mounts, ..*self })
    }

    pub fn changed(&self, change: Change) -> Option<Self> {
        matches!(change, Change::SkipEntrypoint)
            .then(|| Self { skips_entrypoint: true, ..self.clone() })
    }

    /// What the container of this start is to run.
    pub fn begin(&self, start: &Start, state: &mut Launched) -> Payload<'static> {
        let context = start.context;
        if let Some(note) = entrypoint::standing_bypass(context.history, self.skips_entrypoint) {
            state.note(note);
            state.bypass_entrypoint = true;
        }
        // A label changes the probe's ctime, so it comes before the plan notes that. An engine
        // labels its own volumes.
        if !selinux::share_with_containers(&context.stage.probe()) {
            context.history.with(|learnt| learnt.needs_volume = true);
        }
        Payload::Probe { plan: start.argument(), bypass_entrypoint: state.bypass_entrypoint }
    }

    /// Call it once the outside view has been taken.
    pub fn probe_has_started(&self, context: Context, state: &mut Launched) {
        entrypoint::settle(context.history, Entrypoint::RunsCommand);
        sight::weigh_decoys(context, self.mounts.as_deref(), state);
    }

    /// Finds out whether the engine or the entrypoint kept the probe from starting in the container
    /// `name`. `describe` fills in the engine's view, or says why no such container can be made.
    pub fn diagnose(
        &self,
        context: Context,
        name: &str,
        failure: &NoStart,
        session: &Session,
        state: &mut Launched,
        describe: impl FnOnce(&mut Outside) -> Result<()>,
    ) -> Result<bool> {
        let client = Client::new(self.engine, context.executor);
        let output = session.remarks(client.redactor);
        match failure {
            NoStart::Hung => {
                let question = ["container", "inspect", "--format={{.State.Status}}", name];
                let status =
                    client.deaf_for(LAST_QUESTION).lines("describe the container", &question);
                if !status.is_ok_and(|lines| lines == ["running"]) {
                    return Err(client.timed_out("start the container", session));
                }
                match entrypoint::ran(state) {
                    true => {
                        Err(EngineFault::EntrypointHung { after: client.timeout, output }.into())
                    }
                    false => Ok(false),
                }
            }
            NoStart::Exited { code, .. }
                if *code == Some(125) || session.has_said("Error response from daemon") =>
            {
                sight::check(context, client, session)?;
                describe(&mut state.outside)?;
                Err(Error::Engine {
                    engine: self.engine.program(),
                    step: "start the container",
                    output,
                })
            }
            _ => describe(&mut state.outside)
                .map(|()| entrypoint::bypass(context.history, failure, state)),
        }
    }
}

/// What a new container runs.
pub(crate) enum Payload<'a> {
    Probe { plan: String, bypass_entrypoint: bool },
    Command(&'a [String]),
}

impl Payload<'_> {
    /// Delivers the probe, if it is that. `image` is the words by which `create` finds the image.
    pub fn mount<'a>(
        &self,
        context: Context<'a>,
        engine: Engine,
        image: &[String],
        container: &str,
    ) -> Result<Option<ProbeMount<'a>>> {
        matches!(self, Self::Probe { .. })
            .then(|| ProbeMount::new(context, engine, image, container))
            .transpose()
    }

    /// What follows the options of `run`. `source` is the image or the service.
    pub fn words(&self, source: &str, probe: Option<&ProbeMount>) -> Vec<String> {
        let program = probe.map_or("", ProbeMount::program);
        match self {
            Self::Probe { plan, bypass_entrypoint: true } => {
                vec![format!("--entrypoint={program}"), source.into(), plan.into()]
            }
            Self::Probe { plan, .. } => vec![source.into(), program.into(), plan.into()],
            Self::Command(words) => [&[source.to_owned()], *words].concat(),
        }
    }
}
