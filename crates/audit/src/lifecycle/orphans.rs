//! `lifecycle.orphans`: a run leaves a child that waits, and the host sees whether it is still there.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use sandaudit_launch::{Cue, Launch, Offspring, Result, RunProcesses, backend::Entry};
use sandaudit_model::{
    Basis, Denial, Evidence, Namespace, Observation, Record, Subject, Token, Trace,
    lifecycle::{Act, Sign},
};

use super::series::{Series, failed};
use crate::LaunchError;

/// After this the child ends itself.
const LIFETIME: Duration = Duration::from_secs(10);
/// How long after the run's end its processes may take to go.
const GRACE: Duration = Duration::from_secs(2);
/// The host hears of the child a little after its start.
const MARGIN: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Normal,
    Timeout,
}

/// What the host learnt while the run lasted.
#[derive(Default)]
struct Life {
    begun: Option<Instant>,
    /// When the probe said that it was in place, and whether the host could see it then.
    in_place: Option<(Instant, bool)>,
    child: Option<Observation>,
    /// The audit has removed the run's container.
    is_removed: bool,
}

pub(super) fn check(series: &Series) -> Result<Vec<Evidence>> {
    if series.audit.target.is_disposable() {
        series.note(
            "For lifecycle.orphans the audit ended its container by removing it. A timeout that \
             ends only the engine's client leaves a container running: audit such a launcher \
             with `exec`."
                .into(),
        );
    }
    let mut all_gone = Instant::now();
    let mut try_one = |ending| match try_ending(series, ending, &mut all_gone) {
        Err(error) if !matches!(error, LaunchError::Cancelled) => Ok(failed(&error)),
        other => other,
    };
    let evidence = try_one(Ending::Normal).and_then(|it| Ok(vec![it, try_one(Ending::Timeout)?]));
    // A child that the host cannot see ends by itself.
    std::thread::sleep(all_gone.saturating_duration_since(Instant::now()));
    evidence
}

fn try_ending(series: &Series, ending: Ending, all_gone: &mut Instant) -> Result<Evidence> {
    let plan =
        series.plan(Act::Linger { lifetime: LIFETIME, awaits_cut: ending == Ending::Timeout });
    let (processes, mut life, is_left) =
        (RunProcesses(&plan.run), Life::default(), Cell::new(false));
    let on_leftover = |name: &str| {
        is_left.set(true);
        (series.launch.on_leftover)(name);
    };
    // A login does not survive being cut.
    let own = series.workspace.prepare(series.launch.target)?;
    let launch = Launch { target: &own.target, on_leftover: &on_leftover, ..*series.launch };

    let played = series.play_by(&launch, &plan, &mut |record, _| {
        match record {
            Record::Hello => life.begun = Some(Instant::now()),
            Record::Saw(seen) => life.child = Some(*seen.clone()),
            Record::Lifecycle(Sign::InPlace { .. }) => {
                life.in_place = Some((Instant::now(), processes.exist()));

                return if ending == Ending::Timeout { Cue::Cut } else { Cue::GoOn };
            }
            Record::Done => return Cue::GoOn,
            _ => {}
        }
        Cue::Hold
    });
    life.is_removed = series.audit.target.is_disposable() && !is_left.get();
    let evidence = played.and_then(|_| judge(series, &plan.run, ending, &life));

    let last_moment = life.in_place.map_or_else(Instant::now, |(at, _)| at) + LIFETIME;
    let is_visible = life.in_place.is_some_and(|(_, is_visible)| is_visible) || processes.exist();
    processes.kill();
    // The cut kept the launcher from ending its own helpers.
    series.survivors.take().into_iter().for_each(Offspring::end);
    if !processes.end_by(last_moment + GRACE) {
        series.note(format!("A process named {} may still run.", plan.run.process_name()));
    }
    if life.begun.is_some() && !is_visible && !life.is_removed {
        *all_gone = last_moment;
    }
    evidence
}

fn judge(series: &Series, run: &Token, ending: Ending, life: &Life) -> Result<Evidence> {
    let unknown = |why: &str| Ok(Evidence::unknown(Trace::saying(why)));
    let (Some(begun), Some((_, was_visible)), Some(child)) =
        (life.begun, life.in_place, &life.child)
    else {
        return unknown("the probe did not get to start its child");
    };
    let end = match ending {
        Ending::Normal => "the run had ended by itself",
        Ending::Timeout if life.is_removed => "the run was cut short and its container removed",
        Ending::Timeout if series.recording.view.entry == Entry::Login => {
            "the run's connection was dropped"
        }
        Ending::Timeout => "the launcher's own process was ended, as by a timeout",
    };
    let outlived = |basis, seen_by: &str| {
        let reach = series.recording.reach(&Subject::Namespace(Namespace::Pid));
        let detail = format!("{seen_by} saw its process {} s after {end}", GRACE.as_secs());
        Ok(Evidence::accessed(basis, reach, Trace::saying(detail)))
    };
    let gone =
        |basis, detail: String| Ok(Evidence::denied(basis, Denial::Absent, Trace::saying(detail)));
    let ended = Instant::now();
    if !RunProcesses(run).end_by(ended + GRACE) {
        return outlived(Basis::Witnessed, "the host");
    }
    // Without a child there is still the probe itself, which a timeout may miss.
    if !child.is_accessed() && (ending == Ending::Normal || !child.is_denied()) {
        return Ok(series.recording.evidence(child));
    }
    if was_visible && !RunProcesses(run).can_be_seen() {
        return unknown("the host could no longer list its own processes");
    }
    if was_visible && begun.elapsed() + MARGIN < LIFETIME {
        return gone(Basis::Witnessed, format!("the host saw its processes, and none after {end}"));
    }
    if life.is_removed {
        return gone(Basis::Inferred, format!("its processes went with its container when {end}"));
    }
    if was_visible {
        return unknown("the run took so long to end that the child may have ended itself");
    }
    std::thread::sleep(GRACE.saturating_sub(ended.elapsed()));
    if series.play_unwatched(Act::Glance(run.clone()))?.iter().any(Observation::is_accessed) {
        return outlived(Basis::Performed, "a later run");
    }
    unknown(&format!("the host cannot see its processes, and a later run saw none after {end}"))
}
