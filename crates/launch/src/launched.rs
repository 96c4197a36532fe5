//! What comes of a launch.

use std::{os::unix::process::ExitStatusExt, process::ExitStatus};

use sandaudit_model::Progress;

use crate::{
    Offspring, Outside, Result,
    process::{
        executor::Executor,
        session::{Event, Session},
    },
};

pub struct Launched {
    pub progress: Progress,
    pub outside: Outside,
    /// What the reader of the report should know about how the probe was run.
    pub notes: Vec<String>,
    /// The entrypoint did not run the probe, which was then started without it.
    pub bypass_entrypoint: bool,
    /// What a launcher that was cut short had started. The caller ends it.
    pub survivors: Offspring,
}

impl Launched {
    pub(crate) fn new(progress: Progress, outside: Outside, notes: Vec<String>) -> Self {
        Self { progress, outside, notes, bypass_entrypoint: false, survivors: Offspring::default() }
    }

    /// Adds a note, unless an earlier start has.
    #[doc(hidden)]
    pub fn note(&mut self, text: impl Into<String>) {
        let text = text.into();
        if !self.notes.contains(&text) {
            self.notes.push(text);
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommandOutcome {
    /// As a shell gives it. It is the engine's own if the command could not start.
    pub status: i32,
    /// The last lines of its output and errors, without secrets or control characters.
    pub output: String,
}

impl CommandOutcome {
    pub fn succeeded(&self) -> bool {
        self.status == 0
    }

    /// Waits for a session to end. `of_command` turns its status into that of the user's command.
    #[doc(hidden)]
    pub fn of(
        mut session: Session,
        executor: Executor,
        of_command: impl FnOnce(ExitStatus, &Session) -> Result<ExitStatus>,
    ) -> Result<Self> {
        let status = loop {
            match session.next(executor.deadline, executor.cancel)? {
                Event::Line(line) => session.remark(&line),
                Event::Exited(status) => break of_command(status, &session)?,
                Event::TimedOut => return Err(executor.hung("during the command", &session)),
            }
        };
        let status = status.code().unwrap_or(128 + status.signal().unwrap_or(0));
        Ok(Self { status, output: session.remarks(executor.redactor) })
    }
}
