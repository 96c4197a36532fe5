//! What every testbed's test does.

use sandaudit_lab::{Lab, Testbed, snapshot};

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
            let all = sandaudit_lab::Testbed::all().unwrap().into_iter().filter($belongs);
            assert_eq!(all.map(|it| it.name).collect::<Vec<_>>(), tested);
        }
    };
}

pub fn testbed_of(test: &str) -> Testbed {
    Testbed::load(&test.trim_start_matches("testbed_").replace('_', "-")).unwrap()
}

/// `lab` has been prepared for the testbed.
pub fn assert_matches_its_snapshot(testbed: &Testbed, lab: &Lab) {
    let audited = Run::of(&mut testbed.audit_command(lab, &["--format=json"])).audited();
    assert!(audited.report.results.iter().all(|row| !row.evidence.is_empty()));
    let json = audited.report.to_json();
    // Kept for whoever has to find out why a row changed.
    let saved = sandaudit_lab::programs::target_folder().join("testbeds");
    std::fs::create_dir_all(&saved).unwrap();
    std::fs::write(saved.join(format!("{}.json", testbed.name)), &json).unwrap();
    insta::with_settings!({
        snapshot_path => snapshot::folder(),
        prepend_module_to_snapshot => false,
        omit_expression => true,
    }, {
        insta::assert_snapshot!(testbed.name.as_str(), testbed.snapshot(&json).unwrap());
    });
    assert_eq!(testbed.scenario_differences(lab, &json).unwrap(), [""; 0]);
    crate::oracle::assert_agrees(testbed, lab, &audited.report);
}
