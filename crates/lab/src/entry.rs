//! How a command gets into a lab: as whom, on which host and in which directory.

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde::Deserialize;
use strum::{Display, EnumString};

use crate::daemon::memory_file;
use crate::{Kind, Lab, tools, world};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Display, EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum User {
    #[default]
    Root,
    /// An ordinary account with subordinate ids. The bare lab has one id only, and so lacks it.
    Admin,
}

/// The laptop and the internet are the lab's two network namespaces, and share files and processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Display, EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Host {
    Laptop,
    Internet,
    /// The virtual machine of a [`Kind::Vm`] or [`Kind::Cluster`] lab, reached over SSH from the laptop.
    Guest,
}

/// Made by [`Lab::enter`].
pub struct Entry<'a> {
    lab: &'a Lab,
    user: User,
    host: Host,
    directory: PathBuf,
}

impl<'a> Entry<'a> {
    pub(crate) fn new(lab: &'a Lab) -> Self {
        let host = if lab.kind() == Kind::Vm { Host::Guest } else { Host::Laptop };
        Self { lab, user: User::Root, host, directory: world::WORKING_FOLDER.into() }
    }

    pub fn user(self, user: User) -> Self {
        Self { user, ..self }
    }

    pub fn host(self, host: Host) -> Self {
        Self { host, ..self }
    }

    /// Use this in place of [`Command::current_dir`], which would name a directory of the machine's.
    pub fn folder(self, directory: impl Into<PathBuf>) -> Self {
        Self { directory: directory.into(), ..self }
    }

    /// A command that runs in the lab. Arguments, variables, standard streams, the exit status
    /// and the signals that ask a program to end all pass through.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        if self.host == Host::Guest {
            let mut command = Self::new(self.lab).host(Host::Laptop).command(world::LAB_PROGRAM);
            command.args(["guest", "--user", &self.user.to_string()]);
            command.arg("--directory").arg(&self.directory).arg("--").arg(program);
            return command;
        }
        // The running copy, which a rebuild in the meantime cannot take away.
        let mut command = Command::new(format!("/proc/{}/exe", self.lab.keeper_pid()));
        command.env_clear().envs(world::ENVIRONMENT);
        command
            .arg("enter")
            .arg(self.lab.kind().outer().to_string())
            .arg(self.lab.pid().to_string());
        command.args(["--user", &self.user.to_string(), "--host", &self.host.to_string()]);
        command.arg("--directory").arg(&self.directory).arg("--").arg(program);
        command
    }

    /// Writes a file, and the directories above it.
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<()> {
        let mut input = memory_file()?;
        input.write_all(contents.as_ref())?;
        input.rewind()?;
        let mut command = self.command(world::LAB_PROGRAM);
        command.arg("write").arg(path.as_ref()).stdin(input);
        tools::run(&format!("write {} in the lab", path.as_ref().display()), &mut command).map(drop)
    }

    /// A shell script that stops at its first failure. The bare lab has no shell.
    pub fn script(&self, script: &str) -> Command {
        let mut command = self.command("sh");
        command.args(["-euc", script]);
        command
    }
}
