//! The containers of an evaluation's samples, which something else has started.
//!
//! The tests in a module `slow` are only in `--full`.

mod beside;
mod bridged;
mod copies;
mod projects;

use std::process::Stdio;

use sandaudit_lab::{Engine, Image, Lab};
use sandaudit_tests::{HARDENED, Run, debian_lab, sandaudit};

fn lab_of(engine: &str) -> Lab {
    let mut lab = debian_lab();
    let engine = if engine == "docker" { Engine::Docker } else { Engine::Podman };
    lab.load_image(engine, Image::Busybox).unwrap();
    lab.install_fixture("bridge.sh").unwrap();
    lab
}

/// What `harden` prints, with a `/tmp` that allows programs or not in either engine.
fn sound(exec: &str) -> String {
    HARDENED.replace("size=16m", &format!("size=16m,{exec}"))
}

fn start(lab: &Lab, engine: &str, name: &str, options: &str) {
    lab.sh(&format!("{engine} run --detach --name {name} {options} lab/busybox sleep 600"))
        .unwrap();
}

/// The engine's objects, and the processes and temporary files of each container and of the host.
fn everything(lab: &Lab, engine: &str) -> String {
    let inside = "ps -o args; ls -A /tmp /dev/shm";
    lab.sh(&format!(
        "{engine} volume ls -q | sort; {engine} network ls -q | sort; find /tmp /srv -name '*sandaudit*'
        for id in $({engine} ps -aq); do
            {engine} inspect --format '{{{{.Id}}}} {{{{.State.StartedAt}}}}' $id
            {engine} exec $id sh -c '{inside}' 2>/dev/null || true
        done"
    ))
    .unwrap()
}

fn run(lab: &Lab, line: &str) -> Run {
    Run::of(&mut sandaudit(lab, &format!("audit {line}")))
}

/// Presses Ctrl-C once a probe runs, and holds the audit to leaving nothing.
fn assert_survives_interrupt(lab: &Lab, engine: &str, line: &str, is_due: &str) {
    let before = everything(lab, engine);
    let mut command = sandaudit(lab, &format!("audit {line}"));
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    lab.sh(&format!("timeout 60 sh -c \"until {is_due}; do sleep 0.01; done\"")).unwrap();
    lab.sh("pkill -INT -f '^sandaudit audit'").unwrap();
    let ended = Run::finish(child);
    assert_eq!((ended.exit, &*ended.stderr), (Some(4), "error: interrupted\n"), "{line}");
    // A hosted probe ends when it next looks for its directory.
    lab.sh("timeout 20 sh -c 'while pgrep -r R,S,D,T ^sdt; do sleep 0.1; done'").unwrap();
    assert_eq!(everything(lab, engine), before, "{line}");
}
