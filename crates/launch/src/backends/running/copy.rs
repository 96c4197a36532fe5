//! `container --copy`: a new container with a running one's image and settings, and the probe in
//! place of its job. What the engine made is held against the original before it is started.

mod description;
mod docker;
mod podman;

use std::sync::Arc;

use sandaudit_model::Token;
use serde_json::json;

pub(super) use self::description::Overrides;
use self::description::{Description, Order, Unlike};
use crate::{
    Engine, EngineView, Error, Launched, MountKind, Outside, Programs, Result,
    backend::{
        Backend, Context, Feature, Instance, Neighbours, NoStart, Ready, Start, Started, Topology,
        VersionQuery,
    },
    cleanup::journal::Object,
    configuration::Configuration,
    engine::{
        client::{self, Client},
        existing::{self, Existing},
        new_container::{Creation, NewContainer, Payload},
        probe_mount::ProbeMount,
    },
    process::{executor, session::Session},
};

const NOTE: &str = "A copy was audited: a new container with the running one's image, settings, \
    networks and shared mounts. It has none of its names, labels, addresses or published ports, \
    and its entrypoint did not run.";

#[derive(Clone, Debug)]
struct Copied {
    original: Existing,
    overrides: Overrides,
    /// Its engine is known once it has been prepared.
    base: NewContainer,
}

pub(super) fn of(original: Existing, overrides: Overrides) -> Arc<dyn Backend> {
    Arc::new(Copied { original, overrides, base: NewContainer::new(Engine::Docker) })
}

impl Backend for Copied {
    fn topology(&self) -> Topology {
        self.base.topology()
    }

    fn supports(&self, _: Feature) -> bool {
        true
    }

    fn prepare(&self, context: Context, _: Programs, _: &Token) -> Result<Option<Ready>> {
        if self.base.is_prepared() {
            return Ok(None);
        }
        let (engine, described) = self.original.find(context.executor)?;
        let original = Existing::named(described.view.id, Some(engine.program()));
        let base = NewContainer::new(engine).prepared(context, described.binds, || Ok(false))?;
        Ok(Some(Ready::new(Self { original, base, ..self.clone() })))
    }

    fn start<'a>(&'a self, start: &Start<'a>, state: &mut Launched) -> Result<Started<'a>> {
        let (client, view) = self.original.view(start.context.executor)?;
        let original = Description::read(client, &view.id)?;
        let creation = self.base.for_probe(start, state);
        let Payload::Probe { plan, .. } = &creation.payload else {
            unreachable!("it is for_probe")
        };
        let plan = plan.clone();
        if client.engine == Engine::Docker && !view.is_docker {
            return Err(Unlike::Because("Podman runs it, and was asked as `docker`").into());
        }
        let probe = creation.mount(&[original.image()?.into()])?.expect("it is for_probe");
        // What `describe` says of the copy replaces this, unless the copy ends first.
        let view = EngineView { has_entrypoint: false, ..view.unstarted() };
        (state.outside.engine, state.outside.is_copy) = (Some(view.clone()), true);
        state.note(NOTE);

        start.context.stage.journal.enter(Object::Container, client.engine, &creation.name);
        let copy = Instantiated { creation, original: view, probe };
        let order = Order {
            creation: &copy.creation,
            original: &original,
            overrides: &self.overrides,
            probe: &copy.probe,
            plan: &plan,
        };
        match client.engine {
            Engine::Docker => docker::create(order)?,
            Engine::Podman => podman::create(order)?,
        }
        let mut command = executor::command(client.engine.program());
        let session = Session::start(command.args(["start", "--attach", &copy.creation.name]))?;
        Ok(Started::running(session.hiding(original.secrets()), copy))
    }

    fn neighbours(&self, context: Context) -> Result<Neighbours> {
        self.original.neighbours(context.executor)
    }

    /// The original's, since the copy has the probe's mount and program.
    fn configuration(
        &self,
        context: Context,
        _: Option<&EngineView>,
    ) -> Result<Option<Configuration>> {
        let Overrides { user, workdir, env } = &self.overrides;
        let entry = json!({"user": Vec::from_iter(user), "workingDir": Vec::from_iter(workdir), "env": env});
        self.original.configuration(context.executor, None, &entry).map(Some)
    }

    fn read_versions(&self, query: VersionQuery, outside: &mut Outside) -> Result<()> {
        self.original.read_versions(query.executor, outside)
    }

    fn hint(&self, error: &Error) -> Option<String> {
        match error {
            Error::Engine { output, .. } if output.contains("unable to find") => {
                Some("check --user: the copy has only the users of the image".into())
            }
            _ => existing::hint(error),
        }
    }
}

/// Removed when dropped, with its anonymous volumes.
struct Instantiated<'a> {
    creation: Creation<'a>,
    original: EngineView,
    probe: ProbeMount<'a>,
}

impl Instantiated<'_> {
    /// The copy's own view, with what is true only of the original.
    fn describe(&self, client: Client) -> Result<EngineView> {
        let (original, mut view) = (&self.original, client.describe(&self.creation.name)?.view);
        client.describe_networks(&mut view)?;
        // The original's anonymous volume may have been lent to another container.
        for shared in original.mounts.iter().filter(|mount| mount.kind == MountKind::Shared) {
            let same = view.mounts.iter_mut().filter(|it| it.destination == shared.destination);
            same.for_each(|mount| mount.kind = MountKind::Shared);
        }
        Ok(EngineView {
            publishes_ports: original.publishes_ports,
            image: original.image.clone(),
            has_entrypoint: false,
            ..view
        })
    }
}

impl Instance for Instantiated<'_> {
    fn look(&mut self, run: &Token, state: &mut Launched) -> Result<()> {
        match self.describe(self.creation.client()) {
            // A seccomp filter has killed it, and it will be started again.
            Err(error) if client::is_absence(&error) => {}
            view => state.outside.engine = Some(view?),
        }
        state.outside.look_at_probe(run);
        self.creation.probe_has_started(state);
        Ok(())
    }

    fn release(&self, _: &Session) -> Result<()> {
        self.probe.release()
    }

    fn diagnose(&mut self, why: &NoStart, session: &Session, state: &mut Launched) -> Result<bool> {
        self.creation.diagnose(why, session, state, |_| Ok(()))
    }
}

impl Drop for Instantiated<'_> {
    fn drop(&mut self) {
        let objects = [(Object::Container, &*self.creation.name)];
        self.creation.client().remove_all(objects, self.creation.context);
    }
}
