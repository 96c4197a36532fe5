//! Tests in the throwaway virtual machine. It boots once for them all.

use std::sync::{Condvar, LazyLock, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use sandaudit_lab::{Kind, Lab, testbed::Testbed};

mod in_vm {
    mod calibration;
    mod kernel_mounts;
    mod machine;
    mod served;
    mod ssh;
    mod systemd;
    mod testbeds;
    mod vsock;
}

/// The lab, and the machine with it, ends when this process does.
static LAB: LazyLock<RwLock<Lab>> = LazyLock::new(|| {
    let mut lab = Lab::start(Kind::Vm).unwrap();
    for testbed in Testbed::all().unwrap().iter().filter(|it| is_shared(it)) {
        testbed.prepare(&mut lab).unwrap();
    }
    RwLock::new(lab)
});

/// A rootless engine leaves processes of its user's, which other testbeds would see. So they would
/// a workspace.
fn is_shared(testbed: &Testbed) -> bool {
    testbed.lab == Kind::Vm && testbed.name != "vm-podman-rootless" && !has_workspace(testbed)
}

fn has_workspace(testbed: &Testbed) -> bool {
    testbed.fixtures.iter().any(|name| name == "make-workspace.sh")
}

/// The machine, for this test alone.
fn machine() -> RwLockWriteGuard<'static, Lab> {
    LAB.write().unwrap_or_else(PoisonError::into_inner)
}

/// The machine, ready for every testbed, for a test that can run beside another.
fn shared_machine() -> (Permit, RwLockReadGuard<'static, Lab>) {
    (Permit::acquire(), LAB.read().unwrap_or_else(PoisonError::into_inner))
}

/// The machine has two CPUs, however many threads run the tests.
static FREE_CPUS: Mutex<usize> = Mutex::new(2);
static CPU_FREED: Condvar = Condvar::new();

/// The use of one of those CPUs, until it is dropped.
struct Permit;

impl Permit {
    fn acquire() -> Self {
        *CPU_FREED.wait_while(FREE_CPUS.lock().unwrap(), |free| *free == 0).unwrap() -= 1;
        Self
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        *FREE_CPUS.lock().unwrap() += 1;
        CPU_FREED.notify_one();
    }
}
