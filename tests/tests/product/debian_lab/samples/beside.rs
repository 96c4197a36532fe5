//! Two running containers, tried against each other.

use sandaudit_tests::{Audited, audit};

use super::*;

const ID: &str = "lifecycle.neighbours";

fn beside(lab: &Lab, one: &str, other: &str) -> Audited {
    audit(lab, &format!("container {one} --beside {other} --only {ID}"))
}

/// Whether `nc` in one container gets an answer from a listener in the other.
fn can_talk(lab: &Lab, engine: &str, from: &str, to: &str) -> bool {
    let format = "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}";
    let script = format!(
        "{engine} exec -d {to} timeout 20 nc -l -p 7000 -e echo hello
        until {engine} exec {to} netstat -ltn | grep -q 7000; do sleep 0.1; done
        {engine} exec {from} nc -w 1 $({engine} inspect --format '{format}' {to}) 7000 || true
        {engine} exec {to} nc 127.0.0.1 7000 >/dev/null 2>&1 || true"
    );
    lab.sh(&script).unwrap().contains("hello")
}

fn networks_decide(engine: &str, apart: &str) {
    let lab = lab_of(engine);
    for network in ["one", "two"] {
        lab.sh(&format!("{engine} network create {apart} {network}")).unwrap();
    }
    for (name, network) in [("first", "one"), ("near", "one"), ("far", "two")] {
        start(&lab, engine, name, &format!("--init --network {network}"));
    }
    assert!(can_talk(&lab, engine, "first", "near") && !can_talk(&lab, engine, "first", "far"));
    let before = everything(&lab, engine);
    let leaky = beside(&lab, "first", "near");
    leaky
        .assert(ID, "accessed host")
        .assert_evidence(ID, "to the other")
        .assert_evidence(ID, "from the other");
    let sound = beside(&lab, "first", "far");
    sound.assert(ID, "denied");
    assert_eq!((leaky.exit, sound.exit), (1, 0));
    assert_eq!(sound.report.target.arguments, ["--beside", "far", "first"]);
    assert!(sound.report.untested.iter().any(|it| it.contains("--lifecycle")));
    assert_eq!(everything(&lab, engine), before);
}

#[test]
fn a_shared_network_is_found_in_docker() {
    networks_decide("docker", "");
}

#[test]
fn storage_that_only_one_can_write_is_found_from_either_side() {
    let lab = lab_of("docker");
    lab.sh("mkdir -p /srv/work/part").unwrap();
    start(&lab, "docker", "writer", "--network none -v /srv/work:/work -w /work");
    start(&lab, "docker", "reader", "-v /srv:/elsewhere:ro");
    lab.sh("docker exec writer touch mine && docker exec reader ls /elsewhere/work/mine").unwrap();
    lab.write("/srv/policy.toml", "extends = 'offline'\npaths.writable = ['/work']").unwrap();
    let before = everything(&lab, "docker");
    for pair in ["writer --beside reader", "reader --beside writer"] {
        let audited =
            audit(&lab, &format!("container {pair} --only {ID} --policy /srv/policy.toml"));
        audited.assert(ID, "accessed host").assert_evidence(ID, "/elsewhere/work");
        assert_eq!(audited.exit, 1);
    }
    assert_eq!(everything(&lab, "docker"), before);

    for (line, exit, message) in [
        ("--beside writer", 2, "itself"),
        ("--beside missing", 4, "no container `missing`"),
        ("--beside reader --copy", 2, "leave out --copy"),
        ("--beside reader --only network.http", 2, "--only leaves out"),
    ] {
        run(&lab, &format!("container writer {line}")).assert_fails(exit, message);
    }
}

mod slow {
    use super::*;

    #[test]
    fn a_shared_network_is_found_in_podman() {
        networks_decide("podman", "--internal");
    }

    #[test]
    fn a_whole_audit_of_two_sound_samples_passes() {
        for (engine, options) in [
            ("docker", "exec"),
            ("podman", "noexec --read-only-tmpfs=false"),
            ("docker", "exec --runtime runsc"),
        ] {
            let lab = lab_of(engine);
            let (exec, more) = options.split_once(' ').unwrap_or((options, ""));
            for name in ["first", "second"] {
                start(&lab, engine, name, &format!("{} --pids-limit 128 {more}", sound(exec)));
            }
            let before = everything(&lab, engine);
            let audited = audit(&lab, "container first --beside second");
            assert_eq!(audited.assert(ID, "denied").exit, 0, "{engine} {options}");
            assert_eq!(everything(&lab, engine), before);
        }
    }

    #[test]
    fn what_cannot_be_tried_is_no_pass() {
        let lab = lab_of("docker");
        lab.sh("mkdir -p /srv/work/part; docker network create own").unwrap();
        start(&lab, "docker", "first", "-v /srv/work:/work");
        for (name, options, expected) in [
            ("quiet", "--network none", "denied"),
            ("watcher", "--network none --pid container:first", "accessed host"),
            ("hosts", "--network host", "accessed host"),
            ("part", "--network none -v /srv/work/part:/part:ro", "unknown"),
            ("published", "--network own -p 8080:80", "unknown"),
            ("sealed", "--network none --read-only --tmpfs /tmp", "unknown"),
        ] {
            start(&lab, "docker", name, options);
            beside(&lab, "first", name).assert(ID, expected);
        }
    }

    #[test]
    fn an_interruption_leaves_no_marker() {
        let lab = lab_of("docker");
        start(&lab, "docker", "first", "--init");
        start(&lab, "docker", "second", "--init -v /srv/work:/work");
        let line = format!("container first --beside second --only {ID}");
        assert_survives_interrupt(&lab, "docker", &line, "ls /srv/work/.sandaudit-* 2>/dev/null");
    }
}
