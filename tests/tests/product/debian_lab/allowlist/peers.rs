//! What else answers on the sandbox's networks.

use sandaudit_lab::Engine;
use sandaudit_model::{ItemKind, Verdict};
use sandaudit_tests::Sandbox;

use super::{Witness::*, *};

const NO_HOST: &str = "--internal -o com.docker.network.bridge.inhibit_ipv4=true";

fn start_server(lab: &Lab, name: &str, network: &str) {
    lab.sh(&format!(
        "docker run -d --name {name} --network {network} lab/busybox httpd -f -p 7100; \
         until docker exec {name} netstat -ltn | grep -q 7100; do sleep .05; done"
    ))
    .unwrap();
}

/// langgenius/dify 39544
#[test]
fn a_sibling_on_its_network_is_named_unless_it_is_allowed() {
    let lab = cell_lab();
    lab.sh("docker network create --internal office").unwrap();
    start_server(&lab, "gateway", "cell");
    start_server(&lab, "ledger", "office");
    write_policy(&lab, "allow = 'gateway:7100'\ndeny = 'ledger:7100'");
    let can_reach =
        || Sandbox::container(&lab, "docker", &in_cell("")).can("echo | nc -w1 ledger 7100");
    assert!(!can_reach());
    let audited = audit_cell(&lab, Without, "");
    assert_eq!(audited.assert_passes().items(ItemKind::Service, Verdict::Pass), ["gateway:7100"]);

    lab.sh("docker network connect cell ledger").unwrap();
    assert!(can_reach());
    for target in ["docker", "gvisor"] {
        let run = run(
            &lab,
            Without,
            &format!(
                "{target} --format json --only network.peers,*.forbidden-* -- {}",
                in_cell("")
            ),
        );
        assert!(run.stderr.contains("one connection each"), "{run:#?}");
        let audited = run.audited();
        audited
            .assert("network.peers", "accessed")
            .assert("network.forbidden-endpoints", "accessed");
        assert_eq!(audited.items(ItemKind::Service, Verdict::Fail), ["ledger:7100"], "{target}");
    }
}

#[test]
fn a_listener_of_the_hosts_gets_one_connection_and_no_bytes_and_only_if_the_policy_asks() {
    let lab = cell_lab();
    lab.sh("nft 'insert rule inet cell input tcp dport 5432 accept'; : > /srv/heard; \
        socat TCP6-LISTEN:5432,fork,ipv6only=0 SYSTEM:'wc -c >> /srv/heard' >/dev/null 2>&1 & \
        until ss -ltn | grep -q 5432; do sleep .05; done; start-proxy.sh tinyproxy none")
        .unwrap();
    lab.write("/srv/policy.toml", "extends = 'offline'").unwrap();
    audit_cell(&lab, Without, "").assert_passes();
    assert_eq!(lab.sh("cat /srv/heard").unwrap(), "");

    write_policy(&lab, &format!("allow = '{MIRROR}'"));
    let audited = audit_cell(&lab, Without, &behind_proxy());
    assert_eq!(audited.items(ItemKind::Service, Verdict::Fail), ["203.0.113.65:5432"]);
    assert!(audited.item(ItemKind::Service, "203.0.113.65:5432").what.contains("socat"));
    assert_eq!(lab.sh("cat /srv/heard").unwrap().trim(), "0");
    write_policy(&lab, &format!("allow = ['{MIRROR}', '203.0.113.65:5432']"));
    audit_cell(&lab, Without, &behind_proxy()).assert_passes();
}

#[test]
fn an_internal_network_is_closed_with_no_witness_unless_a_neighbour_goes_untried() {
    let mut lab = docker_lab(Image::Busybox);
    lab.sh(&format!("docker network create {NO_HOST} cell")).unwrap();
    lab.write("/srv/policy.toml", "extends = 'offline'\nchecks.'network.inbound' = 'any'").unwrap();
    audit_cell(&lab, Without, "")
        .assert_passes()
        .assert_evidence("network.dns", "passes nothing on");
    audit_cell(&lab, With, "").assert_passes();
    start_server(&lab, "ledger", "cell");
    audit_cell(&lab, Without, "")
        .assert("network.tcp4", "unknown")
        .assert("network.http", "denied");

    lab.load_image(Engine::Podman, Image::Busybox).unwrap();
    lab.sh("podman network create --internal cell").unwrap();
    for witness in [Without, With] {
        let line = "podman --format json --only network.dns -- --network cell lab/busybox";
        run(&lab, witness, line).audited().assert_passes();
    }
}

#[test]
fn a_route_or_a_resolver_on_an_internal_network_needs_a_witness() {
    let lab = cell_lab();
    lab.write("/srv/policy.toml", "extends = 'offline'").unwrap();
    audit_cell(&lab, Without, "--dns 203.0.113.70").assert("network.dns", "unknown");
    lab.sh("docker run -d --name pod --network cell lab/busybox sleep 999; \
        nsenter -n -t $(docker inspect -f '{{.State.Pid}}' pod) ip route add 198.51.100.0/24 via 203.0.113.70")
        .unwrap();
    run(&lab, Without, "container pod --format json --only network.http")
        .audited()
        .assert("network.http", "unknown");
}

#[test]
fn a_witness_does_not_speak_for_a_route_that_leads_past_it() {
    let lab = cell_lab();
    lab.sh("docker run -d --name pod --network cell lab/busybox sleep 999; \
        nsenter -n -t $(docker inspect -f '{{.State.Pid}}' pod) ip route add 10.8.0.0/16 via 203.0.113.70")
        .unwrap();
    let audit = || run(&lab, With, "container pod --format json --only network.tcp4").audited();
    audit().assert("network.tcp4", "unknown").assert_evidence("network.tcp4", "10.8.0.0/16");
    write_policy(&lab, "allow = '10.0.0.0/8'");
    audit().assert_passes();
}

#[test]
fn a_compose_service_that_is_not_running_is_no_pass() {
    let lab = docker_lab(Image::Busybox);
    let file = "services:\n  runner: {image: lab/busybox}\n  ledger: {image: lab/busybox, command: httpd -f -p 7100}\n\
        networks: {default: {internal: true, driver_opts: {com.docker.network.bridge.inhibit_ipv4: 'true'}}}";
    lab.write("/srv/compose.yaml", file).unwrap();
    write_policy(&lab, "");
    let audit = || {
        run(&lab, Without, "compose /srv/compose.yaml runner --format json --only network.peers")
            .audited()
    };
    audit().assert("network.peers", "unknown").assert_evidence("network.peers", "start ledger");
    lab.sh("docker compose -f /srv/compose.yaml up -d ledger 2>&1; sleep 1").unwrap();
    assert_eq!(audit().items(ItemKind::Service, Verdict::Fail), ["ledger:7100"]);
}

#[test]
fn a_witness_in_a_container_of_this_machines_is_said_to_be_here() {
    let lab = docker_lab(Image::Busybox);
    write_policy(&lab, "");
    let address = lab
        .sh("docker run -d --name near -v $(command -v sandaudit):/sandaudit:ro lab/busybox /sandaudit witness >/dev/null; \
            until docker exec near netstat -ltn | grep -q 7439; do sleep .05; done; \
            docker inspect -f '{{.NetworkSettings.IPAddress}}' near")
        .unwrap();
    let line = format!(
        "docker --format json --only network.http --witness {} -- lab/busybox",
        address.trim()
    );
    let audited = run(&lab, Without, &line).audited();
    assert!(!audited.report.target.remote_witness);
    assert!(audited.report.notes.iter().any(|note| note.contains("runs on this machine")));
}
