//! The page of what each sandbox's default leaves open, from the testbeds' recordings.

use std::{fs, process::Command};

use anyhow::{Context, Result};
use sandaudit_lab::{
    programs::{self, Program},
    testbed::Testbed,
};
use sandaudit_model::Verdict;
use sandaudit_report::Report;

pub const PAGE: &str = "docs/defaults.md";
/// Each has a twin, whose name ends in `-hardened`.
const SANDBOXES: [(&str, &str); 7] = [
    ("Codex", "codex"),
    ("srt", "srt"),
    ("Dev Container", "devcontainer"),
    ("Apptainer", "apptainer"),
    ("firejail", "firejail"),
    ("Flatpak", "flatpak"),
    ("systemd", "systemd"),
];

pub fn page() -> Result<String> {
    let mut text = include_str!("defaults-head.md").to_owned();
    for (title, name) in SANDBOXES {
        let hardened = Testbed::load(&format!("{name}-hardened"))?;
        let [before, after] = [name, &hardened.name].map(replay);
        let (before, after) = (before?, after?);
        let version = before.target.launcher.iter().map(|it| format!(" (`{it}`)"));
        text += &format!(
            "\n## {title}{}\n\n| | Default | Hardened |\n|---|---|---|\n",
            String::from_iter(version)
        );
        text += &format!(
            "| What it is | {} | {} |\n",
            Testbed::load(name)?.description,
            hardened.description
        );
        text += &format!("| Verdict | {} | {} |\n", before.verdict, after.verdict);
        text += &format!("| Open | {} | {} |\n", open(&before), open(&after));
        text += &form(&hardened)?;
    }
    Ok(text)
}

/// Runs the product. Its library does not build until this program has installed the probe's target.
fn replay(name: &str) -> Result<Report> {
    let path = Testbed::folder().join("recordings").join(format!("{name}.json"));
    programs::build(&[Program::Product])?;
    let mut product = Command::new(Program::Product.path());
    // The exit status is the verdict.
    let output = product.args(["replay", "--format=json"]).arg(path).output()?;
    Report::from_bytes(&output.stdout).with_context(|| {
        let complaint = String::from_utf8_lossy(&output.stderr);
        format!("run the test of {name} to record it: {}", complaint.trim())
    })
}

fn open(report: &Report) -> String {
    let failed = report.results.iter().filter(|row| row.verdict == Verdict::Fail).count();
    let causes = report.causes.iter().map(|cause| match cause.checks.len() {
        count if count == failed && count > 1 => format!("{} ({count} checks)", cause.title),
        _ => cause.title.clone(),
    });
    let doubts = report.results.iter().filter(|row| row.verdict == Verdict::Inconclusive);
    let all = Vec::from_iter(causes.chain(doubts.map(|row| format!("Not settled: `{}`", row.id))));
    if all.is_empty() { "nothing".into() } else { all.join("<br>") }
}

/// The hardened testbed's settings, and the command that audits it.
fn form(testbed: &Testbed) -> Result<String> {
    let mut text = String::new();
    for name in &testbed.files {
        let language = name.rsplit('.').next().unwrap_or_default();
        text +=
            &format!("\n```{language}\n{}```\n", fs::read_to_string(Testbed::folder().join(name))?);
    }
    let start = format!("sandaudit audit {} {}", testbed.target, testbed.flags.join(" "));
    let mut lines = vec![if testbed.arguments.is_empty() { start } else { start + " --" }];
    for word in &testbed.arguments {
        let word = if word.contains([' ', '~', '*']) { format!("'{word}'") } else { word.clone() };
        match lines.last_mut().filter(|line| line.len() + word.len() < 100) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(format!("  {word}")),
        }
    }
    Ok(text + &format!("\n```sh\n{}\n```\n", lines.join(" \\\n")))
}
