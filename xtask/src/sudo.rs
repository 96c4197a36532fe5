//! Getting root for the Debian lab, without ever running Cargo as root.

use std::env;
use std::io::{self, IsTerminal};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use sandaudit_lab::programs::{self, PREBUILT_VARIABLE, Program};
use sandaudit_lab::{Kind, Setup, testbed::Need};

/// What to put before a program to run it as root, once the lab's programs are built.
pub const PREFIX: [&str; 2] = ["sudo", "--preserve-env"];

pub fn is_needed() -> bool {
    Need::Root.check().is_err()
}

/// Asks for a password only where there is a terminal to type it on.
pub fn is_available() -> bool {
    eprintln!("The Debian lab needs root for its container engines: trying sudo.");
    let mut command = Command::new("sudo");
    if !io::stdin().is_terminal() {
        command.arg("--non-interactive");
    }
    command.args(["--preserve-env", "true"]).status().is_ok_and(|status| status.success())
}

/// Runs this task again as root if the lab needs that, and returns how it ended.
pub fn rerun_if_needed(kind: Kind, setup: Setup) -> Result<Option<ExitCode>> {
    if kind == Kind::Bare || !is_needed() {
        return Ok(None);
    }
    ensure!(is_available(), "the Debian lab needs root, and sudo did not grant it");
    if kind.has_guest() {
        programs::install_musl_compiler()?;
    }
    programs::build(match setup {
        Setup::NoProduct => &[Program::Lab],
        Setup::Full | Setup::NoWitness => &[Program::Lab, Program::Product],
    })?;
    let mut command = Command::new(PREFIX[0]);
    command.args(&PREFIX[1..]).arg(env::current_exe()?).args(env::args_os().skip(1));
    let status = command.env(PREBUILT_VARIABLE, "1").status().context("could not run sudo")?;
    Ok(Some(crate::exit_code(status)))
}
