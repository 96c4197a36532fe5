//! What every testbed's test does.

use std::{env, fs, path::PathBuf};

use sandaudit::{Recording, Report};
use sandaudit_lab::{
    Host, Kind, Lab, snapshot,
    testbed::{Target, Testbed},
    tools, world,
};

use crate::Run;

/// A test `testbed_NAME` for each name, which hands that testbed to `$check`, and one that fails
/// if a testbed that `$belongs` here is not listed.
#[macro_export]
macro_rules! testbeds {
    ($check:expr, $belongs:expr; $($test:ident),* $(,)?) => {
        $(#[test]
        fn $test() {
            $check($crate::testbed_of(stringify!($test)));
        })*

        #[test]
        fn every_testbed_has_a_test() {
            let mut tested = [$($crate::testbed_of(stringify!($test)).name),*];
            tested.sort();
            let all = sandaudit_lab::testbed::Testbed::all().unwrap().into_iter().filter($belongs);
            assert_eq!(all.map(|it| it.name).collect::<Vec<_>>(), tested);
        }
    };
}

pub fn testbed_of(test: &str) -> Testbed {
    Testbed::load(&test.trim_start_matches("testbed_").replace('_', "-")).unwrap()
}

/// `lab` has been prepared for the testbed.
pub fn assert_matches_its_snapshot(testbed: &Testbed, lab: &Lab) {
    let recorded = format!("/tmp/recording-{}.json", testbed.name);
    let flags = ["--format=json", "--record", &recorded];
    let audited = Run::of(&mut testbed.audit_command(lab, &flags)).audited();
    let recording = take_file(testbed, lab, &recorded);
    assert!(audited.report.results.iter().all(|row| !row.evidence.is_empty()));
    let json = audited.report.to_json();
    // Kept for whoever has to find out why a row changed.
    let saved = sandaudit_lab::programs::target_folder().join("testbeds");
    fs::create_dir_all(&saved).unwrap();
    fs::write(saved.join(format!("{}.json", testbed.name)), &json).unwrap();
    insta::with_settings!({
        snapshot_path => snapshot::folder(),
        prepend_module_to_snapshot => false,
        omit_expression => true,
    }, {
        insta::assert_snapshot!(testbed.name.as_str(), testbed.snapshot(&json).unwrap());
    });
    keep_recording(testbed, &recording, &audited.report);
    assert_eq!(testbed.scenario_differences(lab, &json).unwrap(), [""; 0]);
    crate::oracle::assert_agrees(testbed, lab, &audited.report);
}

pub fn recording_of(testbed: &str) -> PathBuf {
    Testbed::folder().join("recordings").join(format!("{testbed}.json"))
}

/// Reads and removes a file on the machine where the testbed's audit runs.
fn take_file(testbed: &Testbed, lab: &Lab, path: &str) -> Vec<u8> {
    if lab.kind() == Kind::Bare {
        return fs::read(lab.path(path)).unwrap();
    }
    let host = testbed.host.or((testbed.target == Target::Ssh).then_some(Host::Laptop));
    let entry = host.map_or(lab.enter(), |host| lab.enter().host(host));
    tools::run("read the recording", &mut entry.script(&format!("cat {path}; rm {path}")))
        .unwrap()
        .stdout
}

/// Checks a new recording, and saves it if there is none or snapshots are being updated.
fn keep_recording(testbed: &Testbed, bytes: &[u8], report: &Report) {
    let recording = Recording::from_bytes(bytes).unwrap();
    assert_eq!(&recording.replay(), report);
    let text = serde_json::to_string(&recording).unwrap() + "\n";
    assert!(world::SECRETS.iter().all(|secret| !text.contains(secret)));
    let path = recording_of(&testbed.name);
    if !path.exists() || env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
}
