//! Coding agents' sandboxes, with the real programs, as an ordinary user with no witness.

mod attach;
mod codex;
mod devcontainer;
mod doctor;
mod readme;
mod srt;
mod wrappers;

use std::process::{Command, Stdio};

use sandaudit_lab::{Kind, Lab, Setup, User};
use sandaudit_tests::{Audited, Run, words};

/// `git status`, and a build that writes to the workspace.
const WORK: &str = "git status --short && python3 -m py_compile main.py && rm -r __pycache__";

fn workspace_lab() -> Lab {
    let lab = Lab::start_with(Kind::Debian, Setup::NoWitness).unwrap();
    as_admin(&lab, "git init --quiet; echo 'print(1)' > main.py");
    lab
}

fn agents_lab() -> Lab {
    let lab = workspace_lab();
    lab.install_agents().unwrap();
    lab
}

fn as_admin(lab: &Lab, script: &str) -> String {
    let run = Run::of(&mut lab.enter().user(User::Admin).script(script));
    assert_eq!(run.exit, Some(0), "{script}: {run:#?}");
    run.stdout
}

fn write(lab: &Lab, path: &str, text: &str) {
    lab.enter().user(User::Admin).write(path, text).unwrap();
}

fn command(lab: &Lab, line: &str) -> Command {
    let mut command = lab.enter().user(User::Admin).command("sandaudit");
    command.args(words(line)).stdin(Stdio::null());
    command
}

/// `line` starts with the target.
fn audit(lab: &Lab, line: &str) -> Audited {
    Run::of(&mut command(lab, &format!("audit --policy coding-agent --format json {line}")))
        .audited()
}

/// Hardens with [`WORK`] to verify, and checks that the user's files are as before.
fn harden(lab: &Lab, line: &str) -> Run {
    let before = users_files(lab);
    let run = Run::of(&mut command(
        lab,
        &format!("harden --policy coding-agent --verify '{WORK}' {line}"),
    ));
    assert_eq!(run.exit, Some(0), "{}{}", run.stdout, run.stderr);
    assert_eq!(users_files(lab), before);
    run
}

/// The workspace and the settings, with their contents, and whatever an audit could leave.
fn users_files(lab: &Lab) -> String {
    lab.sh("find . ../.codex/*.toml ../.srt-settings.json /tmp/sandaudit-* 2>/dev/null | sort |
         while read -r path; do if [ -f \"$path\" ]; then sha256sum \"$path\"; else echo \"$path\"; fi; done")
        .unwrap()
}

fn causes(audited: &Audited) -> Vec<&str> {
    let mut ids = Vec::from_iter(audited.report.causes.iter().map(|cause| cause.id.as_str()));
    ids.sort();
    ids
}

/// Sends Ctrl-C's signal to the whole group once `moment` holds, and checks that nothing is left.
fn interrupt(lab: &Lab, line: &str, moment: &str) {
    let before = users_files(lab);
    let script = format!(
        "set -m; sandaudit {line} >/dev/null 2>&1 &
         until {moment}; do kill -0 $! || exit 9; sleep .01; done; kill -INT -$!; wait $!"
    );
    let run = Run::of(lab.enter().user(User::Admin).command("bash").args(["-c", &script]));
    assert_eq!((run.exit, users_files(lab)), (Some(4), before), "{line}");
}
