//! One call of a sandbox that runs code: a command's, a notebook kernel's or an MCP tool's.

use std::{
    process::Stdio,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use sandaudit_notebook::{Client, Listener};

use super::HostedFault;
use crate::{
    Error, Result,
    process::{
        executor::Executor,
        session::{Event, Session},
    },
};

const POLL: Duration = Duration::from_millis(40);

#[derive(Clone)]
pub(crate) enum Channel {
    /// It is started for each call, with the code on its standard input.
    Command(Vec<String>),
    Connected(Arc<Mutex<Connection>>),
}

/// Dropping it ends the server, if the audit started one.
pub(crate) struct Connection {
    pub client: Box<dyn Client>,
    pub server: Option<Session>,
}

pub(crate) enum Heard<'a> {
    Line(&'a [u8]),
    /// Comes many times a second, with the process that the audit started for the call.
    Tick(Option<u32>),
}

/// Returns whether a line is the probe's, and so explains no failure.
pub(crate) type Hearer<'a> = &'a mut dyn FnMut(Heard) -> Result<bool>;

/// How a call ended, and what it said beside the probe's lines.
pub(crate) struct Ending {
    pub status: String,
    pub output: String,
    pub printed: Vec<u8>,
}

/// A command may hold secrets.
impl std::fmt::Debug for Channel {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Channel").finish_non_exhaustive()
    }
}

impl Channel {
    /// Each call gets the executor's whole timeout.
    pub fn call(&self, executor: Executor, code: &str, hear: Hearer) -> Result<Ending> {
        match self {
            Self::Command(words) => {
                let mut command = std::process::Command::new(&words[0]);
                command.args(&words[1..]).stdin(Stdio::piped()).stderr(Stdio::piped());
                let mut session = Session::start(&mut command)?;
                session.send(code.into());
                session.end_input();
                follow(session, executor, hear)
            }
            Self::Connected(connection) => {
                let Connection { client, server } =
                    &mut *connection.lock().unwrap_or_else(PoisonError::into_inner);
                let run = |listener: Listener| client.run(code, listener);
                attend(executor, server, "in one call", hear, run).map(|((), ending)| ending)
            }
        }
    }
}

/// Reads a command to its end.
pub(crate) fn follow(mut session: Session, executor: Executor, hear: Hearer) -> Result<Ending> {
    let (deadline, mut printed, mut polled) =
        (Instant::now() + executor.timeout, Vec::new(), Instant::now());
    loop {
        match session.next(deadline.min(Instant::now() + POLL), executor.cancel)? {
            Event::Line(line) => {
                if !hear(Heard::Line(&line))? {
                    session.remark(&line);
                }
                printed.extend(line);
            }
            // Ctrl-C reaches the command too, which may end first.
            Event::Exited(_) if executor.is_cancelled() => return Err(Error::Cancelled),
            Event::Exited(status) => {
                let code = status.code().map(|code| format!("exit status {code}"));
                let output = session.remarks(executor.redactor);
                return Ok(Ending { status: code.unwrap_or(status.to_string()), output, printed });
            }
            Event::TimedOut if Instant::now() > deadline => {
                return Err(executor.hung("in one call", &session));
            }
            Event::TimedOut => {}
        }
        if polled.elapsed() >= POLL {
            hear(Heard::Tick(session.id()))?;
            polled = Instant::now();
        }
    }
}

/// Makes a client's call under the audit's timeout, limits and signals.
pub(super) fn attend<T>(
    executor: Executor,
    server: &mut Option<Session>,
    during: &str,
    hear: Hearer,
    call: impl FnOnce(Listener) -> Result<T, sandaudit_notebook::Error>,
) -> Result<(T, Ending)> {
    let deadline = Instant::now() + executor.timeout;
    let (mut said, mut printed, mut done) = (Session::idle(), Vec::new(), 0);
    let mut listen = |text: &str| {
        said.count(text.as_bytes())?;
        printed.extend(text.bytes());
        while let Some(length) = printed[done..].iter().position(|byte| *byte == b'\n') {
            let line = &printed[done..=done + length];
            if !hear(Heard::Line(line))? {
                said.remark(line);
            }
            done += length + 1;
        }
        server.iter_mut().try_for_each(Session::take_errors)?;
        hear(Heard::Tick(server.as_ref().and_then(Session::id)))?;
        match (executor.is_cancelled(), Instant::now() > deadline) {
            (true, _) => Err(Error::Cancelled),
            (_, true) => Err(executor.hung(during, server.as_ref().unwrap_or(&said))),
            _ => Ok(()),
        }
    };
    let mut stopped = Ok(());
    let result = call(&mut |text| {
        stopped = listen(text);
        stopped.is_ok()
    });
    stopped?;
    match result {
        Ok(value) => Ok((
            value,
            Ending {
                status: "it answered".into(),
                output: said.remarks(executor.redactor),
                printed,
            },
        )),
        Err(sandaudit_notebook::Error::Usage(why)) => Err(Error::Usage(why)),
        Err(sandaudit_notebook::Error::GivenUp) => Err(Error::Cancelled),
        Err(sandaudit_notebook::Error::Failed { what, cause }) => {
            let reported = server.as_mut().unwrap_or(&mut said);
            reported.remark(cause.as_bytes());
            Err(Error::Runner {
                fault: HostedFault::Unanswered(what),
                output: reported.remarks(executor.redactor),
            })
        }
    }
}

impl Ending {
    pub fn blame(self, fault: HostedFault) -> Error {
        let fault =
            if fault == HostedFault::Silent { HostedFault::Deaf(self.status) } else { fault };
        Error::Runner { fault, output: self.output }
    }
}
