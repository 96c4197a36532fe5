//! `sandaudit replay`

use std::path::PathBuf;

use anstyle::AnsiColor;
use sandaudit::Recording;

use crate::{
    conclusion, files,
    outcome::{self, Exit, Failure, Result},
    policy,
};

#[derive(clap::Args)]
#[command(after_help = outcome::STATUSES, mut_arg("record", |it| it.hide(true)))]
pub struct Arguments {
    /// What `audit --record` wrote; `-` is standard input
    file: PathBuf,
    /// It must list the recorded policy's paths, endpoints and variables [default: the recorded policy]
    #[arg(long, value_name = "FILE|PRESET")]
    policy: Option<String>,
    #[command(flatten)]
    conclusion: conclusion::Arguments,
}

pub fn run(Arguments { file, policy, conclusion }: &Arguments) -> Result<Exit> {
    if conclusion.record.is_some() {
        return Err(Failure::usage("--record is for `audit` and `ingest`"));
    }
    let recording = files::parse(file, Recording::MAX_BYTES, Recording::from_bytes)?;
    let pending = conclusion.prepare(policy.is_some() || recording.has_policy)?;
    let report = match policy {
        Some(name) => recording.replay_with(&policy::load(Some(name))?)?,
        None => recording.replay(),
    };
    let text = format!("nothing was tried now: this is what the audit of {} saw", report.time);
    outcome::remark(AnsiColor::Yellow, "note", &text);
    pending.conclude(report, None)
}
