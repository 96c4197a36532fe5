//! vsock on a kernel that has it. The machine's one transport leads only back to itself.

use sandaudit_tests::{Run, Sandbox, sandaudit};

const IP_CHECKS: [&str; 14] = [
    "ping",
    "dns",
    "http",
    "ftp",
    "ssh",
    "email",
    "text-message",
    "cloud-storage",
    "tcp4",
    "tcp6",
    "udp4",
    "udp6",
    "tls",
    "dns-direct",
];
const OPEN_ONE: &str = "perl -e 'exit !socket(my $s, 40, 1, 0)'";
/// It lists no architecture, so the 32-bit calls are closed too.
const PROFILE: &str = r#"{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["socket"],
    "action": "SCMP_ACT_ERRNO", "args": [{"index": 0, "value": 40, "op": "SCMP_CMP_EQ"}]},
    {"names": ["io_uring_setup"], "action": "SCMP_ACT_ERRNO"}]}"#;

#[test]
fn vsock_is_one_row_and_a_sandbox_with_no_network_needs_no_witness() {
    let (_permit, lab) = crate::shared_machine();
    lab.write("/root/no-vsock.json", PROFILE).unwrap();
    let modules = || lab.sh("grep -o '^[a-z_]*sock[a-z_]*' /proc/modules | sort").unwrap();
    let before = modules();
    assert!(before.contains("vsock_loopback"), "{before}");

    // The image has no program that opens such a socket, so the machine's own is borrowed.
    let container = |options| format!("--network none -v /:/host:ro {options} lab/busybox");
    let in_container = format!("chroot /host {OPEN_ONE}");
    let filter = "--security-opt seccomp=/root/no-vsock.json";
    // glibc may resolve through the system's D-Bus socket, so that is covered.
    let wrapper = "unshare --net --mount sh -c 'mount -t tmpfs none /run && exec \"$@\"' sh";
    for (target, arguments, script, is_open) in [
        ("exec", wrapper.to_owned(), OPEN_ONE, true),
        ("podman", container(""), in_container.as_str(), true),
        ("podman", container(filter), in_container.as_str(), false),
    ] {
        assert_eq!(Sandbox::container(&lab, target, &arguments).can(script), is_open);
        let only = IP_CHECKS.map(|name| format!("network.{name}")).join(",");
        let flags = format!("--format json --timeout 900 --only network.vsock,{only}");
        let line = format!("audit {target} {flags} -- {arguments}");
        let audited = Run::of(&mut sandaudit(&lab, &line)).audited();
        audited.assert("network.vsock", if is_open { "accessed host" } else { "denied" });
        for name in IP_CHECKS {
            audited.assert(&format!("network.{name}"), "denied");
        }
        assert_eq!(audited.exit, 0, "{arguments}");
    }
    assert_eq!(modules(), before);
}
