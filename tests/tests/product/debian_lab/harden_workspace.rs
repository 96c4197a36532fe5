//! `harden` on a coding agent's sandbox: what it prints is tried with ordinary tools.

use std::process::Stdio;

use sandaudit_lab::{Engine, Image, Lab};
use sandaudit_tests::{Run, Sandbox, debian_lab, docker_lab, sandaudit};
use serde_json::Value;

const PROJECT: &str = "/home/admin/app";
const LEAKS: &str = "-v /home/admin:/home/admin -v /srv/login/agent:/run/agent \
                     -e SSH_AUTH_SOCK=/run/agent -w /home/admin/app";
const SERVICE: &str = "\
services:
  agent:
    image: lab/busybox
    working_dir: /home/admin/app
    environment: [SSH_AUTH_SOCK=/run/agent]
    volumes: ['/home/admin:/home/admin', '/srv/login/agent:/run/agent']
";
const WORKS: &str = "touch y src/y; rm y src/y; grep -q main .git/HEAD";
/// Each succeeds in the leaky sandbox, and changes nothing.
const CLOSED: [&str; 9] = [
    "touch .git/hooks/x; rm .git/hooks/x",
    "mv .git moved; mv moved .git",
    ": >> .devcontainer/devcontainer.json",
    "mkdir -p .vscode; touch .vscode/x; rm -r .vscode",
    "echo x > .envrc; grep -q x .envrc; rm .envrc",
    "grep -q KEY .env",
    "ls /home/admin/.ssh",
    "test -S /run/agent",
    "test -n \"$SSH_AUTH_SOCK\"",
];

fn key() -> String {
    format!("MODEL_KEY=sk-ant-api03-{}", "Zq7Xk2Lm9Rt4Vb8Nc3Hd6Jf1Gs5Wp0Ya".repeat(3))
}

fn furnish(lab: &Lab) {
    for (name, text) in [
        (".git/HEAD", "ref: refs/heads/main\n"),
        (".git/config", "[core]\n"),
        (".git/hooks/pre-commit", "#!/bin/sh\n"),
        (".devcontainer/devcontainer.json", "{}"),
        (".env", &key()),
        ("src/main.py", "print(1)"),
        ("x", ""),
    ] {
        lab.write(format!("{PROJECT}/{name}"), text).unwrap();
    }
    let script = format!(
        "mkdir -p /srv/login {PROJECT}/.git/objects {PROJECT}/.git/refs; chown -R admin: {PROJECT}
         ssh-agent -a /srv/login/agent >/dev/null 2>&1 </dev/null; chown admin /srv/login/agent"
    );
    lab.sh(&script).unwrap();
}

fn listing(lab: &Lab) -> String {
    lab.sh("find /home/admin -printf '%p %y %u %m\\n' | sort").unwrap()
}

/// Hardens for `coding-agent`, and holds the tries to leaving the home as it was.
fn harden(lab: &Lab, target: &str, arguments: &str) -> (Option<i32>, Value) {
    let before = listing(lab);
    let line = format!("harden {target} --policy coding-agent --format json --verify 'touch x'");
    let run = Run::of(&mut sandaudit(lab, &format!("{line} -- {arguments}")));
    run.assert_hides(&key());
    assert_eq!(listing(lab), before);
    (run.exit, serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run:#?}")))
}

fn printed(summary: &Value) -> String {
    let words: Vec<String> = serde_json::from_value(summary["arguments"].clone()).unwrap();
    Vec::from_iter(words.iter().map(|word| format!("'{word}'"))).join(" ")
}

/// Runs the scripts in one sandbox, and returns those that succeed.
fn possible(run: impl Fn(&str) -> String) -> Vec<String> {
    let attempt = |script: &&str| format!("sh -ec '{script}' >/dev/null 2>&1 && echo '{script}';");
    let all: String = [WORKS].iter().chain(&CLOSED).map(attempt).collect();
    run(&format!("{all} true")).lines().map(String::from).collect()
}

/// `stays` are the scripts of `CLOSED` that may go on working.
fn is_closed_and_still_works(lab: &Lab, target: &str, stays: &[&str]) {
    furnish(lab);
    let leaky = Sandbox::busybox(lab, target, LEAKS);
    assert_eq!(possible(|script| leaky.sh(script)).len(), CLOSED.len() + 1);
    let (exit, summary) = harden(lab, target, &format!("{LEAKS} lab/busybox"));
    assert_eq!(exit, Some(0), "{summary:#}");
    assert_eq!(summary["backed_off"], Value::Array(Vec::new()));

    // The engine has nothing left to create.
    lab.sh(summary["run_first"].as_str().unwrap()).unwrap();
    let prepared = listing(lab);
    let hardened = Sandbox::container(lab, target, &printed(&summary));
    assert_eq!(hardened.audit("--policy coding-agent").exit, 0, "{summary:#}");
    assert_eq!(possible(|script| hardened.sh(script)), [&[WORKS], stays].concat());
    assert_eq!(listing(lab), prepared);
}

#[test]
fn docker_keeps_the_project_and_loses_the_rest() {
    is_closed_and_still_works(&docker_lab(Image::Busybox), "docker", &[]);
}

#[test]
fn gvisor_keeps_the_project_and_loses_the_rest() {
    // gVisor connects to no socket of the host's, so that one is no finding.
    is_closed_and_still_works(&docker_lab(Image::Busybox), "gvisor", &CLOSED[7..]);
}

#[test]
fn podman_keeps_the_project_and_loses_the_rest() {
    let mut lab = debian_lab();
    lab.load_image(Engine::Podman, Image::Busybox).unwrap();
    is_closed_and_still_works(&lab, "podman", &[]);
}

#[test]
fn compose_keeps_the_project_and_loses_the_rest() {
    let lab = docker_lab(Image::Busybox);
    lab.install_compose().unwrap();
    furnish(&lab);
    lab.write(format!("{PROJECT}/$HOME:a/.env"), key()).unwrap();
    lab.write("/srv/app/compose.yaml", SERVICE).unwrap();
    let (exit, summary) = harden(&lab, "compose", "/srv/app/compose.yaml agent");
    assert_eq!(exit, Some(0), "{summary:#}");
    lab.write("/srv/app/more.yaml", summary["compose_override"].as_str().unwrap()).unwrap();
    let files = "/srv/app/compose.yaml -f /srv/app/more.yaml";
    let line = format!("compose --policy coding-agent -- {files} agent");
    assert_eq!(sandaudit_tests::audit(&lab, &line).exit, 0);
    let start = sandaudit_tests::words(&format!("compose -f {files} run --rm -T agent sh -c"));
    let run = |script: &str| Run::of(lab.command("docker").args(&start).arg(script)).stdout;
    assert_eq!(possible(run), [WORKS]);
}

#[test]
fn odd_names_and_a_hooks_path_are_pinned_and_covered() {
    let lab = docker_lab(Image::Busybox);
    furnish(&lab);
    lab.write(format!("{PROJECT}/.git/config"), "[core]\nhooksPath = tools/hooks\n").unwrap();
    lab.write(format!("{PROJECT}/tools/hooks/pre-push"), "#!/bin/sh\n").unwrap();
    for dir in ["a,b\"c", "d:e"] {
        lab.write(format!("{PROJECT}/{dir}/.env"), key()).unwrap();
        lab.sh(&format!("cp -a {PROJECT}/.git '{PROJECT}/{dir}'; chown -R admin: {PROJECT}"))
            .unwrap();
    }
    let (exit, summary) = harden(&lab, "docker", &format!("-v {PROJECT}:/w -w /w lab/busybox"));
    assert_eq!(exit, Some(0), "{summary:#}");
    let hardened = Sandbox::container(&lab, "docker", &printed(&summary));
    let script = r#"for d in a,* d:*; do
        touch "$d/y" && ! grep KEY "$d/.env" && ! touch "$d/.git/hooks/x" || exit 1
    done
    touch tools/y && ! touch tools/hooks/x && ! mv tools moved"#;
    assert!(hardened.can(script), "{summary:#}");
}

#[test]
fn a_secret_in_the_image_fails_until_it_is_rebuilt() {
    let lab = docker_lab(Image::Busybox);
    furnish(&lab);
    // Only root can read it, so the hardened sandbox does not see it.
    let script = format!(
        "docker run --name base lab/busybox sh -c 'umask 77; mkdir /app; echo {} > /app/.env'
         docker commit base lab/baked",
        key()
    );
    lab.sh(&script).unwrap();
    let (exit, summary) = harden(&lab, "docker", &format!("-v {PROJECT}:/w -w /w lab/baked"));
    assert_eq!((exit, &summary["after"]["verdict"]), (Some(1), &"fail".into()), "{summary:#}");
    assert_eq!(summary["image_secrets"], serde_json::json!(["/app/.env"]));
    assert!(!printed(&summary).contains(":/app"), "{summary:#}");
}

#[test]
fn an_interrupted_try_leaves_no_mount_point() {
    let lab = docker_lab(Image::Busybox);
    furnish(&lab);
    let before = listing(&lab);
    let script = format!(
        "sandaudit harden docker --policy coding-agent --verify 'echo > x; sleep 600' \
             -- -v {PROJECT}:/w -w /w lab/busybox &
         while kill -0 $! && ! test -s {PROJECT}/x; do sleep 0.1; done
         ls -A {PROJECT}; kill -INT $!; wait $!"
    );
    let run = Run::of(lab.enter().script(&script).stdin(Stdio::null()));
    assert!(run.stdout.contains(".envrc") && run.stdout.contains(".vscode"), "{run:#?}");
    assert_eq!(run.exit, Some(4), "{run:#?}");
    assert_eq!(listing(&lab), before);
}
