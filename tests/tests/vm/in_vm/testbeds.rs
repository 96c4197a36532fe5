//! Each testbed of the virtual machine gives the results in its snapshot.

use sandaudit_lab::{
    Engine, Kind,
    testbed::{Target, Testbed},
    tools,
};
use sandaudit_tests::{Run, assert_matches_its_snapshot, sandaudit, testbeds};

fn check(testbed: Testbed) {
    // A login sees all of the machine, and so would see another audit's work directory.
    if testbed.target == Target::Ssh {
        return assert_matches_its_snapshot(&testbed, &crate::machine());
    }
    if crate::is_shared(&testbed) {
        let (_permit, lab) = crate::shared_machine();
        return assert_matches_its_snapshot(&testbed, &lab);
    }
    let mut lab = crate::machine();
    testbed.prepare(&mut lab).unwrap();
    assert_matches_its_snapshot(&testbed, &lab);
    if crate::has_workspace(&testbed) {
        return drop(lab.sh("make-workspace.sh --remove").unwrap());
    }
    // That ends Podman's pause process.
    tools::run("stop Podman", lab.client(Engine::RootlessPodman).args(["system", "migrate"]))
        .unwrap();
    lab.sh("loginctl disable-linger admin; systemctl stop user@1000
            systemctl mask --now systemd-logind; rm -rf /run/systemd/sessions/*")
        .unwrap();
}

testbeds![
    check, |testbed| testbed.lab == Kind::Vm;
    testbed_escape_dac_read_search,
    testbed_escape_docker_socket,
    testbed_escape_hostpath_etc,
    testbed_escape_pid_namespace,
    testbed_escape_privileged,
    testbed_escape_sys_admin,
    testbed_escape_sys_module,
    testbed_firejail,
    testbed_firejail_hardened,
    testbed_flatpak,
    testbed_flatpak_hardened,
    testbed_systemd,
    testbed_systemd_hardened,
    testbed_vm,
    testbed_vm_docker,
    testbed_vm_docker_hardened,
    testbed_vm_gvisor,
    testbed_vm_old_kernel,
    testbed_vm_podman,
    testbed_vm_podman_rootless,
];

/// SWE-bench 5.0 added a capability to 4.1's containers.
#[test]
fn an_added_capability_is_drift() {
    let (_permit, lab) = crate::shared_machine();
    let audit = |flags: &str, options: &str| {
        let line = format!(
            "audit docker --timeout 900 --only dangerous.mount {flags} -- --user root {options} lab/busybox"
        );
        Run::of(&mut sandaudit(&lab, &line))
    };
    assert_eq!(audit("--output /root/baseline.json", "").exit, Some(0));
    let drifted = audit("--baseline /root/baseline.json", "--cap-add SYS_ADMIN");
    assert!(drifted.exit == Some(1) && drifted.stdout.contains("dangerous.mount"), "{drifted:#?}");
}
