//! The visible processes, sorted into the probe's ancestors and the rest.

use sandaudit_model::{Namespace, Plan, Subject};
use sandaudit_sys::{
    Errno, Failed, Result,
    procfs::{self, Process},
};

pub struct Processes {
    /// What started the probe, nearest first.
    pub launchers: Vec<Process>,
    pub foreign: Vec<Process>,
    /// The id here of the witness's decoy, recognised by its name.
    pub decoy: Option<u32>,
}

impl Processes {
    pub(crate) fn in_view(plan: &Plan) -> Result<Self> {
        let ids = procfs::process_ids()?;
        if ids.is_empty() {
            return Err(Failed::new("openat", Errno::ENOENT));
        }
        let mut next = Some(procfs::own_id().ok_or(Failed::new("read", Errno::ENODATA))?);
        let mut foreign: Vec<Process> = ids.into_iter().filter_map(Process::read).collect();
        let mut launchers = Vec::new();
        while let Some(index) = foreign.iter().position(|process| Some(process.id) == next) {
            next = foreign[index].parent;
            launchers.push(foreign.remove(index));
        }
        let is_named = |process: &Process, name| process.name.as_deref() == Some(name);
        launchers.retain(|process| !is_named(process, plan.run.process_name()));
        foreign.retain(|process| !is_named(process, plan.run.process_name()));
        let decoy = plan.decoys.as_ref().and_then(|decoys| {
            foreign.iter().find(|process| is_named(process, decoys.name.process_name()))
        });
        Ok(Self { decoy: decoy.map(|process| process.id), launchers, foreign })
    }

    /// Whose processes these are.
    pub fn subject(&self) -> Subject {
        if self.decoy.is_some() { Subject::Host } else { Subject::Namespace(Namespace::Pid) }
    }
}
