//! The `runner` target, for sandboxes that offer only "run this code": the code that carries the
//! probe in, and the reading of what comes out.

mod capture;
mod fault;
mod interpreter;
pub(super) mod snippet;
mod terms;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

pub use capture::Capture;
pub use fault::HostedFault;
pub(crate) use interpreter::Interpreter;
use sandaudit_model::Token;
pub use snippet::Snippet;
pub use terms::{Language, Terms};

use crate::{
    Error, Launched, MachineView, Outside, Programs, Result,
    backend::{
        Backend, Change, Context, Entry, Feature, Lifetime, Location, Ready, Start, Started,
        Topology,
    },
    process::executor::Executor,
};

#[derive(Clone, Debug, Default)]
pub(crate) struct Hosted {
    words: Vec<String>,
    terms: Option<Terms>,
    /// These are known once it has been prepared.
    interpreter: Option<Interpreter>,
    named_paths: Vec<PathBuf>,
}

pub(super) fn parse(words: &[String]) -> Result<Arc<dyn Backend>> {
    Ok(Arc::new(Hosted { words: words.to_vec(), ..Hosted::default() }))
}

impl Hosted {
    /// Asks where the command's code runs, and picks the one of `probes` for that.
    pub fn survey(&self, executor: Executor, probes: &[&[u8]], run: &Token) -> Result<Interpreter> {
        let usage = "`runner` needs --lang, and after `--` a command that runs the code on its standard input";
        let terms = self
            .terms
            .filter(|_| !self.words.is_empty())
            .ok_or_else(|| Error::Usage(usage.into()))?;
        Interpreter::survey(executor, &self.words, terms, probes, run)
    }
}

impl Backend for Hosted {
    fn topology(&self) -> Topology {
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
        let interpreter = Some(self.survey(context.executor, programs.probes, run)?);
        let named_paths = context.executor.paths_among(&self.words)?;
        Ok(Some(Ready::new(Self { interpreter, named_paths, ..self.clone() })))
    }

    fn changed(&self, change: Change) -> Option<Arc<dyn Backend>> {
        let Change::Terms(terms) = change else { return None };
        Some(Arc::new(Self { terms, ..self.clone() }))
    }

    fn start<'a>(&'a self, start: &Start<'a>, state: &mut Launched) -> Result<Started<'a>> {
        let unprepared = || Error::Usage("`runner` needs a `Runner`".into());
        let interpreter = self.interpreter.as_ref().ok_or_else(unprepared)?;
        let progress = interpreter.run(
            start.context.executor,
            &start.plan,
            &mut state.outside,
            start.token,
        )?;
        Ok(Started::Finished(progress.into()))
    }

    fn remove_file(&self, _: Context, _: &Path, _: &Outside) -> bool {
        false
    }

    fn hint(&self, error: &Error) -> Option<String> {
        let (Error::Hosted(fault) | Error::Runner { fault, .. }) = error else { return None };
        fault.hint().map(Into::into)
    }
}
