//! The probe follows the sandbox's architecture.

use sandaudit_lab::Image;
use sandaudit_tests::{Run, audit_command, debian_lab, docker_lab, sandaudit};

/// Each is settled by a call whose number or arguments differ between architectures.
const BY_RIGHTS: [&str; 7] = [
    "dangerous.root-access",
    "dangerous.shutdown",
    "dangerous.capabilities",
    "dangerous.mount",
    "dangerous.kernel-modules",
    "dangerous.file-handles",
    "network.raw-socket",
];

#[test]
fn a_container_gets_the_probe_for_its_engines_machine() {
    let lab = docker_lab(Image::Busybox);
    lab.sh("docker run --detach --name resident lab/busybox sleep 1000").unwrap();
    // It claims to be elsewhere, and keeps what it is sent in place of running it.
    let client = "#!/bin/sh
        case $* in
        *Server.Arch*) echo arm64 ;;
        exec*) read -r plan; head -c 20 > /srv/header ;;
        *) exec /usr/bin/docker \"$@\" ;;
        esac";
    lab.write("/usr/local/bin/docker", client).unwrap();
    lab.sh("chmod +x /usr/local/bin/docker").unwrap();
    Run::of(&mut audit_command(&lab, "container resident -- --engine docker"));
    assert_eq!(lab.sh("od -An -j18 -N2 -tu2 /srv/header").unwrap().trim(), "183");
}

mod for_release {
    use super::*;

    #[test]
    fn root_and_an_ordinary_user_on_a_real_kernel_with_arm_system() {
        let lab = debian_lab();
        lab.install_arm_machine().unwrap();
        for (user, expected) in [("root", "accessed"), ("nobody", "denied")] {
            // One call's time is too short for every check, under emulation.
            let others = "filesystem.readable,network.http";
            let flags = format!(
                "--format json --lang sh --timeout 600 --only {},{others}",
                BY_RIGHTS.join(",")
            );
            let line = format!("audit runner {flags} -- arm-machine.sh {user}");
            let audited = Run::of(&mut sandaudit(&lab, &line)).audited();
            assert!(audited.report.target.kernel.as_ref().unwrap().ends_with("-arm64"));
            for id in BY_RIGHTS {
                audited.assert(id, expected);
            }
            audited.assert("filesystem.readable", "accessed").assert("network.http", "denied");
        }
    }
}
