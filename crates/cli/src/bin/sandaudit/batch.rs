//! `sandaudit batch`

use std::{num::NonZeroUsize, path::PathBuf};

use sandaudit::{Batch, BatchList};

use crate::{
    conclusion, files,
    misplaced::OwnOptions,
    outcome::{self, Exit, Failure, Result},
    policy, probing,
    progress::Progress,
    targets, waiting,
};

const EXAMPLES: &str = "\
Examples:
  sandaudit batch docker --each images.txt -- --network none {}
  sandaudit batch compose --each tasks.txt --policy {}/policy.toml {}/compose.yaml main
  sandaudit batch k8s --each manifests.txt --jobs 20 --resume batch.state -f {}
";

#[derive(clap::Args)]
#[command(
    after_help = format!("{EXAMPLES}\n{}", outcome::STATUSES),
    mut_args(|it| {
        let is_for_one = ["record", "all_nodes", "node_selector", "parallel"].contains(&it.get_id().as_str());
        if is_for_one { it.hide(true) } else { it }
    }),
)]
pub struct Arguments {
    #[command(flatten)]
    pub target: targets::Arguments,
    /// The list, with one entry on each line; `-` is standard input. An entry takes the place of {} in the target's arguments, --policy, --answer, --grader and --repository
    #[arg(long, value_name = "FILE")]
    each: PathBuf,
    /// How many audits run at a time [default: one for each CPU, up to 10; 10 for k8s]
    #[arg(long, short)]
    jobs: Option<NonZeroUsize>,
    /// Save each result in this file until the batch ends, and go on from those that are there
    #[arg(long, value_name = "FILE")]
    resume: Option<PathBuf>,
    #[command(flatten)]
    probing: probing::Arguments,
    #[command(flatten)]
    conclusion: conclusion::Arguments,
}

pub fn run(arguments: &Arguments, own: &OwnOptions) -> Result<Exit> {
    let Arguments { target, each, jobs, resume, probing, conclusion } = arguments;
    probing.bound_waits();
    probing.options.calls.check_for(&[target.target])?;
    if conclusion.record.is_some() {
        return Err(Failure::usage("--record is for one sandbox: use `audit`"));
    }
    let pending = conclusion.prepare(probing.options.policy.is_some())?;
    let list = files::parse(each, BatchList::MAX_BYTES, BatchList::from_bytes)?;
    let mut batch = Batch::new(target.target, target.words()?, list)?;
    let mut probing = probing.clone();
    if let Some(pattern) = probing.options.policy.take_if(|name| name.contains("{}")) {
        batch = batch.policies_by(&pattern, |name| policy::load(Some(name)));
    }
    if let Some(jobs) = jobs {
        batch = batch.jobs(*jobs);
    }
    if let Some(file) = resume {
        waiting::reach(file).map_err(|error| {
            Failure::could_not_run(format!("--resume {}: {error}", file.display()))
        })?;
        batch = batch.resume(file);
    }
    let sample = own.target(target.target, batch.sample().arguments().to_vec())?;
    let (order, progress) = (probing.load()?, Progress::start());
    let audit = probing::audit(order, sample, own, |notice| progress.show(notice))?;
    batch.with(|_| audit).run_then(|report| {
        progress.finish();
        pending.conclude(report, None)
    })
}
