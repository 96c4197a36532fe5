//! `--all-nodes` and `--node-selector`: one audit on each node of a cluster, folded into one report.

use std::{num::NonZeroUsize, sync::atomic::Ordering};

use sandaudit_audit::{LaunchError, Target};
use sandaudit_report::{FleetFold, Report, Subject};

use crate::{
    Error, Notice, Result,
    audit::Settings,
    judge::cluster_view,
    options::Fleet,
    parallel::{self, News},
    run::announcement,
};

const PARALLEL: usize = 10;

impl Settings {
    pub fn audit_fleet(&self, target: &Target, notify: &dyn Fn(Notice)) -> Result<Report> {
        let Fleet { node_selector, parallel, .. } = &self.options.fleet;
        let selector = node_selector.as_deref().unwrap_or_default();
        let mut subject = Subject::default();
        subject.kind = target.kind().to_string();
        subject.arguments = target.shown_arguments(&sandaudit_audit::redactor(target.arguments()));

        let audit = self.planned(target, notify)?;
        let fleet = audit.fleet(selector).map_err(|error| Error::of(error, target))?;
        if fleet.nodes.is_empty() {
            return Err(match selector {
                "" => Error::could_not_run("the cluster has no node"),
                _ => Error::usage(format!("no node matches `{selector}`")),
            });
        }
        subject.cluster = Some(cluster_view(fleet.view().clone()));
        audit.internet.iter().for_each(|list| notify(announcement(list)));
        notify(Notice::Nodes(fleet.nodes.len()));

        let work = |(node, target): &(String, Target), notify: &dyn Fn(Notice)| {
            let report = self.audit_one(target, notify).map(|(report, _)| report);
            // The lines after the first are a launcher's own output, which is never saved.
            (
                node.clone(),
                report.map_err(|error| LaunchError::cause(&error.to_string()).to_owned()),
            )
        };
        let (mut fold, cancel) = (FleetFold::new(), &self.cancel);
        let threads = parallel.map_or(PARALLEL, NonZeroUsize::get);
        parallel::run(&fleet.nodes, threads, cancel, work, |news| match news {
            News::Notice(notice @ Notice::Warning(_)) => notify(notice),
            // The checks of many nodes at once would tell nothing.
            News::Notice(_) => {}
            News::Done((node, report)) => {
                fold.add(&node, report);
                notify(Notice::Node(node));
            }
        });
        if cancel.load(Ordering::Relaxed) {
            return Err(LaunchError::Cancelled.into());
        }
        Ok(fold
            .finish(subject, self.policy.rules.name())
            .with_demands(self.policy.rules.shown_demands()))
    }
}
