//! Starts a sandaudit on another machine, hands it one request, and passes on its answers.
//!
//! That program gets the run's token as its last argument, and writes lines of `@RUN TEXT`. The
//! first holds its version. It then reads one line, and must stop when its input ends.

use std::{
    path::Path,
    sync::atomic::AtomicBool,
    time::{Duration, Instant},
};

use sandaudit_model::{Token, secrets::Redactor};

use super::{
    FarTarget, Machine,
    arguments::Program,
    machine::{describe, shown, unframed},
};
use crate::{
    Error, Result,
    process::{
        delivery::{Delivery, Input},
        executor::Executor,
        session::{Event, Session},
    },
};

/// How long the other side may take to remove a container, and then itself.
const GRACE: Duration = Duration::from_secs(30);

pub struct Relay<'a> {
    pub far: &'a FarTarget,
    pub run: &'a Token,
    /// The other program's arguments, before the token.
    pub arguments: &'a [&'a str],
    pub redactor: &'a Redactor,
    /// For each of logging in, and starting the program.
    pub timeout: Duration,
    /// For the program's work.
    pub allowance: Duration,
    pub cancel: &'a AtomicBool,
}

impl Relay<'_> {
    /// `request` is one line. The answers are not to be trusted.
    pub fn run(&self, request: &str, on_answer: &mut dyn FnMut(&str)) -> Result<()> {
        let Self { run, redactor, timeout, cancel, .. } = *self;
        let mut executor = Executor::new(redactor, timeout, cancel);
        let machine = Machine::log_in(&self.far.login, executor, run)?;
        let mut session = self.start(&machine)?;
        let (mut is_started, mut deadline) = (false, Instant::now() + timeout);
        loop {
            let line = match session.next(deadline, cancel)? {
                Event::Line(line) => line,
                Event::Exited(status) if is_started && status.success() => return Ok(()),
                Event::Exited(status) => {
                    let (status, output) = (describe(status), session.remarks(redactor));
                    return Err(match is_started {
                        true => Error::FarDied { status, output },
                        false => Error::FarNeverStarted { status, output },
                    });
                }
                Event::TimedOut if is_started => {
                    return Err(executor.hung("on the other machine", &session));
                }
                Event::TimedOut => {
                    return Err(executor.hung("before sandaudit started there", &session));
                }
            };
            match unframed(run, &line) {
                None => session.remark(&line),
                Some(answer) if is_started => on_answer(&answer),
                Some(version) if version != env!("CARGO_PKG_VERSION") => {
                    return Err(Error::FarVersion(shown(&version)));
                }
                Some(_) => {
                    executor.timeout = self.allowance + GRACE;
                    (is_started, deadline) = (true, Instant::now() + executor.timeout);
                    session.send(format!("{request}\n").into_bytes());
                }
            }
        }
    }

    fn start(&self, machine: &Machine) -> Result<Session> {
        let (run, arguments, last_argument) = (self.run, self.arguments, self.run.as_str());
        let (path, name) = match &self.far.program {
            Program::Running => (Path::new("/proc/self/exe"), "this sandaudit".to_owned()),
            Program::Upload(path) => (path.as_path(), path.display().to_string()),
            Program::Installed(path) => {
                let words = [&[path.as_str()], arguments, &[last_argument]].concat();
                return machine
                    .link
                    .start(&words.into_iter().map(Into::into).collect::<Vec<_>>(), GRACE);
            }
        };
        let executor = Executor::new(self.redactor, self.timeout, self.cancel);
        let program = &executor
            .on_path(path, read)?
            .map_err(|error| Error::Usage(format!("could not read {name}: {error}")))?;
        if !machine.runs(program) {
            return Err(Error::ForeignProgram {
                machine: machine.architecture.clone(),
                program: name,
            });
        }
        let delivery = Delivery { run, program, input: Input::Attached, arguments, last_argument };
        machine.link.start(&delivery.command(), GRACE).inspect(|session| delivery.send(session))
    }
}

fn read(path: &Path) -> std::io::Result<Vec<u8>> {
    match path.metadata()?.is_file() {
        true => std::fs::read(path),
        false => Err(std::io::Error::other("it is not a file")),
    }
}
