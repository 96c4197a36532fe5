//! `cargo xtask audit`: testbeds in the lab, or a real target outside it.

use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};
use sandaudit_lab::programs::{self, Program};
use sandaudit_lab::{
    Setup, snapshot,
    testbed::{Target, Testbed},
};

use crate::{probe, render, sudo};

/// The testbeds that need neither root nor an engine.
const BUILT_IN: [&str; 2] = ["laptop", "hardened"];

#[derive(clap::Args)]
pub struct Options {
    /// A testbed in testbeds/; or `local`, for this machine; or a target of `sandaudit audit`, if
    /// arguments follow. Without it: laptop and hardened, side by side
    name: Option<String>,
    /// The real target's own arguments
    #[arg(last = true, requires = "name")]
    arguments: Vec<String>,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    match options.name.as_deref() {
        None => built_in(),
        Some(name) if name.parse() == Ok(Target::Local) || !options.arguments.is_empty() => {
            real_target(name, &options.arguments)
        }
        Some(name) => testbed(name),
    }
}

fn built_in() -> Result<ExitCode> {
    build()?;
    let reports = BUILT_IN.iter().map(|name| Testbed::load(name)?.run());
    render::print(&reports.collect::<Result<Vec<_>>>()?)?;
    Ok(ExitCode::SUCCESS)
}

fn testbed(name: &str) -> Result<ExitCode> {
    let testbeds = Testbed::all()?;
    let Some(testbed) = testbeds.iter().find(|testbed| testbed.name == name) else {
        let names: Vec<_> = testbeds.iter().map(|testbed| testbed.name.as_str()).collect();
        bail!("there is no testbed named {name}; there are {}", names.join(", "));
    };
    if let Some(code) = sudo::rerun_if_needed(testbed.lab, Setup::Full)? {
        return Ok(code);
    }
    build()?;
    let lab = testbed.start(Setup::Full)?;
    let report = testbed.audit(&lab)?;
    let found = testbed.snapshot(&report)?;
    let scenarios = testbed.scenario_differences(&lab, &report)?;
    render::print(&[report])?;

    let differences = [snapshot::differences(&snapshot::stored(name)?, &found), scenarios].concat();
    if differences.is_empty() {
        eprintln!("The testbed {name} matches its snapshot.");
        return Ok(ExitCode::SUCCESS);
    }
    eprintln!("The testbed {name} differs from its snapshot (- expected, + found):");
    eprintln!("{}", differences.join("\n"));
    Ok(ExitCode::FAILURE)
}

fn real_target(target: &str, arguments: &[String]) -> Result<ExitCode> {
    programs::build(&[Program::Product])?;
    probe::check_debug()?;
    let mut command = Command::new(Program::Product.path());
    command.args(["audit", target]);
    if !arguments.is_empty() {
        command.arg("--").args(arguments);
    }
    Ok(crate::exit_code(command.status().context("could not run sandaudit")?))
}

fn build() -> Result<()> {
    programs::build(&[Program::Lab, Program::Product])?;
    probe::check_debug()
}
