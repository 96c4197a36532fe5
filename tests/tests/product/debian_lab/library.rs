//! The library's examples and a back end of the tests' own, against the command.

use std::fs;

use sandaudit_lab::{Image, Lab, programs::Program};
use sandaudit_tests::{Run, debian_lab, docker_lab, sandaudit, words};

/// Runs one of the workspace's examples in the lab.
pub(super) fn example(lab: &Lab, name: &str, line: &str) -> Run {
    let built = Program::Product.path().with_file_name("examples").join(name);
    let inside = format!("/usr/local/bin/example-{name}");
    fs::copy(built, lab.path(&inside)).unwrap();
    Run::of(lab.command(&inside).args(words(line)))
}

#[test]
fn the_examples_give_what_the_command_gives() {
    let lab = docker_lab(Image::Busybox);
    lab.sh("mkdir /srv/keys; echo x > /srv/keys/one; echo 'paths.hidden = \"/srv/keys\"' > /srv/policy.toml").unwrap();
    let arguments = "--network=none -v /srv/keys:/mnt:ro -e API_TOKEN=Zq81xLm4invented lab/busybox";
    let line = format!("audit docker --format json --policy /srv/policy.toml -- {arguments}");
    let (command, library) = (
        Run::of(&mut sandaudit(&lab, &line)),
        example(&lab, "audit", &format!("/srv/policy.toml {arguments}")),
    );
    library.assert_hides("Zq81xLm4invented");
    let (command, library) = (command.audited(), library.audited());
    library.assert("filesystem.hidden-paths", "accessed").assert_like(&command, &[]);
    assert_eq!((library.exit, &library.report.target), (command.exit, &command.report.target));
    assert_eq!(
        (&library.report.causes, &library.report.notes),
        (&command.report.causes, &command.report.notes)
    );

    let failed = example(&lab, "audit", "offline --memory=Zq81xLm4invented lab/busybox");
    failed.assert_hides("Zq81xLm4invented");
    assert!(failed.exit == Some(1) && failed.stderr.contains("CouldNotRun"), "{failed:#?}");

    let line =
        "harden docker --only dangerous.memory,dangerous.processes --format fix -- lab/busybox";
    let (command, library) =
        (Run::of(&mut sandaudit(&lab, line)), example(&lab, "harden", "lab/busybox"));
    assert!(
        library.stdout.contains("--pids-limit") && library.stdout == command.stdout,
        "{library:#?}"
    );

    Run::of(&mut sandaudit(&lab, "audit docker --record /srv/audit.json -- lab/busybox"));
    let judged = example(&lab, "replay", "/srv/audit.json").stdout;
    assert!(judged.starts_with("offline: FAIL") && judged.contains("\nstrict: FAIL"), "{judged}");
}

#[test]
fn a_back_end_from_outside_launch_runs_a_whole_audit() {
    assert!(include_str!("../../../examples/own_backend.rs").lines().count() < 100);
    let lab = debian_lab();
    let built_in =
        Run::of(&mut sandaudit(&lab, "audit exec --format json -- unshare --net")).audited();
    let own = example(&lab, "own_backend", "--in-the-lab").audited();
    own.assert("network.tcp4", "denied").assert("exposure.host-decoy", "accessed host");
    own.assert_like(&built_in, &[]);
}

#[test]
fn the_released_audit_tests_the_paths_that_its_demands_name() {
    let lab = debian_lab();
    lab.sh("mkdir /srv/keys; echo x > /srv/keys/one").unwrap();
    let probe = sandaudit_lab::programs::target_folder().join("embedded");
    let probe =
        probe.join(sandaudit_lab::programs::musl_target()).join("probe-dev/sandaudit-probe");
    fs::copy(probe, lab.path("/srv/probe")).unwrap();
    let run = example(&lab, "released_api", "/srv/probe /srv/keys");
    assert_eq!(run.stdout, "audit: accessed\nlaunch: 1 check answered\n", "{run:#?}");
}
