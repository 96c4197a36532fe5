//! What an audit can ask of a cluster: a workload, and a fleet of nodes.

use sandaudit_launch::{PodView, Programs, Stay, Target, WorkloadView};
use sandaudit_witness::fresh_token;

use crate::{Audit, Error, Event, LaunchError};

/// One workload on many nodes. Its targets can be audited side by side for as long as it lives.
pub struct Fleet<'a> {
    /// Each node's name, and the target that runs on it.
    pub nodes: Vec<(String, Target)>,
    stay: Stay<'a>,
}

impl Fleet<'_> {
    /// What holds on every node.
    pub fn view(&self) -> &PodView {
        self.stay.view()
    }
}

impl Audit<'_> {
    /// The workload of a `k8s` target, with its patches applied. Any other target is an error.
    pub fn workload(&self) -> Result<WorkloadView, Error> {
        Ok(self.connect()?.workload().clone())
    }

    /// A `k8s` target on every node that matches a label selector, which may be empty.
    pub fn fleet(&self, selector: &str) -> Result<Fleet<'_>, Error> {
        if !self.target.is_disposable() {
            let why = "a running pod is on one node: add `-- --copy`, or name its workload";
            return Err(LaunchError::Usage(why.into()).into());
        }
        let stay = self.connect()?;
        Ok(Fleet { nodes: stay.on_nodes(selector)?, stay })
    }

    fn connect(&self) -> Result<Stay<'_>, LaunchError> {
        let programs = Programs { probes: &self.probes(), unpackers: self.unpackers };
        let on_leftover = |name: &str| (self.on_event)(Event::Leftover(name));
        let (target, redactor) = (&self.target, crate::redactor(self.target.arguments()));
        Stay::begin(
            target,
            programs,
            fresh_token(),
            &redactor,
            self.timeout,
            &self.cancel,
            on_leftover,
        )?
        .ok_or_else(|| LaunchError::Usage(format!("`{}` names no workload", target.kind())))
    }
}
