//! Puts questions to an engine's command-line client.

use std::{
    ffi::OsStr,
    ops::Deref,
    process::Command,
    time::{Duration, Instant},
};

use serde::de::DeserializeOwned;

use crate::{
    Architecture, Engine, Error, Result,
    backend::Context,
    cleanup::journal::Object,
    process::{
        executor::{CLEAN_UP, Executor, LINGER, command},
        session::Session,
    },
};

/// The least time for a removal, and all that it gets after a signal.
const SHORT_CLEAN_UP: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub(crate) struct Client<'a> {
    pub engine: Engine,
    executor: Executor<'a>,
}

impl<'a> Deref for Client<'a> {
    type Target = Executor<'a>;

    fn deref(&self) -> &Executor<'a> {
        &self.executor
    }
}

impl<'a> Client<'a> {
    pub fn new(engine: Engine, executor: Executor<'a>) -> Self {
        Self { engine, executor }
    }

    pub fn deaf_for(self, timeout: Duration) -> Self {
        Self::new(self.engine, self.executor.deaf_for(timeout))
    }

    pub fn lingering(self) -> Self {
        Self::new(self.engine, self.executor.lingering())
    }

    /// What the engine prints. It may hold secrets, so it is never put into an error.
    pub fn ask(
        &self,
        step: &'static str,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> Result<Vec<u8>> {
        self.output(step, command(self.engine.program()).args(arguments))
    }

    pub fn lines(&self, step: &'static str, arguments: &[&str]) -> Result<Vec<String>> {
        let printed = self.ask(step, arguments)?;
        Ok(String::from_utf8_lossy(&printed).trim_end().lines().map(str::to_owned).collect())
    }

    pub fn output(&self, step: &'static str, command: &mut Command) -> Result<Vec<u8>> {
        self.finish(step, &mut Session::start(command)?)
    }

    /// All that a command of the engine's prints, if it succeeds.
    pub fn finish(&self, step: &'static str, session: &mut Session) -> Result<Vec<u8>> {
        self.collect(self.engine.program(), step, session)
    }

    /// Lingers until `describe` finds the container that `session` makes, or the session has ended.
    pub fn await_container<T>(
        self,
        session: &mut Session,
        interval: Duration,
        describe: impl Fn(Client) -> Result<T>,
    ) -> Result<Option<T>> {
        let mut client = self.lingering();
        loop {
            std::thread::sleep(interval);
            if client.is_cancelled() {
                client = client.deaf_for(LINGER);
            }
            let has_exited = session.has_exited();
            match describe(client) {
                Err(error) if is_absence(&error) && !has_exited => {}
                Err(Error::Cancelled | Error::EngineTimeout { .. }) if self.is_cancelled() => {
                    return Err(Error::Cancelled);
                }
                Err(Error::EngineTimeout { .. }) => {
                    return Err(self.timed_out("create the container", session));
                }
                described => return Ok(described.ok()),
            }
        }
    }

    pub fn timed_out(&self, step: &'static str, session: &Session) -> Error {
        let (engine, output) = (self.engine.program(), session.remarks(self.redactor));
        Error::EngineTimeout { engine, step, after: self.timeout, output }
    }

    /// Removes these in a time of their own, whatever signal has come. If one stays, so does the
    /// stage's journal, for the next audit to try again.
    pub fn remove_all<'b>(
        self,
        objects: impl IntoIterator<Item = (Object, &'b str)>,
        context: Context,
    ) {
        let longest = if self.is_cancelled() { SHORT_CLEAN_UP } else { CLEAN_UP };
        let client = self.deaf_for(self.timeout.clamp(SHORT_CLEAN_UP, longest));
        for (object, name) in objects {
            if !client.remove(object, name) {
                context.stage.keep();
                (context.on_leftover)(name);
            }
        }
    }

    /// Whether it is known to be gone. A removal fails while the engine is already at it, so this
    /// asks until the deadline.
    pub fn remove(&self, object: Object, name: &str) -> bool {
        let (step, kind) = ("remove it", object.to_string());
        let force: &[&str] =
            if object == Object::Container { &["--force", "--volumes"] } else { &[] };
        loop {
            // Podman's own `rm` first waits for the container to stop, also under Docker's name.
            if object == Object::Container {
                let _ = self.ask(step, ["kill", name]);
            }
            let _ = self.ask(step, [&[kind.as_str(), "rm"], force, &[name]].concat());
            match self.is_gone(object, name) {
                Some(false) if Instant::now() < self.deadline => {
                    std::thread::sleep(Duration::from_millis(20))
                }
                // An engine that does not answer will not do so in a moment either.
                answer => return answer == Some(true),
            }
        }
    }

    /// `None` if the engine does not say.
    pub fn is_gone(&self, object: Object, name: &str) -> Option<bool> {
        match object {
            Object::Container => self
                .ask("find it", ["container", "inspect", "--format={{.Id}}", name])
                .map_or_else(|error| is_absence(&error).then_some(true), |_| Some(false)),
            _ => self.names(object).ok().map(|all| !all.iter().any(|it| it == name)),
        }
    }

    /// Those of all networks, or of all volumes.
    pub fn names(&self, object: Object) -> Result<Vec<String>> {
        let arguments = [&object.to_string(), "ls", "--format={{.Name}}"];
        self.lines("list its networks and volumes", &arguments)
    }

    /// The architecture of the engine's machine, and not of the image: code in an emulated image can bring native
    /// programs, and an emulator's "not implemented" would read as a refusal.
    pub fn architecture(&self) -> Option<Architecture> {
        let question = match self.engine {
            Engine::Docker => ["version", "--format={{.Server.Arch}}"],
            Engine::Podman => ["info", "--format={{.Host.Arch}}"],
        };
        Architecture::labelled(self.lines("name its architecture", &question).ok()?.first()?)
    }

    pub fn read<T: DeserializeOwned>(&self, step: &'static str, json: &[u8]) -> Result<T> {
        serde_json::from_slice(json).map_err(|error| self.unexpected(step, &error))
    }

    /// The parser's own message would quote a value.
    pub fn unexpected(&self, step: &'static str, error: &serde_json::Error) -> Error {
        let output = format!("unexpected JSON at line {}", error.line());
        Error::Engine { engine: self.engine.program(), step, output }
    }
}

/// Podman leaves out the name of the hash.
pub(super) fn digest(id: &str) -> String {
    format!("sha256:{}", id.trim_start_matches("sha256:"))
}

/// Whether the engine answered that it has no such thing.
pub(crate) fn is_absence(error: &Error) -> bool {
    let Error::Engine { output, .. } = error else { return false };
    let output = output.to_lowercase();
    ["no such container", "no such image", "no such object", "image not known"]
        .iter()
        .any(|it| output.contains(it))
}
