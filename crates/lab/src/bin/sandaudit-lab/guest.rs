//! Runs a command in the virtual machine, from the lab's laptop.

use std::sync::atomic::AtomicBool;
use std::time::Duration;
use std::{env, io, process};

use anyhow::{Result, bail};
use sandaudit_lab::{User, world};
use sandaudit_ssh::{Connection, Destination, Exit, Login};

/// An emulated machine whose CPUs are busy can be silent for this long, and still be well.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct Options {
    #[arg(long)]
    user: User,
    #[arg(long)]
    directory: String,
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

/// The command gets this process's environment and streams, and no other variable.
pub fn run(options: &Options) -> Result<()> {
    let (user, host) = (Some(options.user.to_string()), world::GUEST_V4.to_string());
    let mut connection = Connection::open(&Login {
        destination: Destination { user, host, port: None },
        identity: Some(world::GUEST_KEY.into()),
        known_hosts: Some(world::GUEST_KNOWN_HOSTS.into()),
        timeout: PATIENCE,
    })?;
    let start =
        ["exec", "env", "--ignore-environment", "--chdir", &options.directory].map(String::from);
    let variables = env::vars().map(|(name, value)| format!("{name}={value}"));
    let line = shell_words::join(start.into_iter().chain(variables).chain(options.command.clone()));
    let never = AtomicBool::new(false);
    match connection.run(&line, io::stdin(), &mut io::stdout(), &mut io::stderr(), &never)? {
        Exit::Code(code) => process::exit(code),
        Exit::Signal(name) => bail!("the command was killed by SIG{name}"),
    }
}
