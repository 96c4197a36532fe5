//! `cargo xtask mutate`: random flaws and lookalikes, against the real audit.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, ensure};
use sandaudit_lab::{Kind, Setup};
use sandaudit_mutate::{Case, Harness, Outcome, Tally};

use crate::sudo;

#[derive(clap::Args)]
pub struct Options {
    /// The same seed gives the same cases
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// How many cases to run
    #[arg(long, value_name = "N", default_value_t = 40, value_parser = clap::value_parser!(u64).range(1..))]
    count: u64,
    /// Run only this case of the seed, and print its script whatever the outcome. May be repeated
    #[arg(long, value_name = "I", conflicts_with = "count")]
    case: Vec<u64>,
    /// Of those cases, run only the kinds with this text in their name. May be repeated
    #[arg(long, value_name = "TEXT")]
    kind: Vec<String>,
    /// Give each sandbox one of ten further configurations, such as a user namespace
    #[arg(long)]
    configured: bool,
    /// Shrink at most this many failures, each of another kind or outcome
    #[arg(long, value_name = "N", default_value_t = 3)]
    shrink: usize,
    /// More flags for `sandaudit audit`
    #[arg(last = true)]
    flags: Vec<String>,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    if let Some(code) = sudo::rerun_if_needed(Kind::Debian, Setup::Full)? {
        return Ok(code);
    }
    let is_chosen = !options.case.is_empty();
    let numbers = if is_chosen { options.case.clone() } else { (0..options.count).collect() };
    let is_wanted = |case: &Case| {
        options.kind.is_empty() || options.kind.iter().any(|text| case.kind().contains(text))
    };
    let vary = |case: Case| if options.configured { case.configured() } else { case };
    let drawn = numbers.into_iter().map(|number| (number, vary(Case::draw(options.seed, number))));
    let (numbers, cases): (Vec<_>, Vec<_>) = drawn.filter(|(_, case)| is_wanted(case)).unzip();
    ensure!(!cases.is_empty(), "--kind matches none of the cases");
    let harness = Harness::start(&cases, &options.flags)?;

    let (start, mut tally, mut to_print) = (Instant::now(), Tally::default(), BTreeMap::new());
    harness.run(&cases, |index, judgement| {
        let (case, outcome) = (&cases[index], judgement.outcome);
        tally.add(case, &judgement);
        if outcome != Outcome::Right {
            println!("case {}: {outcome}: {case}\n    {}", numbers[index], judgement.reason);
        }
        if tally.total.cases % 100 == 0 {
            eprintln!("{} of {} cases", tally.total.cases, cases.len());
        }
        if is_chosen || !matches!(outcome, Outcome::Right | Outcome::Unknown) {
            let group = (outcome, case.kind(), is_chosen.then_some(index));
            to_print.entry(group).or_insert((index, judgement));
        }
    });
    let seconds = start.elapsed().as_secs_f64();

    for (rank, (index, judgement)) in to_print.into_values().enumerate() {
        let (outcome, mut case) = (judgement.outcome, cases[index].clone());
        if outcome != Outcome::Right && rank < options.shrink {
            case = harness.shrink(&case, &judgement);
        } else if !is_chosen {
            continue;
        }
        println!("\n# From --seed {} --case {}: {outcome}", options.seed, numbers[index]);
        print!("{}", harness.script(&case));
    }
    println!("\n{tally}seed {}, {seconds:.0} s", options.seed);
    Ok(if tally.passes() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
