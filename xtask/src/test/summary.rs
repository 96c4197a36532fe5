//! What ran, how long it took, and what did not run.

use std::env;
use std::ops::AddAssign;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::tier::Tier;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub passed: usize,
    pub failed: usize,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.passed += other.passed;
        self.failed += other.failed;
    }
}

struct Step {
    name: &'static str,
    duration: Duration,
    has_failed: bool,
}

pub struct Summary {
    tier: Tier,
    started: Instant,
    steps: Vec<Step>,
    counts: Counts,
    /// The tests and lints that this machine cannot run, each with its reason.
    pub not_run: Vec<String>,
    /// Tests for the other version of cgroups. A machine has one, so CI cannot require both.
    pub not_applicable: Vec<String>,
    /// How many of the tier's tests gave no result.
    pub skipped: usize,
    /// How many tests belong to other tiers.
    pub left_out: usize,
}

impl Summary {
    pub fn new(tier: Tier) -> Self {
        Self {
            tier,
            started: Instant::now(),
            steps: Vec::new(),
            counts: Counts::default(),
            not_run: Vec::new(),
            not_applicable: Vec::new(),
            skipped: 0,
            left_out: 0,
        }
    }

    /// Runs and times a step. An error is shown at once, and fails the run at its end.
    pub fn step<T>(
        &mut self,
        name: &'static str,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Option<T> {
        let started = Instant::now();
        let result = work(self).inspect_err(|error| eprintln!("error: {name}: {error:#}"));
        self.steps.push(Step { name, duration: started.elapsed(), has_failed: result.is_err() });
        result.ok()
    }

    /// Adds a test runner's results. It is an error unless all the `expected` tests passed.
    pub fn add(&mut self, counts: Counts, expected: Option<usize>, succeeded: bool) -> Result<()> {
        self.counts += counts;
        let missing = expected.unwrap_or(0).saturating_sub(counts.passed + counts.failed);
        self.skipped += missing;
        ensure!(counts.failed == 0, "{} failed", counts.failed);
        ensure!(missing == 0, "{missing} gave no result");
        ensure!(succeeded, "the test runner failed");
        Ok(())
    }

    pub fn has_run_a_test(&self) -> bool {
        self.counts != Counts::default()
    }

    pub fn has_failed(&self) -> bool {
        self.steps.iter().any(|step| step.has_failed)
    }

    pub fn print(&self) -> ExitCode {
        eprintln!();
        let times = self.steps.iter().map(|step| (step.name, step.duration));
        for (name, duration) in times.chain([("in all", self.started.elapsed())]) {
            eprintln!("{:7.1} s  {name}", duration.as_secs_f64());
        }
        if self.left_out > 0 {
            eprintln!("left out: {} tests, which `{}` runs", self.left_out, Tier::Full.command());
        }
        for entry in self.not_run.iter().chain(&self.not_applicable) {
            eprintln!("not run: {entry}");
        }
        for step in self.steps.iter().filter(|step| step.has_failed) {
            eprintln!("failed: {}", step.name);
        }
        let is_ci = env::var_os("CI").is_some_and(|value| value == "true");
        let must_all_run = is_ci || matches!(self.tier, Tier::Full | Tier::Release);
        let is_incomplete = must_all_run && !self.not_run.is_empty();
        if is_incomplete {
            eprintln!("failed: with CI=true, --full or --release, everything must run");
        }
        let Counts { passed, failed } = self.counts;
        println!("{passed} passed, {failed} failed, {} skipped", self.skipped + self.left_out);
        if self.has_failed() || is_incomplete { ExitCode::FAILURE } else { ExitCode::SUCCESS }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_with_no_result_is_no_pass() {
        let mut summary = Summary::new(Tier::Default);
        let two = Counts { passed: 2, failed: 0 };
        assert!(summary.add(two, Some(2), true).is_ok());
        assert!(summary.add(two, Some(2), false).is_err());
        assert!(summary.add(two, Some(3), true).is_err());
        assert_eq!((summary.counts.passed, summary.skipped), (6, 1));
    }
}
