//! Holds findings against a policy.

use jiff::civil::Date;
use sandaudit_audit::{Findings, PodView};
use sandaudit_interpret::Interpretation;
use sandaudit_policy::Policy;
use sandaudit_report::{ClusterView, Report, Row, Subject, WaiverRow};

/// Splits findings into what was audited and what is true of it.
pub(crate) fn split(findings: Findings, kind: String) -> (Subject, Interpretation) {
    let mut subject = Subject::default();
    subject.kind = kind;
    subject.arguments = findings.arguments;
    (subject.runtime, subject.launcher) = (findings.runtime, findings.launcher);
    (subject.image, subject.image_id) = (findings.image, findings.image_id);
    subject.kernel = findings.kernel;
    subject.user = findings.user;
    subject.bypassed_entrypoint = findings.bypassed_entrypoint;
    subject.is_copy = findings.is_copy;
    subject.remote_witness = findings.had_remote_witness;
    subject.public_endpoints = findings.public_endpoints;
    subject.cluster = findings.pod.map(cluster_view);
    let Findings { results, scenarios, inventory, notes, .. } = findings;
    (subject, Interpretation { results, scenarios, inventory, notes })
}

pub(crate) fn judge(
    subject: Subject,
    findings: Interpretation,
    policy: &Policy,
    today: Date,
) -> Report {
    let judge = |result| {
        let judgement = policy.judge(&result, today);
        let mut row = Row::new(result, judgement.expected, judgement.verdict);
        row.waiver =
            judgement.waiver.map(|it| WaiverRow { reason: it.reason.clone(), expires: it.expires });
        row
    };
    let rows = findings.results.into_iter().map(judge).collect();
    let notes = findings.notes.into_iter().chain(policy.lapses(today)).collect();
    let mut report = Report::new(subject, policy.name(), notes, rows);
    report.scenarios = findings.scenarios.into_iter().map(Into::into).collect();
    report.with_demands(policy.shown_demands()).with_inventory(findings.inventory)
}

pub(crate) fn cluster_view(pod: PodView) -> ClusterView {
    let mut view = ClusterView::default();
    (view.context, view.namespace, view.workload) = (pod.context, pod.namespace, pod.workload);
    (view.container, view.is_copy, view.left_out) = (pod.container, pod.is_copy, pod.left_out);
    (view.pod, view.node, view.runtime_class) = (pod.pod, pod.node, pod.runtime_class);
    (view.service_account, view.token_mounted) = (pod.service_account, pod.token_mounted);
    (view.rights, view.admission, view.network_policies) =
        (pod.rights, pod.admission, pod.network_policies);
    (view.kubelet, view.container_runtime) = (pod.kubelet, pod.container_runtime);
    view
}
