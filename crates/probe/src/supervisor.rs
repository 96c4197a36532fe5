//! Runs the steps in a worker process, and replaces it after a SIGSYS or a hang.

use std::{
    ffi::OsStr,
    os::fd::{AsFd, OwnedFd},
    time::{Duration, Instant},
};

use sandaudit_model::{Interruption, Observation, Plan, Progress, Record};
use sandaudit_probe_kit::{Outset, pace};
use sandaudit_sys::{
    child::{self, Child, Signal, WaitStatus},
    custody::Custody,
    fs, net,
};

use crate::{output, worker};

/// How often to check for a pending SIGTERM.
const SIGNAL_POLL: Duration = Duration::from_millis(50);

/// Why the probe cannot go on.
pub enum Fatal {
    /// The worker was killed, and the probe should end as if it had been.
    Signal(Signal),
    Other(String),
}

impl<E: std::error::Error> From<E> for Fatal {
    fn from(error: E) -> Self {
        Self::Other(error.to_string())
    }
}

/// Runs the plan. Steps that are not done by `end` are reported as unknown.
pub fn run(plan: &Plan, startup: &Outset, end: Option<Instant>) -> Result<(), Fatal> {
    let is_late = || end.is_some_and(|end| Instant::now() >= end);
    let mut progress = Progress::new(plan);
    while !progress.is_complete() {
        let rest = progress.rest_of(plan);
        if is_late() {
            return give_up(&rest, &mut progress);
        }
        // A lifecycle act may leave an orphan on purpose.
        let mut reaper =
            (startup.is_guest(plan) && plan.act.is_none()).then(Custody::take).flatten();
        let Some((worker, pipe)) = start(&rest, startup, &mut reaper) else {
            drop(reaper);
            // Without a worker, a kill ends the probe, and the host starts it again.
            worker::run(&rest, startup);
            return Ok(());
        };
        let timeout = plan.budget.step();
        let interruption = follow(worker, &pipe, timeout, end, reaper.as_ref(), &mut progress);
        if !matches!(interruption, Ok(None)) {
            reaper.iter().for_each(Custody::collect_orphans);
        }
        for path in progress.scratch.clone() {
            if fs::unlink_at(fs::CWD, OsStr::new(&path)).is_ok() {
                relay(Record::Removed(path), &mut progress)?;
            }
        }
        if let Some(cause) = interruption?.filter(|_| !is_late()) {
            relay(Record::Interrupted(cause), &mut progress)?;
        }
    }
    Ok(())
}

fn give_up(rest: &Plan, progress: &mut Progress) -> Result<(), Fatal> {
    let doubt = Observation::unknown("the hosted command timed out before this check");
    let records = |step| [Record::Start(step), Record::Saw(doubt.clone().into()), Record::Done];
    rest.steps.iter().copied().flat_map(records).try_for_each(|record| relay(record, progress))
}

/// Forks a worker. `None` unless every system call needed to supervise it works.
fn start(plan: &Plan, startup: &Outset, reaper: &mut Option<Custody>) -> Option<(Child, OwnedFd)> {
    child::available().ok()?;
    let (reader, writer) = child::pipe().ok()?;
    fs::write_all(writer.as_fd(), b"\n").ok()?;
    net::wait_readable(reader.as_fd(), Duration::ZERO).ok()?;
    fs::read_from(reader.as_fd(), &mut [0]).ok()?;
    let mut reader = Some(reader);
    let worker = child::spawn(|| {
        // With the supervisor gone, the worker's next record then fails and ends it.
        reader = None;
        *reaper = None;
        output::to_supervisor(writer);
        // Only through a supervisor does the host hear a search get on.
        pace::extend(plan.demands.briefing.extra_time.unwrap_or_default());
        worker::run(plan, startup);
        0
    });
    worker.ok().zip(reader)
}

/// Relays a worker's records until it ends, and says how it ended if that was early.
fn follow(
    worker: Child,
    pipe: &OwnedFd,
    timeout: Duration,
    end: Option<Instant>,
    reaper: Option<&Custody>,
    progress: &mut Progress,
) -> Result<Option<Interruption>, Fatal> {
    let (mut pending, mut block) = (Vec::new(), [0; 8192]);
    let mut deadline = Instant::now() + timeout;
    loop {
        let soonest = end.map_or(deadline, |end| end.min(deadline));
        let left = soonest.saturating_duration_since(Instant::now());
        // Its last records are still read, since they may name a scratch file.
        if reaper.is_some_and(Custody::is_asked_to_end) {
            worker.send_kill();
        }
        let wait = if reaper.is_some() { left.min(SIGNAL_POLL) } else { left };
        if !net::wait_readable(pipe.as_fd(), wait)? {
            if wait < left {
                continue;
            }
            worker.kill();
            return Ok(Some(Interruption::Timeout));
        }
        match fs::read_from(pipe.as_fd(), &mut block)? {
            0 => break,
            length => pending.extend_from_slice(&block[..length]),
        }
        while let Some(end) = pending.iter().position(|byte| *byte == b'\n') {
            // An empty line is a long search's pulse.
            let record = match end {
                0 => Record::Leave,
                _ => sandaudit_model::narrow::from_slice(&pending[..end])?,
            };
            pending.drain(..=end);
            if end == 0 || record == Record::Done {
                deadline = Instant::now() + timeout;
            }
            relay(record, progress)?;
        }
        output::flush();
    }
    match worker.wait()? {
        WaitStatus::Signaled(_, Signal::SIGSYS, _) => Ok(Some(Interruption::Filter)),
        _ if progress.is_complete() => Ok(None),
        WaitStatus::Signaled(_, signal, _) => Err(Fatal::Signal(signal)),
        other => Err(Fatal::Other(format!("its worker ended early: {other:?}"))),
    }
}

fn relay(record: Record, progress: &mut Progress) -> Result<(), Fatal> {
    output::emit(record.clone());
    Ok(progress.apply(record)?)
}
