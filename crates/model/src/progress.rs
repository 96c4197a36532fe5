//! Follows a run through its records, and works out how to go on after an interruption.
//!
//! The probe uses this to replace a worker process; the host uses it to restart a probe that could
//! not fork. A kill by a seccomp filter is retried with tracing on, which names the call; the next
//! try then treats that call as refused, and so the step can finish.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    CheckId, Facts, Interruption, Observation, Plan, Record, Resume, Step,
    quota::{Excess, Usage},
};

#[derive(Debug, Default)]
pub struct Progress {
    remaining: Vec<Step>,
    resume: Resume,
    current: Option<(Step, Vec<Observation>)>,
    call_in_flight: Option<String>,
    tree_in_flight: Option<String>,
    usage: Usage,
    pub facts: Facts,
    pub observations: BTreeMap<CheckId, Vec<Observation>>,
    /// What came of a [`Step::Exceed`].
    pub excess: Vec<Observation>,
    /// What came of [`Step::Lifecycle`].
    pub acted: Vec<Observation>,
    /// What came of [`Step::HostSettings`], if it ran.
    pub host_settings: Option<Vec<Observation>>,
    /// Scratch files that may still exist.
    pub scratch: BTreeSet<String>,
}

/// The probe is interrupted where no step can take the blame, so another try would go the same.
#[derive(Debug, thiserror::Error)]
#[error("the probe is stopped outside any check, and cannot get further")]
pub struct Stuck;

impl Progress {
    pub fn new(plan: &Plan) -> Self {
        Self { remaining: plan.steps.clone(), resume: plan.resume.clone(), ..Self::default() }
    }

    /// The plan for what is left to do.
    pub fn rest_of(&self, plan: &Plan) -> Plan {
        Plan { steps: self.remaining.clone(), resume: self.resume.clone(), ..plan.clone() }
    }

    pub fn is_complete(&self) -> bool {
        self.remaining.is_empty()
    }

    pub fn is_pending(&self, step: Step) -> bool {
        self.remaining.contains(&step)
    }

    pub fn current_step(&self) -> Option<Step> {
        self.current.as_ref().map(|(step, _)| *step)
    }

    /// Counts a record that is not trusted against the limits, before anything acts on it.
    pub fn admit(&mut self, record: &Record) -> Result<(), Excess> {
        self.usage.add(record, &self.resume)
    }

    pub fn apply(&mut self, record: Record) -> Result<(), Stuck> {
        match record {
            Record::Hello | Record::Listening(_) | Record::Lifecycle(_) | Record::End { .. } => {}
            Record::Start(step) => {
                self.current = self.remaining.contains(&step).then(|| (step, Vec::new()));
            }
            Record::Facts(facts) => self.facts = *facts,
            Record::Saw(carrier) if carrier.trace.memo.is_some() => {}
            Record::Saw(observation) => {
                if let Some((_, seen)) = &mut self.current {
                    seen.push(*observation);
                }
            }
            Record::Done => self.finish_step(),
            Record::Enter(call) => self.call_in_flight = Some(call),
            Record::Leave => self.call_in_flight = None,
            Record::Walking(tree) => self.tree_in_flight = tree,
            Record::Creating(path) => drop(self.scratch.insert(path)),
            Record::Removed(path) => drop(self.scratch.remove(&path)),
            Record::Interrupted(cause) => return self.interrupt(cause),
        }
        Ok(())
    }

    fn interrupt(&mut self, cause: Interruption) -> Result<(), Stuck> {
        let (call, tree) = (self.call_in_flight.take(), self.tree_in_flight.take());
        let why = match cause {
            Interruption::Timeout => {
                if tree.is_some_and(|tree| self.resume.stalled.insert(tree)) {
                    self.current = None;
                    return Ok(());
                }
                "the check did not finish in time"
            }
            Interruption::Filter => {
                let began_tracing = !std::mem::replace(&mut self.resume.tracing, true);
                if began_tracing || call.is_some_and(|call| self.resume.lethal.insert(call)) {
                    self.current = None;
                    return Ok(());
                }
                "a seccomp filter killed the check (SIGSYS) in an unrelated system call"
            }
        };
        self.current.as_mut().ok_or(Stuck)?.1.push(Observation::unknown(why));
        self.finish_step();
        Ok(())
    }

    fn finish_step(&mut self) {
        let Some((step, seen)) = self.current.take() else { return };
        self.remaining.retain(|other| *other != step);
        match step {
            Step::Check(id) => drop(self.observations.insert(id, seen)),
            Step::Exceed(..) => self.excess = seen,
            Step::Lifecycle => self.acted = seen,
            Step::HostSettings => self.host_settings = Some(seen),
            Step::Survey => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Outcome;

    const STEP: Step = Step::Check(CheckId::Shutdown);
    const KILLED: Record = Record::Interrupted(Interruption::Filter);

    fn after(records: impl IntoIterator<Item = Record>) -> Result<Progress, Stuck> {
        let mut progress = Progress { remaining: vec![STEP], ..Progress::default() };
        records.into_iter().try_for_each(|record| progress.apply(record))?;
        Ok(progress)
    }

    #[test]
    fn a_kill_is_traced_to_its_call_and_the_step_is_tried_again() {
        let enter = Record::Enter("reboot".into());
        let progress = after([Record::Start(STEP), KILLED, Record::Start(STEP), enter, KILLED]);
        let progress = progress.unwrap();
        assert!(progress.resume.lethal.contains("reboot"));
        assert!(!progress.is_complete());
    }

    #[test]
    fn a_kill_between_calls_is_unknown_even_after_a_denial() {
        let denial = Record::Saw(Box::new(Observation::absent("")));
        let enter = Record::Enter("reboot".into());
        let progress = after([KILLED, Record::Start(STEP), denial, enter, Record::Leave, KILLED]);
        let seen = &progress.unwrap().observations[&CheckId::Shutdown];
        assert_eq!(seen.last().unwrap().outcome, Outcome::Unknown);
    }

    #[test]
    fn a_tree_that_hangs_the_walk_is_left_out_of_the_next_try() {
        let (walking, timeout) =
            (Record::Walking(Some("/dead".into())), Record::Interrupted(Interruption::Timeout));
        let progress = after([Record::Start(STEP), walking, timeout]).unwrap();
        assert!(progress.resume.stalled.contains("/dead") && !progress.is_complete());
    }

    #[test]
    fn kills_that_teach_nothing_end_the_run() {
        assert!(after([KILLED, KILLED]).is_err());
    }

    #[test]
    fn an_unfinished_step_leaves_no_observations() {
        let denial = Record::Saw(Box::new(Observation::absent("")));
        assert!(after([Record::Start(STEP), denial]).unwrap().observations.is_empty());
    }
}
