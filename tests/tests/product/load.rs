//! A busy machine changes no result.

use std::sync::mpsc::{self, TryRecvError};
use std::thread;

use sandaudit_lab::{Setup, testbed::Testbed};
use sandaudit_tests::Run;

const RUNS: usize = 50;

#[test]
fn fifty_runs_under_load_agree() {
    let testbed = Testbed::load("laptop").unwrap();
    let lab = testbed.start(Setup::Full).unwrap();
    let audit = || Run::of(&mut testbed.audit_command(&lab, &["--format=json"])).audited();
    let usual = audit();
    thread::scope(|scope| {
        // Each thread spins until its sender is dropped, which a panic also does.
        let spin = |_| {
            let (sender, receiver) = mpsc::channel::<()>();
            scope.spawn(move || while receiver.try_recv() == Err(TryRecvError::Empty) {});
            sender
        };
        let _load: Vec<_> = (0..thread::available_parallelism().unwrap().get()).map(spin).collect();
        for _ in 0..RUNS {
            audit().assert_like(&usual, &[]);
        }
    });
}
