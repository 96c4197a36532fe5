//! `cargo xtask compare`: testbeds in one matrix, live or from their snapshots.

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::{Context, Result};
use sandaudit_lab::{Kind, Setup, snapshot, testbed::Testbed};
use sandaudit_report::{Comparison, Report, State, markdown, terminal};

use crate::{generate, sudo};

/// The runtimes with their defaults, then two that were hardened.
const RUNTIMES: [&str; 10] = [
    "docker",
    "docker-rootless",
    "podman",
    "podman-rootless",
    "gvisor",
    "bubblewrap",
    "nspawn",
    "landlock",
    "docker-hardened",
    "dyff",
];

/// Those with no native code and the notebook servers, each open and hardened.
const INTERPRETERS: [&str; 14] = [
    "wasmtime",
    "wasmtime-hardened",
    "wasmedge",
    "wasmedge-hardened",
    "deno",
    "deno-hardened",
    "node",
    "node-hardened",
    "pyodide",
    "pyodide-hardened",
    "jupyter",
    "jupyter-hardened",
    "mcp",
    "mcp-hardened",
];

#[derive(clap::Args)]
pub struct Options {
    /// Testbeds in testbeds/. Without any: the runtimes, and docs/runtimes.md is written anew
    names: Vec<String>,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let names: Vec<&str> = match options.names.as_slice() {
        [] => [&RUNTIMES[..], &INTERPRETERS].concat(),
        names => names.iter().map(String::as_str).collect(),
    };
    let testbeds = names.iter().map(|name| Testbed::load(name)).collect::<Result<Vec<_>>>()?;
    let most_demanding = testbeds.iter().map(|testbed| testbed.lab).max().unwrap_or(Kind::Bare);
    if let Some(code) = sudo::rerun_if_needed(most_demanding, Setup::Full)? {
        return Ok(code);
    }
    let (mut reports, mut stale) = (Vec::new(), Vec::new());
    // Each kind of virtual machine boots once for them all.
    let mut machines = BTreeMap::new();
    for testbed in &testbeds {
        eprintln!("Auditing {}.", testbed.name);
        let json = match machines.get_mut(&testbed.lab) {
            Some(lab) => testbed.prepare(lab).and_then(|()| testbed.audit(lab))?,
            None if testbed.lab.has_guest() => {
                testbed.audit(machines.entry(testbed.lab).or_insert(testbed.start(Setup::Full)?))?
            }
            None => testbed.run()?,
        };
        if !snapshot::differences(&snapshot::stored(&testbed.name)?, &testbed.snapshot(&json)?)
            .is_empty()
        {
            stale.push(testbed.name.as_str());
        }
        reports.push((testbed.name.clone(), Report::from_json(&json)?));
    }
    anstream::print!(
        "{}",
        terminal::comparison(&Comparison::of_reports(&reports), &terminal::Options::for_stdout())
    );
    if !stale.is_empty() {
        eprintln!("These differ from their snapshots: {}.", stale.join(", "));
        return Ok(ExitCode::FAILURE);
    }
    if options.names.is_empty() {
        generate::write(PAGE, &page()?)?;
    }
    Ok(ExitCode::SUCCESS)
}

pub const PAGE: &str = "docs/runtimes.md";

/// From the snapshots, which leave out what depends on the machine.
pub fn page() -> Result<String> {
    let (head, second) = (include_str!("runtimes-head.md"), include_str!("interpreters-head.md"));
    Ok(format!("{head}{}\n{second}{}", matrix(&RUNTIMES)?, matrix(&INTERPRETERS)?))
}

fn matrix(names: &[&str]) -> Result<String> {
    let (mut text, mut columns) = (String::new(), Vec::new());
    for &name in names {
        text += &format!("| `{name}` | {} |\n", Testbed::load(name)?.description);
        let rows = snapshot::stored(name)?.lines().filter_map(row).collect::<Result<Vec<_>>>()?;
        columns.push((name.to_owned(), rows));
    }
    let mut comparison = Comparison::new(columns, true);
    comparison.differences.retain(|row| row.cells.iter().all(Option::is_some));
    Ok(format!("{text}\n{}", markdown::comparison(&comparison)))
}

fn row(line: &str) -> Option<Result<(String, State)>> {
    let mut words = line.split_whitespace();
    let id = words.next()?;
    let state = serde_json::json!({"status": words.next(), "reach": words.next()});
    Some(
        serde_json::from_value(state)
            .map(|state| (id.to_owned(), state))
            .context("a snapshot has a bad row"),
    )
}
