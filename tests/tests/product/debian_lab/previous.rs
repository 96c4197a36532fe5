//! Debian 12's engines, Docker 20.10 and Podman 4, give the results of Debian 13's.

use sandaudit_lab::{Lab, testbed::Testbed};
use sandaudit_tests::assert_matches_its_snapshot;

#[test]
fn docker_20_and_podman_4_match_the_snapshots() {
    let mut lab = Lab::start_with_previous_engines().unwrap();
    let versions = lab.sh("docker --version; podman --version").unwrap();
    assert!(versions.contains("version 20.10") && versions.contains("version 4."), "{versions}");
    for name in ["docker", "docker-hardened", "podman", "podman-rootless"] {
        let testbed = Testbed::load(name).unwrap();
        testbed.prepare(&mut lab).unwrap();
        assert_matches_its_snapshot(&testbed, &lab);
    }
}
