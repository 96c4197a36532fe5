//! `sandaudit policy`, and finding the policy that `--policy` names.

mod starter;

use std::path::{Path, PathBuf};

use jiff::ToSpan;
use sandaudit::{Policy, options::named};
use sandaudit_audit::today;
use sandaudit_policy::{Acceptance, Preset};
use sandaudit_report::Report;

use crate::{
    files,
    outcome::{self, Exit, Failure, Result},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a commented starter that keeps closed what a report found closed
    Init {
        /// A report that was saved with --format json
        report: Option<PathBuf>,
        /// Hold the report to this preset [default: what the report's own policy asked]
        #[arg(long, value_name = "PRESET", value_parser = named::<Preset>())]
        extends: Option<Preset>,
        /// Waive what is open for 90 days, for this reason
        #[arg(long, value_name = "REASON", requires = "report", value_parser = clap::builder::NonEmptyStringValueParser::new())]
        accept: Option<String>,
        /// Write to this file, which must not exist
        #[arg(long, short, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Read a policy, and print what it asks of each check
    Check {
        #[arg(value_name = "FILE|PRESET")]
        policy: String,
    },
}

pub fn run(command: &Command) -> Result<Exit> {
    match command {
        Command::Init { output: Some(path), .. } if path.is_file() => {
            return Err(Failure::usage(format!("{} exists, and is not replaced", path.display())));
        }
        Command::Init { report, extends, accept, output } => {
            let report = report.as_deref().map(files::read_report).transpose()?;
            if report.as_ref().is_some_and(Report::audited_no_node) {
                return Err(Failure::usage(
                    "that audit reached no node, so it shows nothing closed",
                ));
            }
            let acceptance = Acceptance { reason: accept.as_deref(), expires: today() + 90.days() };
            files::write(
                output.as_deref(),
                &starter::write(report.as_ref(), *extends, &acceptance)?,
            )?;
        }
        Command::Check { policy } => {
            let policy = load(Some(policy))?;
            policy.rules.lapses(today()).for_each(|lapse| outcome::warn(&lapse));
            outcome::print(&policy.rules.summary())?;
        }
    }
    Ok(Exit::Passed)
}

pub fn load(name: Option<&str>) -> Result<Policy> {
    let Some(name) = name else { return Ok(Policy::default()) };
    Policy::find_with(name, || files::read(Path::new(name), sandaudit_policy::LARGEST_FILE))
}
