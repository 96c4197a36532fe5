//! Development tasks, run as `cargo xtask`.

mod audit;
mod bench;
mod calibrate;
mod compare;
mod cross;
mod defaults;
mod dist;
mod fleet;
mod fuzz;
mod generate;
mod lab;
mod mutate;
mod probe;
mod render;
mod semver;
mod setup;
mod sudo;
mod test;
mod vagrant;

use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use clap::Parser;

/// What `sandaudit` exits with when an audit could not run.
const COULD_NOT_RUN: u8 = 4;

/// Development tasks for sandaudit. Each installs what it lacks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Audit the two built-in testbeds, a named testbed, or a real target
    Audit(audit::Options),
    /// Measure the release build against ordinary tools, in the lab
    Bench(bench::Options),
    /// Hold the audit against real destructive actions, in a throwaway VM
    Calibrate(calibrate::Options),
    /// Audit several testbeds, and put them in one matrix
    Compare(compare::Options),
    /// Make the release archives, with their checksums, in target/dist
    Dist(dist::Options),
    /// Audit a cluster of simulated nodes, and measure the time and memory that it takes
    Fleet(fleet::Options),
    /// Fuzz the parsers
    Fuzz(fuzz::Options),
    /// Write the reference pages and the schemas anew
    Generate,
    /// Run a command in a new lab
    Lab(lab::Options),
    /// Plant random flaws and lookalikes in sandboxes that pass, and hold the audit to them
    Mutate(mutate::Options),
    /// Check that every library crate keeps the public API of the last release
    Semver,
    /// Run the lints and the tests. Without a flag: what CI runs
    Test(test::Options),
    /// Validate the Vagrantfile, and bring it up under libvirt on a box made from the lab's image
    Vagrant,
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Audit(options) => audit::run(&options),
        Task::Bench(options) => bench::run(&options),
        Task::Calibrate(options) => calibrate::run(&options),
        Task::Compare(options) => compare::run(&options),
        Task::Dist(options) => dist::run(&options),
        Task::Fleet(options) => fleet::run(&options),
        Task::Fuzz(options) => fuzz::run(&options),
        Task::Generate => generate::run(),
        Task::Lab(options) => lab::run(&options),
        Task::Mutate(options) => mutate::run(&options),
        Task::Semver => semver::run(),
        Task::Test(options) => test::run(&options),
        Task::Vagrant => vagrant::run(),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(COULD_NOT_RUN)
    })
}

/// A child's status as a shell would report it.
fn exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default());
    u8::try_from(code).map_or(ExitCode::FAILURE, ExitCode::from)
}
