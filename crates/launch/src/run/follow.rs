//! Follows one start of the probe, record by record, whatever the back end.

use std::{
    os::unix::process::ExitStatusExt,
    process::ExitStatus,
    time::{Duration, Instant},
};

use nix::sys::signal::Signal;
use sandaudit_model::{
    CheckId, Interruption, Record, Step,
    frame::{Decoder, FrameError},
    quota::{Excess, LONGEST_RECORD},
};

use super::printed::ProbeBytes;
use crate::{
    Cue, Error, Launched, Result, Watcher,
    backend::{Instance, NoStart, Start},
    process::session::{Event, Session},
    view::inbound,
};

/// How long a launcher may take to end after the probe has.
const AFTERWARDS: Duration = Duration::from_secs(10);

pub(super) struct Follower<'a> {
    pub start: &'a Start<'a>,
    pub on_step: &'a dyn Fn(Step),
    pub session: Session,
    pub instance: &'a mut dyn Instance,
    pub state: &'a mut Launched,
}

impl Follower<'_> {
    /// Ends the session. `false` means that another start would get further.
    pub fn follow(mut self, watcher: Watcher) -> Result<bool> {
        let (executor, run) = (self.start.context.executor, &self.start.plan.run);
        let (mut decoder, mut deadline) = (Decoder::new(run), executor.deadline);
        let (mut has_started, mut is_held, mut has_connected) = (false, true, false);
        let (inbound, probe_bytes) =
            (Step::Check(CheckId::Inbound), ProbeBytes::of(self.start.context.stage));
        loop {
            let line = match self.session.next(deadline, executor.cancel)? {
                Event::Line(line) => line,
                event if decoder.has_ended() => {
                    if matches!(event, Event::Exited(status) if status.success()) {
                        self.instance.succeeded();
                    }
                    let is_complete = self.state.progress.is_complete();
                    return is_complete.then_some(true).ok_or(FrameError::Incomplete.into());
                }
                Event::Exited(status) => {
                    return self.after_exit(status, has_started).map(|()| false);
                }
                Event::TimedOut if has_started => {
                    return Err(executor.hung(&self.during(), &self.session));
                }
                Event::TimedOut => return self.never_started(NoStart::Hung).map(|()| false),
            };
            let record = match decoder.line(&line) {
                // The session cuts a line that does not end.
                Err(FrameError::Damaged) if line.len() > LONGEST_RECORD => {
                    return Err(Excess::Length.into());
                }
                decoded => decoded?,
            };
            let Some(record) = record else {
                if !has_started && probe_bytes.contain(&line) {
                    return self.never_started(NoStart::PrintedProbe).map(|()| false);
                }
                // Binary output explains nothing.
                if !line.contains(&0) {
                    self.session.remark(&line);
                }
                continue;
            };
            let state = &mut *self.state;
            state.progress.admit(&record)?;
            let cue = watcher(&record, &state.outside);
            if cue == Cue::Cut {
                state.survivors = self.session.cut();
                return Ok(true);
            }
            match record {
                Record::Hello if !std::mem::replace(&mut has_started, true) => {
                    self.instance.look(run, state)?
                }
                Record::Listening(port) if state.progress.is_pending(inbound) => {
                    // A probe that has been let go need not wait, so its silence proves nothing.
                    let tried = inbound::connect(&state.outside, port, self.start.token);
                    (state.outside.visited, has_connected) = (tried.filter(|_| is_held), true);
                }
                // The listener went with the worker.
                Record::Interrupted(_) => has_connected = false,
                Record::Start(step) => (self.on_step)(step),
                Record::Leave if let Some(extra) = self.start.plan.demands.briefing.extra_time => {
                    let next = Instant::now() + executor.timeout / 2;
                    deadline = deadline.max(next.min(executor.deadline + extra));
                }
                Record::End { .. } => deadline = deadline.min(Instant::now() + AFTERWARDS),
                _ => {}
            }
            state.progress.apply(record).map_err(|_| Error::Filtered)?;
            let is_listening = has_connected && state.progress.current_step() == Some(inbound);
            let awaits_host = state.progress.is_pending(inbound) && !is_listening;
            if has_started && !awaits_host && cue == Cue::GoOn && std::mem::take(&mut is_held) {
                self.instance.release(&self.session)?;
            }
        }
    }

    /// `Ok` if the launcher ended in a way that another start can get past.
    fn after_exit(&mut self, status: ExitStatus, has_started: bool) -> Result<()> {
        let status = self.instance.exit_status(status, &self.session)?;
        // Shells and engines report a signal as 128 plus its number.
        let (code, number) =
            (status.code(), status.signal().or(status.code().map(|code| code - 128)));
        let signal = number.and_then(|number| Signal::try_from(number).ok());
        if signal == Some(Signal::SIGSYS) {
            let killed = Record::Interrupted(Interruption::Filter);
            return self.state.progress.apply(killed).map_err(|_| Error::Filtered);
        }
        let exited = format!("exit status {}", code.unwrap_or_default());
        let status = signal.map_or(exited, |signal| format!("killed by {signal}"));
        if !has_started {
            return self.never_started(NoStart::Exited { code, status });
        }
        Err(Error::Died {
            status,
            was_killed: signal == Some(Signal::SIGKILL),
            step: self.state.progress.current_step(),
            during: self.during(),
            output: self.session.remarks(self.start.context.executor.redactor),
        })
    }

    fn never_started(&mut self, failure: NoStart) -> Result<()> {
        if self.instance.diagnose(&failure, &self.session, self.state)? {
            return Ok(());
        }
        let executor = self.start.context.executor;
        Err(match failure {
            NoStart::Exited { status, .. } => {
                Error::NeverStarted { status, output: self.session.remarks(executor.redactor) }
            }
            NoStart::Hung => executor.hung("before the probe started", &self.session),
            NoStart::PrintedProbe => Error::PrintedProbe,
        })
    }

    fn during(&self) -> String {
        match self.state.progress.current_step() {
            Some(Step::Check(id)) => format!("during {id}"),
            _ => "before its last record".to_owned(),
        }
    }
}
