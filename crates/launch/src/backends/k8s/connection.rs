//! A connection to a cluster that outlasts one audit, for a fleet or for a look at the workload.

use std::{
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use sandaudit_model::{Token, secrets::Redactor};

use super::{WorkloadView, cluster::ClusterInfo, launch::PodTarget, nodes::Node};
use crate::{PodView, Programs, Result, Target, process::executor::Executor};

/// A connection to a cluster. Dropping it removes what was put there.
pub struct Stay<'a> {
    target: Target,
    info: Arc<ClusterInfo>,
    redactor: Redactor,
    timeout: Duration,
    cancel: &'a AtomicBool,
    on_leftover: Box<dyn Fn(&str) + 'a>,
}

impl<'a> Stay<'a> {
    /// `None` for a target that is not `k8s`, or that came from another `Stay`.
    pub fn begin(
        target: &Target,
        programs: Programs,
        run: Token,
        redactor: &Redactor,
        timeout: Duration,
        cancel: &'a AtomicBool,
        on_leftover: impl Fn(&str) + 'a,
    ) -> Result<Option<Self>> {
        let Some(pod) = target.backend_as::<PodTarget>().filter(|pod| pod.info.is_none()) else {
            return Ok(None);
        };
        let (info, node) = ClusterInfo::query(
            &pod.arguments,
            programs,
            run,
            Executor::new(redactor, timeout, cancel),
        )?;
        let (info, mut target) = (Arc::new(info), target.clone());
        target.backend = Arc::new(pod.at(info.clone(), node));
        let (redactor, on_leftover) = (redactor.clone(), Box::new(on_leftover));
        Ok(Some(Self { target, info, redactor, timeout, cancel, on_leftover }))
    }

    /// The target, ready to be launched for as long as this connection lasts.
    pub fn target(&self) -> &Target {
        &self.target
    }

    pub fn workload(&self) -> &WorkloadView {
        &self.info.workload
    }

    /// What is known before any pod has run.
    pub fn view(&self) -> &PodView {
        &self.info.view
    }

    /// The target on each node that has these labels, by the node's name.
    pub fn on_nodes(&self, selector: &str) -> Result<Vec<(String, Target)>> {
        let on = |node: Node| {
            let (name, mut target) = (node.name.clone(), self.target.clone());
            if let Some(pod) = self.target.backend_as::<PodTarget>() {
                target.backend = Arc::new(pod.at(self.info.clone(), Some(node)));
            }
            (name, target)
        };
        let nodes = Node::list(selector, usize::MAX, self.info.client(self.executor()))?;
        Ok(nodes.into_iter().map(on).collect())
    }

    fn executor(&self) -> Executor<'_> {
        Executor::new(&self.redactor, self.timeout, self.cancel)
    }
}

impl Drop for Stay<'_> {
    fn drop(&mut self) {
        self.info.clean_up(self.executor(), &self.on_leftover);
    }
}
