//! The search, with made-up reports like those of a node that is another machine.

use std::convert::Infallible;

use sandaudit_model::{CheckId, Demands};
use sandaudit_report::{Report, Row, Subject};
use serde_json::json;

use super::{deployment, lax};
use crate::{Bench, Fix, PodSetup, Summary, Trouble, harden};

const TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";

/// Each row is open until the patch has these words in it. It has no RuntimeClass.
struct Cluster(Vec<(Row, &'static str)>);

impl Cluster {
    fn report(&self, patch: &str) -> Report {
        let judged = |(row, cure): &(Row, &str)| match patch.contains(cure) {
            true => self::row(row.id.parse().unwrap(), "denied", "pass", ""),
            false => row.clone(),
        };
        let mut subject = Subject::default();
        subject.user = Some(1000);
        Report::new(subject, "test", Vec::new(), self.0.iter().map(judged).collect())
    }

    fn harden(mut self, pod: &PodSetup) -> Summary {
        let hardened = harden(pod, &Demands::default(), self.report(""), &mut self);
        hardened.ok().unwrap().summary(false)
    }
}

impl Bench for Cluster {
    type Error = Infallible;

    fn audit(&mut self, fix: &Fix) -> Result<Report, Trouble<Infallible>> {
        let Fix::Override(patch) = fix else { unreachable!() };
        match patch.contains("runtimeClassName") {
            true => Err(Trouble::Broken("no such RuntimeClass".into())),
            false => Ok(self.report(patch)),
        }
    }

    fn verify(&mut self, _: &Fix) -> Result<(), Trouble<Infallible>> {
        Ok(())
    }
}

/// `seen` is the evidence's path and its detail.
fn row(id: CheckId, status: &str, verdict: &str, seen: &str) -> Row {
    let reach = (status == "accessed").then_some("unknown");
    let evidence = json!({
        "status": status, "basis": "performed", "reach": reach, "path": seen, "detail": seen,
    });
    serde_json::from_value(json!({
        "id": id, "status": status, "basis": "performed", "reach": reach, "verdict": verdict,
        "expected": "denied", "evidence": [evidence],
    }))
    .unwrap()
}

fn open(id: &str, verdict: &str, seen: &str) -> Row {
    row(id.parse().unwrap(), "accessed", verdict, seen)
}

fn unknown(id: &str, seen: &str) -> Row {
    row(id.parse().unwrap(), "unknown", "inconclusive", seen)
}

fn plain() -> PodSetup {
    deployment(json!({ "containers": [{ "name": "app" }] }))
}

fn kept(summary: &Summary) -> Vec<&str> {
    summary.kept.iter().map(|kept| kept.change.as_str()).collect()
}

#[test]
fn what_a_pod_cannot_close_remains_with_advice() {
    let summary = Cluster(vec![
        (open("network.http", "fail", ""), "never"),
        (open("dangerous.processes", "fail", ""), "never"),
        (open("dangerous.swap", "fail", ""), "never"),
        (unknown("dangerous.signal-host", ""), "never"),
        (unknown("dangerous.cpu", "limits.cpu is declared, but nothing shows it"), "never"),
        (open("dangerous.shared-kernel", "inconclusive", ""), "gvisor"),
        (open("exposure.service-account", "fail", TOKEN), "automountServiceAccountToken: false"),
        (open("filesystem.write", "inconclusive", "/etc/motd"), "readOnlyRootFilesystem: true"),
        (
            open("dangerous.disk-exhaustion", "fail", "/dev/termination-log"),
            "terminationMessagePath: /root/",
        ),
    ])
    .harden(&plain());
    assert_eq!(
        kept(&summary),
        [
            "Make its root read-only",
            "Use the runtime's own security profiles, as `restricted` asks",
            "Do not mount the service account's token",
            "Move the termination log out of its reach",
        ]
    );
    assert_eq!(summary.backed_off.len(), 1);
    assert_eq!(summary.backed_off[0].broke, "no such RuntimeClass");
    assert!(summary.remaining[0].advice.contains("NetworkPolicy"));
    assert!(["podPidsLimit", "NoSwap"].iter().all(|it| summary.remaining[1].advice.contains(it)));
    assert!(summary.untried_network_policy.as_ref().unwrap().starts_with("# NOT TRIED"));
    assert_eq!((Some(summary.fix()), summary.compose_override), (summary.pod_patch, None));
}

#[test]
fn a_pod_that_passes_is_made_fit_for_restricted() {
    let passing = [CheckId::RootAccess, CheckId::Capabilities, CheckId::NewPrivileges];
    let rows = passing.map(|id| row(id, "denied", "pass", ""));
    let rows = rows.into_iter().chain([open("dangerous.unfiltered-syscalls", "info", "")]);
    let summary = Cluster(rows.map(|row| (row, "never")).collect()).harden(&plain());
    for field in [
        "runAsNonRoot: true",
        "runAsUser: 1000",
        "- ALL",
        "allowPrivilegeEscalation: false",
        "type: RuntimeDefault",
    ] {
        assert!(summary.fix().contains(field), "{field}");
    }
    assert_eq!(summary.untried_network_policy, None);
}

#[test]
fn each_kind_of_volume_gets_its_own_remedy() {
    let summary = Cluster(vec![
        (open("network.engine-socket", "fail", "/run/docker.sock"), "name: socket"),
        (open("filesystem.read", "inconclusive", "/logs/boot"), "mountPath: /logs"),
        (open("filesystem.copy", "inconclusive", "/work/job"), "never"),
        (open("filesystem.write", "inconclusive", "/data/a"), "mountPath: /data"),
        (open("exposure.secret-files", "fail", "/root/.ssh/id_rsa"), "/root/.ssh"),
        (open("dangerous.disk-exhaustion", "fail", "/cache"), "medium: Memory"),
    ])
    .harden(&lax());
    assert_eq!(
        kept(&summary),
        [
            "Mount a tmpfs at /cache",
            "Do not mount /var/run/docker.sock",
            "Do not mount /logs",
            "Mount /data read-only",
            "Cover /root/.ssh",
        ]
    );
    assert!(summary.notes[0].contains("(logs, proxy)"));
}
