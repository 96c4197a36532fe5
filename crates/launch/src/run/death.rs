//! What it means when a launcher ends, or falls silent, before the probe's last record.

use std::{os::unix::process::ExitStatusExt, process::ExitStatus};

use nix::sys::signal::Signal;
use sandaudit_model::{Interruption, Progress, Record, Step, Token};

use super::{Launch, Launched};
use crate::{Error, session::Session};

impl Launch<'_> {
    /// `Ok` if the death was of a kind that another start can get past.
    pub(super) fn after_death(
        &self,
        run: &Token,
        status: ExitStatus,
        greeted: bool,
        session: &Session,
        state: &mut Launched,
    ) -> Result<(), Error> {
        // Shells and engines report a signal as 128 plus its number.
        let number = status.signal().or(status.code().map(|code| code - 128));
        let signal = number.and_then(|number| Signal::try_from(number).ok());
        if signal == Some(Signal::SIGSYS) {
            return state
                .progress
                .apply(Record::Interrupted(Interruption::Filter))
                .map_err(|_| Error::Filtered);
        }
        let output = session.remarks(self.redactor);
        let code = status.code().unwrap_or_default();
        let status =
            signal.map_or(format!("exit status {code}"), |signal| format!("killed by {signal}"));
        if greeted {
            return Err(Error::Died {
                status,
                was_killed: signal == Some(Signal::SIGKILL),
                step: state.progress.current_step(),
                during: during(greeted, &state.progress),
                output,
            });
        }
        // If it could not even be made, this says why.
        self.describe_if_missed(run, &mut state.outside)?;
        if let Some(engine) = self.target.way.creator()
            && (code == 125 || output.contains("Error response from daemon"))
        {
            return Err(Error::Engine {
                engine: engine.program(),
                step: "start the container",
                output,
            });
        }
        if self.target.is_disposable() {
            let has_entrypoint =
                state.outside.engine.as_ref().is_some_and(|view| view.has_entrypoint);
            if has_entrypoint && !std::mem::replace(&mut state.bypass_entrypoint, true) {
                state.notes.push(format!(
                    "The entrypoint ended ({status}) without running the probe, so it was bypassed. \
                     Whatever it would set up, drop or export is not in these results."
                ));
                return Ok(());
            }
        }
        Err(Error::NeverStarted { status, output })
    }

    pub(crate) fn hung(&self, during: String, session: &Session) -> Error {
        Error::Hung { after: self.timeout, during, output: session.remarks(self.redactor) }
    }
}

pub(super) fn during(greeted: bool, progress: &Progress) -> String {
    match progress.current_step() {
        _ if !greeted => "before the probe started".to_owned(),
        Some(Step::Check(id)) => format!("during {id}"),
        _ => "before its last record".to_owned(),
    }
}
