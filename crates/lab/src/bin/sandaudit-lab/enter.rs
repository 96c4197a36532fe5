//! Runs a command in a running lab. This process stays outside the lab's PID namespace.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use nix::sched::{CloneFlags, setns};
use nix::sys::stat::{Mode, umask};
use nix::unistd::{geteuid, setsid};
use sandaudit_lab::{Host, Kind, User, world};

use crate::{cgroups, identity, process};

#[derive(clap::Args)]
pub struct Options {
    kind: Kind,
    /// The lab's first process
    pid: u32,
    #[arg(long)]
    user: User,
    #[arg(long)]
    host: Host,
    #[arg(long)]
    directory: PathBuf,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

/// The environment is passed on as it is: the library has already replaced it.
pub fn run(options: &Options) -> Result<()> {
    ensure!(
        options.kind == Kind::Debian || options.user == User::Root,
        "the bare lab has no user but root"
    );
    process::withhold_descriptors();
    umask(Mode::from_bits_truncate(0o022));
    if !io::stdin().is_terminal() {
        // Only an interactive command keeps the terminal. A group's leader cannot leave it.
        let _ = setsid();
    }
    if geteuid().is_root() {
        identity::drop_groups()?;
    }
    join_namespaces(options)?;
    if options.kind == Kind::Debian {
        identity::drop_machine_capabilities()?;
    }
    identity::switch_to(match options.user {
        User::Root => 0,
        User::Admin => world::ADMIN_ID,
    })?;
    identity::leave_session_keyring();
    env::set_current_dir(&options.directory)
        .with_context(|| format!("could not enter {}", options.directory.display()))?;

    let program = &options.command[0];
    let child = Command::new(program).args(&options.command[1..]).spawn();
    let child = child.with_context(|| format!("could not run {} in the lab", program.display()))?;
    process::exit_like(process::relay_signals(child)?)
}

fn join_namespaces(options: &Options) -> Result<()> {
    let open = |name: &str| {
        File::open(format!("/proc/{}/ns/{name}", options.pid))
            .with_context(|| format!("could not open the lab's {name} namespace"))
    };
    let join = |namespace: File| {
        setns(namespace, CloneFlags::empty()).context("could not join a namespace of the lab's")
    };
    let shared = [open("net")?, open("ipc")?, open("uts")?, open("pid")?, open("mnt")?];
    let cgroup = open("cgroup")?;
    if options.kind == Kind::Bare {
        join(open("user")?)?;
    }
    shared.into_iter().try_for_each(join)?;
    if options.kind == Kind::Debian {
        // From inside the cgroup namespace, the kernel may refuse a move that starts outside it.
        cgroups::join()?;
    }
    join(cgroup)?;
    if options.host == Host::Internet {
        join(File::open(world::INTERNET_NAMESPACE).context("could not open the internet host")?)?;
    }
    Ok(())
}
