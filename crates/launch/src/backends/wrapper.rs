//! The `exec` target, which is any command that runs a program, and `local`, which is none.

mod hints;

use std::{
    path::PathBuf,
    process::{Command, Stdio},
    sync::Arc,
};

use sandaudit_model::{Token, sandboxes::Sandbox};

use crate::{
    CommandOutcome, Error, Launched, Programs, Result,
    backend::{
        Backend, Context, Entry, Feature, Lifetime, Location, Ready, Start, Started, Topology,
        UserCommand,
    },
    process::{
        executor,
        routes::{Route, Routes},
        session::Session,
    },
    setup::Setup,
};

const PROBE: &str = "{probe}";
const PLAN: &str = "{plan}";

#[derive(Debug)]
struct Wrapper {
    /// Empty for `local`.
    words: Vec<String>,
    named_paths: Vec<PathBuf>,
    routes: Routes,
}

pub(super) fn parse_local(words: &[String]) -> Result<Arc<dyn Backend>> {
    match words {
        [] => Ok(Arc::new(Wrapper::new(words, Vec::new()))),
        _ => Err(Error::Usage("`local` takes no arguments; for a wrapper, use `exec`".into())),
    }
}

pub(super) fn parse(words: &[String]) -> Result<Arc<dyn Backend>> {
    match words {
        [] => Err(Error::Usage("`exec` needs a wrapper's command line after `--`".into())),
        _ => Ok(Arc::new(Wrapper::new(words, Vec::new()))),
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
        Ok(Some(Ready::new(Self::new(&self.words, named_paths))))
    }

    fn start<'a>(&'a self, start: &Start<'a>, _: &mut Launched) -> Result<Started<'a>> {
        if !self.words.is_empty() {
            return self.routes.start(
                start,
                |probe, plan| self.command(probe, plan),
                Session::start,
            );
        }
        let stage = start.context.stage;
        let mut command = self.command(&stage.probe().to_string_lossy(), &start.argument());
        Ok(Started::running(Session::start(&mut command)?, stage))
    }

    fn is_revisable(&self) -> bool {
        matches!(self.sandbox(), Some(Sandbox::Bubblewrap | Sandbox::Systemd))
    }

    fn setup(&self, _: Context) -> Result<Option<Setup>> {
        Ok(Some(Setup::Command(self.words.clone())))
    }

    fn run_command(&self, user: UserCommand) -> Result<Option<CommandOutcome>> {
        let words = [&without_probe(&self.words)[..], user.words].concat();
        let session = Session::start(executor::command(&words[0]).args(&words[1..]))?;
        CommandOutcome::of(session, user.context.executor, |status, _| Ok(status)).map(Some)
    }

    fn hint(&self, error: &Error) -> Option<String> {
        let is_unrun = matches!(error, Error::NeverStarted { .. } | Error::PrintedProbe);
        (is_unrun && !self.words.is_empty()).then(|| hints::never_started(self.sandbox()).into())
    }
}

impl Wrapper {
    fn new(words: &[String], named_paths: Vec<PathBuf>) -> Self {
        // Where the path is not simply what is run, as in a mount, a descriptor cannot stand for it.
        let runs_path = words.iter().rev().skip_while(|word| *word == PLAN).skip(1);
        let forbids_running = words.iter().any(|word| word.to_lowercase().contains("noexec"));
        let routes = match forbids_running || runs_path.into_iter().any(|word| word.contains(PROBE))
        {
            true => Routes::new(&[Route::Staged, Route::Carried]),
            false => Routes::new(&[Route::Staged, Route::Carried, Route::Errors]),
        };
        Self { words: words.to_vec(), named_paths, routes }
    }

    fn sandbox(&self) -> Option<Sandbox> {
        Sandbox::in_command(&self.words).map(|(_, sandbox)| sandbox)
    }

    /// The command line with the probe in it, in place of `{probe}` or else at its end.
    fn command(&self, probe: &str, plan: &str) -> Command {
        let mentions = |placeholder| self.words.iter().any(|word| word.contains(placeholder));
        let fill = |word: &String| word.replace(PROBE, probe).replace(PLAN, plan);
        let mut words: Vec<String> = self.words.iter().map(fill).collect();
        words.extend((!mentions(PROBE)).then(|| probe.to_owned()));
        words.extend((!mentions(PLAN)).then(|| plan.to_owned()));
        let mut command = Command::new(&words[0]);
        // Leaks through the environment, descriptors and terminal are what is being looked for. Its
        // complaints quote its arguments, so they must pass through the redactor.
        command.args(&words[1..]).stdin(Stdio::inherit()).stderr(Stdio::piped());
        command
    }
}

/// A line of bubblewrap's or systemd's, without the words that mount and run the probe.
pub fn without_probe(words: &[String]) -> Vec<String> {
    let mut words = Vec::from_iter(words.iter().filter(|word| *word != PLAN).cloned());
    if words.iter().any(|word| word.contains(PROBE)) {
        words.pop();
    }
    while let Some(at) = words.iter().skip(1).position(|word| word.contains(PROBE)) {
        // Its option is at `at`. A bind's destination follows it.
        let end = match &*words[at] {
            "-p" | "--property" => at + 2,
            _ if words[at + 1] == PROBE => words.len().min(at + 3),
            _ => {
                words.remove(at + 1);
                continue;
            }
        };
        words.drain(at..end);
    }
    words
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_probes_own_words_are_left_out() {
        for (line, expected) in [
            ("bwrap --ro-bind / / --", "bwrap --ro-bind / / --"),
            ("bwrap --dev /dev {probe} {plan}", "bwrap --dev /dev"),
            ("bwrap --ro-bind {probe} /p --dev /dev /p", "bwrap --dev /dev"),
            ("systemd-run -p BindPaths={probe}:/p -P /p", "systemd-run -P"),
            ("systemd-run -P --property=BindPaths={probe}:/p /p", "systemd-run -P"),
        ] {
            let words = Vec::from_iter(line.split(' ').map(String::from));
            assert_eq!(super::without_probe(&words).join(" "), expected);
        }
    }
}
