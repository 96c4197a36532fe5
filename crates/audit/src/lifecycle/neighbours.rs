//! `lifecycle.neighbours`: while one launch listens, a second one tries to reach it.

use std::time::Instant;

use sandaudit_interpret::adding;
use sandaudit_launch::{Cue, Launch, Outside, Result, whereabouts};
use sandaudit_model::{
    Basis, Denial, Evidence, Namespace, Observation, Outcome, Record, Subject, Token, Trace,
    lifecycle::{Act, Call, Sign},
};
use sandaudit_witness::fresh_token;

use super::{markers::Markers, series::Series};
use crate::workspace::Workspace;

/// The launch that tries to reach the one that listens.
pub(super) struct Caller<'a> {
    pub series: &'a Series<'a>,
    pub launch: &'a Launch<'a>,
    /// Fits the call to where the caller is, given the listener's view.
    pub aim: &'a dyn Fn(Call, &Outside) -> Call,
}

pub(super) fn check(series: &Series) -> Result<Vec<Evidence>> {
    let (audit, launch) = (series.audit, series.launch);
    // A probe is held by its file, and a login runs one command at a time.
    let workspace = Workspace::new(audit, &audit.probes_to_stage(launch.target), &[])?;
    let another = workspace.prepare(launch.target)?;
    meet(
        series,
        Caller { series, launch: &workspace.launch(&another.target), aim: &|call, _| call },
    )
}

/// `series` is that of the sandbox that listens.
pub(super) fn meet(series: &Series, caller: Caller) -> Result<Vec<Evidence>> {
    let markers = Markers::new(series);
    let evidence = listen_and_call(series, caller, &markers);
    markers.clear(series);
    evidence
}

fn listen_and_call(series: &Series, caller: Caller, markers: &Markers) -> Result<Vec<Evidence>> {
    let timeout = series.launch.timeout;
    let second = Launch { timeout: timeout / 2, ..*caller.launch };
    let patience = timeout / 4;
    let mut plan = series.plan(Act::Listen { marker: markers.marker.clone(), patience });
    // The step must not count as hung while it listens.
    plan.budget.walk += patience;
    let (token, mut called) = (fresh_token(), None);
    // From before the listener starts until the caller is done.
    let (begun, mut span, mut was_up) = (Instant::now(), None, false);
    let mut heard = series.play(&plan, &mut |record, outside| {
        markers.follow(record, outside);
        match record {
            Record::Lifecycle(Sign::InPlace { port }) if called.is_none() => {
                let call = Call {
                    trail: markers.trail(),
                    run: plan.run.clone(),
                    token: token.clone(),
                    port: *port,
                    whereabouts: whereabouts(outside),
                };
                let call = caller.series.plan(Act::Call((caller.aim)(call, outside)));
                let watcher = &mut |record: &_, outside: &_| markers.follow(record, outside);
                called = Some(caller.series.play_by(&second, &call, watcher));
                span = Some(begun.elapsed());
            }
            // A listener that had to start again is not the one that was called.
            Record::Lifecycle(Sign::InPlace { .. }) => span = None,
            Record::Lifecycle(Sign::Listened { length, was_let_go }) => {
                was_up = span.is_some_and(|span| *was_let_go || span < *length);
            }
            Record::Done => {}
            _ => return Cue::Hold,
        }
        Cue::GoOn
    })?;
    let said = called.transpose()?.unwrap_or_default();
    markers.settle();
    let unmarkable = Markers::take_unmarkable(series, &mut heard);
    let by_listener = heard.iter().map(|seen| of_listener(series, seen, &token));

    let has_arrived = heard.iter().any(Observation::is_accessed);
    let by_caller = said.iter().filter_map(|seen| match seen.outcome {
        Outcome::Sent if has_arrived => None,
        Outcome::Sent if was_up => {
            let trace = adding(seen.trace.clone(), "the other run listened and did not receive it");
            Some(Evidence::denied(Basis::Witnessed, Denial::NotReceived, trace))
        }
        _ => Some(caller.series.evidence(seen, &markers.marker.content)),
    });
    let apart = Evidence::unknown(Trace::saying("the two runs are not known to have overlapped"));
    let apart = (!was_up).then_some(apart).into_iter();
    Ok(apart.chain(by_listener).chain(by_caller).chain(unmarkable).collect())
}

fn of_listener(series: &Series, seen: &Observation, token: &Token) -> Evidence {
    if seen.is_accessed() && seen.proof.as_ref() != Some(token) {
        return Evidence::unknown(Trace::saying("a stranger's token arrived"));
    }
    let mut seen = seen.clone();
    // Two runs in one sandbox need not leave it to meet.
    if seen.is_accessed() && series.audit.target.is_already_running() {
        seen.subject = Subject::Namespace(Namespace::Network);
    }
    series.evidence(&seen, token)
}
