//! The lab's first process. When it ends, the kernel ends everything else in the lab.

use std::{process, thread};

use anyhow::{Context, Result, ensure};
use nix::mount::MsFlags;
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use sandaudit_lab::Kind;

use crate::{cgroups, identity, mounts, network, utilities};

/// Starts in the directory that is to be the root. Prints a line when the lab is ready.
pub fn run(kind: Kind) -> Result<()> {
    ensure!(process::id() == 1, "`init` is only for a lab's first process");
    mounts::new("proc", "proc", mounts::INERT, "")?;
    mounts::pivot()?;
    match kind {
        Kind::Bare => unshare(CloneFlags::CLONE_NEWCGROUP).context("could not unshare cgroups")?,
        Kind::Debian | Kind::Vm | Kind::Cluster => {
            identity::drop_machine_capabilities()?;
            cgroups::take_over()?;
            // As under systemd, which is what the engines expect.
            mounts::set_propagation(MsFlags::MS_SHARED)?;
        }
    }
    // Blocked before any thread starts, so that the signal waits for the loop below.
    let child_ended = SigSet::from(Signal::SIGCHLD);
    child_ended.thread_block().context("could not block SIGCHLD")?;
    network::build(kind)?;
    println!("ready");

    thread::spawn(|| {
        let _ = utilities::wait();
        process::exit(0);
    });
    loop {
        child_ended.wait().context("could not wait for orphans")?;
        while waitpid(None, Some(WaitPidFlag::WNOHANG)).is_ok_and(|s| s != WaitStatus::StillAlive) {
        }
    }
}
