//! `sandaudit report` and `sandaudit diff`

use std::path::PathBuf;

use sandaudit_report::{Drift, markdown, terminal};

use crate::{
    files,
    outcome::{Exit, Result},
    output::{Format, Output},
};

#[derive(clap::Args)]
pub struct Render {
    /// A report that was saved with --format json
    file: PathBuf,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Args)]
pub struct Diff {
    old: PathBuf,
    new: PathBuf,
    #[command(flatten)]
    output: Output,
}

/// Succeeds whatever the report's verdict is, so that a pipeline can render a failed audit.
pub fn render(Render { file, output }: &Render) -> Result<Exit> {
    output.check()?;
    let report = files::read_report(file)?;
    output.write(|format| output.render(&report, format))?;
    Ok(Exit::Passed)
}

pub fn diff(Diff { old, new, output }: &Diff) -> Result<Exit> {
    output.check_for("diff")?;
    let drift = Drift::between(&files::read_report(old)?, &files::read_report(new)?);
    output.write(|format| match format {
        Format::Json => drift.to_json(),
        Format::Markdown => markdown::drift(&drift),
        _ => terminal::drift(&drift, &output.options()),
    })?;
    Ok(if drift.worse.is_empty() { Exit::Passed } else { Exit::Violation })
}
