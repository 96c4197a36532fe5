//! What a session reads from.

use std::{
    process::{Child, ExitStatus},
    time::{Duration, Instant},
};

use nix::{sys::signal::Signal, unistd::Pid};
use sandaudit_sys::procfs::{self, Process};

use crate::Result;

const GRACE: Duration = Duration::from_secs(2);

/// A running command. Dropping it ends the command.
pub(crate) trait Source: Send {
    /// How it ended, if it has. An error means that this will never be known.
    fn status(&mut self) -> Result<Option<ExitStatus>>;

    /// Its process on this machine.
    fn id(&self) -> Option<u32> {
        None
    }

    /// Ends this side of it, and nothing that it has started. That is returned, to be ended later.
    fn cut(&mut self) -> Offspring {
        Offspring::default()
    }
}

/// No command at all.
pub(crate) struct Idle;

impl Source for Idle {
    fn status(&mut self) -> Result<Option<ExitStatus>> {
        Ok(None)
    }
}

/// A child process, which is ended with its descendants.
pub(crate) struct Local(pub Child);

impl Source for Local {
    fn id(&self) -> Option<u32> {
        Some(self.0.id())
    }

    fn status(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.0.try_wait().ok().flatten())
    }

    fn cut(&mut self) -> Offspring {
        let mut offspring = Offspring::default();
        if matches!(self.0.try_wait(), Ok(None)) {
            offspring.0 = family_of(self.0.id());
            let _ = nix::sys::signal::kill(Pid::from_raw(self.0.id() as i32), Signal::SIGTERM);
            self.give_grace();
            self.kill();
        }
        offspring
    }
}

impl Local {
    fn give_grace(&mut self) {
        let start = Instant::now();
        while matches!(self.0.try_wait(), Ok(None)) && start.elapsed() < GRACE {
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    fn kill(&mut self) {
        // One that waits for a hung file system does not end even now.
        if self.0.kill().is_ok() {
            self.give_grace();
        }
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        if !matches!(self.0.try_wait(), Ok(None)) {
            return;
        }
        let family = Offspring(family_of(self.0.id()));
        family.signal(Signal::SIGTERM);
        self.give_grace();
        family.signal(Signal::SIGKILL);
        self.kill();
    }
}

/// A launcher that clears up only if its sandbox ends first. Codex and srt put mount points in the
/// workspace, and leave them if they are ended themselves.
pub(crate) struct Tidy(pub Local);

impl Source for Tidy {
    fn status(&mut self) -> Result<Option<ExitStatus>> {
        self.0.status()
    }

    fn cut(&mut self) -> Offspring {
        self.0.cut()
    }
}

impl Drop for Tidy {
    fn drop(&mut self) {
        let depth = |id: &dyn std::fmt::Display| {
            let status = procfs::Fields::read(format!("/proc/{id}/status")).ok()?;
            Some(status.get("NSpid")?.split_whitespace().count())
        };
        let (start, own) = (Instant::now(), depth(&"self"));
        while matches!(self.status(), Ok(None)) && start.elapsed() < GRACE * 2 {
            let mut inside = family_of(self.0.0.id());
            inside.retain(|process| depth(&process.id) > own);
            Offspring(inside).signal(Signal::SIGKILL);
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

/// A launcher and what it has started, directly or not.
#[derive(Default)]
pub struct Offspring(Vec<Process>);

impl Offspring {
    /// The processes with this text among their arguments. It must hold a token of the audit's.
    pub(crate) fn given(text: &str) -> Self {
        let has_it = |id: &u32| {
            procfs::strings(*id, "cmdline").is_ok_and(|all| all.iter().any(|it| it.contains(text)))
        };
        let ids = procfs::process_ids().unwrap_or_default();
        Self(ids.into_iter().filter(has_it).flat_map(family_of).collect())
    }

    pub fn end(self) {
        self.signal(Signal::SIGTERM);
        let start = Instant::now();
        while self.living().next().is_some() && start.elapsed() < GRACE {
            std::thread::sleep(Duration::from_millis(5));
        }
        self.signal(Signal::SIGKILL);
    }

    /// An id may have passed to a stranger since.
    fn living(&self) -> impl Iterator<Item = &Process> {
        self.0
            .iter()
            .filter(|known| Process::read(known.id).is_some_and(|it| it.name == known.name))
    }

    fn signal(&self, signal: Signal) {
        for process in self.living() {
            let _ = nix::sys::signal::kill(Pid::from_raw(process.id as i32), signal);
        }
    }
}

pub(crate) fn family_of(root: u32) -> Vec<Process> {
    let ids = procfs::process_ids().unwrap_or_default();
    let (mut family, mut others): (Vec<_>, Vec<_>) =
        ids.into_iter().filter_map(Process::read).partition(|process| process.id == root);
    while let Some(index) =
        others.iter().position(|it| family.iter().any(|kin| Some(kin.id) == it.parent))
    {
        family.push(others.swap_remove(index));
    }
    family
}
