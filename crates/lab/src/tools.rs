//! Running programs on the surrounding machine, and installing those that it lacks.

use std::env;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};
use nix::unistd::geteuid;

/// Runs a step to its end. If it fails, the error names the step and holds its standard error.
pub fn run(step: &str, command: &mut Command) -> Result<Output> {
    let output = command.output().with_context(|| format!("could not {step}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "could not {step} ({})\n{}", output.status, complaint.trim());
    Ok(output)
}

/// Runs a slow step with its progress on standard error.
pub fn run_aloud(step: &str, command: &mut Command) -> Result<()> {
    run(step, command.stdout(io::stderr()).stderr(Stdio::inherit())).map(drop)
}

/// Finds a program on the `PATH`.
pub fn find(program: &str) -> Option<PathBuf> {
    let directories = env::var_os("PATH")?;
    env::split_paths(&directories)
        .map(|directory| directory.join(program))
        .find(|path| path.is_file())
}

/// Installs Debian packages, through sudo if need be.
pub fn install_packages(packages: &[&str], reason: &str) -> Result<()> {
    let names = packages.join(" and ");
    ensure!(find("apt-get").is_some(), "install {names}: {reason}");
    eprintln!("Installing {names} with apt-get: {reason}.");
    run_aloud("update apt's package lists", apt_get().arg("update"))?;
    let install = ["install", "--yes", "--no-install-recommends"];
    run_aloud(&format!("install {names}"), apt_get().args(install).args(packages))
}

fn apt_get() -> Command {
    let mut command = Command::new(if geteuid().is_root() { "env" } else { "sudo" });
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet"]);
    command
}

/// Makes a new directory of conda-forge's packages. `arguments` name them, and may hold flags.
pub fn install_from_conda(what: &str, arguments: &[&str], prefix: &Path) -> Result<()> {
    let installer = ["micromamba", "conda"].into_iter().find_map(find);
    let installer =
        installer.with_context(|| format!("needs micromamba or conda, to install {what} with"))?;
    let mut command = Command::new(installer);
    command.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]);
    run(&format!("install {what}"), command.arg("--prefix").arg(prefix).args(arguments)).map(drop)
}
