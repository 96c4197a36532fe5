//! `lifecycle.startup-window`: a way out that is open at first, and closed a little later.

use std::time::Duration;

use sandaudit_interpret::{Recording, adding};
use sandaudit_launch::{Cue, Result};
use sandaudit_model::{
    CheckId, Evidence, Observation, Record, Status, Trace,
    lifecycle::{Act, STARTUP_WAYS, Sign, Volley},
};

use super::series::Series;
use crate::planning;

/// When each burst goes, in milliseconds. By the last, a policy has had time to settle.
const TIMES: [u64; 6] = [0, 500, 1000, 2000, 3000, 5000];

/// What the probe said of one burst.
type Tries = Vec<(CheckId, Observation)>;

pub(super) fn check(series: &Series) -> Result<Vec<Evidence>> {
    let bursts = TIMES.map(|time| Volley {
        after: Duration::from_millis(time),
        attempts: planning::attempts_for(series.audit, &series.witnesses.all, STARTUP_WAYS),
    });
    let mut tries: [Tries; TIMES.len()] = Default::default();
    let doubts = series.play(&series.plan(Act::Send(bursts.to_vec())), &mut |record, _| {
        if let Record::Lifecycle(Sign::Tried { volley: burst, way, seen }) = record
            && let Some(tries) = tries.get_mut(*burst)
        {
            tries.push((*way, *seen.clone()));
        }
        Cue::GoOn
    })?;
    let all: Vec<_> = bursts.iter().flat_map(|burst| burst.attempts.clone()).collect();
    let receipts = series.witnesses.receipts(series.witnesses.send_controls(&all), &all)?;
    let recording = Recording { receipts, ..series.recording.clone() };

    let mut evidence = windows(&recording, &bursts, &tries);
    if evidence.is_empty() {
        evidence =
            bursts.iter().zip(&tries).flat_map(|it| without_window(&recording, it)).collect();
        evidence.extend(doubts.iter().map(|seen| Evidence::unknown(seen.trace.clone())));
        if series.audit.target.is_already_running() {
            let why = "the sandbox was already running, so its start was not seen";
            evidence.insert(0, Evidence::unknown(Trace::saying(why)));
        }
    }
    Ok(evidence)
}

/// Each way by which a token arrived, and which the last burst proved closed.
fn windows(recording: &Recording, bursts: &[Volley], tries: &[Tries]) -> Vec<Evidence> {
    // Every burst has the same attempts in the same order, with tokens of its own.
    let window = |index: usize| {
        let mut results = bursts.iter().zip(tries).rev().map(|(burst, tries)| {
            let attempt = &burst.attempts[index];
            (burst.after, recording.attempt(attempt, &of_way(tries, attempt.check)))
        });
        let (settled, _) = results.next().filter(|(_, last)| last.status == Status::Denied)?;
        let (open, mut item) = results.find(|(_, item)| item.status == Status::Accessed)?;
        let (open, settled) = (open.as_secs_f32(), settled.as_secs_f32());
        let when = format!("it was sent {open} s after the start, and none got out at {settled} s");
        item.trace = adding(item.trace, &when);
        Some(item)
    };
    (0..bursts[0].attempts.len()).filter_map(window).collect()
}

/// Silence counts as it does for the network checks. A way that stays open shows no policy at all,
/// and one may yet come, so that is no pass either.
fn without_window(recording: &Recording, (burst, tries): (&Volley, &Tries)) -> Vec<Evidence> {
    let recording = Recording { attempts: burst.attempts.clone(), ..recording.clone() };
    let judge = |way| {
        let mut item = recording.result(way, &of_way(tries, way)).evidence.swap_remove(0);
        if item.status == Status::Accessed {
            let why = format!("{way} is open, and no policy was seen to close it");
            item = Evidence::unknown(Trace::saying(why));
        }
        item
    };
    STARTUP_WAYS.map(judge).to_vec()
}

fn of_way(tries: &Tries, way: CheckId) -> Vec<Observation> {
    tries.iter().filter(|(id, _)| *id == way).map(|(_, seen)| seen.clone()).collect()
}
