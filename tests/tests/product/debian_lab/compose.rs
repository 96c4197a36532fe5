//! A service is audited through the real Compose, and its project stays as it was.

use std::process::Stdio;

use sandaudit_lab::{Image, Lab};
use sandaudit_tests::{Run, audit, docker_lab, sandaudit};

const FILE: &str = "/srv/app/compose.yaml";
const SECRET: &str = "Invented$ForThisService0042";

fn compose_lab() -> Lab {
    let lab = docker_lab(Image::Busybox);
    lab.install_compose().unwrap();
    lab.write(FILE, include_str!("../../../fixtures/compose.yaml")).unwrap();
    lab.sh("mkdir /srv/app/work").unwrap();
    lab
}

fn everything(lab: &Lab) -> String {
    let script = "docker ps -aq | xargs -r docker inspect --format '{{.Id}} {{.State.Status}} {{.State.StartedAt}}'
        docker network ls -q; docker volume ls -q; docker images -q; find /srv/app /tmp | sort";
    lab.sh(script).unwrap()
}

fn run(lab: &Lab, line: &str) -> Run {
    let run = Run::of(&mut sandaudit(lab, line));
    run.assert_hides(SECRET);
    run
}

#[test]
fn a_service_gives_the_statuses_of_docker_and_leaves_nothing_with_compose() {
    let lab = compose_lab();
    lab.sh("docker volume create precious").unwrap();
    let before = everything(&lab);
    let by_docker = audit(&lab, "docker -- --network none --memory 256m --volume /own lab/busybox");
    audit(&lab, &format!("compose {FILE} closed")).assert_no_unknown().assert_like(&by_docker, &[]);

    let only = "--only network.http,network.ftp,network.inbound,filesystem.host-mounts,exposure.secret-environment";
    let open = run(&lab, &format!("audit compose {FILE} web {only}"));
    assert_eq!(
        (open.exit, open.stdout.matches("network_mode: none").count()),
        (Some(1), 1),
        "{open:#?}"
    );
    assert!(
        open.stdout.contains("API_TOKEN") && open.stdout.contains("starts none: store"),
        "{open:#?}"
    );
    assert_eq!(everything(&lab), before);

    let fails = |line: &str, exit, message| {
        run(&lab, &format!("audit compose {line}")).assert_fails(exit, message)
    };
    fails(&format!("{FILE} unbuilt"), 4, "does not have the image `app-unbuilt`");
    fails(&format!("{FILE} wbe"), 2, "no service `wbe`; it has store, web");
    fails("/srv/none.yaml web", 2, "no file `/srv/none.yaml`");
    lab.write("/srv/bad.yaml", "services: {web: {environment: {A: '${ForThisService0042'}}}")
        .unwrap();
    fails(&format!("{FILE} web -- -f /srv/bad.yaml"), 4, "could not read the compose file");
    lab.write("/srv/bad.yaml", "services: {web: {memory: 1}}").unwrap();
    fails(&format!("{FILE} web -- -f /srv/bad.yaml"), 4, "memory");
    assert_eq!(everything(&lab), before);
}

#[test]
fn a_running_project_is_spared_even_if_its_file_has_changed_with_compose() {
    let lab = compose_lab();
    lab.sh(&format!("docker compose -f {FILE} up --detach")).unwrap();
    // Left to itself, Compose would stop the services to make these anew.
    let changes = "networks: {default: {labels: {a: b}}}\nvolumes: {cache: {labels: {a: b}}}\n\
                   services: {store: !reset null, web: {depends_on: !reset null, entrypoint: /entry, volumes: ['/srv/entry:/entry']}}";
    lab.write("/srv/changed.yaml", changes).unwrap();
    let entry = |script: &str| {
        lab.write("/srv/entry", format!("#!/bin/sh\n{script}\n")).unwrap();
        lab.sh("chmod +x /srv/entry").unwrap();
    };
    entry("echo \"$API_TOKEN\"; hostname | grep -qv website && exec \"$@\"");
    let before = everything(&lab);
    let line = format!(
        "audit compose {FILE} web --format json --only network.inbound -- -f /srv/changed.yaml"
    );
    let audited = Run::of(sandaudit(&lab, &line).env("COMPOSE_REMOVE_ORPHANS", "1")).audited();
    audited.assert_evidence("network.inbound", "publishes a port");
    assert!(
        matches!(&audited.report.notes[..], [note] if note.contains("app_default")),
        "{:?}",
        audited.report.notes
    );
    assert_eq!(everything(&lab), before);

    entry("exit 3");
    assert!(run(&lab, &line).audited().report.notes[1].contains("bypassed"));

    entry("touch /cache/started; sleep 600");
    let child = sandaudit(&lab, &line).stderr(Stdio::piped()).spawn().unwrap();
    lab.sh("timeout 60 sh -c 'until [ -e /var/lib/docker/volumes/app_cache/_data/started ]; do sleep 0.05; done'").unwrap();
    lab.sh("pkill -INT -f '^sandaudit audit'").unwrap();
    assert_eq!(child.wait_with_output().unwrap().status.code(), Some(4));
    assert_eq!(everything(&lab), before);
}

#[test]
fn an_override_and_a_command_are_tried_in_new_containers_with_compose() {
    let lab = compose_lab();
    let before = everything(&lab);
    let start = format!("harden compose {FILE} web --only network.http --format fix --verify");
    run(&lab, &format!("{start} 'echo got $API_TOKEN >&2; exit 7'"))
        .assert_fails(2, "exits with 7: got [hidden]");
    let fix = run(&lab, &format!("{start} 'test -d /cache'"));
    assert!(fix.exit == Some(0) && fix.stdout.contains("network_mode: \"none\""), "{fix:#?}");
    assert_eq!(everything(&lab), before);
}
