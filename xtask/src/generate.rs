//! `cargo xtask generate`: files that are made from the code. A test fails when one is stale.

use std::{fs, process::ExitCode};

use anyhow::{Context, Result};
use sandaudit_calibration::page;
use sandaudit_catalogue::{cause_of, entry};
use sandaudit_lab::programs;
use sandaudit_model::CheckId;
use sandaudit_policy::{Policy, Preset};
use sandaudit_report::Report;

use crate::{compare, defaults};

pub fn run() -> Result<ExitCode> {
    files()?.iter().try_for_each(|(path, text)| write(path, text))?;
    Ok(ExitCode::SUCCESS)
}

pub fn write(path: &str, text: &str) -> Result<()> {
    fs::write(programs::workspace().join(path), text)
        .with_context(|| format!("could not write {path}"))
}

fn files() -> Result<[(&'static str, String); 6]> {
    Ok([
        ("docs/checks.md", reference()),
        (page::PATH, page::text()?),
        (compare::PAGE, compare::page()?),
        (defaults::PAGE, defaults::page()?),
        ("docs/schemas/policy.json", sandaudit_policy::schema()),
        ("docs/schemas/report.json", Report::schema()),
    ])
}

fn reference() -> String {
    let mut text = include_str!("checks-head.md").to_owned();
    let presets = [Preset::Offline, Preset::Strict].map(Policy::preset);
    for family in CheckId::ALL.chunk_by(|a, b| a.family() == b.family()) {
        text += &format!("\n## {}\n\n", family[0].family());
        text += "| Check | The code can | Method | Severity | `offline` | `strict` |\n|---|---|---|---|---|---|\n";
        for id in family {
            let (entry, [offline, strict]) =
                (entry(*id), presets.each_ref().map(|it| it.expectation(*id)));
            let mark = if entry.paper.is_some() { " †" } else { "" };
            text += &format!(
                "| `{id}`{mark} | {} | {} | {} | {offline} | {strict} |\n",
                entry.can, entry.method, entry.severity
            );
        }
    }
    text += "\n## Causes and fixes\n";
    let mut causes: Vec<_> = CheckId::ALL.iter().map(|id| cause_of(*id, None)).collect();
    causes.sort_by_key(|cause| cause.id);
    causes.dedup_by_key(|cause| cause.id);
    for cause in causes {
        let checks: Vec<String> = cause.checks.iter().map(|id| format!("`{id}`")).collect();
        text += &format!(
            "\n### {}\n\n{}\n\nChecks: {}.\n\n",
            cause.title,
            cause.why,
            checks.join(", ")
        );
        for (dialect, fix) in cause.fix_everywhere().dialects() {
            text += &format!("- {dialect}: {fix}\n");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_generated_file_is_stale() {
        for (path, text) in files().unwrap() {
            let stored = fs::read_to_string(programs::workspace().join(path)).unwrap_or_default();
            assert!(stored == text, "{path} is stale: run `cargo xtask generate`");
        }
    }
}
