//! Builds the static programs that are copied into a lab.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use anyhow::Result;

use crate::tools::{self, run, run_aloud};

/// Set this to say that the programs are built already, so that Cargo is not run under sudo.
pub const PREBUILT_VARIABLE: &str = "SANDAUDIT_LAB_PREBUILT";

const MUSL_COMPILER: &str = "musl-gcc";

/// A package whose program has the package's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Program {
    #[strum(to_string = "sandaudit-lab")]
    Lab,
    #[strum(to_string = "sandaudit")]
    Product,
}

impl Program {
    pub fn path(self) -> PathBuf {
        target_folder().join(musl_target()).join("debug").join(self.to_string())
    }
}

/// Builds the programs, unless this process has done so before.
pub fn build(programs: &[Program]) -> Result<()> {
    static BUILT: Mutex<Vec<Program>> = Mutex::new(Vec::new());
    let mut built = BUILT.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    let is_built = |program| built.contains(program);
    if env::var_os(PREBUILT_VARIABLE).is_some() || programs.iter().all(is_built) {
        return Ok(());
    }
    install_targets()?;
    let mut command = cargo();
    command.args(["build", "--quiet", "--target", &musl_target()]);
    command.arg("--target-dir").arg(target_folder());
    for program in programs.iter().filter(|program| !program.path().exists()) {
        eprintln!("Building {program} as a static program for the lab.");
    }
    if has_musl_compiler() {
        // Naming the examples gives every library the features that it has in the tests' build,
        // so that none is compiled twice.
        command.args(["--workspace", "--examples"]);
        command.args(programs.iter().map(|program| format!("--bin={program}")));
    } else {
        // Everything but SSH is pure Rust, so the built-in testbeds need nothing that takes root.
        command.args(programs.iter().map(|program| format!("--package={program}")));
        command.arg("--no-default-features");
        command.args(programs.contains(&Program::Lab).then_some("--features=sandaudit-lab/binary"));
    }
    run("build the lab's programs", &mut command)?;
    built.extend(programs);
    Ok(())
}

#[doc(hidden)]
pub fn has_musl_compiler() -> bool {
    tools::find(MUSL_COMPILER).is_some()
}

pub fn install_musl_compiler() -> Result<()> {
    if has_musl_compiler() {
        return Ok(());
    }
    tools::install_packages(&["musl-tools", "make", "perl"], "they build the static SSH library")
}

pub fn install_manual_readers() -> Result<()> {
    if ["zsh", "fish", "groff"].into_iter().all(|program| tools::find(program).is_some()) {
        return Ok(());
    }
    let reason = "they read the completions and the man pages";
    tools::install_packages(&["zsh", "fish", "groff-base"], reason)
}

pub fn install_musl_target() -> Result<()> {
    install_target(&musl_target())
}

/// The targets of a build that holds every probe for this machine.
pub fn install_targets() -> Result<()> {
    install_musl_target()?;
    ["wasm32-wasip1", "wasm32-wasip2"].into_iter().try_for_each(install_target)
}

pub fn install_target(target: &str) -> Result<()> {
    let mut rustc = Command::new("rustc");
    rustc.current_dir(workspace()).args(["--print", "target-libdir", "--target", target]);
    let libraries = run("ask rustc for its targets", &mut rustc)?.stdout;
    if Path::new(String::from_utf8_lossy(&libraries).trim()).is_dir() {
        return Ok(());
    }
    eprintln!("Installing the Rust target {target}: a probe is built for it.");
    let mut rustup = Command::new("rustup");
    rustup.current_dir(workspace()).args(["target", "add", target]);
    run_aloud(&format!("add the target {target} with rustup"), &mut rustup)
}

/// Cargo, in the workspace's directory.
pub fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(workspace());
    command
}

pub fn musl_target() -> String {
    format!("{}-unknown-linux-musl", env::consts::ARCH)
}

pub fn workspace() -> &'static Path {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.ancestors().nth(2).expect("the package is two levels below the workspace")
}

pub fn target_folder() -> PathBuf {
    workspace().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}
