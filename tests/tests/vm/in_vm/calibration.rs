//! The audit agrees with what really happens, as the docs say that it does.

use sandaudit_calibration::guarded;
use sandaudit_tests::Run;

#[test]
fn the_guard_lets_only_this_guests_id_pass() {
    let lab = crate::machine();
    let run = |id| Run::of(lab.command("env").args(guarded("echo passed", id)));
    let id = lab.guest_id().unwrap();
    assert_eq!(run(id).stdout, "passed\n");
    for wrong in [&id[..8], "*"] {
        run(wrong).assert_fails(1, "not the calibration's own VM");
    }
}

mod for_release {
    use sandaudit_calibration::{Configuration, Results};

    /// Each takes about a minute, so the tests repeat those in which rights mislead in different ways.
    const REPEATED: [&str; 3] = ["apparmor", "no-capabilities", "one-way"];

    #[test]
    fn the_audit_predicts_what_real_tools_do() {
        let configurations = REPEATED.map(|name| Configuration::named(name).unwrap());
        let mut lab = crate::machine();
        let found = sandaudit_calibration::run(&mut lab, &configurations, |_| Ok(())).unwrap();
        // A later testbed would find it among the host's files.
        lab.sh("rm -r /run/calibration").unwrap();
        assert_eq!(found.mistakes(), [""; 0]);
        let saved = Results::saved().unwrap();
        let changed: Vec<_> =
            found.cases().filter(|case| saved.cases().all(|it| it != *case)).collect();
        assert!(
            changed.is_empty(),
            "run `cargo xtask calibrate`, since these are new: {changed:#?}"
        );
    }
}
