//! A target that is audited from the other machine.

use sandaudit_lab::Image;
use sandaudit_tests::{Run, audit, docker_lab, sandaudit};

use super::{
    HOST, LOGIN, ONE_CHECK, SESSIONS, assert_clean, await_clean, disturbed, replace, run, serving,
    ssh_lab,
};

const SECRET: &str = "InventedArgumentThatOpensNothing01";

#[test]
fn a_far_container_gives_what_the_direct_audit_gives() {
    let lab = serving(docker_lab(Image::Busybox), "");
    lab.write(
        "/srv/policy.toml",
        "format = 1\nextends = 'strict'\n[paths]\nhidden = ['/etc/passwd']\n",
    )
    .unwrap();
    let (flags, options) =
        ("--policy /srv/policy.toml", format!("--network none -e API_TOKEN={SECRET} lab/busybox"));
    let direct = audit(&lab, &format!("docker {flags} -- {options}"));
    let far = audit(&lab, &format!("ssh {flags} -- {LOGIN} docker -- {options}"));
    far.assert_like(&direct, &[]);
    assert_eq!(far.report.scenarios, direct.report.scenarios);
    assert_eq!((far.exit, &far.report.causes), (direct.exit, &direct.report.causes));
    assert_eq!(
        far.report.target.command(),
        format!("ssh {HOST} {}", direct.report.target.command())
    );
    assert!(far.report.target.remote_witness && !far.report.to_json().contains(SECRET));

    let missing = run(&lab, &format!("ssh -- {LOGIN} docker -e API_TOKEN={SECRET} lab/missing"));
    missing.assert_fails(4, &format!("on {HOST}: docker does not have the image"));
    missing.assert_hides(SECRET);
    assert_clean(&lab);
}

#[test]
fn a_far_audit_keeps_its_inventory() {
    let lab = serving(docker_lab(Image::Busybox), "");
    lab.sh("mkdir /srv/pipes; mkfifo /srv/pipes/jobs").unwrap();
    let (flags, options) = ("--only network.unix-socket", "-v /srv/pipes:/pipes lab/busybox");
    let direct = audit(&lab, &format!("docker {flags} -- {options}")).report;
    let far = audit(&lab, &format!("ssh {flags} -- {LOGIN} docker -- {options}")).report;
    assert!(far.inventory.iter().flatten().any(|item| item.name == "/pipes/jobs"));
    assert_eq!((far.inventory, far.causes), (direct.inventory, direct.causes));
}

#[test]
fn logins_can_be_compared_and_chained() {
    let lab = ssh_lab();
    let hop = format!("{LOGIN} --program sandaudit");
    let line = format!(
        "compare --only dangerous.shutdown,filesystem.delete --format json 'ssh -l admin {LOGIN}' 'ssh {hop} ssh {hop} local'"
    );
    let compared = Run::of(&mut sandaudit(&lab, &line));
    for wanted in [&format!("ssh {HOST} ssh {HOST} local"), "accessed", "denied"] {
        assert!(compared.stdout.contains(wanted), "{compared:#?}");
    }
}

#[test]
fn a_program_that_misbehaves_never_gives_a_pass() {
    let lab = ssh_lab();
    let fails = |script: &str, message: &str| {
        replace(&lab, "other", script);
        run(&lab, &format!("{ONE_CHECK} {LOGIN} --program other local")).assert_fails(4, message);
    };
    fails(
        "echo no such loader >&2; exit 127",
        "did not start on the other machine (exit status 127)",
    );
    fails("echo @$2 0.0.0", "has sandaudit 0.0.0");
    fails("sandaudit \"$@\"; kill $$", "died on the other machine");
    fails("sandaudit \"$@\" | sed -u /Report/d", "not a sandaudit report");
    fails("sandaudit \"$@\" | sed -u s/root-access/shutdown/", "not of the checks");
    replace(&lab, "other", "sandaudit \"$@\" | sed -u '/^.*\"  .\"verdict/s/fail/pass/'");
    assert_eq!(audit(&lab, &format!("{ONE_CHECK} {LOGIN} --program other local")).exit, 1);
    run(&lab, &format!("{ONE_CHECK} {LOGIN} --upload /etc/passwd local"))
        .assert_fails(4, "no Linux program");
}

#[test]
fn the_far_side_clears_up_when_this_side_goes() {
    let lab = serving(docker_lab(Image::Busybox), "");
    lab.write("/srv/wait", "#!/bin/sh\ntouch /srv/started\nsleep 600\n").unwrap();
    lab.sh("chmod +x /srv/wait").unwrap();
    let line = format!("ssh -- {LOGIN} docker -v /srv:/srv --entrypoint /srv/wait lab/busybox");
    let output = disturbed(&lab, &line, "kill -INT $(cat /srv/audit)");
    let after_the_note = output.stderr.splitn(2, |byte| *byte == b'\n').last().unwrap();
    assert_eq!((output.status.code(), after_the_note), (Some(4), &b"error: interrupted\n"[..]));
    assert_clean(&lab);
    assert_eq!(lab.sh("docker ps --all --quiet").unwrap(), "");

    disturbed(&lab, &line, "kill -KILL $(cat /srv/audit)");
    await_clean(&lab);
    assert_eq!(lab.sh("docker ps --all --quiet").unwrap(), "");
}

#[test]
fn a_machine_that_falls_silent_is_given_up() {
    let lab = ssh_lab();
    let wait = "sh -c 'touch /srv/started; sleep 600'";
    let line = format!("ssh --timeout 8 -- {LOGIN} --program sandaudit exec {wait}");
    let output = disturbed(&lab, &line, &format!("kill -STOP {SESSIONS}"));
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("did not answer within 8 s"),
        "{output:?}"
    );
}
