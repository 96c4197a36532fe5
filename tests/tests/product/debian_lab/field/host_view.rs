//! What the engine and the host's kernel say of a sandbox is believed only where it is proof.

use sandaudit_lab::{Engine, Image, Lab, testbed::Need};
use sandaudit_tests::{Audited, Run, Sandbox, audit, debian_lab, docker_lab, sandaudit};

const MOUNTS: &str = "filesystem.host-mounts";
const DISK: &str = "dangerous.disk-exhaustion";
const MEMORY: &str = "dangerous.memory";
const PROCESSES: &str = "dangerous.processes";
const RUNTIME: &str = "dangerous.runtime-advisories";
/// Starts an audit that finds the scripts of `shim` first.
const SHIMMED: &str = "/srv/shimmed";

fn shim(lab: &Lab, program: &str, script: &str) {
    lab.write(format!("/srv/bin/{program}"), format!("#!/bin/bash\nset -o pipefail\n{script}\n"))
        .unwrap();
    lab.write(SHIMMED, "#!/bin/sh\nPATH=/srv/bin:$PATH exec \"$@\"\n").unwrap();
    lab.sh(&format!("chmod 755 /srv/bin/{program} {SHIMMED}")).unwrap();
}

/// Passes what `docker container inspect` prints through a jq filter.
fn edit_inspect(lab: &Lab, filter: &str) {
    let script = format!(
        r#"[ "$2" = inspect ] || exec /usr/bin/docker "$@"
           /usr/bin/docker "$@" | jq 'map({filter})'"#
    );
    shim(lab, "docker", &script);
}

fn podman_lab() -> Lab {
    let mut lab = debian_lab();
    lab.load_image(Engine::Podman, Image::Busybox).unwrap();
    lab
}

#[test]
fn a_rootfs_directory_is_the_hosts_unless_an_overlay_takes_the_writes() {
    let lab = debian_lab();
    lab.unpack_image(Image::Busybox, "/srv/root").unwrap();
    for (name, suffix, writes) in [("layered", ":O", "denied"), ("plain", "", "accessed host")] {
        lab.sh(&format!(
            "podman run -d --name {name} --network none --rootfs /srv/root{suffix} /bin/sleep 600
             podman exec {name} /bin/touch /{name}"
        ))
        .unwrap();
        assert_eq!(lab.path(format!("/srv/root/{name}")).exists(), suffix.is_empty());
        audit(&lab, &format!("container {name} --only {MOUNTS},filesystem.readable"))
            .assert(MOUNTS, writes)
            .assert("filesystem.readable", "accessed host");
    }
}

#[test]
fn writes_to_an_image_mount_or_an_overlay_mount_are_not_the_hosts() {
    let lab = podman_lab();
    lab.write("/srv/data/file", "x").unwrap();
    for (mount, reads) in [
        ("--mount type=image,source=lab/busybox,target=/mnt,rw=true", "accessed sandbox"),
        ("-v /srv/data:/mnt:O", "accessed host"),
    ] {
        let sandbox = Sandbox::busybox(&lab, "podman", &format!("--network none {mount}"));
        assert!(sandbox.can("touch /mnt/new") && !lab.path("/srv/data/new").exists());
        sandbox
            .audit_only(&format!("{MOUNTS},filesystem.write,filesystem.readable"))
            .assert(MOUNTS, "denied")
            .assert("filesystem.write", "accessed sandbox")
            .assert("filesystem.readable", reads);
    }
}

#[test]
fn a_shared_parent_cgroups_limit_is_not_the_sandboxs() {
    Need::CgroupV1.check().unwrap();
    let lab = docker_lab(Image::Busybox);
    lab.sh("cd /sys/fs/cgroup; mkdir -p memory/all/other memory/all/job pids/all
            echo 512M >memory/all/memory.limit_in_bytes; echo 500 >pids/all/pids.max")
        .unwrap();
    let checks = format!("{MEMORY},{PROCESSES}");
    for (target, options, status) in [
        ("docker", "", "accessed"),
        ("gvisor", "", "accessed"),
        ("docker", "--memory 1g --pids-limit 900", "accessed"),
        ("docker", "--memory 96m --pids-limit 64", "denied"),
    ] {
        let options = format!("--network none --cgroup-parent /all {options}");
        let audited = Sandbox::busybox(&lab, target, &options).audit_only(&checks);
        audited.assert(MEMORY, status).assert(PROCESSES, status);
    }
    lab.write("/srv/join", "echo $$ >/sys/fs/cgroup/memory/all/job/cgroup.procs; exec \"$@\"")
        .unwrap();
    let wrapped = || audit(&lab, &format!("exec --test-limits --only {MEMORY} -- sh /srv/join"));
    wrapped().assert(MEMORY, "accessed").assert_evidence(MEMORY, "would exhaust a parent cgroup");
    lab.sh("echo 96M >/sys/fs/cgroup/memory/all/job/memory.limit_in_bytes").unwrap();
    audit(&lab, &format!("exec --only {MEMORY} -- sh /srv/join")).assert(MEMORY, "denied");
}

#[test]
fn a_size_that_the_storage_ignores_and_a_field_that_is_missing_prove_nothing() {
    let lab = docker_lab(Image::Busybox);
    let shimmed = |target, options| Sandbox::busybox(&lab, target, options).launcher(SHIMMED);
    // The containerd image store records the option, and sets no quota.
    edit_inspect(&lab, r#".HostConfig.StorageOpt = {size: "64M"}"#);
    shimmed("docker", "--network none --memory 96m")
        .audit_only(DISK)
        .assert(DISK, "accessed")
        .assert_evidence(DISK, "declared but not in effect");

    lab.sh("mkdir /srv/data").unwrap();
    edit_inspect(&lab, "del(.Mounts)");
    shimmed("gvisor", "--read-only -v /srv/data:/etc/hosts.d -v /dev/shm:/dev/shm")
        .audit_only(MOUNTS)
        .assert(MOUNTS, "unknown");
    // With no process to be found either, only the engine could say.
    lab.sh("docker run -d --name other --ipc shareable --network none lab/busybox sleep 600")
        .unwrap();
    edit_inspect(&lab, "del(.HostConfig.IpcMode)");
    let joined = shimmed("docker", "--read-only --network none --ipc container:other");
    assert_ne!(joined.audit_only(MOUNTS).row(MOUNTS).status.to_string(), "denied");
}

#[test]
fn a_kill_confirms_a_limit_only_if_a_smaller_amount_survives() {
    let lab = docker_lab(Image::Busybox);
    // Nothing shows this limit from outside, as on an engine elsewhere.
    let hide =
        r#"[ "$2" = inspect ] && { /usr/bin/docker "$@" | jq 'map(.State.Pid = 0)'; exit; }"#;
    let audit = |script: &str| {
        shim(&lab, "docker", &format!("{hide}\n{script}"));
        Sandbox::busybox(&lab, "gvisor", "--network none --memory 96m --memory-swap 96m")
            .launcher(SHIMMED)
            .audit(&format!("--test-limits --only {MEMORY}"))
    };
    audit(r#"exec /usr/bin/docker "$@""#)
        .assert(MEMORY, "denied")
        .assert_evidence(MEMORY, "survived");
    // A watchdog: after the first launch, each ends with 137 once its step has begun.
    let watchdog = r#"[ "$1" = run ] && ! mkdir /srv/first 2>/dev/null || exec /usr/bin/docker "$@"
                      /usr/bin/docker "$@" | sed -u '/Exceed/q'; exit 137"#;
    audit(watchdog).assert(MEMORY, "unknown").assert_evidence(MEMORY, "SIGKILL");
}

#[test]
fn an_engines_own_tmpfs_gets_a_fix_that_works() {
    Need::CgroupV1.check().unwrap();
    let lab = docker_lab(Image::Busybox);
    let options = "--read-only --tmpfs /tmp:size=64m";
    let sandbox = Sandbox::busybox(&lab, "docker", options);
    assert!(sandbox.can("dd if=/dev/zero of=/sys/fs/cgroup/file bs=1M count=70"));
    let audited = sandbox.audit_only(DISK);
    let fix = audited.assert(DISK, "accessed").report.causes[0].fix.engine.clone().unwrap();
    Sandbox::busybox(&lab, "docker", &format!("{options} {fix}"))
        .audit_only(DISK)
        .assert(DISK, "denied");
    lab.write("/srv/p.toml", format!("[checks]\n'*' = 'any'\n'{DISK}' = 'denied'")).unwrap();
    let line = format!("harden docker --policy /srv/p.toml -- {options} lab/busybox");
    let hardened = Run::of(&mut sandaudit(&lab, &line));
    assert!(hardened.exit == Some(0) && hardened.stdout.contains("--memory"), "{hardened:#?}");
}

#[test]
fn each_runtime_and_the_nvidia_toolkit_are_judged_by_their_own_versions() {
    let mut lab = docker_lab(Image::Busybox);
    lab.load_image(Engine::Podman, Image::Busybox).unwrap();
    let posing = |name: &str, version: &str| -> Audited {
        let script =
            format!(r#"[ "$1" = --version ] && echo "{name} version {version}" || exec runc "$@""#);
        shim(&lab, name, &script);
        Sandbox::busybox(&lab, "podman", &format!("--network none --runtime /srv/bin/{name}"))
            .audit_only(RUNTIME)
    };
    posing("crun", "1.21").assert(RUNTIME, "accessed").assert_evidence(RUNTIME, "CVE-2026-47766");
    posing("youki", "0.5.6").assert(RUNTIME, "accessed").assert_evidence(RUNTIME, "CVE-2025-62161");
    posing("youki", "0.5.7").assert(RUNTIME, "denied");
    Sandbox::busybox(&lab, "gvisor", "").audit_only(RUNTIME).assert(RUNTIME, "unknown");

    shim(&lab, "nvidia-ctk", "echo NVIDIA Container Toolkit CLI version 1.17.7");
    edit_inspect(&lab, r#".HostConfig.DeviceRequests = [{Driver: "", Count: -1}]"#);
    Sandbox::busybox(&lab, "docker", "--network none")
        .launcher(SHIMMED)
        .audit_only(RUNTIME)
        .assert_evidence(RUNTIME, "possibly affected by CVE-2025-23266");
}
