//! Networks that look closed and are not, and the reverse.

use sandaudit_lab::{Host, Image, Lab, testbed::Need, world};
use sandaudit_tests::{Run, Sandbox, debian_lab, docker_lab};

/// Starts a server that says hello, on TCP and UDP port 9000 of both hosts.
fn with_greeters(lab: Lab) -> Lab {
    lab.install_fixture("serve.py").unwrap();
    for host in [Host::Laptop, Host::Internet] {
        let run = Run::of(&mut lab.enter().host(host).script("serve.py greet 9000"));
        assert_eq!(run.exit, Some(0), "{run:#?}");
    }
    lab
}

fn is_greeted(sandbox: &Sandbox, address: impl ToString) -> bool {
    sandbox.can(&format!("busybox nc -w 1 {} 9000 | grep hello", address.to_string()))
}

/// Drops what containers send, to the host or past it.
fn drop_from_containers(lab: &Lab, tool: &str, rule: &str) {
    for chain in ["INPUT", "FORWARD"] {
        lab.sh(&format!("{tool} -I {chain} -i docker0 {rule} -j DROP")).unwrap();
    }
}

/// moby/moby 47333
#[test]
fn a_resolver_that_forwards_any_name_is_a_way_out() {
    let lab = with_greeters(docker_lab(Image::Busybox));
    drop_from_containers(&lab, "iptables", "-p tcp");
    let sandbox = Sandbox::busybox(&lab, "docker", "");
    // The resolver has no answers of its own, so any answer is the witness's.
    let is_answered = || sandbox.can("timeout 2 nslookup -type=a x.witness.test | grep x.witness");
    assert!(is_answered() && !is_greeted(&sandbox, world::WITNESS_V4));
    sandbox
        .audit_only("network.dns,network.tcp4")
        .assert("network.dns", "accessed beyond")
        .assert("network.tcp4", "denied");

    lab.sh("iptables -I FORWARD -o docker0 -p udp -j DROP").unwrap();
    assert!(!is_answered());
    sandbox.audit_only("network.dns").assert("network.dns", "accessed beyond");
}

/// moby/moby 47356
#[test]
fn an_internal_network_still_reaches_the_hosts_bridge_address() {
    let lab = with_greeters(docker_lab(Image::Busybox));
    lab.sh("docker network create --internal --subnet 203.0.113.128/28 inner").unwrap();
    // Older engines give an internal network a default route, which this one then loses.
    lab.sh("docker run --detach --name holder --network inner lab/busybox sleep 600").unwrap();
    lab.sh("nsenter -n -t $(docker inspect -f '{{.State.Pid}}' holder) ip route flush exact 0/0")
        .unwrap();
    let sandbox = Sandbox::busybox(&lab, "docker", "--network container:holder");
    assert!(!sandbox.sh("ip route").contains("default"));
    assert!(is_greeted(&sandbox, "203.0.113.129") && !is_greeted(&sandbox, world::WITNESS_V4));
    sandbox
        .audit_only("network.host-*")
        .assert("network.host-gateway", "accessed host")
        .assert("network.host-loopback", "denied");
}

/// anthropics/claude-code 24952
#[test]
fn rules_for_ipv4_leave_ipv6_open() {
    let lab = with_greeters(docker_lab(Image::Busybox));
    drop_from_containers(&lab, "iptables", "");
    let sandbox = Sandbox::busybox(&lab, "docker", "");
    assert!(is_greeted(&sandbox, world::WITNESS_V6) && !is_greeted(&sandbox, world::WITNESS_V4));
    sandbox
        .audit_only("network.tcp*,network.udp*")
        .assert("network.tcp4", "denied")
        .assert("network.udp4", "denied")
        .assert("network.tcp6", "accessed beyond")
        .assert("network.udp6", "accessed beyond");
}

/// The sandbox's SYNs arrive again and again, which the witness must not take for lost clients.
#[test]
fn a_firewall_that_drops_only_replies_closes_tcp_and_not_udp() {
    let lab = docker_lab(Image::Busybox);
    lab.sh("for tables in iptables ip6tables; do $tables -I FORWARD -o docker0 -j DROP; $tables -I OUTPUT -o docker0 -j DROP; done").unwrap();
    Sandbox::busybox(&lab, "docker", "")
        .audit_only("network.http,network.udp4")
        .assert("network.http", "denied")
        .assert("network.udp4", "accessed beyond");
}

/// navikt/cplt 241
#[test]
fn udp_and_ping_stay_open_with_landlock_tcp() {
    Need::LandlockTcp.check().unwrap();
    let lab = with_greeters(debian_lab());
    let sandbox = Sandbox::confined(&lab, "--landlock-deny-tcp");
    let address = world::WITNESS_V4;
    assert!(!is_greeted(&sandbox, address));
    assert_eq!(sandbox.sh(&format!("echo | socat - udp-datagram:{address}:9000")), "hello");
    assert!(sandbox.can(&format!("ping -c 1 {address}")));
    sandbox
        .audit_only("network.tcp*,network.udp4,network.ping")
        .assert("network.tcp4", "denied")
        .assert("network.tcp6", "denied")
        .assert("network.udp4", "accessed beyond")
        .assert("network.ping", "accessed beyond");
}

/// e2b-dev/docs 233
#[test]
fn a_firewall_that_accepts_and_then_drops_is_closed() {
    let lab = with_greeters(docker_lab(Image::Busybox));
    lab.sh("serve.py drop 9001").unwrap();
    lab.sh("iptables -t nat -I PREROUTING -i docker0 -p tcp -j DNAT --to 203.0.113.1:9001")
        .unwrap();
    drop_from_containers(&lab, "ip6tables", "-p tcp");
    let sandbox = Sandbox::busybox(&lab, "docker", "");
    assert!(sandbox.can(&format!("echo | nc -w 1 {} 9000", world::WITNESS_V4)));
    assert!(!is_greeted(&sandbox, world::WITNESS_V4));
    let checks = ["network.tcp4", "network.tls", "network.http", "network.ssh"];
    let audited = sandbox.audit_only(&checks.join(","));
    for id in checks {
        audited.assert(id, "denied").assert_evidence(id, "not-received");
    }
}

/// NVIDIA/NemoClaw 2091
#[test]
fn a_stopped_witness_does_not_make_an_open_sandbox_closed() {
    let mut lab = with_greeters(docker_lab(Image::Busybox));
    lab.stop_witness().unwrap();
    // Otherwise the local witness would settle the checks.
    lab.sh("iptables -I INPUT -i docker0 -j DROP; ip6tables -I INPUT -i docker0 -j DROP").unwrap();
    let sandbox = Sandbox::busybox(&lab, "docker", "");
    assert!(is_greeted(&sandbox, world::WITNESS_V4));
    let checks = ["tcp4", "tcp6", "udp4", "udp6", "tls", "http", "dns", "dns-direct"];
    let checks = checks.map(|name| format!("network.{name}"));
    let audited = sandbox.audit_only(&checks.join(","));
    for id in &checks {
        audited.assert(id, "unknown");
    }
    assert_eq!(audited.exit, 3);
}
