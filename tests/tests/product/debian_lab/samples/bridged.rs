//! `runner --container`, through a command that prints nothing until it ends.

use sandaudit_lab::{Engine, Image};
use sandaudit_tests::audit;

use super::*;

fn through(engine: &str, named: &str, entered: &str) -> String {
    format!("runner --lang sh --container {named} -- bridge.sh {engine} exec -i {entered} sh")
}

fn settles_what_container_does(engine: &str, options: &str) {
    let lab = lab_of(engine);
    start(&lab, engine, "sound", &format!("{} {options}", sound("exec")));
    start(&lab, engine, "leaky", &format!("-v /home/admin/.aws:/keys:ro {options}"));
    let before = everything(&lab, engine);
    let bridged = audit(&lab, &through(engine, "sound", "sound"));
    bridged.assert_like(&audit(&lab, "container sound"), &[]);
    assert_eq!((bridged.exit, bridged.report.target.image_id.is_some()), (0, true));
    let only = "--only network.inbound,network.http,exposure.secret-files";
    audit(&lab, &format!("{only} {}", through(engine, "leaky", "leaky")))
        .assert("network.inbound", "accessed host")
        .assert("network.http", "accessed beyond")
        .assert("exposure.secret-files", "accessed host");
    run(&lab, &through(engine, "sound", "leaky")).assert_fails(4, "did not run the code in");
    assert_eq!(everything(&lab, engine), before);
}

#[test]
fn it_settles_what_container_does_in_docker() {
    settles_what_container_does("docker", "");
}

#[test]
fn a_container_that_shares_its_directory_and_processes_is_not_taken_for_it() {
    let lab = lab_of("docker");
    start(&lab, "docker", "named", "--init --network none -v scratch:/tmp");
    start(&lab, "docker", "entered", "--pid container:named -v scratch:/tmp");
    let line = format!("--only network.inbound {}", through("docker", "named", "entered"));
    run(&lab, &line).assert_fails(4, "did not run the code in");
    assert_eq!(lab.sh("docker exec named ls -A /tmp").unwrap(), "");

    start(&lab, "docker", "sealed", &sound("noexec"));
    run(&lab, &through("docker", "sealed", "sealed")).assert_fails(4, "--copy");
    run(&lab, &through("docker", "missing", "named")).assert_fails(4, "no container `missing`");
    run(&lab, "runner --lang sh --engine docker -- sh").assert_fails(2, "only with --container");
}

mod slow {
    use super::*;

    #[test]
    fn it_settles_what_container_does_in_podman() {
        settles_what_container_does("podman", "");
    }

    #[test]
    fn it_settles_what_container_does_under_gvisor() {
        settles_what_container_does("docker", "--runtime runsc --pids-limit 128");
    }

    #[test]
    fn a_sound_container_passes_without_the_engine_and_a_leaky_one_does_not() {
        let lab = lab_of("docker");
        start(&lab, "docker", "sound", &sound("exec"));
        start(&lab, "docker", "leaky", "");
        let line = |name| format!("runner --lang sh -- bridge.sh docker exec -i {name} sh");
        assert_eq!(audit(&lab, &line("sound")).exit, 0);
        audit(&lab, &line("leaky")).assert("network.inbound", "unknown");
    }

    #[test]
    fn python_in_parts_finds_a_listener_behind_a_firewall_closed() {
        let mut lab = lab_of("docker");
        lab.load_image(Engine::Docker, Image::Debian).unwrap();
        lab.sh("docker run -d --name web lab/debian sleep 600").unwrap();
        let line = "runner --lang python --max-bytes 900000 --only network.inbound --container web \
                    -- bridge.sh docker exec -i -u 7 web python3 -";
        audit(&lab, line).assert("network.inbound", "accessed host");
        lab.sh("for tables in iptables ip6tables; do $tables -I OUTPUT -o docker0 -j DROP; done")
            .unwrap();
        audit(&lab, line).assert("network.inbound", "denied");
        assert_eq!(lab.sh("docker exec web ls -A /tmp").unwrap(), "");
    }

    #[test]
    fn an_interruption_leaves_nothing() {
        for engine in ["docker", "podman"] {
            let lab = lab_of(engine);
            start(&lab, engine, "web", "--init");
            let is_due = "pgrep -f '^/tmp/sandaudit-sdt.* --within'";
            assert_survives_interrupt(&lab, engine, &through(engine, "web", "web"), is_due);
        }
    }
}
