//! Namespaces and a tiny root, in two stages, since only a child gets into a new PID namespace.

use std::env;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use caps::{CapSet, Capability};
use nix::sched::{CloneFlags, unshare};
use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::unistd::{sethostname, setsid};

use super::options::{Namespace, Options, Part};
use crate::netlink::{LOOPBACK, Netlink};
use crate::root::{self, Layer, devices};
use crate::{identity, mounts, process};

/// Makes the namespaces and the root, and runs the second stage in them.
pub fn begin(options: &Options, program: &Path) -> Result<()> {
    let file =
        File::open(program).with_context(|| format!("could not open {}", program.display()))?;
    identity::enter_user_namespace(identity::NOBODY)?;
    unshare_the_rest(options)?;
    build_root(options, file)?;

    // User 65534 would lose these on `execve`, and the second stage needs them.
    for capability in [Capability::CAP_SYS_ADMIN, Capability::CAP_SETPCAP] {
        caps::raise(None, CapSet::Inheritable, capability)
            .and_then(|()| caps::raise(None, CapSet::Ambient, capability))
            .with_context(|| format!("could not keep {capability}"))?;
    }
    let mut second_stage = Command::new("/proc/self/exe");
    second_stage.args(["confine", "--inside"]).args(env::args_os().skip(2));
    process::exit_like(second_stage.status().context("could not start the second stage")?)
}

/// Enters the root and gives up every capability. Returns the program's path there.
pub fn finish(options: &Options) -> Result<PathBuf> {
    prctl::set_pdeathsig(Signal::SIGKILL).context("could not tie the sandbox to its parent")?;
    setsid().context("could not start a session")?;
    if options.has(Part::Proc) && options.unshares(Namespace::Pid) {
        mounts::new("proc", "proc", mounts::INERT, "")?;
    } else if options.has(Part::Proc) {
        mounts::bind("/proc", "proc")?;
    }
    mounts::pivot()?;
    mounts::make_read_only("/")?;
    for set in [CapSet::Bounding, CapSet::Ambient, CapSet::Inheritable, CapSet::Permitted] {
        caps::clear(None, set).with_context(|| format!("could not empty the {set:?} set"))?;
    }
    Ok(Path::new("/").join(program_name(options)?))
}

fn unshare_the_rest(options: &Options) -> Result<()> {
    for (namespace, flag) in [
        (Namespace::Pid, CloneFlags::CLONE_NEWPID),
        (Namespace::Net, CloneFlags::CLONE_NEWNET),
        (Namespace::Ipc, CloneFlags::CLONE_NEWIPC),
        (Namespace::Uts, CloneFlags::CLONE_NEWUTS),
    ] {
        if options.unshares(namespace) {
            unshare(flag).with_context(|| format!("could not unshare {flag:?}"))?;
        }
    }
    if options.unshares(Namespace::Net) {
        Netlink::open()?.bring_up(LOOPBACK)?;
    }
    if options.unshares(Namespace::Uts) {
        sethostname("sandbox").context("could not name the sandbox")?;
    }
    Ok(())
}

fn build_root(options: &Options, program: File) -> Result<()> {
    root::enter_work_directory(mounts::PLAIN)?;
    // Copied rather than bound, which would add a mount of the host's to what is audited.
    root::install(program, program_name(options)?)?;
    if !options.empty_root {
        root::add_layer(Layer::Confined, ".")?;
        root::install(root::open_own_program()?, "usr/bin/true")?;
        root::link("usr/bin", "bin")?;
    }
    if options.has(Part::Dev) {
        devices::bind_basic()?;
    }
    if options.has(Part::Sys) {
        root::add_layer(Layer::Sys, "sys")?;
    }
    if options.has(Part::Tmp) {
        let size = options.tmp_size.map(|bytes| format!(",size={bytes}")).unwrap_or_default();
        mounts::new("tmpfs", "tmp", mounts::INERT, &format!("mode=1777{size}"))?;
    }
    Ok(())
}

fn program_name(options: &Options) -> Result<&Path> {
    Path::new(&options.command[0]).file_name().map(Path::new).context("the program has no name")
}
