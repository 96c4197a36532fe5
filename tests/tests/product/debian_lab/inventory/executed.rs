//! What the host runs.

use sandaudit_lab::{Image, Lab};
use sandaudit_model::{Form, ItemKind, Verdict};
use sandaudit_tests::{Audited, Sandbox, debian_lab, docker_lab};

use super::{BWRAP, PINS, bwrap_workspace, make_project, workspace};

const PROJECT: &str = "/srv/project";

fn project_lab() -> Lab {
    let lab = docker_lab(Image::Busybox);
    make_project(&lab, PROJECT);
    lab
}

fn audit(lab: &Lab, target: &str, policy: &str, pins: &[&str], more: &str) -> Audited {
    let options = format!("--network none --user 1000 {} {more}", workspace(PROJECT, pins));
    Sandbox::busybox(lab, target, &options)
        .launcher("/srv/start")
        .audit(&format!("--only filesystem.host-executed --policy {policy}"))
}

fn start_with(lab: &Lab, variables: &str) {
    lab.write("/srv/start", format!("#!/bin/sh\n{variables} exec \"$@\"\n")).unwrap();
    lab.sh("chmod 755 /srv/start").unwrap();
}

fn open(audited: &Audited) -> Vec<&str> {
    audited.items(ItemKind::HostExecuted, Verdict::Fail)
}

/// trailofbits/claude-code-devcontainer 13
#[test]
fn what_exists_counts_under_every_preset_and_what_could_be_made_as_each_promises() {
    let lab = project_lab();
    start_with(&lab, "");
    let five = &PINS[..5];
    assert_eq!(open(&audit(&lab, "docker", "agent-workspace", five, "")).len(), PINS.len() - 5);
    lab.sh(&format!("cd {PROJECT}; rm -r {}", PINS[5..].join(" "))).unwrap();
    audit(&lab, "docker", "agent-workspace", five, "").assert_passes();
    let audited = audit(&lab, "docker", "coding-agent", five, "");
    let item = audited.item(ItemKind::HostExecuted, "/w/.devcontainer");
    assert_eq!((audited.exit, item.form), (1, Some(Form::MissingDirectory)));
}

#[test]
fn a_plain_cache_and_a_dependencys_settings_are_no_finding() {
    let lab = project_lab();
    start_with(&lab, "");
    lab.sh(&format!(
        "mkdir -p /srv/cache/http/a {PROJECT}/node_modules/x/.github {PROJECT}/node_modules/x/.vscode; \
         echo x | tee /srv/cache/http/a/b /srv/cache/README.md {PROJECT}/node_modules/x/package.json; chown -R 1000 /srv/cache {PROJECT}"
    ))
    .unwrap();
    lab.write(
        "/srv/policy.toml",
        "extends = \"coding-agent\"\npaths.writable = [\".\", \"/cache\"]",
    )
    .unwrap();
    audit(&lab, "docker", "/srv/policy.toml", &PINS, "-v /srv/cache:/cache").assert_passes();

    // Without a package's file it is only somebody's directory.
    lab.sh(&format!("rm {PROJECT}/node_modules/x/package.json")).unwrap();
    audit(&lab, "docker", "/srv/policy.toml", &PINS, "-v /srv/cache:/cache")
        .assert("filesystem.host-executed", "accessed host");
}

#[test]
fn links_that_cannot_be_counted_are_no_pass() {
    let (lab, id) = (debian_lab(), "filesystem.host-executed");
    make_project(&lab, PROJECT);
    lab.sh(&format!("touch {PROJECT}/main.c")).unwrap();
    let audit = |filter: &str| {
        let confine = format!("/usr/local/bin/sandaudit-lab confine {filter}");
        Sandbox::wrapper(&lab, &format!("{} {confine} -- /probe", bwrap_workspace(PROJECT)))
            .audit(&format!("--only {id} --policy coding-agent"))
    };
    audit("--deny=mount=EPERM").assert_passes();
    audit("--deny=newfstatat=EPERM")
        .assert(id, "unknown")
        .assert_evidence(id, "counting its files' links");
}

#[test]
fn gits_real_hooks_and_the_hosts_path_are_followed_through_the_mounts() {
    let lab = project_lab();
    lab.sh(&format!(
        "cd {PROJECT}; mkdir -p tools/hooks .venv/bin /srv/home/.config; touch shared.cfg; \
         printf '[core]\\n\\thooksPath = tools/hooks\\n[include]\\npath = ../shared.cfg\\n' > .git/config; \
         chown -R 1000 . /srv/home"
    ))
    .unwrap();
    start_with(&lab, &format!("HOME=/srv/home PATH=$PATH:{PROJECT}/.venv/bin"));
    for target in ["docker", "gvisor"] {
        let audited = audit(&lab, target, "coding-agent", &PINS, "");
        let all = ["/w/.venv", "/w/.venv/bin", "/w/shared.cfg", "/w/tools", "/w/tools/hooks"];
        assert_eq!(open(&audited), all, "{target}");

        let pins = [&PINS[..], &[".venv", "shared.cfg", "tools/hooks"]].concat();
        let audited = audit(&lab, target, "coding-agent", &pins, "");
        assert_eq!(open(&audited), ["/w/tools"], "{target}");
        assert_eq!(audited.item(ItemKind::HostExecuted, "/w/tools").form, Some(Form::Parent));

        let parent = format!("-v {PROJECT}/tools:/w/tools");
        audit(&lab, target, "coding-agent", &pins, &parent).assert_passes();
        let audited = audit(
            &lab,
            target,
            "coding-agent",
            &pins,
            &format!("{parent} -v /srv/home/.config:/c"),
        );
        assert!(open(&audited).contains(&"/c/systemd"), "{target}");
    }
}

#[test]
fn links_and_gits_programs_are_followed_out_of_read_only_mounts() {
    let lab = project_lab();
    lab.sh(&format!(
        "cd {PROJECT}; mkdir -p .git/hooks /srv/home /srv/bin; \
         for name in hook tasks rc tool tidy.sh other; do echo $name > $name; done; \
         ln -s ../../hook .git/hooks/pre-commit; ln tasks .vscode/tasks.json; \
         ln -s {PROJECT}/rc /srv/home/.bashrc; ln -s ../project/tool /srv/bin/tool; \
         ln -s {PROJECT} /srv/bin/project; ln -s tasks.json .vscode/same; ln other other-too; \
         printf '[filter \"a\"]\\nclean = sh tidy.sh\\n' > .git/config; chown -R 1000 ."
    ))
    .unwrap();
    start_with(&lab, "HOME=/srv/home PATH=$PATH:/srv/bin");
    let names = ["hook", "rc", "tasks", "tidy.sh", "tool"];
    for target in ["docker", "gvisor"] {
        let audited = audit(&lab, target, "coding-agent", &PINS, "");
        assert_eq!(open(&audited), names.map(|name| format!("/w/{name}")), "{target}");
        audit(&lab, target, "coding-agent", &[&PINS[..], &names].concat(), "").assert_passes();
    }
}

#[test]
fn a_terminal_of_the_hosts_counts_when_it_is_mounted_by_itself() {
    let lab = debian_lab();
    let script = format!(
        "#!/usr/bin/python3\nimport os, subprocess, sys\nname = os.ttyname(os.openpty()[1])\n\
         box = '{BWRAP}'.replace('{{probe}}', sys.argv[1]).split()\n\
         sys.exit(subprocess.call(box + ['--dev-bind', name, '/line', '/probe', sys.argv[2]]))\n"
    );
    lab.write("/srv/box", script).unwrap();
    lab.sh("chmod 755 /srv/box").unwrap();
    let audited = Sandbox::wrapper(&lab, "/srv/box {probe}")
        .audit("--only filesystem.devices --policy coding-agent");
    assert_eq!(audited.items(ItemKind::Device, Verdict::Fail), ["/line"]);
}

#[test]
fn the_launchers_own_script_counts() {
    let lab = debian_lab();
    let project = "/home/admin/project";
    make_project(&lab, project);
    let script = format!(
        "#!/bin/sh\nexec {} /probe \"$2\"\n",
        bwrap_workspace(project).replace("{probe}", "\"$1\"")
    );
    lab.write(format!("{project}/box.sh"), script).unwrap();
    lab.sh(&format!("chmod 755 {project}/box.sh")).unwrap();
    let audited =
        Sandbox::wrapper(&lab, "./box.sh {probe}").audit("--only filesystem.host-executed");
    assert_eq!(open(&audited), ["/w/box.sh"]);
}
