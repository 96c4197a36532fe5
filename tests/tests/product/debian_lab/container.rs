//! A running container is audited as it is, and stays as it was.

use std::process::Stdio;

use sandaudit_lab::{Engine, Image, Lab};
use sandaudit_tests::{Run, audit, docker_lab, sandaudit};

fn both_engines() -> Lab {
    let mut lab = docker_lab(Image::Busybox);
    lab.load_image(Engine::Podman, Image::Busybox).unwrap();
    lab
}

/// When it started, its processes, and what its temporary folders hold.
fn condition(lab: &Lab, engine: &str) -> String {
    let inside = "ps -o args; ls -A /tmp /dev/shm";
    lab.sh(&format!("{engine} inspect --format '{{{{.State.StartedAt}}}}' web; {engine} exec web sh -c '{inside}'")).unwrap()
}

#[test]
fn it_gives_the_statuses_of_a_new_container_in_either_engine() {
    let lab = both_engines();
    let options = "--network none --memory 256m --volume /own lab/busybox";
    for engine in ["podman", "docker"] {
        lab.sh(&format!("{engine} run --detach --name web {options} sleep 600")).unwrap();
        let before = condition(&lab, engine);
        // The first has the name to itself.
        let choice = if engine == "docker" { "-- --engine docker" } else { "" };
        let running = audit(&lab, &format!("container web {choice}"));
        // Only here is there a first process other than the probe.
        running.assert_no_unknown().assert_like(
            &audit(&lab, &format!("{engine} -- {options}")),
            &[("exposure.processes", "accessed sandbox")],
        );
        assert!(running.report.notes[0].contains("entrypoint"));
        assert!(!running.report.to_json().contains("sandaudit-sdt"));
        assert_eq!(condition(&lab, engine), before);

        let volume = format!("{engine} inspect --format '{{{{(index .Mounts 0).Name}}}}' web");
        lab.sh(&format!("{engine} create --volume $({volume}):/lent lab/busybox")).unwrap();
        running.assert("filesystem.host-mounts", "denied");
        audit(&lab, &format!("container web --only filesystem.host-mounts {choice}"))
            .assert("filesystem.host-mounts", "accessed host");
    }
    Run::of(&mut sandaudit(&lab, "audit container web")).assert_fails(2, "--engine docker");
}

#[test]
fn it_is_entered_as_its_users_enter_it_or_not_at_all() {
    let mut lab = docker_lab(Image::Busybox);
    lab.load_image(Engine::Docker, Image::Empty).unwrap();
    lab.sh(
        "docker run -d --name web -P --expose 80 --user 7 -v /home/admin/.aws:/keys:ro lab/busybox sleep 600
         docker run -d --name sealed --network none --read-only --tmpfs /tmp lab/busybox sleep 600
         docker run -d --name bare --network none -v /bin/busybox:/sleep lab/empty /sleep 600
         docker create --name made lab/busybox"
    )
    .unwrap();
    let only = "--only dangerous.root-access,exposure.secret-environment,network.inbound";
    audit(&lab, &format!("container {only} web"))
        .assert("dangerous.root-access", "denied")
        .assert("exposure.secret-environment", "denied")
        .assert_evidence("network.inbound", "publishes a port");
    let secret = "InventedForThisExec0042";
    let entered =
        audit(&lab, &format!("container {only} -- -u 0 -w /tmp -e API_TOKEN={secret} web"));
    entered
        .assert("dangerous.root-access", "accessed")
        .assert("exposure.secret-environment", "accessed");
    assert!(!entered.report.to_json().contains(secret));
    lab.write("/srv/policy.toml", "paths.hidden =  ['/home/admin/.aws']").unwrap();
    audit(&lab, "container web --policy /srv/policy.toml --only filesystem.hidden* -- -u 0")
        .assert_evidence("filesystem.hidden-paths", "/keys");

    let run = |line: &str| Run::of(&mut sandaudit(&lab, &format!("audit {line}")));
    for name in ["sealed", "bare"] {
        run(&format!("container {name}")).assert_fails(4, "can audit the same configuration");
    }
    assert_eq!(lab.sh("docker exec sealed ls -A /tmp").unwrap(), "");
    run("container missing").assert_fails(4, "no container `missing`");
    run("container web -- --user nobody-here").assert_fails(4, "check --user");
    run("container made").assert_fails(4, "its status is `created`");
    run("container web --test-limits").assert_fails(2, "not for `container`");
    run("container web made").assert_fails(2, "one running container");
    run("docker lab/busybox -- --network none").assert_fails(2, "after `--`");
}

#[test]
fn an_interruption_leaves_no_file_and_no_process() {
    let lab = both_engines();
    for engine in ["docker", "podman"] {
        lab.sh(&format!("{engine} run -d --name web --network none lab/busybox sleep 600"))
            .unwrap();
        let before = condition(&lab, engine);
        let mut command = sandaudit(&lab, &format!("audit container web -- --engine {engine}"));
        let child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        // Stopped, the probe cannot finish by itself.
        let probe = "pkill -STOP -f '^/tmp/sandaudit-sdt[0-9a-z]*/program '";
        lab.sh(&format!("timeout 60 sh -c \"until {probe}; do sleep 0.02; done\"")).unwrap();
        lab.sh("pkill -INT -f '^sandaudit audit'").unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(
            (output.status.code(), &output.stderr[..]),
            (Some(4), &b"error: interrupted\n"[..])
        );
        assert_eq!(condition(&lab, engine), before, "{engine}");
    }
}

#[test]
fn a_workers_child_is_collected_however_the_probe_is_ended() {
    let lab = docker_lab(Image::Busybox);
    lab.sh("docker run -d --name web --network none lab/busybox sleep 600").unwrap();
    // The worker runs this, and so is stopped with a child that it has not collected.
    lab.write("/srv/true", "#!/bin/sh\nkill -STOP $PPID\n").unwrap();
    lab.sh("chmod +x /srv/true; docker exec web rm /bin/true; docker cp /srv/true web:/bin")
        .unwrap();
    let before = condition(&lab, "docker");
    for ending in [
        "pkill -INT -f '^sandaudit audit'",
        "pkill -TERM --oldest -f '^/tmp/sandaudit-sdt[0-9a-z]*/program '",
    ] {
        let mut command = sandaudit(&lab, "audit container web --only filesystem.execute");
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        lab.sh("timeout 60 sh -c 'until pgrep --runstates Z -x true; do sleep 0.02; done'")
            .unwrap();
        lab.sh(ending).unwrap();
        assert_eq!(Run::finish(child).exit, Some(4), "{ending}");
        assert_eq!(condition(&lab, "docker"), before, "{ending}");
    }
}

#[test]
fn its_own_options_stand_before_or_after_the_dashes_and_have_help() {
    let lab = sandaudit_tests::docker_lab(sandaudit_lab::Image::Busybox);
    let run = |line: &str| sandaudit_tests::Run::of(&mut sandaudit_tests::sandaudit(&lab, line));
    lab.sh("docker run --detach --name box lab/busybox sleep 600").unwrap();
    for words in ["box -- --user 7", "box --user=7", "-u7 --engine docker box", "-- -u 7 box"] {
        let line = format!("audit --only exposure.platform container --format json {words}");
        assert_eq!(run(&line).audited().report.target.user, Some(7), "{words}");
    }
    run("audit docker --user 7 -- lab/busybox").assert_fails(2, "unexpected argument '--user'");
    for (line, option) in [
        ("audit container --help", "--workdir"),
        ("audit ssh -h", "--known-hosts"),
        ("harden k8s --help", "--behind-entrypoint"),
        ("completions bash", "--project-directory"),
    ] {
        assert!(run(line).stdout.contains(option), "{line}");
    }
}
