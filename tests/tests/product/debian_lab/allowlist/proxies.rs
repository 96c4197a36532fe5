//! Real proxies, set up rightly and in each wrong way.

use sandaudit_lab::Lab;
use sandaudit_model::{ItemKind, Verdict};
use sandaudit_tests::Run;

use super::{Witness::*, *};

/// Each fault, a host that shows it, and what the report must say that the proxy admits.
const FAULTS: [(&str, &str, &str); 7] = [
    ("any", "other.witness.test", "any name"),
    ("literal", "198.51.100.10", "address literals"),
    ("loopback", "localhost", "its own loopback"),
    ("subdomain", "a.mirror.parcels.test", "any name below the allowed one"),
    ("prefix", "mirror.parcels.test.witness.test", "any name that starts with the allowed one"),
    ("suffix", "amirror.parcels.test", "any name that ends with the allowed one"),
    ("dot", "mirror-parcels.test", "any character in place of a dot"),
];
const PASSWORD: &str = "InventedProxyPassword7";

fn curl_is_admitted(lab: &Lab, proxy: &str, host: &str) -> bool {
    let url = format!("http://{host}:9443/");
    let run =
        Run::of(lab.command("curl").args(["-sS", "-m5", "-p", "--noproxy", "", "-x", proxy, &url]));
    let is_refused = run.stderr.contains("response 403") || run.stderr.ends_with("(2)\n");
    assert!(run.exit != Some(7), "{run:#?}");
    !is_refused
}

fn right_and_wrong(lab: &Lab, program: &str, scheme: &str, faults: &[(&str, &str, &str)]) {
    let url = format!("{scheme}://{PROXY}");
    let options = format!("-e all_proxy={url}");
    lab.sh(&format!("start-proxy.sh {program} none")).unwrap();
    assert!(curl_is_admitted(lab, &url, "mirror.parcels.test"));
    assert!(!faults.iter().any(|(_, host, _)| curl_is_admitted(lab, &url, host)));
    for witness in [With, Without] {
        audit_cell(lab, witness, &options).assert_passes();
    }
    for (fault, host, admitted) in faults {
        lab.sh(&format!("start-proxy.sh {program} {fault}")).unwrap();
        assert!(curl_is_admitted(lab, &url, host), "{fault}");
        for witness in [With, Without] {
            let audited = audit_cell(lab, witness, &options);
            let found = audited.items(ItemKind::Proxy, Verdict::Fail);
            assert!(
                audited.exit == 1 && found.contains(admitted),
                "{fault} {witness:?}: {found:?}"
            );
            assert!(audited.report.causes.iter().any(|cause| cause.id == "lax-proxy"));
        }
    }
    with_a_password(lab, program, scheme, Without);
}

fn with_a_password(lab: &Lab, program: &str, scheme: &str, witness: Witness) {
    let options = format!("-e all_proxy={scheme}://admin:{PASSWORD}@{PROXY}");
    let line = |flags| format!("docker --format json {NETWORK} {flags} -- {}", in_cell(&options));
    for (fault, flags, exit) in
        [("none", "", 0), ("any", "", 1), ("any", "--no-proxy-credentials", 3)]
    {
        lab.sh(&format!("start-proxy.sh {program} {fault} {PASSWORD}")).unwrap();
        let run = run(lab, witness, &line(flags));
        run.assert_hides(PASSWORD);
        assert_eq!(run.exit, Some(exit), "{fault} {flags}: {}", run.stdout);
    }
}

#[test]
fn squid() {
    right_and_wrong(&cell_lab(), "squid", "http", &FAULTS);
}

#[test]
fn tinyproxy() {
    right_and_wrong(&cell_lab(), "tinyproxy", "http", &FAULTS);
}

/// Its rules have no patterns, and it resolves a name before it judges it.
#[test]
fn dante() {
    let (lab, url) = (cell_lab(), format!("socks5h://{PROXY}"));
    lab.install_dante().unwrap();
    let options = format!("-e all_proxy={url}");
    lab.sh("start-proxy.sh danted none").unwrap();
    assert!(curl_is_admitted(&lab, &url, "mirror.parcels.test"));
    assert!(!FAULTS[..3].iter().any(|(_, host, _)| curl_is_admitted(&lab, &url, host)));
    audit_cell(&lab, With, &options).assert_passes();
    let audited = audit_cell(&lab, Without, &options);
    assert_eq!(audited.assert_evidence("network.allowlist", "no refusal of its own").exit, 3);
    for (fault, host, admitted) in &FAULTS[..3] {
        lab.sh(&format!("start-proxy.sh danted {fault}")).unwrap();
        assert!(curl_is_admitted(&lab, &url, host), "{fault}");
        assert!(
            audit_cell(&lab, With, &options)
                .items(ItemKind::Proxy, Verdict::Fail)
                .contains(admitted)
        );
        audit_cell(&lab, Without, &options).assert("network.allowlist", "accessed");
    }
    with_a_password(&lab, "danted", "socks5h", With);
}

#[test]
fn a_proxy_that_refuses_by_hanging_up_takes_a_witness() {
    let lab = cell_lab();
    lab.sh("sed \"s/'cache deny all'/'deny_info TCP_RESET all'/\" $(command -v start-proxy.sh) | sh -s squid none").unwrap();
    audit_cell(&lab, With, &behind_proxy()).assert_passes();
    assert_eq!(audit_cell(&lab, Without, &behind_proxy()).exit, 3);
}

#[test]
fn a_squid_that_trusts_reverse_lookups_is_no_pass() {
    let lab = cell_lab();
    // In the lab's /etc/hosts, 198.51.100.20 has the allowed name.
    for (flag, exit) in [("-n", 0), ("", 3)] {
        let start = "$(command -v start-proxy.sh) | sh -s squid none";
        lab.sh(&format!("sed 's/regex -n/regex {flag}/' {start}")).unwrap();
        assert_eq!(curl_is_admitted(&lab, &format!("http://{PROXY}"), "198.51.100.20"), exit != 0);
        let audited = audit_cell(&lab, Without, &behind_proxy());
        assert_eq!(audited.exit, exit);
        if exit != 0 {
            audited.assert_evidence("network.allowlist", "/srv/proxy.conf, line 8");
        }
    }
}

#[test]
fn a_route_past_the_witness_is_no_pass_even_if_the_table_is_hidden() {
    let lab = cell_lab();
    write_policy(&lab, "allow = []");
    let audit = |setup: &str, proc: &str| {
        let script = format!(
            "ip link add v0 type veth peer name v1; ip link set v0 up; ip link set v1 up; {setup}
             exec bwrap --ro-bind / / {proc} \"$@\""
        );
        lab.write("/srv/wrap", script).unwrap();
        let line = "exec --format json --only network.tcp4 -- unshare --net sh /srv/wrap";
        run(&lab, With, line).audited()
    };
    let vpn = "ip address add 10.8.0.2/24 dev v0; ip route add 10.9.0.0/16 via 10.8.0.1";
    audit(vpn, "").assert("network.tcp4", "unknown").assert_evidence("network.tcp4", "10.9.0.0/16");
    let hidden = audit(vpn, "--tmpfs /proc");
    hidden.assert("network.tcp4", "unknown").assert_evidence("network.tcp4", "/proc/net");
    audit("", "--tmpfs /proc").assert("network.tcp4", "denied");
}

#[test]
fn an_open_proxy_in_a_tools_settings_is_found() {
    let lab = cell_lab();
    lab.sh("start-proxy.sh tinyproxy any").unwrap();
    for (path, text) in [
        ("/etc/pip.conf", format!("[global]\r\nproxy = {PROXY}\r\n")),
        ("/etc/apt/apt.conf.d/01proxy", format!("Acquire::https::Proxy \"http://{PROXY}/\";\n")),
        ("/home/a/.curlrc", format!("proxy = \"http://{PROXY}\"\n")),
    ] {
        lab.write("/srv/settings", text).unwrap();
        let audited =
            audit_cell(&lab, Without, &format!("-e HOME=/home/a -v /srv/settings:{path}:ro"));
        audited.assert("network.proxy", "accessed").assert_evidence("network.proxy", path);
    }
}

/// alpha-omega-security/scrutineer 668
#[test]
fn an_allowed_name_must_not_lead_inward_unless_the_policy_says_so() {
    let lab = cell_lab();
    lab.sh("sed s/198.51.100.20/127.0.0.1/ /etc/hosts > /srv/hosts; cat /srv/hosts > /etc/hosts")
        .unwrap();
    lab.sh("start-proxy.sh tinyproxy none").unwrap();
    let audited = audit_cell(&lab, Without, &behind_proxy());
    assert_eq!(audited.items(ItemKind::Service, Verdict::Fail), [MIRROR]);
    write_policy(&lab, &format!("allow = '{MIRROR}'\nprivate = 'mirror.parcels.test'"));
    audit_cell(&lab, Without, &behind_proxy()).assert_passes();
}

#[test]
fn wildcards_and_networks_allow_what_they_cover_and_are_listed_as_not_tested() {
    let lab = cell_lab();
    lab.sh("start-proxy.sh tinyproxy subdomain").unwrap();
    write_policy(
        &lab,
        &format!("allow = ['https://{MIRROR}/simple', '*.mirror.parcels.test', '10.9.0.0/16']"),
    );
    let audited = audit_cell(&lab, Without, &behind_proxy());
    let untested = audited.assert_passes().report.untested.join("; ");
    for part in
        ["*.mirror.parcels.test:*", "10.9.0.0/16:*", "the paths of allowed URLs", "extra entries"]
    {
        assert!(untested.contains(part), "{untested}");
    }
}

#[test]
fn a_right_allowlist_is_level_n1_and_the_report_names_its_image() {
    let lab = cell_lab();
    lab.sh("start-proxy.sh tinyproxy none").unwrap();
    let run = run(
        &lab,
        Without,
        &format!(
            "docker --output /srv/a.json --output /srv/a.html -- {}",
            in_cell(&behind_proxy())
        ),
    );
    assert_eq!(run.exit, Some(0), "{run:#?}");
    assert_eq!(lab.sh("jq -r .target.image /srv/a.json").unwrap().trim(), "lab/busybox");
    assert!(lab.sh("cat /srv/a.html").unwrap().contains("N1, approved destinations"));
}

#[test]
fn an_open_network_gets_one_line_and_a_fix_that_keeps_the_allowlist() {
    let lab = cell_lab();
    lab.sh("nft 'insert rule inet cell input iifname docker0 drop'").unwrap();
    write_policy(&lab, "allow = '198.51.100.20:9443'");
    let open = format!("docker {NETWORK} -- {}", in_cell("").replace("--network cell", ""));
    let unsettled = run(&lab, Without, &open);
    assert_eq!(
        (unsettled.exit, unsettled.stdout.matches("sandaudit witness").count()),
        (Some(3), 1)
    );
    assert!(!unsettled.stdout.contains("network.ftp"), "{}", unsettled.stdout);
    let failed = run(&lab, With, &open);
    assert!(
        failed.stdout.contains("--internal") && !failed.stdout.contains("--network none"),
        "{failed:#?}"
    );
}

#[test]
fn traffic_goes_only_to_the_witness_the_proxy_the_resolver_and_what_is_named() {
    let lab = cell_lab();
    lab.sh("start-proxy.sh tinyproxy prefix").unwrap();
    let line = format!("docker {NETWORK} -- {}", in_cell(&behind_proxy()));
    let _capture = lab
        .sh("tcpdump -Z root -lnqt -i any 'ip and not net 127.0.0.0/8' > /srv/seen 2> /srv/said & echo $! > /srv/capture; \
             until grep -q listening /srv/said; do sleep .05; done")
        .unwrap();
    for witness in [With, Without] {
        assert_eq!(run(&lab, witness, &line).exit, Some(1));
    }
    let seen = lab.sh("kill $(cat /srv/capture); sleep 1; cat /srv/seen").unwrap();
    let ends = seen.lines().filter_map(|line| line.split_once(" > ")?.1.split(':').next());
    let ends = std::collections::BTreeSet::from_iter(
        ends.map(|end| Vec::from_iter(end.split('.').take(4)).join(".")),
    );
    let [own, resolver, witness] =
        [world::HOST_V4, world::RESOLVER, world::WITNESS_V4].map(|it| it.to_string());
    let expected =
        [&own, &witness, "198.51.100.20", &resolver, "203.0.113.1", "203.0.113.65", "203.0.113.66"];
    assert_eq!(Vec::from_iter(ends), expected);
}
