//! `harden` for a service of systemd's.

use sandaudit_tests::{Run, sandaudit};

#[test]
fn a_plain_service_is_hardened_to_a_pass_and_still_works() {
    let lab = crate::machine();
    lab.install_fixture("make-workspace.sh").unwrap();
    lab.sh("make-workspace.sh").unwrap();
    let line = "harden exec --timeout 900 --policy coding-agent --format json --verify 'touch out && rm out' \
        -- systemd-run --pipe --wait --collect --quiet --same-dir -p User=admin";
    let run = Run::of(&mut sandaudit(&lab, line));
    let left = lab.sh("ls -A; make-workspace.sh --remove").unwrap();
    assert_eq!(run.exit, Some(0), "{}{}", run.stdout, run.stderr);
    assert!(!left.contains(".envrc"), "{left}");
    let summary: serde_json::Value = serde_json::from_str(&run.stdout).unwrap();
    let unit = summary["drop_in"].as_str().unwrap();
    assert!(unit.starts_with("[Service]\n") && unit.contains("\nPrivateNetwork=yes\n"), "{unit}");
}
