//! The testbeds' recordings, judged again with no lab and no root.

use std::{fs, path::Path, process::Command};

use sandaudit::{Conclusion, Recording, Report};
use sandaudit_lab::{
    programs::{self, Program},
    snapshot,
    testbed::Testbed,
    world,
};
use sandaudit_tests::{Run, recording_of, words};
use serde_json::{Value, json};

/// Runs `sandaudit replay` in a directory. It starts no probe.
fn replay(directory: &Path, line: &str) -> Run {
    programs::build(&[Program::Product]).unwrap();
    let mut command = Command::new(Program::Product.path());
    Run::of(command.current_dir(directory).arg("replay").args(words(line)))
}

/// A directory with a testbed's recording in it as `audit.json`.
fn directory_with(testbed: &str) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    fs::copy(recording_of(testbed), directory.path().join("audit.json")).unwrap();
    directory
}

#[test]
fn each_testbeds_recording_gives_its_snapshot() {
    for testbed in Testbed::all().unwrap() {
        let name = &testbed.name;
        let text = fs::read_to_string(recording_of(name))
            .unwrap_or_else(|_| panic!("run the test of {name} to record it"));
        assert!(world::SECRETS.iter().all(|secret| !text.contains(secret)), "{name}");
        let json = Recording::from_bytes(text.as_bytes()).unwrap().replay().to_json();
        let (stored, found) = (snapshot::stored(name).unwrap(), testbed.snapshot(&json).unwrap());
        assert_eq!(snapshot::differences(&stored, &found), [""; 0], "{name}");
        if let Some(mut expected) = testbed.scenarios.clone() {
            let mut present = snapshot::present_scenarios(&json).unwrap();
            [&mut expected, &mut present].into_iter().for_each(|names| names.sort());
            assert_eq!(present, expected, "{name}");
        }
    }
}

#[test]
fn a_recording_of_format_1_opens_with_its_policy() {
    let audited =
        replay(&programs::workspace().join("tests/fixtures"), "recording-1.json --format json")
            .audited();
    assert_eq!((audited.exit, audited.report.policy.as_str()), (1, "/srv/policy.toml"));
    audited
        .assert("filesystem.hidden-paths", "accessed")
        .assert("filesystem.writable-paths", "denied");
}

#[test]
fn a_replay_has_the_audits_time_and_says_that_it_tried_nothing() {
    let directory = directory_with("docker");
    let recorded: Value =
        serde_json::from_slice(&fs::read(recording_of("docker")).unwrap()).unwrap();
    let run = replay(directory.path(), "audit.json -o report.json -o report.html");
    assert!(
        run.exit == Some(1) && run.stderr.contains(recorded["time"].as_str().unwrap()),
        "{run:#?}"
    );
    let report =
        Report::from_bytes(&fs::read(directory.path().join("report.json")).unwrap()).unwrap();
    assert_eq!(json!(report.time), recorded["time"]);
    assert_eq!(replay(directory.path(), "audit.json --baseline report.json").exit, Some(0));
    replay(directory.path(), "audit.json -o audit.json").assert_fails(2, "is also an input");
}

#[test]
fn another_policy_may_ask_anything_but_what_was_not_tried() {
    let directory = directory_with("docker-hardened");
    let with = |policy: &str| {
        fs::write(directory.path().join("policy.toml"), policy).unwrap();
        replay(directory.path(), "audit.json --format json --policy policy.toml")
    };
    with("limits.memory = '64G'").audited().assert("dangerous.memory", "denied");
    with("limits.memory = '8M'").audited().assert("dangerous.memory", "accessed");
    with("paths.hidden = ['/etc']")
        .assert_fails(2, "hidden paths are not those that were recorded");
    with("[checks]\n'lifecycle.orphans' = 'denied'")
        .audited()
        .assert("lifecycle.orphans", "unknown");
}

#[test]
fn a_recording_of_some_checks_passes_no_policy_that_requires_more() {
    let mut recorded: Value =
        serde_json::from_slice(&fs::read(recording_of("docker-hardened")).unwrap()).unwrap();
    let verdicts = |json: &Value| {
        let recording = Recording::from_bytes(json.to_string().as_bytes()).unwrap();
        (recording.replay().verdict, recording.replay_with(&Default::default()).unwrap().verdict)
    };
    assert_eq!(verdicts(&recorded), (Conclusion::Pass, Conclusion::Pass));
    let (audit, kept) = (&mut recorded["audit"], "dangerous.shutdown");
    audit["checks"] = json!([kept]);
    audit["observations"] = json!({kept: audit["observations"][kept]});
    assert_eq!(verdicts(&recorded), (Conclusion::Pass, Conclusion::Inconclusive));
}

#[test]
fn a_recording_that_lacks_observations_does_not_pass() {
    let mut recorded: Value =
        serde_json::from_slice(&fs::read(recording_of("policy-kept")).unwrap()).unwrap();
    let verdict =
        |json: &Value| Recording::from_bytes(json.to_string().as_bytes()).unwrap().replay().verdict;
    assert_eq!(verdict(&recorded), Conclusion::Pass);
    recorded["audit"]["observations"] = json!({});
    assert_eq!(verdict(&recorded), Conclusion::Inconclusive);
}

#[test]
fn a_file_that_is_no_whole_recording_is_named() {
    let directory = directory_with("docker");
    let whole = fs::read_to_string(recording_of("docker")).unwrap();
    let report = Recording::from_bytes(whole.as_bytes()).unwrap().replay().to_json();
    let mut unchecked: Value = serde_json::from_str(&whole).unwrap();
    unchecked["audit"]["checks"] = json!([]);
    for (text, cause) in [
        (&whole[..whole.len() / 2], "copy it again"),
        ("", "not a whole recording"),
        (&report, "sandaudit report"),
        (r#"{"sandaudit_recording": 2}"#, "its format is 2"),
        (&unchecked.to_string(), "records no check"),
    ] {
        fs::write(directory.path().join("bad.json"), text).unwrap();
        let run = replay(directory.path(), "bad.json");
        run.assert_fails(2, cause);
        assert!(run.stderr.contains("bad.json"), "{run:#?}");
    }
    fs::write(
        directory.path().join("saved.json"),
        format!("\u{feff}{}", whole.replace('\n', "\r\n")),
    )
    .unwrap();
    assert_eq!(replay(directory.path(), "saved.json --format json").stdout, report);
}
