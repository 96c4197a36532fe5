//! The keeper: it builds a lab, starts its first process, and clears up when that ends.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use nix::sched::{CloneFlags, unshare};
use nix::sys::stat::{Mode, umask};
use nix::unistd::{sethostname, setsid};
use sandaudit_lab::{Kind, world};

use crate::cgroups::Subtree;
use crate::{identity, mounts, process, root};

/// The first process adds the cgroup namespace, once it is in the lab's cgroup.
const NAMESPACES: CloneFlags = CloneFlags::CLONE_NEWPID
    .union(CloneFlags::CLONE_NEWNET)
    .union(CloneFlags::CLONE_NEWIPC)
    .union(CloneFlags::CLONE_NEWUTS);

const GUEST_DIRECTORY: &str = "var/lib/guest";

#[derive(clap::Args)]
pub struct Options {
    /// The tree under the Debian lab's root. Without it the lab is bare
    #[arg(long)]
    debian_tree: Option<PathBuf>,
    /// The directory with the virtual machine's disk and kernel
    #[arg(long, requires = "debian_tree")]
    guest: Option<PathBuf>,
    /// The `sandaudit` program to install
    #[arg(long)]
    product: Option<PathBuf>,
}

/// Prints the id of the first process once the lab is ready, and returns when it has ended.
pub fn run(options: &Options) -> Result<()> {
    process::withhold_descriptors();
    umask(Mode::from_bits_truncate(0o022));
    // Ctrl-C must end the lab through its standard input, and leave the keeper to clear up.
    setsid().context("could not leave the caller's session")?;
    // Opened now, since `nobody` may not be able to reach them.
    let lab_program = root::open_own_program()?;
    let product = options.product.as_ref().map(File::open).transpose();
    let product = product.context("could not open the sandaudit program")?;

    let subtree = options.debian_tree.as_ref().map(|_| Subtree::create()).transpose()?;
    let debian = options.debian_tree.as_ref().zip(subtree.as_ref());
    let kind = if debian.is_some() { Kind::Debian } else { Kind::Bare };
    match kind {
        Kind::Bare => identity::enter_user_namespace(0)?,
        Kind::Debian | Kind::Vm | Kind::Cluster => {
            unshare(CloneFlags::CLONE_NEWNS).context("could not unshare mounts")?
        }
    }
    crate::network::keep_vsock_inside()?;
    unshare(NAMESPACES).context("could not make the lab's namespaces")?;
    identity::leave_session_keyring();
    sethostname("laptop").context("could not name the lab's host")?;

    match debian {
        Some((tree, subtree)) => root::debian::build(tree, subtree, lab_program)?,
        None => root::bare::build(lab_program)?,
    }
    if let Some(guest) = &options.guest {
        mounts::bind(guest, GUEST_DIRECTORY)?;
        mounts::make_read_only(GUEST_DIRECTORY)?;
    }
    if let Some(product) = product {
        root::install(product, "usr/local/bin/sandaudit")?;
    }
    run_first_process(kind)
}

fn run_first_process(kind: Kind) -> Result<()> {
    // The lab's own copy, so that `/proc/1/exe` is not a way to a file of the machine's.
    let mut command = Command::new(format!(".{}", world::LAB_PROGRAM));
    command.arg0("init").args(["init", &kind.to_string()]).env_clear().stdout(Stdio::piped());
    let mut init = command.spawn().context("could not start the lab's first process")?;
    let output = init.stdout.take().context("the first process has no standard output")?;
    if BufReader::new(output).lines().next().is_some() {
        println!("{}", init.id());
    }
    let status = init.wait().context("could not wait for the lab's first process")?;
    ensure!(status.success(), "the lab's first process failed ({status})");
    Ok(())
}
