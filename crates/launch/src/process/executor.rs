//! Runs commands on the host until a deadline or a signal.

use std::{
    os::unix::process::CommandExt,
    process::{Command, Stdio},
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use sandaudit_model::secrets::Redactor;

use super::session::{Event, Session};
use crate::{Error, Result};

pub(crate) const CLEAN_UP: Duration = Duration::from_secs(20);
/// How long a command that makes something may go on after a signal.
pub(crate) const LINGER: Duration = Duration::from_secs(5);
static NEVER: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
pub struct Executor<'a> {
    pub redactor: &'a Redactor,
    pub timeout: Duration,
    pub deadline: Instant,
    pub cancel: &'a AtomicBool,
    /// How long a command may go on once `cancel` is set.
    pub linger: Duration,
}

/// In a process group of its own, so that Ctrl-C leaves the order of the clean-up to us.
pub fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::null()).stderr(Stdio::piped()).process_group(0);
    command
}

impl<'a> Executor<'a> {
    /// With `timeout` from now.
    pub fn new(redactor: &'a Redactor, timeout: Duration, cancel: &'a AtomicBool) -> Self {
        Self {
            redactor,
            timeout,
            deadline: Instant::now() + timeout,
            cancel,
            linger: Duration::ZERO,
        }
    }

    /// With time of its own, and deaf to Ctrl-C.
    pub fn for_clean_up(self) -> Self {
        self.deaf_for(CLEAN_UP)
    }

    pub fn deaf_for(self, timeout: Duration) -> Self {
        Self::new(self.redactor, timeout, &NEVER)
    }

    /// For a command that makes something. To stop it at once on Ctrl-C could leave a thing that
    /// appears only after the clean-up.
    pub fn lingering(self) -> Self {
        Self { linger: LINGER, ..self }
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel.load(Ordering::Relaxed)
    }

    /// Reads all that a command of the program `engine` prints, and fails unless it succeeds.
    pub fn collect(
        &self,
        engine: &'static str,
        step: &'static str,
        session: &mut Session,
    ) -> Result<Vec<u8>> {
        let (mut printed, mut deadline, mut cancel) = (Vec::new(), self.deadline, self.cancel);
        loop {
            match session.next(deadline, cancel) {
                Ok(Event::Line(line)) => printed.extend(line),
                Ok(Event::Exited(status)) if status.success() => return Ok(printed),
                Ok(Event::Exited(_)) => {
                    let output = session.remarks(self.redactor);
                    return Err(Error::Engine { engine, step, output });
                }
                Ok(Event::TimedOut) if self.is_cancelled() => return Err(Error::Cancelled),
                Ok(Event::TimedOut) => {
                    let output = session.remarks(self.redactor);
                    return Err(Error::EngineTimeout { engine, step, after: self.timeout, output });
                }
                Err(Error::Cancelled) if !self.linger.is_zero() => {
                    (deadline, cancel) = (deadline.min(Instant::now() + self.linger), &NEVER);
                }
                Err(error) => return Err(error),
            }
        }
    }

    pub fn pause(&self, time: Duration) -> Result<()> {
        std::thread::sleep(time);
        if self.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }

    pub fn hung(&self, during: &str, session: &Session) -> Error {
        Error::Hung {
            after: self.timeout,
            during: during.into(),
            output: session.remarks(self.redactor),
        }
    }
}
