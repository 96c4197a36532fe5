//! The wheel: the static program and the Python package in `python/`, packed by maturin.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use sandaudit_lab::{programs, tools};
use xshell::Shell;

use crate::probe::embedded;
use crate::{cross, setup};

/// A static program needs nothing of either C library.
const PLATFORMS: [&str; 2] = ["manylinux_2_17", "musllinux_1_1"];

/// Packs the program that `dist` has built, and returns the wheel's path in `directory`.
pub fn pack(shell: &Shell, architecture: &str, debug: bool, directory: &Path) -> Result<PathBuf> {
    let (target, work_directory) = (embedded::target(architecture), shell.create_temp_dir()?);
    let mut maturin = Command::new(setup::maturin(shell)?);
    maturin.current_dir(programs::workspace().join("python"));
    maturin.args(["build", "--locked", "--target", &target, "--compatibility"]).args(PLATFORMS);
    maturin.arg("--out").arg(work_directory.path());
    maturin.args(if debug { &["--compression-level", "1"][..] } else { &["--release"] });
    maturin.env("CARGO_TARGET_DIR", programs::target_folder());
    if architecture != env::consts::ARCH {
        cross::configure(&mut maturin, architecture)?;
    } else if debug {
        maturin.env("CARGO", programs::workspace().join("xtask/src/dist/cargo-workspace.sh"));
        maturin.env("REAL_CARGO", programs::cargo().get_program()).env("WHEEL_TARGET", &target);
    }
    tools::run(&format!("pack the wheel for {architecture}"), &mut maturin)?;
    let [made] = &shell.read_dir(work_directory.path())?[..] else {
        bail!("maturin did not make exactly one wheel");
    };
    let wheel = directory.join(made.file_name().context("the wheel has no name")?);
    shell.copy_file(made, &wheel)?;
    Ok(wheel)
}
