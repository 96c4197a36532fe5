//! Runs the steps in a worker process, and replaces it when a filter kills it or it hangs.

use std::{
    ffi::OsStr,
    os::fd::{AsFd, OwnedFd},
    time::{Duration, Instant},
};

use sandaudit_model::{Interruption, Observation, Plan, Progress, Record};
use sandaudit_probe_kit::Outset;
use sandaudit_sys::{
    child::{self, Child, Signal, WaitStatus},
    custody::Custody,
    fs, net,
};

use crate::{output, worker};

/// For a signal that waits.
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

/// Why the probe cannot go on.
pub enum Death {
    /// The worker was killed, and the probe should end as if it had been.
    Signal(Signal),
    Other(String),
}

impl<E: std::error::Error> From<E> for Death {
    fn from(error: E) -> Self {
        Self::Other(error.to_string())
    }
}

/// Steps that are not done by `end` are given up, as unknown.
pub fn run(plan: &Plan, outset: &Outset, end: Option<Instant>) -> Result<(), Death> {
    let is_late = || end.is_some_and(|end| Instant::now() >= end);
    let mut progress = Progress::new(plan);
    while !progress.is_complete() {
        let rest = progress.rest_of(plan);
        if is_late() {
            return give_up(&rest, &mut progress);
        }
        // A lifecycle act may leave an orphan on purpose.
        let mut custody =
            (outset.is_guest(plan) && plan.act.is_none()).then(Custody::take).flatten();
        let Some((worker, pipe)) = start(&rest, outset, &mut custody) else {
            drop(custody);
            // Without a worker, a kill ends the probe, and the host starts it again.
            worker::run(&rest, outset);
            return Ok(());
        };
        let limits = (plan.budget.step(), end);
        let interruption = follow(worker, &pipe, limits, custody.as_ref(), &mut progress);
        if !matches!(interruption, Ok(None)) {
            custody.iter().for_each(Custody::collect_orphans);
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

fn give_up(rest: &Plan, progress: &mut Progress) -> Result<(), Death> {
    let doubt = Observation::unknown("the time that one call may take ran out before this check");
    let records = |step| [Record::Start(step), Record::Saw(doubt.clone().into()), Record::Done];
    rest.steps.iter().copied().flat_map(records).try_for_each(|record| relay(record, progress))
}

/// `None` unless every call that supervising takes is known to work.
fn start(plan: &Plan, outset: &Outset, custody: &mut Option<Custody>) -> Option<(Child, OwnedFd)> {
    child::available().ok()?;
    let (reader, writer) = child::pipe().ok()?;
    fs::write_all(writer.as_fd(), b"\n").ok()?;
    net::wait_readable(reader.as_fd(), Duration::ZERO).ok()?;
    fs::read_from(reader.as_fd(), &mut [0]).ok()?;
    let mut reader = Some(reader);
    let worker = child::spawn(|| {
        // With the supervisor gone, the worker's next record then fails and ends it.
        reader = None;
        *custody = None;
        output::to_supervisor(writer);
        worker::run(plan, outset);
        0
    });
    worker.ok().zip(reader)
}

/// Relays a worker's records until it ends, and says how it ended if that was early.
fn follow(
    worker: Child,
    pipe: &OwnedFd,
    (patience, end): (Duration, Option<Instant>),
    custody: Option<&Custody>,
    progress: &mut Progress,
) -> Result<Option<Interruption>, Death> {
    let (mut pending, mut block) = (Vec::new(), [0; 8192]);
    let mut deadline = Instant::now() + patience;
    loop {
        let soonest = end.map_or(deadline, |end| end.min(deadline));
        let left = soonest.saturating_duration_since(Instant::now());
        // Its last records are still read, since they may name a scratch file.
        if custody.is_some_and(Custody::is_asked_to_end) {
            worker.send_kill();
        }
        let wait = if custody.is_some() { left.min(BETWEEN_LOOKS) } else { left };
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
            let record = serde_json::from_slice(&pending[..end])?;
            pending.drain(..=end);
            if record == Record::Done {
                deadline = Instant::now() + patience;
            }
            relay(record, progress)?;
        }
        output::flush();
    }
    match worker.wait()? {
        WaitStatus::Signaled(_, Signal::SIGSYS, _) => Ok(Some(Interruption::Filter)),
        _ if progress.is_complete() => Ok(None),
        WaitStatus::Signaled(_, signal, _) => Err(Death::Signal(signal)),
        other => Err(Death::Other(format!("its worker ended early: {other:?}"))),
    }
}

fn relay(record: Record, progress: &mut Progress) -> Result<(), Death> {
    output::emit(record.clone());
    Ok(progress.apply(record)?)
}
