//! Following a launch record by record, and what is left of one that has ended.

use std::time::{Duration, Instant};

use nix::{sys::signal::Signal, unistd::Pid};
use sandaudit_model::{Record, Token};
use sandaudit_sys::procfs;

use crate::Outside;

/// Sees each record with what is known from outside by then, and says how the launch goes on.
pub type Watcher<'a> = &'a mut dyn FnMut(&Record, &Outside) -> Cue;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cue {
    /// Keep the probe waiting, if it has not been let go yet.
    Hold,
    GoOn,
    /// End the launcher's client process and nothing else, as a timeout would.
    Cut,
}

/// The processes of one run that this machine can see, known by the name that the probe takes.
pub struct RunProcesses<'a>(pub &'a Token);

impl RunProcesses<'_> {
    pub fn exist(&self) -> bool {
        !self.ids().is_empty()
    }

    /// Whether this machine's processes can be listed. If not, none of the run's seems to exist.
    pub fn can_be_seen(&self) -> bool {
        procfs::process_ids().is_ok_and(|all| !all.is_empty())
    }

    /// Whether they are gone by the deadline.
    pub fn end_by(&self, deadline: Instant) -> bool {
        while self.exist() {
            if Instant::now() > deadline {
                return false;
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        true
    }

    /// Kills those that this user may.
    pub fn kill(&self) {
        for id in self.ids() {
            let _ = nix::sys::signal::kill(Pid::from_raw(id as i32), Signal::SIGKILL);
        }
    }

    fn ids(&self) -> Vec<u32> {
        procfs::running_as(self.0.process_name()).unwrap_or_default()
    }
}
