//! The targets `runner`, `jupyter` and `mcp`, for sandboxes that offer only "run this code": the code that carries the
//! probe in, and the reading of what comes out.

mod capture;
mod channel;
mod fault;
mod in_container;
mod interpreter;
mod observer;
pub(super) mod service;
pub(super) mod snippet;
mod terms;
pub(super) mod words;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

pub use capture::Capture;
pub(super) use capture::progress_of;
pub(super) use channel::{Channel, Ending, Heard, Hearer, follow};
pub use fault::HostedFault;
pub(crate) use interpreter::Interpreter;
pub(crate) use observer::FromProc;
use sandaudit_model::{Token, secrets::Redactor};
pub use snippet::Snippet;
pub use terms::{Language, Modules, Terms};

use self::{
    in_container::InContainer,
    service::Service,
    words::{shown_arguments, split_off_options},
};
use super::{
    options,
    portable::{Portable, Way},
};
use crate::{
    EngineView, Error, Launched, MachineView, Outside, Programs, Result, TargetKind,
    backend::{
        Backend, Change, Context, Entry, Feature, Lifetime, Location, Neighbours, Ready, Start,
        Started, Topology, VersionQuery,
    },
    configuration::Configuration,
    engine::existing::{self, Existing},
    process::executor::Executor,
};

#[derive(clap::Args)]
pub(super) struct Options {
    /// The running container that the command enters. The audit checks that, and adds the engine's view of it
    #[arg(long, value_name = "NAME")]
    container: Option<String>,
    /// Which engine has that container, if both have one of that name
    #[arg(long, value_parser = existing::ENGINE_NAMES)]
    engine: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Hosted {
    words: Vec<String>,
    /// What takes the code, unless the command itself does.
    service: Option<Service>,
    container: Option<Existing>,
    terms: Option<Terms>,
    /// These are known once it has been prepared.
    interpreter: Option<Interpreter>,
    named_paths: Vec<PathBuf>,
}

pub(super) fn parse(words: &[String]) -> Result<Arc<dyn Backend>> {
    let (own, command) = split_off_options(words);
    let Options { container, engine } = options::parse(TargetKind::Runner, own)?;
    if engine.is_some() && container.is_none() {
        return Err(Error::Usage("`runner` takes --engine only with --container".into()));
    }
    let container = container.map(|name| Existing::named(name, engine.as_deref()));
    Ok(Arc::new(Hosted { words: command.to_vec(), container, ..Hosted::default() }))
}

pub(super) fn parse_jupyter(words: &[String]) -> Result<Arc<dyn Backend>> {
    Ok(Arc::new(Hosted { service: Some(Service::jupyter(words)?), ..Hosted::default() }))
}

pub(super) fn parse_mcp(words: &[String]) -> Result<Arc<dyn Backend>> {
    let (service, command) = Service::mcp(words)?;
    Ok(Arc::new(Hosted { words: command.to_vec(), service: Some(service), ..Hosted::default() }))
}

impl Hosted {
    /// Asks where the command's code runs, and picks the one of `probes` for that.
    pub fn survey(&self, executor: Executor, probes: &[&[u8]], run: &Token) -> Result<Interpreter> {
        let (channel, terms) = self.connect(executor)?;
        Interpreter::survey(executor, &channel, terms, probes, run)
    }

    fn connect(&self, executor: Executor) -> Result<(Channel, Terms)> {
        let refuse = |why: &str| Err(Error::Usage(why.into()));
        let (channel, language) = match &self.service {
            Some(service) => service.connect(executor, &self.words)?,
            None if self.terms.is_none() || self.words.is_empty() => {
                return refuse(
                    "`runner` needs --lang, and after `--` a command that runs the code on its standard input",
                );
            }
            None => (Channel::Command(self.words.clone()), None),
        };
        match self.terms.or(language.map(Terms::new)) {
            None => refuse(
                "the kernel's language is not Python, JavaScript or bash: pass --lang if it runs one of those",
            ),
            Some(Terms { language: Language::Wasi, .. }) => {
                refuse("--lang wasi is for `snippet`: audit a runtime as `wasi`")
            }
            Some(terms) if terms.is_portable() && self.container.is_some() => {
                refuse("--container is only for the native probe")
            }
            Some(terms) => Ok((channel, terms)),
        }
    }
}

impl Backend for Hosted {
    fn topology(&self) -> Topology {
        if let Some(container) = &self.container {
            return container.topology();
        }
        let standing = self.interpreter.as_ref().map(|interpreter| interpreter.standing);
        Topology {
            location: standing.map_or(Location::Unknown, |it| MachineView::new(it).into()),
            entry: Entry::Code,
            lifetime: Lifetime::Launchers,
            mounts: Vec::new(),
            named_paths: self.named_paths.clone(),
        }
    }

    fn supports(&self, _: Feature) -> bool {
        false
    }

    fn prepare(&self, context: Context, programs: Programs, run: &Token) -> Result<Option<Ready>> {
        let container = self.container.as_ref().map(|it| it.found(context.executor)).transpose()?;
        let (channel, terms) = self.connect(context.executor)?;
        if terms.is_portable() {
            return Portable::new(Way::Code(channel), terms)
                .surveyed(context, &self.words, run)
                .map(Some);
        }
        let interpreter =
            Some(Interpreter::survey(context.executor, &channel, terms, programs.probes, run)?);
        let named_paths = context.executor.paths_among(&self.words)?;
        Ok(Some(Ready::new(Self { container, interpreter, named_paths, ..self.clone() })))
    }

    fn changed(&self, change: Change) -> Option<Arc<dyn Backend>> {
        let Change::Terms(terms) = change else { return None };
        Some(Arc::new(Self { terms, ..self.clone() }))
    }

    fn start<'a>(&'a self, start: &Start<'a>, state: &mut Launched) -> Result<Started<'a>> {
        let unprepared = || Error::Usage("`runner` needs a `Runner`".into());
        let interpreter = self.interpreter.as_ref().ok_or_else(unprepared)?;
        let (executor, plan, outside) = (start.context.executor, &start.plan, &mut state.outside);
        let progress = match &self.container {
            Some(container) => {
                let (client, view) = container.view(executor)?;
                outside.engine = Some(view);
                let mut observer = InContainer::new(client, &container.name, start, outside);
                interpreter.run(executor, plan, &mut observer)?
            }
            None => {
                let mut observer =
                    FromProc::new(interpreter.standing, outside, &plan.run, start.token);
                interpreter.run(executor, plan, &mut observer)?
            }
        };
        Ok(Started::Finished(progress.into()))
    }

    fn remove_file(&self, _: Context, _: &Path, _: &Outside) -> bool {
        false
    }

    fn neighbours(&self, context: Context) -> Result<Neighbours> {
        let container = self.container.as_ref();
        container.map_or(Ok(Neighbours::default()), |it| it.neighbours(context.executor))
    }

    fn configuration(
        &self,
        context: Context,
        seen: Option<&EngineView>,
    ) -> Result<Option<Configuration>> {
        let of = |it: &Existing| it.configuration(context.executor, seen, &serde_json::Value::Null);
        self.container.as_ref().map(of).transpose()
    }

    fn read_versions(&self, query: VersionQuery, outside: &mut Outside) -> Result<()> {
        self.container.as_ref().map_or(Ok(()), |it| it.read_versions(query.executor, outside))
    }

    fn shown_arguments(&self, words: &[String], redactor: &Redactor) -> Vec<String> {
        shown_arguments(words, redactor)
    }

    fn hint(&self, error: &Error) -> Option<String> {
        match error {
            _ if let Some(hint) = self.service.as_ref().and_then(|it| it.hint(error)) => Some(hint.into()),
            Error::Hosted(fault) | Error::Runner { fault, .. } => match fault {
                HostedFault::Nowhere | HostedFault::Forbidden | HostedFault::Lacks(_)
                    if self.container.is_some() =>
                {
                    Some("do not loosen it: `container NAME --copy` audits a new container with the same configuration".into())
                }
                _ => fault.hint().map(Into::into),
            },
            _ => self.container.as_ref().and_then(|_| existing::hint(error)),
        }
    }
}
