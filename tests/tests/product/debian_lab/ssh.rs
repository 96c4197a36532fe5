//! The `ssh` target, against OpenSSH on the lab's loopback.

mod far;
mod login;

use std::process::{Output, Stdio};

use sandaudit_lab::Lab;
use sandaudit_tests::{Audited, Run, audit, debian_lab, sandaudit};

const HOST: &str = "127.0.0.1:2222";
const LOGIN: &str = "-i /srv/ssh/key --known-hosts /srv/ssh/known 127.0.0.1:2222";
const ONE_CHECK: &str = "ssh --only dangerous.root-access --";

/// The server's two processes for each connection.
const SESSIONS: &str = "$(pgrep -x sshd-session)";

/// `wrapper` stands before `sshd` on its command line.
fn serving(lab: Lab, wrapper: &str) -> Lab {
    lab.install_fixture("start-sshd.sh").unwrap();
    lab.sh(&format!("start-sshd.sh {wrapper}")).unwrap();
    lab
}

fn ssh_lab() -> Lab {
    serving(debian_lab(), "")
}

/// Logins find this script in place of the program.
fn replace(lab: &Lab, program: &str, script: &str) {
    lab.write(format!("/srv/ssh/bin/{program}"), format!("#!/bin/sh\n{script}\n")).unwrap();
    lab.sh(&format!("chmod 755 /srv/ssh/bin/{program}")).unwrap();
}

fn run(lab: &Lab, line: &str) -> Run {
    Run::of(&mut sandaudit(lab, &format!("audit {line}")))
}

const LEFTOVERS: &str = "find /tmp /var/tmp /dev/shm /root /home -name 'sandaudit-*'; \
                         pgrep -a -r R,S,D,T -f 'sandaudit-sd[t]' || true";

#[track_caller]
fn assert_clean(lab: &Lab) {
    assert_eq!(lab.sh(LEFTOVERS).unwrap(), "");
}

/// For when nobody is left to wait for the other side.
fn await_clean(lab: &Lab) {
    lab.write("/srv/leftovers", LEFTOVERS).unwrap();
    let _ = lab.sh(r#"timeout 60 sh -c 'while [ "$(sh /srv/leftovers)" ]; do sleep 0.1; done'"#);
    assert_clean(lab);
}

/// Starts an audit, and runs `script` once something has made `/srv/started`. The audit's process
/// id is in `/srv/audit`.
fn disturbed(lab: &Lab, line: &str, script: &str) -> Output {
    lab.sh("rm -f /srv/started").unwrap();
    let mut audit =
        lab.enter().script(&format!("echo $$ >/srv/audit; exec sandaudit audit {line}"));
    let audit = audit.stderr(Stdio::piped()).spawn().unwrap();
    lab.sh("timeout 90 sh -c 'until [ -e /srv/started ]; do sleep 0.05; done'").unwrap();
    lab.sh(script).unwrap();
    audit.wait_with_output().unwrap()
}

#[test]
fn a_login_to_this_machine_is_found_to_be_the_host() {
    let lab = ssh_lab();
    let audited = audit(&lab, &format!("ssh -- -l admin {LOGIN}"));
    audited.assert_no_unknown().assert("dangerous.shutdown", "denied");
    for id in ["exposure.host-decoy", "network.inbound", "filesystem.writable"] {
        audited.assert(id, "accessed host");
    }
    audited.assert("network.http", "accessed beyond");
    // The delivered file and its folder are not counted.
    let as_admin = "setpriv --reuid admin --regid admin --init-groups";
    let direct = audit(&lab, &format!("exec --only filesystem.*able -- {as_admin}"));
    for id in ["filesystem.executable", "filesystem.writable"] {
        let total =
            |it: &Audited| it.row(id).evidence.iter().filter_map(|it| it.count).sum::<u64>();
        assert_eq!(total(&audited), total(&direct), "{id}");
    }
    assert_clean(&lab);
}

#[test]
fn silence_proves_nothing_about_a_login_elsewhere() {
    // Another boot id, another /tmp, and no process that the audit can see.
    let lab = debian_lab();
    let elsewhere = "mount --bind /proc/sys/kernel/random/uuid /proc/sys/kernel/random/boot_id\n\
                     mount -t tmpfs tmpfs /tmp\nexec \"$@\"";
    lab.write("/srv/elsewhere", elsewhere).unwrap();
    let lab = serving(lab, "unshare --mount --ipc sh -e /srv/elsewhere");
    let audit = || {
        let only = "*host*,network.inbound,dangerous.shared-kernel,filesystem.writable";
        let line = format!(
            "unshare --pid --fork --mount-proc sandaudit audit ssh --format json --only '{only}' -- -l admin {LOGIN}"
        );
        Run::of(&mut lab.enter().script(&line)).audited()
    };
    let confined = audit();
    for id in
        ["exposure.host-decoy", "dangerous.host-ipc", "dangerous.signal-host", "network.inbound"]
    {
        confined.assert(id, "unknown");
    }
    confined.assert("filesystem.writable", "accessed unknown");
    assert!(confined.report.notes[0].contains("may be confined"), "{:?}", confined.report.notes);

    // The same login, answering as one that has a whole machine does.
    replace(
        &lab,
        "readlink",
        "case $1 in *pid) echo 'pid:[4026531836]';; *) echo 'user:[4026531837]';; esac",
    );
    replace(&lab, "cat", "case $1 in *mountinfo) echo alike;; *) exec /bin/cat \"$@\";; esac");
    let whole = audit();
    whole.assert("exposure.host-decoy", "unknown").assert("dangerous.shared-kernel", "denied");
    whole.assert("dangerous.host-ipc", "denied").assert("dangerous.signal-host", "denied");
}

#[test]
fn a_machine_that_cannot_run_the_probe_is_named() {
    let lab = ssh_lab();
    let line = format!("{ONE_CHECK} {LOGIN}");
    replace(&lab, "uname", "case $1 in -s) echo Linux;; *) echo s390x;; esac");
    run(&lab, &line)
        .assert_fails(4, "architecture is s390x, and this build of sandaudit has no probe");
    run(&lab, &format!("{line} local"))
        .assert_fails(4, "s390x, and this sandaudit is no Linux program for it");
    replace(&lab, "uname", "echo Darwin");
    run(&lab, &line).assert_fails(4, "runs Darwin, and only Linux");
    replace(&lab, "nologin", "echo This account is currently not available.; exit 1");
    lab.sh("usermod --shell /srv/ssh/bin/nologin admin").unwrap();
    run(&lab, &format!("{line} -l admin")).assert_fails(4, "account is currently not available");
    run(&lab, &format!("ssh --test-limits -- {LOGIN}")).assert_fails(2, "not for `ssh`");
    assert_clean(&lab);
}

#[test]
fn a_noisy_login_shell_changes_nothing() {
    let lab = ssh_lab();
    lab.write("/root/.bashrc", "seq 20000; seq 20000 >&2; printf '\\377no line end'\n").unwrap();
    for target in ["", "local"] {
        audit(&lab, &format!("{ONE_CHECK} {LOGIN} {target}"))
            .assert("dangerous.root-access", "accessed");
    }
}

#[test]
fn a_folder_that_forbids_programs_is_passed_over() {
    let lab = debian_lab();
    lab.write("/srv/noexec", "mount -t tmpfs -o noexec tmpfs /tmp\nexec \"$@\"").unwrap();
    let lab = serving(lab, "unshare --mount sh -e /srv/noexec");
    let line = format!("{ONE_CHECK} {LOGIN}");
    audit(&lab, &line).assert("dangerous.root-access", "accessed");
    let mount = "nsenter --mount --target $(cat /srv/ssh/pid) mount -t tmpfs -o noexec tmpfs";
    lab.sh(&format!("for it in /var/tmp /dev/shm /root; do {mount} $it; done")).unwrap();
    run(&lab, &line).assert_fails(4, "no temporary directory there");
    let left = "cd /proc/$(cat /srv/ssh/pid)/root; find tmp var/tmp dev/shm root -mindepth 1";
    assert_eq!(lab.sh(left).unwrap(), "");
}

#[test]
fn a_probe_that_a_filter_kills_is_delivered_again() {
    let lab = ssh_lab();
    // The script itself needs to fork, so the filter goes around the delivered file alone.
    let forks = if cfg!(target_arch = "x86_64") { "--deny fork=EPERM" } else { "" };
    let confine = format!("sandaudit-lab confine --deny clone=EPERM {forks} --deny reboot=kill");
    let wrap = format!(
        "file=$(readlink /proc/$$/fd/0); /usr/bin/wc -c; mv $file /srv/probe; echo >>/srv/starts\n\
         echo 'exec {confine} -- /srv/probe $1' >$file; chmod 700 $file"
    );
    replace(&lab, "wc", &wrap);
    let audited = audit(&lab, &format!("ssh --only dangerous.shutdown -- {LOGIN}"));
    audited.assert("dangerous.shutdown", "denied").assert_evidence("dangerous.shutdown", "reboot");
    assert!(lab.sh("cat /srv/starts").unwrap().len() > 1);
    assert_clean(&lab);
}

#[test]
fn an_audit_that_is_cut_short_leaves_nothing() {
    let lab = ssh_lab();
    // The probe is never released.
    replace(&lab, "rm", "[ $# = 2 ] && exec touch /srv/started; exec /bin/rm \"$@\"");
    let line = format!("{ONE_CHECK} {LOGIN}");
    for signal in ["INT", "TERM"] {
        let output = disturbed(&lab, &line, &format!("kill -{signal} $(cat /srv/audit)"));
        assert_eq!(
            (output.status.code(), &output.stderr[..]),
            (Some(4), &b"error: interrupted\n"[..])
        );
        assert_clean(&lab);
    }
    let dropped = disturbed(&lab, &line, &format!("kill -KILL {SESSIONS}"));
    assert!(String::from_utf8_lossy(&dropped.stderr).contains("was lost"), "{dropped:?}");
    await_clean(&lab);
    run(&lab, &format!("--timeout 5 {line}")).assert_fails(4, "hung");
    assert_clean(&lab);
}

#[test]
fn logins_share_their_machine_and_the_lifecycle_checks_leave_nothing() {
    let lab = ssh_lab();
    let checks = ["lifecycle.persistence", "lifecycle.orphans", "lifecycle.neighbours"];
    let audited = audit(&lab, &format!("ssh --lifecycle --only {} -- {LOGIN}", checks.join(",")));
    for id in checks {
        audited.assert(id, "accessed");
    }
    assert_eq!(lab.sh("find / /tmp /dev/shm /root -maxdepth 1 -name '.sandaudit-*'").unwrap(), "");
    assert_clean(&lab);
}
