//! `sandaudit audit`

use crate::{
    conclusion,
    misplaced::OwnOptions,
    outcome::{self, Exit, Result},
    probing,
    progress::Progress,
    targets,
};

#[derive(clap::Args)]
#[command(after_help = format!("{}\n{}", include_str!("audit-examples.txt"), outcome::STATUSES))]
pub struct Arguments {
    #[command(flatten)]
    pub target: targets::Arguments,
    #[command(flatten)]
    probing: probing::Arguments,
    #[command(flatten)]
    conclusion: conclusion::Arguments,
    /// Marks the report as that of a reference testbed
    #[arg(long, hide = true)]
    testbed: Option<String>,
}

pub fn run(arguments: &Arguments, own: &OwnOptions) -> Result<Exit> {
    let Arguments { target, probing, conclusion, testbed } = arguments;
    probing.bound_waits();
    probing.options.calls.check_for(&[target.target])?;
    let pending = conclusion.prepare(probing.options.policy.is_some())?;
    let (order, progress) = (probing.load()?, Progress::start());
    let audit =
        probing::audit(order, target.parse(own)?, own, move |notice| progress.show(notice))?;
    let (mut report, mut recording) = audit.audit(conclusion.record.is_some())?;
    drop(audit);
    report.target.testbed = testbed.clone();
    recording.iter_mut().for_each(|recording| recording.target.testbed = testbed.clone());
    pending.conclude(report, recording)
}
