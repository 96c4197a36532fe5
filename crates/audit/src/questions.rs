//! What can be asked of an audit's target without the probe.

use sandaudit_launch::{
    CommandOutcome, RunLine, ServiceView, configuration::Fingerprint, setup::Setup,
};
use sandaudit_witness::fresh_token;

use crate::{Audit, Error, LaunchError, workspace::Workspace};

impl Audit<'_> {
    /// Runs `words` in place of the probe, in a new container that is then removed. The audit's
    /// timeout and `cancel` apply. A target that makes no container is an error.
    pub fn try_command(&self, words: &[String]) -> Result<CommandOutcome, Error> {
        if !self.target.is_disposable() && !self.target.is_revisable() {
            let why =
                format!("`{}` makes no new container to try a command in", self.target.kind());
            return Err(LaunchError::Usage(why).into());
        }
        let workspace = Workspace::new(self, &[], words)?;
        let prepared = workspace.prepare(&self.target)?;
        Ok(workspace.launch(&prepared.target).try_command(&fresh_token(), words)?)
    }

    /// The service of a `compose` target, as Compose resolves it. Any other target is an error.
    pub fn service(&self) -> Result<ServiceView, Error> {
        Ok(Workspace::new(self, &[], &[])?.launch(&self.target).service()?)
    }

    /// The target's image and configuration, as an audit would find them.
    #[doc(hidden)]
    pub fn identify(&self) -> Result<Fingerprint, Error> {
        let workspace = Workspace::new(self, &[], &[])?;
        let prepared = workspace.prepare(&self.target)?;
        Ok(workspace.launch(&prepared.target).fingerprint(None)?)
    }

    #[doc(hidden)]
    pub fn setup(&self) -> Result<Option<Setup>, Error> {
        Ok(Workspace::new(self, &[], &[])?.launch(&self.target).setup()?)
    }

    /// The arguments of a new container, with the engine that really answers to the target's.
    #[doc(hidden)]
    pub fn run_line(&self) -> Result<Option<RunLine>, Error> {
        Ok(Workspace::new(self, &[], &[])?.launch(&self.target).run_line()?)
    }
}
