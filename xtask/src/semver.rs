//! `cargo xtask semver`: every library crate keeps the public API that it was released with.
//!
//! cargo-semver-checks is given rustdoc's JSON, from one `cargo doc` for each side. Left to itself,
//! it would build every crate's dependencies anew.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use sandaudit_lab::programs;
use xshell::{Shell, cmd};

use crate::setup;

/// The last release.
const BASELINE: &str = "295c46c";
/// With private and hidden items, cargo-semver-checks can tell a hidden item from a removed one.
const RUSTDOC_FLAGS: &str = "-Zunstable-options --output-format=json --cap-lints=allow \
                             --document-private-items --document-hidden-items";

pub fn run() -> Result<ExitCode> {
    let broken = broken_crates()?;
    Ok(if broken.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub fn check() -> Result<()> {
    ensure!(broken_crates()?.is_empty(), "the API of {BASELINE} is broken");
    Ok(())
}

fn broken_crates() -> Result<Vec<String>> {
    let shell = Shell::new()?;
    shell.change_dir(programs::workspace());
    let baseline = baseline(&shell)?;
    let checker = setup::semver_checks(&shell)?;
    let current = document(&shell, programs::workspace(), &programs::target_folder())?;
    let released = shell.read_dir(&baseline)?;
    ensure!(!released.is_empty(), "{} is empty: remove it, and run again", baseline.display());
    let mut broken = Vec::new();
    for old in &released {
        let name = old.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let new = current.join(format!("{name}.json"));
        eprintln!("{name}:");
        let compare = cmd!(shell, "{checker} semver-checks --release-type minor")
            .args(["--baseline-rustdoc".as_ref(), old.as_os_str()])
            .args(["--current-rustdoc".as_ref(), new.as_os_str()]);
        if compare.quiet().run().is_err() {
            broken.push(name);
        }
    }
    match broken.as_slice() {
        [] => eprintln!("All {} crates keep the API of {BASELINE}.", released.len()),
        names => eprintln!("Not compatible with {BASELINE}: {}", names.join(", ")),
    }
    Ok(broken)
}

/// Documents the release once for each compiler, and returns the directory of JSON files.
fn baseline(shell: &Shell) -> Result<PathBuf> {
    let rustc = cmd!(shell, "rustc --version").read()?;
    let version = rustc.split_whitespace().nth(1).unwrap_or_default();
    let cache = programs::target_folder().join("semver");
    let result = cache.join(format!("{BASELINE}-{version}"));
    if result.exists() {
        return Ok(result);
    }
    let commit = format!("{BASELINE}^{{commit}}");
    cmd!(shell, "git rev-parse --quiet --verify {commit}").ignore_stderr().read().with_context(
        || format!("this clone lacks the release's commit {BASELINE}: run `git fetch --unshallow`"),
    )?;
    // Outside the checkout, or Cargo would read this workspace's configuration too.
    let work = shell.create_temp_dir()?;
    let (archive, source) = (work.path().join("source.tar"), work.path().join("source"));
    shell.create_dir(&source)?;
    cmd!(shell, "git archive --output {archive} {BASELINE}").run()?;
    cmd!(shell, "tar --extract --file {archive} --directory {source}").run()?;
    // In a shared target directory, Cargo would take one side's crates for the other's.
    let build = cache.join("build");
    let documented = document(shell, &source, &build)?;
    let partial = shell.create_dir(build.join("json"))?;
    for path in shell.read_dir(documented)? {
        if path.extension().is_some_and(|extension| extension == "json") {
            shell.copy_file(path, &partial)?;
        }
    }
    fs::rename(partial, &result).context("could not move the baseline into place")?;
    shell.remove_path(build)?;
    Ok(result)
}

/// Writes rustdoc's JSON for a workspace's libraries, and returns the directory that holds it.
fn document(shell: &Shell, workspace: &Path, target_dir: &Path) -> Result<PathBuf> {
    programs::install_musl_target()?;
    programs::install_musl_compiler()?;
    let target = programs::musl_target();
    let output = target_dir.join(&target).join("doc");
    // An earlier run's file must not stand in for a crate that is gone.
    shell.remove_path(&output)?;
    let _inside = shell.push_dir(workspace);
    cmd!(shell, "cargo doc --locked --workspace --exclude sandaudit-tests --lib --no-deps")
        .args(["--target", &target])
        .env("CARGO_TARGET_DIR", target_dir)
        .env("RUSTDOC", programs::workspace().join("xtask/src/rustdoc-unstable.sh"))
        .env("RUSTDOCFLAGS", RUSTDOC_FLAGS)
        .run()?;
    Ok(output)
}
