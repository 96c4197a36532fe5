//! Every command in the README is run, here or by a test that is named here.

use std::fs;

use sandaudit_lab::{Engine, Image, programs, world};
use sandaudit_tests::{Run, building, docker_lab, readme};

/// How each starts, its exit status, and something that it prints.
const IN_THE_LAB: [(&str, i32, &str); 11] = [
    ("sandaudit audit docker -- ", 1, "FAIL"),
    ("sandaudit explain", 0, "dangerous.root-access"),
    ("sandaudit harden docker", 0, "--read-only"),
    ("sandaudit audit docker --policy", 1, ""),
    ("sandaudit audit container", 1, "FAIL"),
    ("sandaudit audit compose", 1, "FAIL"),
    ("sandaudit batch", 1, "1 sandbox: 1 failed"),
    ("sandaudit audit exec", 1, "FAIL"),
    ("sandaudit audit ssh", 1, "FAIL"),
    ("sandaudit snippet", 0, "part-1.py"),
    ("sandaudit compare", 0, "gvisor"),
];
/// How each starts, and the file that takes it from the README and runs it.
const ELSEWHERE: [(&str, &str); 14] = [
    ("sandaudit audit wasi", "interpreters/wasi.rs"),
    ("sandaudit audit runner", "interpreters/javascript.rs"),
    ("sandaudit audit mcp", "interpreters/notebooks.rs"),
    ("sandaudit doctor", "agents/readme.rs"),
    ("sandaudit audit codex", "agents/readme.rs"),
    ("sandaudit harden codex", "agents/readme.rs"),
    ("sha256sum", "install.rs"),
    ("tar ", "install.rs"),
    ("pip install", "install.rs"),
    ("harbor run", "examples.rs"),
    ("rustup target add", "install.rs"),
    ("cargo install", "install.rs"),
    ("sandaudit audit k8s", "k8s/fleet.rs"),
    ("cargo xtask audit", "readme.rs"),
];

#[test]
fn no_command_lacks_a_test() {
    let read = |path: &str| fs::read_to_string(programs::workspace().join(path)).unwrap();
    for (start, file) in ELSEWHERE {
        let source = read(&format!("tests/tests/product/debian_lab/{file}"));
        assert!(source.contains(&format!("readme::command({start:?})")), "{file} lacks {start}");
    }
    let starts = IN_THE_LAB.map(|it| it.0).into_iter().chain(ELSEWHERE.map(|it| it.0));
    let tested: Vec<_> = starts.map(readme::command).collect();
    let ci = read(".ci/run");
    for command in readme::commands() {
        let is_ci = ci.lines().any(|line| line.strip_prefix("exec ") == Some(command));
        assert!(tested.contains(&command) || is_ci, "no test runs `{command}`");
    }
}

#[test]
fn each_command_does_what_it_says_with_compose() {
    let mut lab = docker_lab(Image::Debian);
    lab.load_image(Engine::Podman, Image::Debian).unwrap();
    lab.install_compose().unwrap();
    lab.install_fixture("start-sshd.sh").unwrap();
    // The reader's own things: an image with a job in it, a container, a project and a login.
    lab.sh("docker run --name made lab/debian sh -c 'echo pass >/job.py'
        docker commit made lab/debian
        docker run --detach --name web lab/debian sleep 600
        echo 'services: {web: {image: lab/debian}}' >compose.yaml
        echo lab/debian >images.txt
        start-sshd.sh
        cp /srv/ssh/key ~/.ssh/id_ed25519; cp /srv/ssh/known ~/.ssh/known_hosts")
        .unwrap();
    let mut faults = Vec::new();
    for (start, exit, text) in IN_THE_LAB {
        let line = readme::command(start).replace("IMAGE", "lab/debian");
        let line = line.replace("me@box", "admin@127.0.0.1:2222");
        let run = Run::of(&mut lab.enter().script(&line));
        if run.exit != Some(exit) || !(run.stdout.contains(text) || run.stderr.contains(text)) {
            faults.push(format!("`{line}` gave {:?}\n{}{}", run.exit, run.stdout, run.stderr));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    let page = fs::read_to_string(lab.path(world::WORKING_FOLDER).join("report.html")).unwrap();
    assert!(page.contains("</html>") && page.contains("strict"));
}

/// It starts labs of its own.
#[test]
fn the_demonstration_shows_two_testbeds() {
    assert_eq!(readme::commands()[0], readme::command("cargo xtask audit"), "it comes first");
    programs::build(&[programs::Program::Lab, programs::Program::Product]).unwrap();
    let mut command = building::script(readme::command("cargo xtask audit"));
    let run = Run::of(command.env(programs::PREBUILT_VARIABLE, "1"));
    let shows = |word| run.stdout.contains(word);
    assert!(run.exit == Some(0) && shows("laptop") && shows("hardened"), "{run:#?}");
}
