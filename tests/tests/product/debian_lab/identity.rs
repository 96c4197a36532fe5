//! A report names what was audited, and `identify` says the same without the probe.

use std::collections::BTreeSet;

use sandaudit::Identity;
use sandaudit_lab::{Engine, Image, Lab};
use sandaudit_tests::{Run, audit, docker_lab, sandaudit};

const QUICK: &str = "--only dangerous.root-access";
const SECRETS: [&str; 2] = ["Zq81xLm4InventedOne7", "Hp3dY6sGInventedTwo55"];

#[track_caller]
fn identify(lab: &Lab, line: &str) -> Identity {
    let run = Run::of(&mut sandaudit(lab, &format!("identify {line}")));
    serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run:#?}"))
}

/// Both commands' answer, which must be the same.
#[track_caller]
fn identity(lab: &Lab, target: &str, arguments: &str) -> Identity {
    let audited = audit(lab, &format!("{target} {QUICK} {arguments}")).report.identity.unwrap();
    assert_eq!(audited, identify(lab, &format!("{target} {arguments}")), "{target} {arguments}");
    audited
}

#[test]
fn a_containers_identity_follows_its_settings_and_not_its_names_or_secrets() {
    let mut lab = docker_lab(Image::Busybox);
    lab.load_image(Engine::Podman, Image::Busybox).unwrap();
    lab.sh("mkdir /srv/a /srv/b; docker network create net").unwrap();
    let digest = lab.sh("docker image inspect --format '{{.Id}}' lab/busybox").unwrap();
    let options = |secret| format!("-m 64m -v /own -v /srv/a:/data -e API_TOKEN={secret}");
    let [one, two] = SECRETS.map(options);
    let usual = identity(&lab, "docker", &format!("-- {one} lab/busybox"));
    assert_eq!(usual.image.as_deref(), Some("lab/busybox"));
    assert_eq!(usual.image_digest.as_deref(), Some(digest.trim()));
    assert_eq!(usual, identify(&lab, &format!("docker -- --hostname other {two} lab/busybox")));

    let podman = identity(&lab, "podman", &format!("-- {one} lab/busybox"));
    let on_network = identity(&lab, "docker", &format!("-- {one} --network net lab/busybox"));
    let mut all = vec![usual.clone(), podman, on_network];
    lab.sh("docker network rm net; docker network create --internal net").unwrap();
    for more in
        ["--network net", "-u 7", "-m 65m", "-v /srv/b:/more", "-e LOG_LEVEL=1", "--cap-drop ALL"]
    {
        all.push(identify(&lab, &format!("docker -- {one} {more} lab/busybox")));
    }
    let distinct = BTreeSet::from_iter(all.iter().map(|identity| &identity.configuration));
    assert_eq!(distinct.len(), all.len(), "{all:#?}");
    let strict = identify(&lab, &format!("docker --policy strict -- {one} lab/busybox"));
    assert!(strict.configuration == usual.configuration && strict.policy != usual.policy);
    assert_eq!(lab.sh("docker ps -aq; podman ps -aq; docker volume ls -q").unwrap(), "");

    for engine in ["docker", "podman"] {
        lab.sh(&format!(
            "{engine} run -d --name {engine}-1 {one} lab/busybox sleep 600
             {engine} run -d --name {engine}-2 {two} lab/busybox sleep 600"
        ))
        .unwrap();
        let first = identity(&lab, "container", &format!("{engine}-1"));
        assert_eq!(first, identify(&lab, &format!("container {engine}-2")));
        assert_ne!(first, identify(&lab, &format!("container -u 7 {engine}-2")));
    }

    let line = format!("audit docker {QUICK} --record /srv/audit.json -- {one} lab/busybox");
    Run::of(&mut sandaudit(&lab, &line));
    let replayed = |more: &str| {
        let mut command = sandaudit(&lab, &format!("replay /srv/audit.json --format json {more}"));
        Run::of(&mut command).audited().report.identity.unwrap()
    };
    assert_eq!((replayed(""), replayed("--policy strict")), (usual, strict));
}

#[test]
fn two_projects_from_one_file_have_one_identity_with_compose() {
    let lab = docker_lab(Image::Busybox);
    lab.install_compose().unwrap();
    let file = "services:
  box: {image: lab/busybox, command: sleep 600, init: true, volumes: ['data:/data'], environment: [API_TOKEN]}
  joined: {image: lab/busybox, command: sleep 600, init: true, network_mode: 'service:box'}
volumes: {data: {}}
networks: {default: {internal: $CLOSED}}
";
    for (project, closed) in [("one", true), ("two", true), ("open", false)] {
        let path = format!("/srv/{closed}.yaml");
        lab.write(&path, file.replace("$CLOSED", &closed.to_string())).unwrap();
        let secret = SECRETS[usize::from(project == "two")];
        lab.sh(&format!("API_TOKEN={secret} docker compose -f {path} -p {project} up -d")).unwrap();
    }
    for service in ["box", "joined"] {
        let [one, two, open] = ["one", "two", "open"]
            .map(|project| identify(&lab, &format!("container {project}-{service}-1")));
        assert!(one == two && one != open, "{service}: {one:#?} {two:#?} {open:#?}");
    }
    let running = identity(&lab, "compose", "-p one /srv/true.yaml box");
    assert_eq!(running, identify(&lab, "compose -p never-started /srv/true.yaml box"));
    assert_ne!(running, identify(&lab, "compose -p one /srv/false.yaml box"));
    assert!(running.image_digest.is_some());
}
