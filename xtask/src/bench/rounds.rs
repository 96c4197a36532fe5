//! Times commands inside the lab. They take turns, so that each meets the same load.

use anyhow::{Context, Result, bail};
use sandaudit_lab::{Lab, tools};
use sandaudit_model::{CheckId, Status};
use sandaudit_report::Report;
use serde::Deserialize;

/// Before a command, this gives each of its turns an empty cache.
pub const FIRST: &str = "first";

#[derive(Deserialize)]
pub struct Timing {
    seconds: Vec<f64>,
    /// The resident memory of the command's largest process.
    pub peak_kib: u64,
    /// What it printed in its last turn.
    pub output: String,
}

impl Timing {
    pub fn median(&self) -> f64 {
        median(self.seconds.clone())
    }

    /// A run that fails may be fast for that reason.
    pub fn report(&self) -> Result<Report> {
        Report::from_json(&self.output).context("an audit gave no report")
    }

    /// So may one that gives up. The table of advisories does not cover every runtime.
    pub fn ensure_settled(&self) -> Result<()> {
        let results = self.report()?.results;
        let counts = |id: &str| id != CheckId::RuntimeAdvisories.as_str();
        match results.iter().find(|row| row.status == Status::Unknown && counts(&row.id)) {
            Some(row) => bail!("{} is unknown: {:?}", row.id, row.evidence.first()),
            None => Ok(()),
        }
    }

    /// The median of the ratios within each round.
    pub fn ratio_to(&self, other: &Self) -> f64 {
        median(self.seconds.iter().zip(&other.seconds).map(|(own, other)| own / other).collect())
    }
}

/// Each line is split at its spaces. With several rounds, one more comes first and is not counted.
pub fn rounds<const N: usize>(lab: &Lab, count: u16, lines: [String; N]) -> Result<[Timing; N]> {
    let mut command = lab.command("python3");
    command.args(["-S", "-c", include_str!("rounds.py"), &count.to_string()]).args(lines);
    let printed = tools::run("time the commands", &mut command)?.stdout;
    let timings: Vec<Timing> = serde_json::from_slice(&printed)?;
    timings.try_into().ok().context("a command was not timed")
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ratio_pairs_the_turns_of_one_round() {
        let timing = |seconds: [f64; 3]| Timing {
            seconds: seconds.into(),
            peak_kib: 0,
            output: String::new(),
        };
        assert_eq!(timing([2.0, 20.0, 9.0]).ratio_to(&timing([1.0, 10.0, 1.0])), 2.0);
    }
}
