//! The Python package's unit tests. A script stands in for the program, so nothing is audited.

use std::process::Command;

use sandaudit_lab::programs;
use sandaudit_tests::Run;

#[test]
fn its_unit_tests_pass() {
    let package = programs::workspace().join("python");
    let mut command = Command::new("python3");
    command.args(["-B", "-W", "error", "-m", "unittest", "discover", "--start-directory", "tests"]);
    let run = Run::of(command.env("PYTHONPATH", package.join("src")).current_dir(package));
    assert!(run.exit == Some(0) && !run.stderr.contains("Ran 0 tests"), "{}", run.stderr);
}
