//! What the back ends that have an engine make a new container have in common.

use std::{path::PathBuf, time::Duration};

use super::{
    client::Client,
    entrypoint,
    errors::EngineFault,
    probe_mount::{ProbeMount, ProbeVolume},
    selinux, sight,
};
use crate::{
    Engine, Error, Launched, Outside, Result,
    backend::{Change, Context, Entry, Lifetime, Location, NoStart, Start, Topology, UserCommand},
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
    pub skips_entrypoint: bool,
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

    /// The container for this start of the probe.
    pub fn for_probe<'a>(&'a self, start: &Start<'a>, state: &mut Launched) -> Creation<'a> {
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
        let (plan, bypass_entrypoint) = (start.argument(), state.bypass_entrypoint);
        let payload = Payload::Probe { plan, bypass_entrypoint };
        Creation { context, base: self, name: start.name(), payload }
    }

    pub fn for_command<'a>(&'a self, command: &UserCommand<'a>) -> Creation<'a> {
        let (name, words) = (format!("{}-0", command.run.folder_name()), command.words.to_vec());
        Creation { context: command.context, base: self, name, payload: Payload::Command(words) }
    }
}

/// One container that is to be made.
pub(crate) struct Creation<'a> {
    pub context: Context<'a>,
    pub base: &'a NewContainer,
    pub name: String,
    pub payload: Payload,
}

pub(crate) enum Payload {
    Probe { plan: String, bypass_entrypoint: bool },
    Command(Vec<String>),
}

impl<'a> Creation<'a> {
    pub fn client(&self) -> Client<'a> {
        Client::new(self.base.engine, self.context.executor)
    }

    /// Call it once the outside view has been taken.
    pub fn probe_has_started(&self, state: &mut Launched) {
        entrypoint::settle(self.context.history, Entrypoint::RunsCommand);
        sight::weigh_decoys(self.context, self.base.mounts.as_deref(), state);
    }

    /// Finds out whether the engine or the entrypoint kept the probe from starting.
    /// `describe` fills in the engine's view, or says why no such container can be made.
    pub fn diagnose(
        &self,
        failure: &NoStart,
        session: &Session,
        state: &mut Launched,
        describe: impl FnOnce(&mut Outside) -> Result<()>,
    ) -> Result<bool> {
        let (context, client) = (self.context, self.client());
        let output = session.remarks(client.redactor);
        match failure {
            NoStart::Hung => {
                let question = ["container", "inspect", "--format={{.State.Status}}", &self.name];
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
                let engine = client.engine.program();
                Err(Error::Engine { engine, step: "start the container", output })
            }
            _ => describe(&mut state.outside)
                .map(|()| entrypoint::bypass(context.history, failure, state)),
        }
    }

    /// Delivers the probe, if it is that. `image` is the words by which `create` finds the image.
    pub fn mount(&self, image: &[String]) -> Result<Option<ProbeMount<'a>>> {
        Ok(match self.payload {
            Payload::Command(_) => None,
            _ if self.context.history.with(|learnt| learnt.needs_volume) => {
                let volume = ProbeVolume::fill(self.context, self.client(), image, &self.name)?;
                Some(ProbeMount::Volume(volume.into()))
            }
            _ => Some(ProbeMount::Bind(self.context.stage)),
        })
    }

    /// What follows the options of `run`. `source` is the image or the service.
    pub fn words(&self, source: &str, probe: Option<&ProbeMount>) -> Vec<String> {
        let program = probe.map_or("", ProbeMount::program);
        match &self.payload {
            Payload::Probe { plan, bypass_entrypoint: true } => {
                vec![format!("--entrypoint={program}"), source.into(), plan.into()]
            }
            Payload::Probe { plan, .. } => vec![source.into(), program.into(), plan.into()],
            Payload::Command(words) => [&[source.to_owned()], &words[..]].concat(),
        }
    }
}
