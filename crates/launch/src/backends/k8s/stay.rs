//! A connection to a cluster that outlasts one audit, for a fleet or for a look at the workload.

use std::{
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use sandaudit_model::{Token, secrets::Redactor};

use super::{WorkloadView, launch::PodTarget, nodes::Node, site::Site};
use crate::{Error, PodView, Programs, Target, process::executor::Executor};

/// An audit's time in a cluster. Dropping it removes what was put there.
pub struct Stay<'a> {
    target: Target,
    site: Arc<Site>,
    redactor: Redactor,
    timeout: Duration,
    cancel: &'a AtomicBool,
    on_leftover: Box<dyn Fn(&str) + 'a>,
}

impl<'a> Stay<'a> {
    /// `None` for a target that is no `k8s`, or that another stay has given out.
    pub fn begin(
        target: &Target,
        programs: Programs,
        run: Token,
        redactor: &Redactor,
        timeout: Duration,
        cancel: &'a AtomicBool,
        on_leftover: impl Fn(&str) + 'a,
    ) -> Result<Option<Self>, Error> {
        let Some(pod) = target.backend_as::<PodTarget>().filter(|pod| pod.site.is_none()) else {
            return Ok(None);
        };
        let (site, node) =
            Site::survey(&pod.arguments, programs, run, Executor::new(redactor, timeout, cancel))?;
        let (site, mut target) = (Arc::new(site), target.clone());
        target.backend = Arc::new(pod.at(site.clone(), node));
        let (redactor, on_leftover) = (redactor.clone(), Box::new(on_leftover));
        Ok(Some(Self { target, site, redactor, timeout, cancel, on_leftover }))
    }

    /// The target, ready to be launched for as long as this stay lasts.
    pub fn target(&self) -> &Target {
        &self.target
    }

    pub fn workload(&self) -> &WorkloadView {
        &self.site.workload
    }

    /// What is known before any pod has run.
    pub fn view(&self) -> &PodView {
        &self.site.view
    }

    /// The target on each node that has these labels, by the node's name.
    pub fn on_nodes(&self, selector: &str) -> Result<Vec<(String, Target)>, Error> {
        let on = |node: Node| {
            let (name, mut target) = (node.name.clone(), self.target.clone());
            if let Some(pod) = self.target.backend_as::<PodTarget>() {
                target.backend = Arc::new(pod.at(self.site.clone(), Some(node)));
            }
            (name, target)
        };
        Ok(Node::list(selector, usize::MAX, self.site.caller(self.executor()))?
            .into_iter()
            .map(on)
            .collect())
    }

    fn executor(&self) -> Executor<'_> {
        Executor::new(&self.redactor, self.timeout, self.cancel)
    }
}

impl Drop for Stay<'_> {
    fn drop(&mut self) {
        self.site.clean_up(self.executor(), &self.on_leftover);
    }
}
