//! What has to be asked of an engine before an audit can be planned.

use std::{
    sync::atomic::AtomicBool,
    time::{Duration, Instant},
};

use sandaudit_model::secrets::Redactor;

use crate::{Engine, Error, Launch, ServiceView, Stage, Target, client::Client, target::Way};

impl Target {
    /// This target, with its mounts known to [`Self::mounted_at`] and its container found.
    pub fn surveyed(
        &self,
        stage: &Stage,
        redactor: &Redactor,
        timeout: Duration,
        cancel: &AtomicBool,
    ) -> Result<Self, Error> {
        let deadline = Instant::now() + timeout;
        let client = Client { engine: Engine::Docker, redactor, timeout, deadline, cancel };
        let mut target = self.clone();
        match &self.way {
            Way::Running(running) => {
                let (found, described) = running.find(client)?;
                (target.way, target.binds) = (Way::Running(found), described.binds);
            }
            Way::Compose(arguments) => {
                let service = arguments.resolve(client, stage)?;
                let real = service
                    .binds()
                    .filter_map(|(source, point)| Some((source.canonicalize().ok()?, point)));
                target.binds = real.collect();
            }
            _ => {}
        }
        Ok(target)
    }

    /// This target with one more override file for `compose`, or one more strategic merge patch
    /// for the workload of `k8s`.
    pub fn with_override(&self, text: &str) -> Result<Self, Error> {
        let mut target = self.clone();
        match &mut target.way {
            Way::Compose(arguments) => arguments.overrides.push(text.to_owned()),
            Way::Pod(pod) if !pod.arguments.is_running() => **pod = pod.patched(text),
            _ => return Err(self.not_compose()),
        }
        Ok(target)
    }

    fn not_compose(&self) -> Error {
        Error::Usage(format!("`{}` has no compose file", self.kind()))
    }
}

impl Launch<'_> {
    /// The service of a `compose` target.
    pub fn service(&self) -> Result<ServiceView, Error> {
        let Way::Compose(arguments) = &self.target.way else {
            return Err(self.target.not_compose());
        };
        arguments.resolve(self.client(Engine::Docker), self.stage)
    }
}
