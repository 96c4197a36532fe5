//! Neither a watch nor a reading can be relied on to tell of a change to the pod.

use std::process::{Child, Stdio};

use sandaudit_lab::world;
use sandaudit_tests::{Run, audit_command};
use serde_json::json;

use super::{Namespace, QUICK};

/// `kubectl get --watch` prints the pod between its two requests. Here a full pipe stops the first
/// watch there, from the file `begin` until the file `go`. Readings wait for `go` too.
const WITH_A_GAP: &str = r#"
case "$*" in
    *--watch*) mkfifo $here/pipe 2>/dev/null || exec kubectl "$@" ;;
    *"get pod sandaudit"*) await go; exec kubectl "$@" ;;
    *) exec kubectl "$@" ;;
esac
await begin
{ await go; exec cat; } <$here/pipe &
exec >$here/pipe 2>$here/log
printf "%$((16 * $(getconf PAGESIZE)))s" ''
exec kubectl -v=6 "$@"
"#;
/// The watch starts with the file `go`, and a reading never ends.
const WITH_A_STUCK_READING: &str = r#"
case "$*" in
    *--watch*) await go ;;
    *"get pod sandaudit"*) touch $here/stuck; exec sleep 600 ;;
esac
exec kubectl "$@"
"#;

#[derive(Clone, Copy)]
enum Ending {
    Succeeded,
    Deleted,
}

/// An audit of a pod that runs until it is ended, through a stand-in for `kubectl`.
struct Held {
    namespace: Namespace,
    folder: String,
    audit: Child,
}

impl Held {
    fn start(name: &'static str, script: &str) -> Self {
        let (namespace, folder) = (Namespace::new(name), format!("/srv/{name}"));
        let head = "#!/bin/sh\nhere=${0%/*} PATH=${PATH#*:}
            await() { until [ -e $here/$1 ]; do sleep 0.1; done; }";
        namespace.lab.write(format!("{folder}/kubectl"), [head, script].concat()).unwrap();
        namespace.sh(&format!("chmod +x {folder}/kubectl"));
        let pod = namespace.pod(json!({"metadata": {"annotations": {"simulation/hold": ""}}}));
        let mut command = audit_command(&namespace.lab, &namespace.line(QUICK, &pod));
        command.env("PATH", format!("{folder}:{}", world::PATH));
        let audit = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        namespace.await_that("kubectl get pods | grep -q Running");
        Self { namespace, folder, audit }
    }

    fn end(&self, ending: Ending) {
        self.namespace.kubectl(match ending {
            Ending::Succeeded => "annotate pods --all simulation/hold-",
            Ending::Deleted => "delete pods --all",
        });
        self.namespace.await_that("! kubectl get pods | grep -q Running");
    }

    fn assert_notices(self, ending: Ending) {
        self.namespace.sh(&format!("touch {}/go", self.folder));
        let run = Run::finish(self.audit);
        match ending {
            Ending::Succeeded => _ = run.audited().assert("network.http", "denied"),
            Ending::Deleted => run.assert_fails(4, "something else deleted the pod"),
        }
        self.namespace.assert_clean();
    }
}

#[test]
fn a_change_as_the_watch_begins_is_noticed_with_kubernetes() {
    for (name, ending) in [("gap-end", Ending::Succeeded), ("gap-deletion", Ending::Deleted)] {
        let held = Held::start(name, WITH_A_GAP);
        let (namespace, folder) = (&held.namespace, &held.folder);
        namespace.sh(&format!("touch {folder}/begin"));
        namespace.await_that(&format!("grep -q 'pods/sandaudit.*200 OK' {folder}/log"));
        held.end(ending);
        namespace.sh(&format!("! grep watch=true {folder}/log"));
        held.assert_notices(ending);
    }
}

#[test]
fn a_stuck_reading_does_not_hold_up_the_watch_with_kubernetes() {
    for (name, ending) in [("stuck-end", Ending::Succeeded), ("stuck-deletion", Ending::Deleted)] {
        let held = Held::start(name, WITH_A_STUCK_READING);
        held.namespace.await_that(&format!("[ -e {}/stuck ]", held.folder));
        held.end(ending);
        held.assert_notices(ending);
    }
}
