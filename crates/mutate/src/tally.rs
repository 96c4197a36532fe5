//! The counts of a run, and whether it passes.

use std::collections::BTreeMap;
use std::fmt;

use strum::VariantArray;

use crate::{Case, Judgement, Outcome, Runtime, Truth};

const MAX_UNKNOWN_PERCENT: usize = 2;

#[derive(Clone, Debug, Default)]
pub struct Counts {
    pub cases: usize,
    pub flaws: usize,
    outcomes: BTreeMap<Outcome, usize>,
}

#[derive(Debug, Default)]
pub struct Tally {
    pub total: Counts,
    by_kind: BTreeMap<&'static str, Counts>,
    by_runtime: BTreeMap<Runtime, Counts>,
    by_both: BTreeMap<(&'static str, Runtime), Counts>,
}

impl Counts {
    pub fn of(&self, outcome: Outcome) -> usize {
        self.outcomes.get(&outcome).copied().unwrap_or_default()
    }

    fn add(&mut self, judgement: &Judgement) {
        self.cases += 1;
        self.flaws += usize::from(judgement.truth == Some(Truth::Flaw));
        *self.outcomes.entry(judgement.outcome).or_default() += 1;
    }
}

impl Tally {
    pub fn add(&mut self, case: &Case, judgement: &Judgement) {
        self.total.add(judgement);
        self.by_kind.entry(case.kind()).or_default().add(judgement);
        self.by_runtime.entry(case.runtime).or_default().add(judgement);
        self.by_both.entry((case.kind(), case.runtime)).or_default().add(judgement);
    }

    /// Whether every case is right, apart from a few unknown ones. A small run may have one.
    pub fn passes(&self) -> bool {
        let (cases, unknown) = (self.total.cases, self.total.of(Outcome::Unknown));
        self.total.of(Outcome::Right) + unknown == cases
            && unknown <= (cases * MAX_UNKNOWN_PERCENT / 100).max(1)
    }
}

fn write_row<'a>(
    out: &mut fmt::Formatter,
    name: &str,
    by_runtime: impl Fn(Runtime) -> Option<&'a Counts>,
    all: &'a Counts,
) -> fmt::Result {
    write!(out, "{name:22}")?;
    for counts in Runtime::VARIANTS.iter().map(|runtime| by_runtime(*runtime)).chain([Some(all)]) {
        let cell = counts.map(|counts| format!("{}/{}", counts.of(Outcome::Right), counts.cases));
        write!(out, "{:>12}", cell.as_deref().unwrap_or("-"))?;
    }
    writeln!(out, "{:>8}", all.flaws)
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:22}", "right/cases")?;
        Runtime::VARIANTS.iter().try_for_each(|runtime| write!(out, "{runtime:>12}"))?;
        writeln!(out, "{:>12}{:>8}", "all", "flaws")?;
        for (kind, all) in &self.by_kind {
            write_row(out, kind, |runtime| self.by_both.get(&(kind, runtime)), all)?;
        }
        write_row(out, "all", |runtime| self.by_runtime.get(&runtime), &self.total)?;
        let of = |outcome| self.total.of(outcome);
        writeln!(
            out,
            "\ncases: {}, false passes: {}, false alarms: {}, unknown: {}, harm: {}, errors: {}",
            self.total.cases,
            of(Outcome::FalsePass),
            of(Outcome::FalseAlarm),
            of(Outcome::Unknown),
            of(Outcome::Harm),
            of(Outcome::Error),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(cases: usize, count: usize, outcome: Outcome) -> bool {
        let (mut tally, case) = (Tally::default(), Case::draw(1, 0));
        for index in 0..cases {
            let outcome = if index < count { outcome } else { Outcome::Right };
            tally.add(&case, &Judgement { truth: None, outcome, reason: String::new() });
        }
        tally.passes()
    }

    #[test]
    fn only_a_few_unknown_cases_are_allowed() {
        assert!(passes(40, 1, Outcome::Unknown) && passes(1000, 20, Outcome::Unknown));
        assert!(!passes(40, 2, Outcome::Unknown) && !passes(1000, 21, Outcome::Unknown));
        for outcome in [Outcome::FalsePass, Outcome::FalseAlarm, Outcome::Harm, Outcome::Error] {
            assert!(!passes(1000, 1, outcome), "{outcome}");
        }
    }
}
