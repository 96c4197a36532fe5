//! Waits on the host end at `--timeout`, and on a signal.

use sandaudit_lab::{Image, Lab, world};
use sandaudit_tests::{Run, debian_lab, docker_lab};

use super::{install, shell};

/// A process that is stuck on FUSE outlives SIGKILL, so the output goes to files and nothing waits.
fn detached(lab: &Lab, line: &str) -> Run {
    let script = format!(
        "rm -f /srv/exit; (set +e; {line}; echo $? >/srv/exit) >/srv/out 2>/srv/err &
         timeout 90 sh -c 'until [ -s /srv/exit ]; do sleep 0.1; done'
         cat /srv/out; cat /srv/err >&2; exit $(cat /srv/exit)"
    );
    shell(lab, &script)
}

fn interrupted(lab: &Lab, line: &str) -> Run {
    detached(lab, &format!("timeout --preserve-status --signal INT 3 {line}"))
}

#[test]
fn an_input_that_never_answers_is_given_up() {
    let lab = debian_lab();
    lab.install_fixture("hung-mount.py").unwrap();
    lab.sh("hung-mount.py /srv/hung; mkfifo /srv/fifo").unwrap();
    let audit = "sandaudit audit --timeout 1";
    for line in [
        "exec --policy /srv/hung/p -- true",
        "exec --policy /srv/fifo -- true",
        "exec --baseline /srv/fifo -- true",
        "exec --internet=/srv/hung/p -- true",
        "exec --witness localhost --witness-key-file /srv/fifo -- true",
        "exec -- true /srv/hung/p",
        "docker -- -v /srv/hung/p:/p lab/busybox",
        "docker -- --env-file /srv/hung/p lab/busybox",
        "compose /srv/hung/compose.yaml web",
        "ssh -- -i /srv/hung/key localhost",
    ] {
        detached(&lab, &format!("{audit} {line}")).assert_fails(4, "did not answer in time");
    }
    detached(&lab, &format!("TMPDIR=/srv/hung {audit} exec -- true")).assert_fails(4, "/srv/hung");
    let quick = "--only exposure.root-dir";
    detached(&lab, &format!("sandaudit audit exec --timeout 5 {quick} -o /srv/fifo -- env"))
        .assert_fails(4, "could not write /srv/fifo");
    for line in [
        "audit docker -- -v /srv/hung/p:/p lab/busybox",
        &format!("compare {quick} 'exec env' /srv/fifo"),
    ] {
        interrupted(&lab, &format!("sandaudit {line}")).assert_fails(4, "interrupted");
    }
}

#[test]
fn a_kubectl_that_never_answers_is_given_up() {
    let lab = debian_lab();
    install(&lab, "/srv/bin/kubectl", "exec sleep 600");
    let audit = "env PATH=/srv/bin:$PATH sandaudit audit k8s web";
    detached(&lab, &format!("{audit} --timeout 1")).assert_fails(4, "kubectl timed out");
    interrupted(&lab, &format!("{audit} --timeout 600")).assert_fails(4, "interrupted");
}

#[test]
fn an_engine_that_never_answers_is_given_up_and_blamed() {
    let lab = docker_lab(Image::Busybox);
    // A socket that takes connections and says nothing is what a stopped dockerd leaves.
    let listen = "import socket, time; s = socket.socket(socket.AF_UNIX); s.bind(\"/srv/mute\"); s.listen(99); time.sleep(600)";
    lab.sh(&format!(
        "python3 -c '{listen}' >/dev/null 2>&1 &
        timeout 60 sh -c 'until [ -S /srv/mute ]; do sleep 0.1; done'"
    ))
    .unwrap();
    let audit = "env DOCKER_HOST=unix:///srv/mute sandaudit audit docker";
    let mute = detached(&lab, &format!("{audit} --timeout 2 -- lab/busybox"));
    mute.assert_fails(4, "docker timed out after 2 s");
    assert!(!mute.stderr.contains("entrypoint"), "{mute:#?}");
    interrupted(&lab, &format!("{audit} --timeout 600 -- lab/busybox"))
        .assert_fails(4, "interrupted");

    // This one answers questions, and never makes a container.
    let client = r#"case $1 in run|create) exec sleep 600; esac; PATH=${PATH#*:} exec docker "$@""#;
    install(&lab, "/srv/bin/docker", client);
    let audit = "env PATH=/srv/bin:$PATH sandaudit audit docker";
    detached(&lab, &format!("{audit} --timeout 3 -- lab/busybox"))
        .assert_fails(4, "docker timed out");
    interrupted(&lab, &format!("{audit} --timeout 600 -- -i lab/busybox"))
        .assert_fails(4, "interrupted");
}

#[test]
fn a_witness_that_stops_answering_is_given_up() {
    let lab = debian_lab();
    // The wrapper runs after the witness has described itself.
    install(&lab, "/srv/cut", "iptables -I OUTPUT -p tcp --dport 7439 -j DROP; exec \"$@\"");
    let audit = |timeout: u32| {
        let _ = lab.sh("iptables -D OUTPUT -p tcp --dport 7439 -j DROP");
        let flags =
            format!("--witness {} --only network.ftp --timeout {timeout}", world::WITNESS_V4);
        format!("sandaudit audit exec --format json {flags} -- /srv/cut")
    };
    detached(&lab, &audit(2)).audited().assert_evidence("network.ftp", "within --timeout");
    interrupted(&lab, &audit(600)).assert_fails(4, "interrupted");
}
