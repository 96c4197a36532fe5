//! What an audit of a `k8s` target adds: its stay in the cluster, and a fleet of nodes.

use sandaudit_launch::{Outside, PodView, Programs, Stay, Target, WorkloadView};
use sandaudit_model::{Basis, CheckResult, Namespace, Plan, Reach, Status, wire};
use sandaudit_witness::fresh_token;

use crate::{Audit, Error, Event, LaunchError};

pub(crate) const ELSEWHERE: &str = "The audit did not run on the pod's node, so the checks that need \
    a decoy or a witness on that node are unknown. To settle them, run it there as root.";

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
        Ok(self.new_stay()?.workload().clone())
    }

    /// A `k8s` target on every node that matches a label selector, which may be empty.
    pub fn fleet(&self, selector: &str) -> Result<Fleet<'_>, Error> {
        if !self.target.is_disposable() {
            let why = "a running pod is on one node: add `-- --copy`, or name its workload";
            return Err(LaunchError::Usage(why.into()).into());
        }
        let stay = self.new_stay()?;
        Ok(Fleet { nodes: stay.on_nodes(selector)?, stay })
    }

    /// `None` if the target needs none, or is a fleet's.
    pub(crate) fn stay(&self) -> Result<Option<Stay<'_>>, LaunchError> {
        let probes = [&[self.probe], self.other_probes].concat();
        let programs = Programs { probes: &probes, unpackers: self.unpackers };
        let on_leftover = |name: &str| (self.on_event)(Event::Leftover(name));
        let redactor = crate::redactor(self.target.arguments());
        Stay::begin(
            &self.target,
            programs,
            fresh_token(),
            &redactor,
            self.timeout,
            &self.cancel,
            on_leftover,
        )
    }

    fn new_stay(&self) -> Result<Stay<'_>, LaunchError> {
        let kind = self.target.kind();
        self.stay()?.ok_or_else(|| LaunchError::Usage(format!("`{kind}` names no workload")))
    }
}

/// On another machine, a hidden path is the node's path of that name, wherever the pod mounts it.
pub(crate) fn hide_nodes_paths(target: &Target, plan: &mut Plan) {
    let hidden = plan.demands.hidden.clone();
    let places = hidden.iter().flat_map(|path| target.mounted_at(path));
    plan.demands.hidden.extend(places.filter(|it| !hidden.contains(it)));
}

/// Says so where the manifests promise a closed network, and a witness heard from it.
pub(crate) fn unenforced_policy(outside: &Outside, results: &[CheckResult]) -> Option<String> {
    let policies = Some(&outside.pod.as_ref()?.denying_egress).filter(|all| !all.is_empty())?;
    let got_out = |result: &&CheckResult| {
        wire::carriage(result.id).is_some()
            && (result.status, result.basis, result.reach)
                == (Status::Accessed, Basis::Witnessed, Some(Reach::Beyond))
    };
    results.iter().find(got_out)?;
    let is_on_node =
        outside.engine.iter().any(|it| it.host_namespaces.contains(&Namespace::Network));
    let why = match is_on_node {
        true => "No policy applies to a pod with hostNetwork",
        false => {
            "The cluster's network plugin does not enforce it, or did not yet when the pod started"
        }
    };
    let names = policies.join("`, `");
    Some(format!(
        "The NetworkPolicy `{names}` denies this pod all egress, and traffic left it all the same. {why}."
    ))
}
