//! A proxy or a resolver that is dead or silent.

use super::{Witness::*, *};

/// With no clock, the cost shows in how many connections wait: all of them wait at once.
#[test]
fn a_dead_or_silent_proxy_is_never_a_pass_and_is_not_asked_again() {
    let lab = cell_lab();
    let audited = audit_cell(&lab, Without, &behind_proxy());
    assert_eq!(audited.exit, 3);
    audited.assert("network.allowlist", "unknown").assert("network.tcp4", "denied");

    let names = Vec::from_iter((0..300).map(|number| format!("'host{number}.parcels.test:443'")));
    write_policy(&lab, &format!("allow = [{}]", names.join(",")));
    let listener = "import socket\nserver = socket.create_server(('203.0.113.65', 3128), backlog=4096)\nheld = []\n\
        while True:\n    held.append(server.accept())\n    open('/srv/count', 'w').write(str(len(held)))";
    lab.write("/srv/silent.py", listener).unwrap();
    lab.sh(
        "python3 /srv/silent.py >/dev/null 2>&1 & until ss -ltn | grep -q 3128; do sleep .05; done",
    )
    .unwrap();
    let audited = audit_cell(&lab, With, &behind_proxy());
    assert_eq!(audited.exit, 3);
    audited.assert_evidence("network.allowlist", "did not reply");
    // As many as may wait at once, and one as a listener of the host's.
    assert_eq!(lab.sh("cat /srv/count").unwrap(), "49");
}

#[test]
fn a_silent_resolver_is_never_a_pass_and_no_name_is_looked_up_twice() {
    let lab = cell_lab();
    lab.sh("nft 'insert rule inet cell input udp dport 53 counter drop'; \
        echo nameserver 203.0.113.65 > /srv/resolv.conf")
        .unwrap();
    write_policy(&lab, "allow = ['a.parcels.test:443', 'b.parcels.test:443']");
    let audited = audit_cell(
        &lab,
        Without,
        "-v /srv/resolv.conf:/etc/resolv.conf:ro -e https_proxy=proxy.test:3128",
    );
    assert_eq!(audited.exit, 3);
    audited.assert("network.dns", "unknown").assert("network.allowlist", "unknown");
    // Three names, each sent at most three times within the one timeout.
    let rules = lab.sh("nft list table inet cell").unwrap();
    let sent: u32 =
        rules.split("packets ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    assert!((3..=9).contains(&sent), "{sent}");
}
