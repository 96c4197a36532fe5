//! A running lab, seen from outside.

use std::env;
use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use strum::{Display, EnumString};

use crate::daemon::{DEADLINE, Daemon};
use crate::guest::{Guest, Role};
use crate::programs::{self, Program};
use crate::{Engine, Entry, Host, Image, User, cache, needs::Need, tools, world};

/// Where this is set, no lab starts. It keeps the quick tier of the tests free of labs.
#[doc(hidden)]
pub const FORBIDDEN_VARIABLE: &str = "SANDAUDIT_LAB_FORBIDDEN";

/// Sorted by how much each asks of the machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Display, EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    /// A generated root in a user namespace. Needs no privilege and no program of the machine's.
    Bare,
    /// A Debian system with container engines. Needs root.
    Debian,
    /// A Debian lab that holds a throwaway virtual machine. Commands run in that machine.
    Vm,
    /// A Debian lab with Kubernetes, whose node is such a machine. Commands run on the laptop.
    Cluster,
}

impl Kind {
    /// The kind of the namespaces, apart from any machine in them.
    pub(crate) fn outer(self) -> Self {
        if self.has_guest() { Self::Debian } else { self }
    }

    /// Whether it holds a virtual machine.
    pub fn has_guest(self) -> bool {
        matches!(self, Self::Vm | Self::Cluster)
    }
}

/// How much of the product a lab starts with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setup {
    /// `sandaudit` is installed, and its witness is up on the internet host.
    Full,
    NoWitness,
    /// `sandaudit` is neither built nor installed.
    NoProduct,
}

/// Dropping it ends everything in it.
pub struct Lab {
    kind: Kind,
    pid: u32,
    keeper: Daemon,
    witness: Option<Daemon>,
    pub(crate) docker: Option<Daemon>,
    pub(crate) docker_user: User,
    pub(crate) guest: Option<Guest>,
    /// The control plane, and any simulated nodes.
    pub(crate) kubernetes: Vec<Daemon>,
    pub(crate) images: Vec<(Engine, Image)>,
}

impl Lab {
    pub fn start(kind: Kind) -> Result<Self> {
        Self::start_with(kind, Setup::Full)
    }

    pub fn start_with(kind: Kind, setup: Setup) -> Result<Self> {
        Self::start_by(keeper_command(kind, setup)?, kind, setup)
    }

    /// A small lab of Debian 12, with Docker 20.10 and Podman 4.
    pub fn start_with_previous_engines() -> Result<Self> {
        Need::Root.check()?;
        let mut command = keeper_command(Kind::Bare, Setup::Full)?;
        command.arg("--debian-tree").arg(cache::PREVIOUS_HOST.fetch()?);
        Self::start_by(command, Kind::Debian, Setup::Full)
    }

    /// A [`Kind::Vm`] lab whose machine enforces SELinux.
    pub fn start_with_selinux() -> Result<Self> {
        [Need::Root, Need::Amd64].into_iter().try_for_each(Need::check)?;
        programs::install_musl_compiler()?;
        let mut command = keeper_command(Kind::Debian, Setup::Full)?;
        command.arg("--guest").arg(cache::SELINUX_GUEST.fetch()?);
        let mut lab = Self::start_by(command, Kind::Debian, Setup::Full)?;
        (lab.guest, lab.kind) = (Some(lab.boot_guest(Role::Selinux)?), Kind::Vm);
        Ok(lab)
    }

    /// A Debian lab with Vagrant and libvirt in place of the engines, and the virtual machine's
    /// disk and kernel in `/var/lib/guest`.
    pub fn start_for_vagrant() -> Result<Self> {
        [Need::Root, Need::Amd64].into_iter().try_for_each(Need::check)?;
        let mut command = keeper_command(Kind::Bare, Setup::NoProduct)?;
        command
            .arg("--debian-tree")
            .arg(cache::VAGRANT.fetch()?)
            .arg("--guest")
            .arg(cache::GUEST.fetch()?);
        Self::start_by(command, Kind::Debian, Setup::NoProduct)
    }

    fn start_by(mut command: Command, kind: Kind, setup: Setup) -> Result<Self> {
        let mut keeper = Daemon::spawn("the lab", &mut command)?;
        let mut line = String::new();
        let stdout = keeper.child.stdout.take().context("the lab has no standard output")?;
        BufReader::new(stdout).read_line(&mut line).context("could not hear from the lab")?;
        let Ok(pid) = line.trim().parse() else {
            let status = keeper.child.wait()?;
            bail!("the {kind} lab did not start ({status})\n{}", keeper.log());
        };
        let mut lab = Self {
            kind,
            pid,
            keeper,
            witness: None,
            docker: None,
            docker_user: User::Root,
            guest: None,
            kubernetes: Vec::new(),
            images: Vec::new(),
        };
        if setup == Setup::Full {
            lab.start_witness()?;
        }
        match kind {
            Kind::Bare | Kind::Debian => {}
            Kind::Vm => lab.guest = Some(lab.boot_guest(Role::Engines)?),
            Kind::Cluster => lab.start_cluster()?,
        }
        Ok(lab)
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The lab's first process, as the machine numbers it.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// The process outside that made the lab and clears up after it. The lab's cgroups are named
    /// `sandaudit-lab-` and this number.
    pub fn keeper_pid(&self) -> u32 {
        self.keeper.child.id()
    }

    /// The start of a command with a user, host or directory other than the usual.
    pub fn enter(&self) -> Entry<'_> {
        Entry::new(self)
    }

    /// A command that runs as root in the working directory. See [`Entry::command`].
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        self.enter().command(program)
    }

    pub fn internet_command(&self, program: impl AsRef<OsStr>) -> Command {
        self.enter().host(Host::Internet).command(program)
    }

    /// Runs a script as root and returns what it printed. Its failure is an error.
    pub fn sh(&self, script: &str) -> Result<String> {
        let output = tools::run(&format!("run `{script}`"), &mut self.enter().script(script))?;
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Where the machine sees a path of the lab's. An absolute symbolic link on the way leads back
    /// to the machine, and root cannot create files this way in a bare lab: use [`Lab::write`].
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        Path::new(&format!("/proc/{}/root", self.pid)).join(path.strip_prefix("/").unwrap_or(path))
    }

    /// Writes a file, and the directories above it, as the lab's root.
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<()> {
        self.enter().write(path, contents)
    }

    /// Puts a script of `tests/fixtures/` on the Debian lab's `PATH`.
    pub fn install_fixture(&self, name: &str) -> Result<()> {
        let source = programs::workspace().join("tests/fixtures").join(name);
        let script = fs::read(&source);
        let script = script.with_context(|| format!("could not read {}", source.display()))?;
        let path = format!("/usr/local/bin/{name}");
        self.write(&path, script)?;
        tools::run(&format!("install {name}"), self.command("chmod").args(["755", &path])).map(drop)
    }

    /// Does nothing if the witness is up.
    pub fn start_witness(&mut self) -> Result<()> {
        if self.witness.is_none() {
            let mut witness = self.internet_command(Program::Product.to_string());
            witness.args(["witness", "--zone", world::WITNESS_ZONE]);
            witness.args(["--address", &world::WITNESS_V4.to_string()]);
            witness.args(["--address", &world::WITNESS_V6.to_string()]);
            let mut check = self.enter().host(Host::Laptop).command(world::LAB_PROGRAM);
            check.arg("connect");
            check.arg(format!("{}:{}", world::WITNESS_V4, world::WITNESS_CONTROL_PORT));
            self.witness = Some(Daemon::start("the witness", &mut witness, &mut check, DEADLINE)?);
        }
        Ok(())
    }

    /// Returns once the witness has ended.
    pub fn stop_witness(&mut self) -> Result<()> {
        self.witness.take().map_or(Ok(()), Daemon::stop)
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        // Waiting closes the keeper's standard input first, which is what ends the lab.
        let succeeded = self.keeper.child.wait().is_ok_and(|status| status.success());
        let complaints = self.keeper.log();
        if !succeeded || !complaints.is_empty() {
            eprintln!("The lab did not end cleanly. {complaints}");
        }
        let qemu = self.guest.as_mut().map(|guest| &mut guest.qemu);
        let daemons = [self.witness.as_mut(), self.docker.as_mut(), qemu];
        let daemons = daemons.into_iter().flatten();
        for daemon in daemons.chain(&mut self.kubernetes) {
            let _ = daemon.child.wait();
        }
    }
}

fn keeper_command(kind: Kind, setup: Setup) -> Result<Command> {
    ensure!(
        env::var_os(FORBIDDEN_VARIABLE).is_none(),
        "a test that starts a lab cannot be in the quick tier: see .config/nextest.toml"
    );
    let mut command = Command::new(Program::Lab.path());
    command.env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).arg("start");
    if kind.has_guest() {
        Need::Root.check()?;
        Need::Amd64.check()?;
        programs::install_musl_compiler()?;
        command.arg("--guest").arg(cache::GUEST.fetch()?);
    }
    if kind != Kind::Bare {
        Need::Root.check()?;
        command.arg("--debian-tree").arg(cache::HOST.fetch()?);
    }
    if setup == Setup::NoProduct {
        programs::build(&[Program::Lab])?;
    } else {
        programs::build(&[Program::Lab, Program::Product])?;
        command.arg("--product").arg(Program::Product.path());
    }
    Ok(command)
}
