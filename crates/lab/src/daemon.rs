//! A long-running process of the lab's, and what it printed.

use std::fmt;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

pub(crate) const DEADLINE: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(10);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(250);

pub(crate) struct Daemon {
    name: &'static str,
    pub(crate) child: Child,
    log: File,
}

#[derive(Debug)]
pub(crate) struct Ended {
    name: &'static str,
    status: ExitStatus,
    log: String,
}

impl Ended {
    pub(crate) fn has_aborted(&self) -> bool {
        self.status.signal() == Some(Signal::SIGABRT as i32)
    }
}

impl fmt::Display for Ended {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, status, log } = self;
        write!(formatter, "{name} ended before it was ready ({status})\n{log}")
    }
}

impl Daemon {
    /// Starts the command with its standard error kept for error messages.
    pub(crate) fn spawn(name: &'static str, command: &mut Command) -> Result<Self> {
        let log = memory_file()?;
        let child = command.stderr(log.try_clone()?).spawn();
        Ok(Self { name, child: child.with_context(|| format!("could not start {name}"))?, log })
    }

    /// Starts the command, and returns once `check` succeeds.
    pub(crate) fn start(
        name: &'static str,
        command: &mut Command,
        check: &mut Command,
        deadline: Duration,
    ) -> Result<Self> {
        let mut daemon = Self::spawn(name, command.stdin(Stdio::null()).stdout(Stdio::null()))?;
        let started = Instant::now();
        while !check.output()?.status.success() {
            if let Some(status) = daemon.child.try_wait()? {
                bail!(Ended { name, status, log: daemon.log() });
            }
            if started.elapsed() > deadline {
                bail!("{name} was not ready after {deadline:?}\n{}", daemon.log());
            }
            // Backs off, since each check takes CPU from a daemon that is slow to start.
            thread::sleep((started.elapsed() / 10).clamp(POLL_INTERVAL, MAX_POLL_INTERVAL));
        }
        Ok(daemon)
    }

    pub(crate) fn stop(mut self) -> Result<()> {
        let pid = Pid::from_raw(self.child.id().cast_signed());
        kill(pid, Signal::SIGTERM).with_context(|| format!("could not stop {}", self.name))?;
        let started = Instant::now();
        while self.child.try_wait()?.is_none() {
            if started.elapsed() > DEADLINE {
                bail!("{} was still running after {DEADLINE:?}", self.name);
            }
            thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }

    pub(crate) fn log(&self) -> String {
        // Opened anew, so that the writer's offset stays where it is.
        let bytes = fs::read(format!("/proc/self/fd/{}", self.log.as_raw_fd()));
        String::from_utf8_lossy(&bytes.unwrap_or_default()).trim().to_owned()
    }
}

/// A file that is in no directory, of the machine's or of the lab's.
pub(crate) fn memory_file() -> Result<File> {
    let file = memfd_create("lab", MFdFlags::MFD_CLOEXEC);
    Ok(file.context("could not create a file in memory")?.into())
}
