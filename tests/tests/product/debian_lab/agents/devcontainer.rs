use sandaudit_lab::{Engine, Image};
use sandaudit_model::{ItemKind, Origin, Verdict};

use super::*;

const FILE: &str = ".devcontainer/devcontainer.json";

/// With the image `lab/dev`, which is `lab/debian` with git and the user `dev`.
fn dev_lab() -> Lab {
    let mut lab = agents_lab();
    lab.load_image(Engine::Docker, Image::Debian).unwrap();
    lab.sh("chgrp admin /run/docker.sock
            docker run --name base --network none lab/debian sh -c 'echo dev:x:1000:1000::/tmp:/bin/sh >> /etc/passwd'
            docker cp /usr/bin/git base:/usr/bin; docker commit base lab/dev; docker rm base")
        .unwrap();
    lab
}

fn engines_objects(lab: &Lab) -> String {
    lab.sh("docker ps --all --quiet; docker volume ls --quiet; docker network ls --quiet").unwrap()
}

#[test]
fn the_default_is_open_and_one_harden_closes_it_with_agents() {
    let lab = dev_lab();
    let text = "\u{feff}{\r\n\t// mine\r\n\t\"image\": \"lab/dev\",\r\n\t\"remoteEnv\": {\r\n\t\t\"MODE\": \"fast\",\r\n\t\t\
        \"AWS_SECRET_ACCESS_KEY\": \"${localEnv:AWS_SECRET_ACCESS_KEY}\",\r\n\t},\r\n}\r\n";
    write(&lab, FILE, text);
    let (objects, before) = (engines_objects(&lab), audit(&lab, "devcontainer"));
    assert_eq!(before.items(ItemKind::Variable, Verdict::Fail), ["AWS_SECRET_ACCESS_KEY"]);
    assert!(["host-executed", "network", "root"].iter().all(|id| causes(&before).contains(id)));
    let fix = harden(&lab, "devcontainer --format fix").stdout;
    assert!(
        fix.starts_with("\u{feff}{\r\n\t// mine\r\n") && fix.contains("\"MODE\": \"fast\""),
        "{fix}"
    );
    assert_eq!(engines_objects(&lab), objects);
    write(&lab, FILE, &fix);
    audit(&lab, "devcontainer").assert_passes();
}

#[test]
fn its_hosts_script_and_a_copied_variable_are_laid_to_the_file_with_agents() {
    let lab = dev_lab();
    let text = r#"{"image": "lab/dev", "initializeCommand": "sh ${localWorkspaceFolder}/tools/up; touch notes",
        "containerEnv": {"AWS_SECRET_ACCESS_KEY": "${localEnv:AWS_SECRET_ACCESS_KEY}"}}"#;
    write(&lab, FILE, text);
    as_admin(&lab, "mkdir tools; touch tools/up notes");
    let audited = audit(&lab, "devcontainer");
    let run = audited.items(ItemKind::HostExecuted, Verdict::Fail);
    assert!(run.contains(&"/workspaces/project/tools/up"), "{run:?}");
    assert!(!run.contains(&"/workspaces/project/notes"));
    let origin = Origin::Option { option: "containerEnv".into() };
    assert_eq!(audited.item(ItemKind::Variable, "AWS_SECRET_ACCESS_KEY").origin, origin);
    assert_eq!(audited.item(ItemKind::Secret, "/etc/environment").origin, origin);
    harden(&lab, "devcontainer");
}

#[test]
fn it_enters_as_the_remote_user_and_runs_nothing_unasked_with_agents() {
    let lab = dev_lab();
    let text = r#"{"image": "lab/dev", "remoteUser": "dev", "updateRemoteUserUID": false,
        "runArgs": ["--name", "mine"], "mounts": ["source=history,target=/h,type=volume"],
        "initializeCommand": ["touch", "on-host"], "postCreateCommand": "touch inside"}"#;
    write(&lab, FILE, text);
    let (files, objects) = (users_files(&lab), engines_objects(&lab));
    let run = |flags: &str| {
        let line = format!(
            "audit devcontainer /home/admin/project --format json --only exposure.working-dir {flags}"
        );
        Run::of(&mut command(&lab, &line))
    };
    let quiet = run("");
    assert!(
        quiet.stderr.contains("initializeCommand was not run")
            && quiet.stderr.contains("postCreateCommand")
    );
    let audited = quiet.audited();
    audited.assert_evidence("exposure.working-dir", "/workspaces/project");
    assert_eq!((audited.report.target.user, audited.report.notes.len()), (Some(1000), 2));
    interrupt(&lab, "audit devcontainer", "[ -n \"$(docker ps --all --quiet)\" ]");
    assert_eq!((users_files(&lab), engines_objects(&lab)), (files, objects));

    assert!(run("--run-commands").stderr.contains("is about to run on this machine"));
    as_admin(&lab, "rm on-host inside");
    run("--running").assert_fails(2, "there are 0");
    as_admin(&lab, "devcontainer up --workspace-folder .");
    let objects = engines_objects(&lab);
    for flags in ["--running", ""] {
        assert_eq!(run(flags).audited().report.target.user, Some(1000));
    }
    assert_eq!(engines_objects(&lab), objects);
}

#[test]
fn a_compose_service_is_audited_under_a_project_of_its_own_with_agents() {
    let lab = dev_lab();
    let service = "services:\n  app:\n    image: lab/dev\n    command: sleep infinity\n    volumes: ['..:/w', 'data:/data']\n    container_name: mine\n    \
        depends_on: [db]\n  db:\n    image: lab/dev\n    command: touch /w/started\n    volumes: ['..:/w']\nvolumes:\n  data:\n";
    write(&lab, ".devcontainer/compose.yaml", service);
    write(
        &lab,
        FILE,
        r#"{"dockerComposeFile": "compose.yaml", "service": "app", "workspaceFolder": "/w"}"#,
    );
    lab.sh("docker create --name mine lab/dev true").unwrap();
    let (files, objects) = (users_files(&lab), engines_objects(&lab));
    let audited = audit(&lab, "devcontainer --only filesystem.host-*");
    assert_eq!(users_files(&lab), files);
    assert!(audited.items(ItemKind::HostExecuted, Verdict::Fail).contains(&"/w/.devcontainer"));
    assert_eq!(engines_objects(&lab), objects);
}
