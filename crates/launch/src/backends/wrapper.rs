//! The `exec` target, which is any command that runs a program, and `local`, which is none.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
};

use sandaudit_model::Token;

use crate::{
    Error, Launched, Offspring, Programs, Result, Stage,
    backend::{
        Backend, Context, Entry, Feature, Instance, Lifetime, Location, Ready, Start, Started,
        Topology,
    },
    process::session::Session,
};

#[derive(Debug)]
struct Wrapper {
    /// Empty for `local`.
    words: Vec<String>,
    named_paths: Vec<PathBuf>,
}

pub(super) fn parse_local(words: &[String]) -> Result<Arc<dyn Backend>> {
    match words {
        [] => Ok(Arc::new(Wrapper { words: Vec::new(), named_paths: Vec::new() })),
        _ => Err(Error::Usage("`local` takes no arguments; for a wrapper, use `exec`".into())),
    }
}

pub(super) fn parse(words: &[String]) -> Result<Arc<dyn Backend>> {
    match words {
        [] => Err(Error::Usage("`exec` needs a wrapper's command line after `--`".into())),
        _ => Ok(Arc::new(Wrapper { words: words.to_vec(), named_paths: Vec::new() })),
    }
}

impl Backend for Wrapper {
    fn topology(&self) -> Topology {
        let (entry, lifetime) = match self.words.is_empty() {
            true => (Entry::Direct, Lifetime::InUse),
            false => (Entry::Wrapper, Lifetime::Launchers),
        };
        let named_paths = self.named_paths.clone();
        Topology { location: Location::Here, entry, lifetime, mounts: Vec::new(), named_paths }
    }

    fn supports(&self, feature: Feature) -> bool {
        feature == Feature::Lifecycle || !self.words.is_empty()
    }

    fn prepare(&self, context: Context, _: Programs, _: &Token) -> Result<Option<Ready>> {
        let named_paths = context.executor.paths_among(&self.words)?;
        Ok(Some(Ready::new(Self { words: self.words.clone(), named_paths })))
    }

    fn start<'a>(&'a self, start: &Start<'a>, _: &mut Launched) -> Result<Started<'a>> {
        let (stage, plan) = (start.context.stage, start.argument());
        let session = Session::start(&mut self.command(&stage.probe(), &plan))?;
        Ok(match self.words.is_empty() {
            true => Started::running(session, stage),
            false => Started::running(session, Wrapped { stage, plan }),
        })
    }

    fn hint(&self, error: &Error) -> Option<String> {
        let is_unrun = matches!(error, Error::NeverStarted { .. } | Error::PrintedProbe);
        (is_unrun && !self.words.is_empty()).then(|| {
            "the wrapper must run the probe's file: put {probe} where its path goes, such as \
             `bwrap ... --ro-bind {probe} /probe /probe`"
                .into()
        })
    }
}

impl Wrapper {
    /// The command line with the probe in it, in place of `{probe}` or else at its end.
    fn command(&self, probe: &Path, plan: &str) -> Command {
        let probe = probe.to_string_lossy();
        let mentions = |placeholder| self.words.iter().any(|word| word.contains(placeholder));
        let fill = |word: &String| word.replace("{probe}", &probe).replace("{plan}", plan);
        let mut words: Vec<String> = self.words.iter().map(fill).collect();
        words.extend((!mentions("{probe}")).then(|| probe.to_string()));
        words.extend((!mentions("{plan}")).then(|| plan.to_owned()));
        let mut command = Command::new(&words[0]);
        // Leaks through the environment, descriptors and terminal are what is being looked for. Its
        // complaints quote its arguments, so they must pass through the redactor.
        command.args(&words[1..]).stdin(Stdio::inherit()).stderr(Stdio::piped());
        command
    }
}

struct Wrapped<'a> {
    stage: &'a Stage,
    plan: String,
}

impl Instance for Wrapped<'_> {
    fn release(&self, session: &Session) -> Result<()> {
        Instance::release(&self.stage, session)
    }

    /// A wrapper that a signal ended may have left a copy of itself, which is no longer its child.
    fn failed(&self) {
        Offspring::given(&self.plan).end();
    }
}
