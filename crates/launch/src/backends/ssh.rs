//! The `ssh` target: a login on another machine, or a target that is audited from there.

mod arguments;
#[cfg_attr(not(feature = "ssh"), path = "ssh/no_link.rs")]
mod link;
mod machine;
mod options;
mod relay;
mod survey;

use std::{path::Path, sync::Arc};

pub use arguments::FarTarget;
pub use machine::Machine;
pub(super) use options::Options;
pub use relay::Relay;
use sandaudit_model::Token;

use self::arguments::SshArguments;
use crate::{
    Error, Launched, Outside, Programs, Result, SshFault, Target,
    backend::{
        Backend, Context, Entry, Feature, Lifetime, Location, Piped, Ready, Start, Started,
        Topology,
    },
    hints,
    process::executor::Executor,
};

#[derive(Debug)]
pub(crate) struct Ssh {
    arguments: SshArguments,
    /// Present once it has been prepared.
    machine: Option<Machine>,
}

pub(super) fn parse(words: &[String]) -> Result<Arc<dyn Backend>> {
    Ok(Arc::new(Ssh { arguments: SshArguments::parse(words)?, machine: None }))
}

impl Ssh {
    pub fn log_in(&self, executor: Executor, probes: &[&[u8]], run: &Token) -> Result<Machine> {
        if self.arguments.remote.is_some() {
            return Err(Error::Usage(
                "a target after the host is audited through a `Relay`".into(),
            ));
        }
        Machine::log_in(&self.arguments.login, executor, run)?.with_probe(probes)
    }

    pub fn on(&self, machine: Machine) -> Self {
        Self { arguments: self.arguments.clone(), machine: Some(machine) }
    }
}

impl Backend for Ssh {
    fn topology(&self) -> Topology {
        Topology {
            location: self.machine.as_ref().map_or(Location::Unknown, |it| it.view.clone().into()),
            entry: Entry::Login,
            lifetime: Lifetime::InUse,
            mounts: Vec::new(),
            named_paths: Vec::new(),
        }
    }

    fn supports(&self, feature: Feature) -> bool {
        feature == Feature::Lifecycle
    }

    fn prepare(&self, context: Context, programs: Programs, run: &Token) -> Result<Option<Ready>> {
        Ok(Some(Ready::new(self.on(self.log_in(context.executor, programs.probes, run)?))))
    }

    fn start<'a>(&'a self, start: &Start<'a>, _: &mut Launched) -> Result<Started<'a>> {
        let machine =
            self.machine.as_ref().ok_or_else(|| Error::Usage("`ssh` needs a `Machine`".into()))?;
        Ok(Started::running(machine.start_probe(&start.plan.run, &start.argument())?, Piped))
    }

    fn remove_file(&self, _: Context, inside: &Path, _: &Outside) -> bool {
        self.machine.as_ref().is_some_and(|machine| machine.remove(inside))
    }

    fn hint(&self, error: &Error) -> Option<String> {
        let hint = match error {
            Error::Ssh { fault: SshFault::UnknownHostKey, .. } => {
                "check that fingerprint with the machine's owner, then log in once with `ssh`, or pass --known-hosts FILE"
            }
            Error::Ssh { fault: SshFault::ChangedHostKey, .. } => {
                "somebody may be posing as the machine; if its key really was replaced, update that line"
            }
            Error::Ssh { fault: SshFault::Authentication, .. } => {
                "name a key with -i, or load one with `ssh-add`; passwords are not used"
            }
            Error::NoShell { .. } => "the login must be able to run `sh` and `uname`",
            Error::NoProbe(_) if hints::hint(error).is_none() => {
                "use a sandaudit that was built for that machine: `ssh -- --upload FILE HOST local`"
            }
            Error::ForeignProgram { .. } | Error::FarNeverStarted { .. } | Error::FarVersion(_) => {
                "name a static build for that machine with --upload FILE, or one that is there with --program PATH"
            }
            _ => return None,
        };
        Some(hint.into())
    }
}

impl Target {
    /// The target that the arguments of `ssh` name after the host.
    pub fn far(&self) -> Option<&FarTarget> {
        self.backend_as::<Ssh>()?.arguments.remote.as_ref()
    }
}
