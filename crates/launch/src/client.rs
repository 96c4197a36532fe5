//! Puts questions to an engine's command-line client.

use std::{
    ffi::OsStr,
    os::unix::process::CommandExt,
    process::{Command, Stdio},
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use sandaudit_model::secrets::Redactor;
use serde::de::DeserializeOwned;

use crate::{
    Engine, Error, Launch,
    ledger::Thing,
    session::{Event, Session},
};

const CLEAN_UP: Duration = Duration::from_secs(20);
static NEVER: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
pub(crate) struct Client<'a> {
    pub engine: Engine,
    pub redactor: &'a Redactor,
    pub timeout: Duration,
    pub deadline: Instant,
    pub cancel: &'a AtomicBool,
}

impl<'a> Launch<'a> {
    pub(crate) fn client(&self, engine: Engine) -> Client<'a> {
        let Self { redactor, timeout, deadline, cancel, .. } = *self;
        Client { engine, redactor, timeout, deadline, cancel }
    }
}

/// In a process group of its own, so that Ctrl-C leaves the order of the clean-up to us.
pub(crate) fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::null()).stderr(Stdio::piped()).process_group(0);
    command
}

impl Client<'_> {
    /// With time of its own, and deaf to Ctrl-C.
    pub fn for_clean_up(self) -> Self {
        Self { timeout: CLEAN_UP, deadline: Instant::now() + CLEAN_UP, ..self.deaf() }
    }

    /// Deaf to Ctrl-C.
    pub fn deaf(self) -> Self {
        Self { cancel: &NEVER, ..self }
    }

    /// What the engine prints. It may hold secrets, so it is never put into an error.
    pub fn ask(
        &self,
        step: &'static str,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Result<Vec<u8>, Error> {
        self.output(step, command(self.engine.program()).args(arguments))
    }

    pub fn lines(&self, step: &'static str, arguments: &[&str]) -> Result<Vec<String>, Error> {
        let printed = self.ask(step, arguments)?;
        Ok(String::from_utf8_lossy(&printed).lines().map(str::to_owned).collect())
    }

    pub fn output(&self, step: &'static str, command: &mut Command) -> Result<Vec<u8>, Error> {
        self.collect(self.engine.program(), step, Session::start(command)?)
    }

    /// All that a command of the program `engine` prints, if it succeeds.
    pub fn collect(
        &self,
        engine: &'static str,
        step: &'static str,
        mut session: Session,
    ) -> Result<Vec<u8>, Error> {
        let mut printed = Vec::new();
        loop {
            match session.next(self.deadline, self.cancel)? {
                Event::Line(line) => printed.extend(line),
                Event::Exited(status) if status.success() => return Ok(printed),
                Event::Exited(_) => {
                    return Err(Error::Engine {
                        engine,
                        step,
                        output: session.remarks(self.redactor),
                    });
                }
                Event::TimedOut => {
                    return Err(Error::Hung {
                        after: self.timeout,
                        during: format!("while {engine} was to {step}"),
                        output: session.remarks(self.redactor),
                    });
                }
            }
        }
    }

    /// Whether it is known to be gone. A removal fails while the engine is already at it, so this
    /// asks until the deadline.
    pub fn remove(&self, thing: Thing, name: &str) -> bool {
        let (step, kind) = ("remove it", thing.to_string());
        let force: &[&str] =
            if thing == Thing::Container { &["--force", "--volumes"] } else { &[] };
        loop {
            // Podman's own `rm` first waits for the container to stop.
            if (self.engine, thing) == (Engine::Podman, Thing::Container) {
                let _ = self.ask(step, ["kill", name]);
            }
            let _ = self.ask(step, [&[kind.as_str(), "rm"], force, &[name]].concat());
            match self.is_gone(thing, name) {
                Some(false) if Instant::now() < self.deadline => {
                    std::thread::sleep(Duration::from_millis(20))
                }
                // An engine that does not answer will not do so in a moment either.
                answer => return answer == Some(true),
            }
        }
    }

    /// `None` if the engine does not say.
    pub fn is_gone(&self, thing: Thing, name: &str) -> Option<bool> {
        match thing {
            Thing::Container => self
                .ask("find it", ["container", "inspect", "--format={{.Id}}", name])
                .map_or_else(|error| is_absence(&error).then_some(true), |_| Some(false)),
            _ => self.names(thing).ok().map(|all| !all.iter().any(|it| it == name)),
        }
    }

    /// Those of all networks, or of all volumes.
    pub fn names(&self, thing: Thing) -> Result<Vec<String>, Error> {
        let arguments = [&thing.to_string(), "ls", "--format={{.Name}}"];
        self.lines("list its networks and volumes", &arguments)
    }

    pub fn pause(&self, time: Duration) -> Result<(), Error> {
        std::thread::sleep(time);
        if self.cancel.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    pub fn read<T: DeserializeOwned>(&self, step: &'static str, json: &[u8]) -> Result<T, Error> {
        serde_json::from_slice(json).map_err(|error| self.unexpected(step, &error))
    }

    /// The parser's own message would quote a value.
    pub fn unexpected(&self, step: &'static str, error: &serde_json::Error) -> Error {
        let output = format!("unexpected JSON at line {}", error.line());
        Error::Engine { engine: self.engine.program(), step, output }
    }
}

/// Whether the engine answered that it has no such thing.
pub(crate) fn is_absence(error: &Error) -> bool {
    let Error::Engine { output, .. } = error else { return false };
    let output = output.to_lowercase();
    ["no such container", "no such image", "no such object"].iter().any(|it| output.contains(it))
}
