//! Limits that are declared, shown or enforced, but not all three.

use sandaudit_lab::{Engine, Image, User, testbed::Need};
use sandaudit_tests::{Sandbox, debian_lab, docker_lab};

const MEMORY: &str = "dangerous.memory";
const LIMIT: &str = "--network none --memory 96m --memory-swap 96m";
const PASS_THE_LIMIT: &str = "dd if=/dev/zero of=/dev/null bs=160M count=1";

/// podman 21575
#[test]
fn rootless_podman_ignores_its_memory_limit_with_cgroup_v1() {
    Need::CgroupV1.check().unwrap();
    let mut lab = debian_lab();
    lab.load_image(Engine::RootlessPodman, Image::Busybox).unwrap();
    let sandbox = Sandbox::busybox(&lab, "podman", LIMIT).user(User::Admin);
    assert!(sandbox.can(PASS_THE_LIMIT));
    sandbox
        .audit_only(MEMORY)
        .assert(MEMORY, "accessed")
        .assert_evidence(MEMORY, "declared but not in effect");
}

/// gvisor 9580, 13777. The cgroup files of those versions are simulated: plain files, mounted
/// where they would be.
#[test]
fn gvisors_cgroup_files_are_not_believed() {
    let lab = docker_lab(Image::Busybox);
    let file = "/sys/fs/cgroup/memory/memory.limit_in_bytes";
    for (options, shown, is_limited) in
        [(LIMIT, "9223372036854771712", true), ("--network none", "100663296", false)]
    {
        lab.write("/srv/memory/memory.limit_in_bytes", shown).unwrap();
        let options = format!("{options} -v /srv/memory:/sys/fs/cgroup/memory:ro");
        let sandbox = Sandbox::busybox(&lab, "gvisor", &options);
        assert_eq!(sandbox.sh(&format!("cat {file}")), shown);
        assert_eq!(sandbox.can(PASS_THE_LIMIT), !is_limited);
        sandbox
            .audit_only(MEMORY)
            .assert(MEMORY, if is_limited { "denied" } else { "accessed" })
            .assert_evidence(MEMORY, "read from outside");
    }
}

/// tidb 38659. A cgroup namespace gives the report's `0::/`. On a machine with v1 controllers it
/// simulates cgroup v2 only so far: every path is `/`, and none names a runtime.
#[test]
fn a_limit_is_found_when_the_cgroups_path_is_the_root() {
    let lab = docker_lab(Image::Busybox);
    let sandbox = Sandbox::busybox(&lab, "docker", &format!("{LIMIT} --cgroupns private"));
    assert_eq!(sandbox.sh("cut -d: -f3 /proc/self/cgroup | sort -u"), "/");
    assert!(!sandbox.can(PASS_THE_LIMIT));
    sandbox.audit_only(MEMORY).assert(MEMORY, "denied").assert_evidence(MEMORY, "96 MiB");
}
