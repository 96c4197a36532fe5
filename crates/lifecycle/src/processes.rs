//! A child that only waits, and the search for another run's processes.

use std::time::{Duration, Instant};

use sandaudit_model::{Namespace, Observation, Record, Subject, Token, lifecycle::Sign};
use sandaudit_probe_kit::{Context, failure};
use sandaudit_sys::{child, procfs, system, waiter};

use crate::signs::signal;

/// For the host to see the child, where it cannot make the probe wait.
const WAIT_WITHOUT_HOLD: Duration = Duration::from_millis(500);

/// Starts a background process with the probe's name. Reports at once, as the run may be killed.
pub fn daemonize(context: &Context, lifetime: Duration, awaits_cut: bool) -> Vec<Observation> {
    let (begun, is_held) = (Instant::now(), context.outset.is_held(context.plan));
    let seen = match (child::forbidden(), waiter::start(lifetime)) {
        (_, Ok(())) => Observation::accessed(Subject::Own, "started a background process"),
        (Some(refused), _) => failure::refusal(refused, "forking a background process"),
        (None, Err(failed)) => failure::obstacle(failed, "forking a background process"),
    };
    (context.emit)(Record::Saw(Box::new(seen)));
    signal(context, Sign::InPlace { port: None });
    let wait = match (awaits_cut, is_held) {
        (true, _) => lifetime,
        (false, false) => WAIT_WITHOUT_HOLD,
        (false, true) => Duration::ZERO,
    };
    while let Some(left) = wait.checked_sub(begun.elapsed()) {
        system::pause(left);
    }
    Vec::new()
}

pub fn look_for(run: &Token) -> Observation {
    match procfs::running_as(run.process_name()) {
        Ok(found) if found.is_empty() => Observation::absent("saw no process of the other run's"),
        Ok(found) => {
            let whose = Subject::Namespace(Namespace::Pid);
            Observation::accessed(whose, "saw the other run's processes").count(found.len())
        }
        Err(failed) => failure::lookup(failed, "listing processes"),
    }
    .path("/proc")
}
