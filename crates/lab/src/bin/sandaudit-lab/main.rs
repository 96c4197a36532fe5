//! The part of the lab that makes namespaces and runs in them.

mod cgroups;
mod confine;
mod dns;
mod enter;
#[cfg(feature = "ssh")]
mod guest;
mod identity;
mod init;
mod mounts;
mod netlink;
mod network;
mod oracle;
mod process;
mod root;
mod search;
mod start;
mod utilities;

use std::env;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use sandaudit_lab::Kind;

/// As `env` and the container engines do, to stay apart from a wrapped program's own statuses.
const OWN_FAILURE: u8 = 125;

/// The sealed world that sandaudit's testbeds run in. Start one with `cargo xtask lab`.
#[derive(Parser)]
enum Action {
    /// Run a program under the chosen restrictions
    Confine(Box<confine::Options>),
    /// Look for the marker file, variable and process with this id, and name those found
    Search { id: String },
    /// Name the `exposure.*` checks whose facts the sysinfo crate can learn here
    Sysinfo,
    /// Open a TCP connection and close it
    Connect { address: SocketAddr },
    /// Copy a file to standard output
    Read { path: PathBuf },
    /// Copy standard input to a file
    Write { path: PathBuf },
    /// Wait until standard input closes, with a label that shows in the list of processes
    Wait { label: String },
    #[command(hide = true)]
    Start(start::Options),
    #[command(hide = true)]
    Init { kind: Kind },
    #[command(hide = true)]
    Enter(enter::Options),
    #[cfg(feature = "ssh")]
    #[command(hide = true)]
    Guest(guest::Options),
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("sandaudit-lab: {error:#}");
            ExitCode::from(OWN_FAILURE)
        }
    }
}

fn run() -> Result<()> {
    // A generated root has no other program, so this one stands in for two, by its name.
    let own_path = env::args_os().next().unwrap_or_default();
    match Path::new(&own_path).file_name().and_then(|name| name.to_str()) {
        Some("true") => return Ok(()),
        Some("sleep") => return utilities::sleep(env::args().nth(1)),
        _ => {}
    }
    match Action::parse() {
        Action::Confine(options) => confine::run(&options),
        Action::Search { id } => search::run(&id),
        Action::Sysinfo => oracle::run(),
        Action::Connect { address } => utilities::connect(address),
        Action::Read { path } => utilities::read(&path),
        Action::Write { path } => utilities::write(&path),
        Action::Wait { label: _ } => utilities::wait(),
        Action::Start(options) => start::run(&options),
        Action::Init { kind } => init::run(kind),
        Action::Enter(options) => enter::run(&options),
        #[cfg(feature = "ssh")]
        Action::Guest(options) => guest::run(&options),
    }
}
