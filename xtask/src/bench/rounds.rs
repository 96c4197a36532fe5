//! Times commands inside the lab. They take turns, so that each meets the same load.

use anyhow::{Context, Result};
use sandaudit_lab::{Lab, tools};
use serde::Deserialize;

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

    /// The median of the ratios within each round.
    pub fn ratio_to(&self, other: &Self) -> f64 {
        median(self.seconds.iter().zip(&other.seconds).map(|(own, other)| own / other).collect())
    }
}

/// Each line is split at its spaces. One more round comes first, and is not counted.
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
