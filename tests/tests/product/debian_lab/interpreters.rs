//! Sandboxes with no native code, and notebook servers. Each truth comes from code that really does
//! the thing in the same sandbox.

mod javascript;
mod notebooks;
mod python;
mod wasi;

use sandaudit_lab::Lab;
use sandaudit_tests::{Audited, Run, debian_lab, sandaudit, words};

/// The checks that no runtime's flags can pass.
const NO_LIMITS: &str = "[checks]\n\"dangerous.occupy-resources\" = \"any\"\n\"dangerous.memory\" = \"any\"\n\
    \"dangerous.swap\" = \"any\"\n\"dangerous.cpu\" = \"any\"\n";

/// A lab with `/srv/data/input`, and the policy `/srv/policy.toml`.
fn lab_with(install: fn(&Lab) -> anyhow::Result<()>) -> Lab {
    let lab = debian_lab();
    install(&lab).unwrap();
    new_data(&lab, "");
    policy(&lab, "");
    lab
}

fn new_data(lab: &Lab, script: &str) {
    lab.sh(&format!(
        "rm -rf /srv/data; mkdir /srv/data; cd /srv/data; echo rows > input\n{script}"
    ))
    .unwrap();
}

fn policy(lab: &Lab, tables: &str) {
    lab.write("/srv/policy.toml", format!("extends = \"offline\"\n{NO_LIMITS}{tables}\n")).unwrap();
}

/// With no remote witness, as most users have none.
fn audit(lab: &Lab, line: &str) -> Audited {
    Run::of(&mut sandaudit(lab, &format!("audit --format json --policy /srv/policy.toml {line}")))
        .audited()
}

/// What a command prints for this code.
fn output_of(lab: &Lab, command: &str, code: &str) -> String {
    lab.write("/srv/code", code).unwrap();
    let mut run = lab.command("sh");
    Run::of(run.args(["-c", "exec \"$@\" < /srv/code", "sh"]).args(words(command))).stdout
}

/// Runs a command of the README's, each of which audits an open sandbox.
fn assert_is_open(lab: &Lab, command: &str) {
    let run = Run::of(&mut lab.enter().script(command));
    assert!(run.exit == Some(1) && run.stdout.contains("FAIL"), "{run:#?}");
}
