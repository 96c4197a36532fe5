//! A watch does not tell of every change to the pod.

use std::process::{Child, Stdio};

use sandaudit_lab::world;
use sandaudit_tests::{Run, audit_command};
use serde_json::json;

use super::{Namespace, QUICK};

/// `kubectl get --watch` prints the pod between its two requests. Here a full pipe stops it there,
/// until the file `go` exists.
const KUBECTL: &str = r#"#!/bin/sh
here=${0%/*} PATH=${PATH#*:}
case "$*" in *--watch*) ;; *) exec kubectl "$@" ;; esac
rm "$0" && ln -s "$(command -v kubectl)" "$0"
until [ -e $here/begin ]; do sleep 0.1; done
mkfifo $here/pipe
{ until [ -e $here/go ]; do sleep 0.1; done; exec cat; } <$here/pipe &
exec >$here/pipe 2>$here/log
printf '%65536s' ''
exec kubectl -v=6 "$@"
"#;

/// An audit whose watch has seen the pod run, and misses what the command does to it.
fn audit_missing(namespace: &Namespace, change: &str) -> Child {
    let folder = format!("/srv/{}", namespace.name);
    namespace.sh(&format!("mkdir {folder}"));
    namespace.lab.write(format!("{folder}/kubectl"), KUBECTL).unwrap();
    namespace.sh(&format!("chmod +x {folder}/kubectl"));
    let pod = namespace.pod(json!({"metadata": {"annotations": {"simulation/hold": ""}}}));
    let mut command = audit_command(&namespace.lab, &namespace.line(QUICK, &pod));
    command.env("PATH", format!("{folder}:{}", world::PATH));
    let audit = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    namespace.await_that("kubectl get pods | grep -q Running");
    namespace.await_that("kubectl logs --selector sandaudit/run | grep -q network.http");
    namespace.sh(&format!("touch {folder}/begin"));
    namespace.await_that(&format!("grep -q 'pods/sandaudit.*200 OK' {folder}/log"));
    namespace.sh(&format!("{change} && touch {folder}/go"));
    audit
}

#[test]
fn a_pod_that_ends_as_the_watch_begins_is_audited_with_kubernetes() {
    let namespace = Namespace::new("ends-unwatched");
    let release = "kubectl annotate pods --all simulation/hold- \
        && kubectl wait pods --all --for jsonpath={.status.phase}=Succeeded";
    Run::finish(audit_missing(&namespace, release)).audited().assert("network.http", "denied");
    namespace.assert_clean();
}

#[test]
fn a_pod_that_is_deleted_as_the_watch_begins_is_not_waited_for_with_kubernetes() {
    let namespace = Namespace::new("deleted-unwatched");
    let audit = audit_missing(&namespace, "kubectl delete pods --all");
    Run::finish(audit).assert_fails(4, "something else deleted the pod");
    namespace.assert_clean();
}
