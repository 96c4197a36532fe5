//! `cargo xtask fuzz`: libFuzzer on each group of properties in turn.

use std::process::ExitCode;

use anyhow::{Context, Result};
use sandaudit_lab::programs;
use xshell::{Shell, cmd};

const SEEDS: &str = "crates/properties/seeds";
/// A sanitizer needs a nightly compiler, and the parsers have no `unsafe` for one to watch.
const BUILD: [&str; 4] = ["--sanitizer", "none", "--codegen-units", "16"];
const LIMITS: [&str; 3] = ["-max_len=4096", "-timeout=20", "-rss_limit_mb=1024"];

#[derive(clap::Args)]
pub struct Options {
    /// How long each target runs
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    minutes: u32,
    /// Names from fuzz/targets [default: all]
    targets: Vec<String>,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let shell = Shell::new()?;
    shell.change_dir(programs::workspace());
    if cmd!(shell, "cargo fuzz --version").quiet().ignore_stderr().read().is_err() {
        eprintln!("Installing cargo-fuzz with Cargo: it builds and runs the fuzz targets.");
        let installed = cmd!(shell, "cargo install cargo-fuzz --locked --debug").run();
        installed.context("could not install cargo-fuzz")?;
    }
    // So that what is fuzzed has the product's versions of its dependencies.
    shell.copy_file("Cargo.lock", "fuzz/Cargo.lock")?;
    let mut targets = options.targets.clone();
    if targets.is_empty() {
        targets.extend(cmd!(shell, "cargo fuzz list").read()?.lines().map(str::to_owned));
    }
    let directory = programs::target_folder().join("fuzz");
    let time = format!("-max_total_time={}", options.minutes * 60);
    let mut failed = Vec::new();
    for target in &targets {
        let corpus = shell.create_dir(directory.join("corpus").join(target))?;
        let run =
            cmd!(shell, "cargo fuzz run {BUILD...} --target-dir {directory} {target} {corpus}");
        let run = run.arg(format!("{SEEDS}/{target}")).args(["--", &time, "-print_final_stats=1"]);
        failed.extend(run.args(LIMITS).run().is_err().then_some(target));
    }
    for target in &failed {
        eprintln!("failed: {target}; once it is mended, keep the input in {SEEDS}/{target}");
    }
    Ok(if failed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
