//! The `compose` target: a one-off container of a service, made by the real Compose.

mod adjustments;
mod client;
mod configuration;
mod made_dirs;
mod one_off;
mod per_run;
mod project;
mod unread;

use std::sync::Arc;

pub use project::ServiceView;
use sandaudit_model::Token;

use self::{
    client::{Compose, ComposeArguments},
    one_off::OneOff,
    per_run::PerRun,
    project::UNSET,
};
use super::options;
use crate::{
    CommandOutcome, Engine, EngineView, Error, Launch, Launched, Outside, Programs, Result,
    TargetKind,
    backend::{
        Backend, Change, Context, Feature, Neighbours, Ready, Start, Started, Topology,
        UserCommand, VersionQuery,
    },
    configuration::Configuration,
    engine::{client::Client, errors, new_container::NewContainer, versions},
};

#[derive(clap::Args)]
pub(super) struct Options {
    /// A further Compose file. May be repeated
    #[arg(long, short, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    file: Vec<String>,
    /// A file of variables for Compose. May be repeated
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    env_file: Vec<String>,
    /// A profile to enable. May be repeated
    #[arg(long)]
    profile: Vec<String>,
    /// The project's name
    #[arg(long, short, value_name = "NAME")]
    project_name: Vec<String>,
    /// The directory that relative paths start from
    #[arg(long, value_name = "DIRECTORY", value_hint = clap::ValueHint::DirPath)]
    project_directory: Vec<String>,
    /// For --lifecycle: each run has a project of its own, as under Inspect AI and Harbor
    #[arg(long)]
    project_per_run: bool,
    operands: Vec<String>,
}

#[derive(Clone, Debug)]
struct Service {
    base: NewContainer,
    arguments: ComposeArguments,
    /// Filled in once it has been prepared.
    per_run: Option<PerRun>,
}

pub(super) fn parse(words: &[String]) -> Result<Arc<dyn Backend>> {
    let given: Options = options::parse(TargetKind::Compose, words)?;
    let Ok([file, service]) = <[String; 2]>::try_from(given.operands) else {
        return Err(Error::Usage(
            "`compose` needs a file and then a service; further files go after -f".into(),
        ));
    };
    let options = [
        ("--file", [vec![file], given.file].concat()),
        ("--env-file", given.env_file),
        ("--profile", given.profile),
        ("--project-name", given.project_name),
        ("--project-directory", given.project_directory),
    ];
    let options = options
        .into_iter()
        .flat_map(|(name, values)| values.into_iter().map(move |value| (name, value)));
    let arguments = ComposeArguments { service, options: options.collect(), overrides: Vec::new() };
    let per_run = given.project_per_run.then(PerRun::default);
    Ok(Arc::new(Service { base: NewContainer::new(Engine::Docker), arguments, per_run }))
}

impl Backend for Service {
    fn topology(&self) -> Topology {
        self.base.topology()
    }

    fn supports(&self, _: Feature) -> bool {
        true
    }

    fn prepare(&self, context: Context, _: Programs, run: &Token) -> Result<Option<Ready>> {
        if self.base.is_prepared() {
            return Ok(None);
        }
        let (client, service) =
            (Client::new(Engine::Docker, context.executor), &self.arguments.service);
        let (project, definition) = Compose::find(context, &self.arguments)?.project()?;
        let has_entrypoint =
            || definition.has_entrypoint(client, &definition.image_name(&project, service));
        let binds = definition.service(service).binds().collect();
        let base = self.base.prepared(context, binds, has_entrypoint)?;
        let lacks_variable =
            project.has_blanks || definition.environment.values().any(Option::is_none);
        let mut warnings = Vec::from_iter(lacks_variable.then(|| UNSET.into()));
        warnings.extend(self.arguments.unread_files(client)?);
        let survey = |_| PerRun::survey(context, &self.arguments, &project, run);
        let per_run = self.per_run.as_ref().map(survey).transpose()?;
        Ok(Some(Ready { warnings, ..Ready::new(Self { base, per_run, ..self.clone() }) }))
    }

    fn clean_up(&self, context: Context) {
        self.per_run.iter().for_each(|per_run| per_run.clean_up(context));
    }

    fn changed(&self, change: Change) -> Option<Arc<dyn Backend>> {
        let mut service = self.clone();
        match change {
            Change::Override(text) => service.arguments.overrides.push(text.to_owned()),
            _ => service.base = self.base.changed(change)?,
        }
        Some(Arc::new(service))
    }

    fn start<'a>(&'a self, start: &Start<'a>, state: &mut Launched) -> Result<Started<'a>> {
        // The other checks need the project that exists, with its proxy and its peers.
        let per_run = self.per_run.as_ref().filter(|_| start.plan.act.is_some());
        let one_off = OneOff::prepare(self.base.for_probe(start, state), &self.arguments, per_run)?;
        one_off.describe(state);
        if self.per_run.is_none() {
            one_off.describe_sharing(&mut state.outside);
        }
        Ok(Started::running(one_off.start()?, one_off))
    }

    fn run_command(&self, command: UserCommand) -> Result<Option<CommandOutcome>> {
        let one_off = OneOff::prepare(self.base.for_command(&command), &self.arguments, None)?;
        let executor = command.context.executor;
        CommandOutcome::of(one_off.start()?, executor, |status, _| Ok(status)).map(Some)
    }

    /// The one-off container stands in for the service, whose own containers are no neighbours.
    fn neighbours(&self, context: Context) -> Result<Neighbours> {
        let (client, own) =
            (Client::new(Engine::Docker, context.executor), &self.arguments.service);
        let (project, definition) = Compose::find(context, &self.arguments)?.project()?;
        let mut neighbours = client.neighbours(|_| true)?;
        neighbours.services.retain(|service| service.names[0] != *own);
        let running = project.running(client)?;
        neighbours.stopped =
            project.beside(&definition).into_iter().filter(|it| !running.contains(it)).collect();
        Ok(neighbours)
    }

    fn configuration(
        &self,
        context: Context,
        seen: Option<&EngineView>,
    ) -> Result<Option<Configuration>> {
        let compose = Compose::find(context, &self.arguments)?;
        compose.identify(seen, self.base.skips_entrypoint.into()).map(Some)
    }

    fn read_versions(&self, query: VersionQuery, outside: &mut Outside) -> Result<()> {
        versions::read(Client::new(Engine::Docker, query.executor), None, None, outside)
    }

    fn hint(&self, error: &Error) -> Option<String> {
        let hint = match error {
            Error::MissingImage { .. } => {
                "run `docker compose pull` or `docker compose build` first: an audit does neither"
            }
            Error::Engine { engine: "Compose", .. } => {
                "`docker compose config --quiet` gives its whole complaint, which may quote a secret"
            }
            Error::Engine { output, .. } if output.contains("already in use") => {
                "the running service has that address: audit it with `container NAME`"
            }
            _ => return errors::hint_for_new_container(error),
        };
        Some(hint.into())
    }
}

impl Launch<'_> {
    /// The service of a `compose` target.
    pub fn service(&self) -> Result<ServiceView> {
        let Service { arguments, .. } =
            self.target.backend_as().ok_or_else(|| self.target.not_compose())?;

        let (_, definition) = Compose::find(self.context(), arguments)?.project()?;
        Ok(definition.service(&arguments.service))
    }
}
