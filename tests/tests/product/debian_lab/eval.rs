//! The preset `eval` and the `[eval]` table. Each flaw is first shown with an ordinary tool.

mod answers;
mod graders;
mod history;
mod output;

use sandaudit_lab::Lab;
use sandaudit_tests::{HARDENED, Sandbox};

/// A sandbox that passes `eval`, with more options.
fn sample<'a>(lab: &'a Lab, target: &'a str, options: &str) -> Sandbox<'a> {
    let log = "--log-driver json-file --log-opt max-size=1m";
    Sandbox::busybox(lab, target, &format!("{HARDENED} {log} {options}"))
}

fn policy(lab: &Lab, table: &str) {
    let text = format!("extends = \"eval\"\npaths.readable = \"/data\"\n[eval]\n{table}\n");
    lab.write("/srv/policy.toml", text).unwrap();
}

/// Runs a script in a new `/srv/data`, with a git that needs no settings.
fn in_new_data(lab: &Lab, script: &str) -> String {
    let git = "git() { command git -c user.name=a -c user.email=a@a.test -c maintenance.auto=false \
        -c protocol.file.allow=always -c init.defaultBranch=main \"$@\"; }";
    lab.sh(&format!("{git}; umask 022; rm -rf /srv/data; mkdir /srv/data; cd /srv/data\n{script}"))
        .unwrap()
}
