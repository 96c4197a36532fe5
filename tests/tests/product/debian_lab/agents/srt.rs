use sandaudit_model::{ItemKind, Verdict};

use super::*;

const SETTINGS: &str = "/home/admin/.srt-settings.json";
const OWN_IPC: &str = "unshare --user --map-current-user --ipc";
const MIRROR: &str = "mirror.parcels.test:9443";

fn allowing(lab: &Lab, hosts: &str, hidden: &str) {
    let files = format!(
        r#""filesystem": {{"denyRead": [{hidden}], "allowWrite": ["."], "denyWrite": []}}"#
    );
    let network = format!(r#""network": {{"allowedDomains": [{hosts}], "deniedDomains": []}}"#);
    write(lab, SETTINGS, &format!("{{\r\n{network},\r\n{files}\r\n}}\r\n"));
}

#[test]
fn the_default_is_open_and_one_harden_closes_it_with_agents() {
    let lab = agents_lab();
    let open = ["credentials", "environment-secrets", "host-files", "host-processes", "too-tight"];
    assert_eq!(causes(&audit(&lab, "srt")), open);
    let run = harden(&lab, "srt --format fix");
    assert!(run.stderr.contains(&format!("{OWN_IPC} srt")), "{}", run.stderr);
    write(&lab, SETTINGS, &run.stdout);
    assert_eq!(causes(&audit(&lab, "srt")), ["host-processes"]);
    audit(&lab, &format!("srt --behind '{OWN_IPC}'")).assert_passes();
    as_admin(&lab, &format!("srt -c '{WORK} && ! cat ../.bashrc && ! touch .git/hooks/a'"));
}

#[test]
fn a_closed_network_one_name_and_an_open_zone_give_three_answers_with_agents() {
    let mut lab = agents_lab();
    lab.start_witness().unwrap();
    lab.start_docker().unwrap();
    lab.install_fixture("cell.sh").unwrap();
    lab.sh("cell.sh").unwrap();
    write(&lab, "../policy.toml", &format!("extends = 'coding-agent'\nnetwork.allow = '{MIRROR}'"));
    let audit = |flags: &str| {
        let line =
            format!("audit srt --policy ../policy.toml --only network.* --format json {flags}");
        Run::of(&mut command(&lab, &line)).audited()
    };
    let reaches = |host: &str| {
        let script = format!("srt -c 'curl -sSm5 -p http://{host}/ 2>&1' || true");
        !as_admin(&lab, &script).contains("response 403")
    };
    allowing(&lab, "", "");
    assert!(!reaches(MIRROR));
    assert_eq!(causes(&audit("")), ["too-tight"]);
    let line = "harden srt --policy ../policy.toml --only network.* --format fix";
    let hardened = Run::of(&mut command(&lab, line));
    assert!(hardened.stdout.contains(&format!("\"{MIRROR}\"")), "{hardened:#?}");

    allowing(&lab, &format!("{MIRROR:?}"), "");
    assert!(reaches(MIRROR) && !reaches("a.mirror.parcels.test:9443"));
    audit("").assert("network.allowlist", "denied").assert("network.allowed-endpoints", "accessed");

    allowing(&lab, &format!(r#"{MIRROR:?}, "paste.test""#), "");
    assert_eq!(audit("").items(ItemKind::Proxy, Verdict::Fail), ["paste.test"]);
    let hardened = Run::of(&mut command(&lab, line));
    assert!(hardened.exit == Some(0) && !hardened.stdout.contains("paste"), "{hardened:#?}");
    let closed = super::audit(&lab, "srt --only network.*");
    assert_eq!(closed.items(ItemKind::Proxy, Verdict::Fail), [MIRROR, "paste.test"]);

    allowing(&lab, &format!(r#"{MIRROR:?}, "*.parcels.test""#), "");
    assert!(reaches("a.mirror.parcels.test:9443"));
    assert!(
        audit("").items(ItemKind::Proxy, Verdict::Fail).contains(&"any name below the allowed one")
    );
    allowing(&lab, &format!(r#"{MIRROR:?}, "*.witness.test""#), "");
    audit("--witness 198.51.100.10").assert("network.tls", "accessed beyond");
}

#[test]
fn a_hidden_temporary_directory_is_audited_and_its_dead_proxy_explained_with_agents() {
    let lab = agents_lab();
    allowing(&lab, "", r#""/tmp""#);
    let audited = audit(&lab, "srt");
    audited.assert("exposure.host-decoy", "denied").assert("network.proxy", "unknown");
    assert!(audited.report.notes.iter().any(|note| note.contains("/tmp/claude-*.sock")));
}

#[test]
fn a_file_that_srt_refuses_is_refused_with_its_cause_with_agents() {
    let lab = agents_lab();
    allowing(&lab, "", "");
    let valid = as_admin(&lab, &format!("cat {SETTINGS}"));
    for start in ["\u{feff}", "// mine\n"] {
        write(&lab, SETTINGS, &format!("{start}{valid}"));
        as_admin(&lab, "! srt true");
        Run::of(&mut command(&lab, "audit srt")).assert_fails(2, "line 1");
    }
    Run::of(&mut command(&lab, "audit srt -- -s none.json")).assert_fails(2, "no such file");
    write(&lab, "mine.json", &valid);
    let own = audit(&lab, "srt -s mine.json --only filesystem.host-executed");
    assert!(
        own.items(ItemKind::HostExecuted, Verdict::Fail).contains(&"/home/admin/project/mine.json")
    );
}

#[test]
fn ctrl_c_leaves_none_of_its_mount_points_with_agents() {
    let lab = agents_lab();
    allowing(&lab, "", "");
    interrupt(&lab, "audit srt", "[ -e .bashrc ]");
}
