//! A running container that has no shell, or nowhere to run a program from.

use sandaudit_lab::{Engine, Image};
use sandaudit_tests::audit;

use super::*;

const SECRET: &str = "InventedForThisSample0042";
/// Only the running container has a first process other than the probe.
const ALONE: [(&str, &str); 1] = [("exposure.processes", "accessed sandbox")];

fn a_sealed_container_is_copied(engine: &str, options: &str) {
    let lab = lab_of(engine);
    let options = format!("{} {options}", sound("noexec"));
    start(&lab, engine, "sealed", &options);
    let before = everything(&lab, engine);
    let copy = audit(&lab, "container sealed --copy");
    copy.assert_like(&audit(&lab, &format!("{engine} -- {options} lab/busybox")), &[]);
    assert_eq!((copy.exit, copy.report.target.is_copy), (0, true));
    Run::of(&mut sandaudit(&lab, "harden container sealed --copy")).assert_fails(2, "anew");
    assert!(copy.report.untested[0].contains("files written to it"));
    assert_eq!(everything(&lab, engine), before);
}

/// Each setting is one that a copy must keep, or one that it must not take.
fn a_leaky_container_is_copied(engine: &str) {
    let lab = lab_of(engine);
    lab.write("/srv/job/run", "#!/bin/sh\necho ran >>/job/log; exec sleep 600\n").unwrap();
    lab.sh(&format!(
        "chmod +x /srv/job/run; {engine} network create --subnet 10.77.0.0/24 lan
        {engine} run -d --name web --network lan --ip 10.77.0.9 --network-alias shop --hostname shop \
            -p 8080:80 -e API_TOKEN={SECRET} -v /srv/job:/job -v /own --entrypoint /job/run --restart always --memory 200m lab/busybox
        {engine} tag lab/busybox lab/former; {engine} rmi lab/busybox
        until test -s /srv/job/log; do sleep 0.1; done"
    ))
    .unwrap();
    let before = everything(&lab, engine);
    let only = "--only network.http,network.inbound,exposure.secret-environment,filesystem.host-mounts,dangerous.memory,dangerous.root-access";
    let copy = audit(&lab, &format!("container web --copy {only}"));
    copy.assert_like(&audit(&lab, &format!("container web {only}")), &[])
        .assert("network.http", "accessed beyond")
        .assert("exposure.secret-environment", "accessed")
        .assert("filesystem.host-mounts", "accessed host")
        .assert("dangerous.memory", "denied")
        .assert_evidence("network.inbound", "publishes a port");
    let line = format!(
        "--debug container web --copy -u 7 -w /tmp -e DB_PASSWORD=Invented0043Too {only} --format json"
    );
    let entered = run(&lab, &line);
    entered.assert_hides(SECRET);
    entered
        .audited()
        .assert("dangerous.root-access", "denied")
        .assert_evidence("exposure.secret-environment", "DB_PASSWORD");
    let lines = run(&lab, "container web --copy --only exposure.platform -e 'LINES=one\ntwo'");
    assert_eq!(lines.exit, Some(if engine == "docker" { 0 } else { 4 }), "{lines:#?}");
    assert_eq!(lab.sh("cat /srv/job/log").unwrap().trim(), "ran");
    assert_eq!(everything(&lab, engine), before);
}

#[test]
fn a_sealed_container_is_copied_in_docker() {
    a_sealed_container_is_copied("docker", "");
}

#[test]
fn a_leaky_container_is_copied_in_docker() {
    a_leaky_container_is_copied("docker");
}

#[test]
fn podman_passes_the_probe_into_a_container_with_no_shell_or_directory() {
    let mut lab = lab_of("podman");
    lab.load_image(Engine::Podman, Image::Empty).unwrap();
    let sealed = sound("noexec") + " --read-only-tmpfs=false";
    start(&lab, "podman", "sealed", &sealed);
    lab.sh("podman run -d --name bare -v /bin/busybox:/sleep lab/empty /sleep 600").unwrap();
    let before = everything(&lab, "podman");
    let passed = audit(&lab, "container sealed");
    passed.assert_like(&audit(&lab, &format!("podman -- {sealed} lab/busybox")), &ALONE);
    assert_eq!((passed.exit, passed.report.target.is_copy), (0, false));
    audit(&lab, "container bare --only network.inbound,network.http")
        .assert("network.inbound", "accessed host")
        .assert("network.http", "accessed beyond");
    assert_eq!(everything(&lab, "podman"), before);
}

mod slow {
    use super::*;

    #[test]
    fn a_sealed_container_is_copied_in_podman_and_under_gvisor() {
        a_sealed_container_is_copied("podman", "");
        a_sealed_container_is_copied("docker", "--runtime runsc --pids-limit 128");
    }

    #[test]
    fn a_leaky_container_is_copied_in_podman() {
        a_leaky_container_is_copied("podman");
    }

    #[test]
    fn a_change_since_it_started_is_copied_or_refused() {
        for engine in ["docker", "podman"] {
            let lab = lab_of(engine);
            lab.sh(&format!(
                "{engine} network create --internal inner; {engine} network create outer"
            ))
            .unwrap();
            start(&lab, engine, "web", "--network inner");
            let line = "container web --copy --only network.tcp4";
            assert!(!audit(&lab, line).summary("network.tcp4").contains("accessed beyond"));
            lab.sh(&format!("{engine} network connect outer web")).unwrap();
            let before = everything(&lab, engine);
            match engine {
                "docker" => _ = audit(&lab, line).assert("network.tcp4", "accessed beyond"),
                _ => run(&lab, line).assert_fails(4, "would differ in Networks"),
            }
            assert_eq!(everything(&lab, engine), before);
        }
    }

    #[test]
    fn an_interruption_leaves_nothing() {
        for (engine, line) in [
            ("docker", "container web --copy"),
            ("podman", "container web --copy"),
            ("podman", "container web"),
        ] {
            let lab = lab_of(engine);
            start(
                &lab,
                engine,
                "web",
                "--read-only --tmpfs /tmp:noexec --tmpfs /var/tmp:noexec -v /own",
            );
            let is_due = "pgrep -f '^/(.sandaudit-probe|proc/self/fd/3) '";
            assert_survives_interrupt(&lab, engine, line, is_due);
        }
    }
}
