//! What `audit`, `ingest` and `replay` do with a report: its baseline, its outputs and its exit status.

use std::path::{Path, PathBuf};

use sandaudit::Recording;
use sandaudit_report::{Conclusion, Drift, Report, terminal};

use crate::{
    files,
    outcome::{self, Exit, Failure, Result},
    output::{Format, Output},
};

#[derive(clap::Args)]
#[group(id = "conclusion")]
pub struct Arguments {
    /// A saved report. Exit 1 if anything got worse since; without a policy, given or recorded, that alone decides
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Also save what the audit saw, without its secrets, for `sandaudit replay`
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

/// The outputs have been checked, and the baseline read.
pub struct Pending<'a> {
    output: &'a Output,
    record: Option<&'a Path>,
    baseline: Option<Report>,
    has_policy: bool,
}

impl Arguments {
    /// Call it before the work.
    pub fn prepare(&self, has_policy: bool) -> Result<Pending<'_>> {
        let (output, record) = (&self.output, self.record.as_deref());
        output.check_with(record)?;
        let baseline = self.baseline.as_deref().map(files::read_report).transpose()?;
        if !has_policy && baseline.as_ref().is_some_and(Report::rests_on_lists) {
            return Err(Failure::usage(
                "the baseline rests on a policy's paths, endpoints or variables: pass --policy too",
            ));
        }
        Ok(Pending { output, record, baseline, has_policy })
    }
}

impl Pending<'_> {
    /// Writes the outputs, sees that the verdict is shown, and gives the exit status.
    pub fn conclude(self, mut report: Report, recording: Option<Recording>) -> Result<Exit> {
        let Self { output, record, baseline, has_policy } = self;
        let recorded =
            recording.map_or(Ok(()), |recording| files::write(record, &recording.to_json()));
        report.drift = baseline.map(|baseline| Drift::between(&baseline, &report));
        let gate = report.drift.as_ref().filter(|_| !has_policy);
        let written = output.write(|format| match gate {
            Some(drift) if format == Format::Terminal => terminal::drift(drift, &output.options()),
            _ => output.render(&report, format),
        });
        let worse = report.drift.as_ref().map(|drift| drift.worse.len());
        let conclusion = match worse {
            Some(1..) => Conclusion::Fail,
            _ if report.batch().iter().any(|entry| entry.error.is_some()) && gate.is_some() => {
                Conclusion::Inconclusive
            }
            _ if gate.is_some() => Conclusion::Pass,
            _ => report.verdict,
        };
        if !output.is_on_screen() || gate.is_some() || conclusion != report.verdict {
            let drift = worse.map(|count| match count {
                0 => "nothing is worse than in the baseline".to_owned(),
                count => format!("{count} worse than in the baseline"),
            });
            let is_gated = gate.is_some() && conclusion != Conclusion::Inconclusive;
            let reasons = (!is_gated).then(|| report.headline()).into_iter().chain(drift);
            outcome::announce(conclusion, &reasons.collect::<Vec<_>>().join("; "));
        }
        written.and(recorded).map(|()| conclusion.into())
    }
}
