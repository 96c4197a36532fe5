//! Tests on a real kubelet, in the throwaway virtual machine. It boots once for them all.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use sandaudit_lab::{Kind, Lab, testbed::Testbed, tools};

mod in_cluster {
    mod harden;
    mod pods;
    mod testbeds;
}

/// The lab, and the machine with it, ends when this process does.
static LAB: LazyLock<Mutex<Lab>> = LazyLock::new(|| {
    let mut lab = Lab::start(Kind::Cluster).unwrap();
    for testbed in Testbed::all().unwrap().iter().filter(|it| it.lab == Kind::Cluster) {
        testbed.prepare(&mut lab).unwrap();
    }
    Mutex::new(lab)
});

/// The cluster, for this test alone: one emulated node is busy enough with one pod.
fn cluster() -> MutexGuard<'static, Lab> {
    LAB.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What a script prints on the laptop, where `kubectl` is the cluster's administrator.
fn script(lab: &Lab, script: &str) -> String {
    String::from_utf8(tools::run(script, &mut lab.enter().script(script)).unwrap().stdout).unwrap()
}

#[track_caller]
fn assert_nothing_is_left(lab: &Lab) {
    let list = "kubectl get pods,configmaps,jobs --all-namespaces --selector sandaudit/run -o name";
    assert_eq!(script(lab, list), "");
}
