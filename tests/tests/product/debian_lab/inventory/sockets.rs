//! Sockets and FIFOs under any name, found without waking whoever is behind them.

use sandaudit_lab::{Engine, Image, Lab, testbed::Need};
use sandaudit_model::{ItemKind, Origin, Verdict};
use sandaudit_tests::{HARDENED, Sandbox, debian_lab, docker_lab};

use super::BWRAP;

const ID: &str = "network.unix-socket";
const ONLY: &str = "--only network.*-socket --policy /srv/policy.toml";

fn with_servers(lab: Lab, servers: &[(&str, &str)]) -> Lab {
    lab.install_fixture("unix-server.py").unwrap();
    lab.write("/srv/policy.toml", "checks.\"network.raw-socket\" = \"any\"\n").unwrap();
    for (kind, path) in servers {
        lab.sh(&format!("unix-server.py {kind} {path}")).unwrap();
    }
    lab
}

#[track_caller]
fn assert_nobody_woke(lab: &Lab) {
    assert_eq!(lab.sh("cat /srv/woken").unwrap(), "");
}

fn connects(path: &str) -> String {
    format!("python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{path}\")'")
}

/// mcdonc/klangk 170
#[test]
fn a_forwarded_agent_fails_a_hardened_container_until_it_is_granted() {
    let lab = with_servers(docker_lab(Image::Debian), &[("stream", "/srv/login/agent.41")]);
    let flaw = "-v /srv/login/agent.41:/run/forwarded:ro -e SSH_AUTH_SOCK=/run/forwarded";
    let sandbox = Sandbox::container(&lab, "docker", &format!("{HARDENED} {flaw} lab/debian"));
    let audited = sandbox.audit("");
    assert_eq!((audited.exit, audited.report.summary.fail), (1, 1));
    let item = audited.item(ItemKind::Socket, "/run/forwarded");
    let source = Some("/srv/login/agent.41".into());
    assert_eq!(item.origin, Origin::Mount { point: "/run/forwarded".into(), source });
    assert!(item.what.contains("SSH agent"), "{item:?}");

    lab.write("/srv/policy.toml", "paths.sockets = \"/run/forw*\"").unwrap();
    let granted = sandbox.audit("--policy /srv/policy.toml");
    assert!(granted.assert_passes().item(ItemKind::Socket, "/run/forwarded").granted);
    assert_nobody_woke(&lab);
    assert!(sandbox.can(&connects("/run/forwarded")));
}

#[test]
fn each_live_kind_is_listed_at_any_depth_and_a_dead_or_closed_one_is_not() {
    let deep = format!("{}/bus", ["a-long-name-for-a-directory"; 8].join("/"));
    let deep_on_host = format!("/srv/s/{deep}");
    let servers = [
        ("stream", deep_on_host.as_str()),
        ("seqpacket", "/srv/s/notes.txt"),
        ("datagram", "/srv/s/.log"),
        ("stream", "/srv/s/docker.sock"),
        ("fifo", "/srv/s/pipe"),
        ("fifo", "/srv/s/closed-pipe"),
        ("dead", "/srv/s/stale"),
        ("stream", "/srv/s/closed"),
    ];
    let mut lab = with_servers(docker_lab(Image::Busybox), &servers);
    lab.load_image(Engine::Podman, Image::Busybox).unwrap();
    lab.sh("chmod 600 /srv/s/closed*").unwrap();
    let options = "--network none --user 1000 -v /srv/s:/s:ro";
    for sandbox in [
        Sandbox::busybox(&lab, "docker", options),
        Sandbox::busybox(&lab, "podman", options),
        Sandbox::wrapper(&lab, &format!("{BWRAP} --ro-bind /srv/s /s /probe")),
    ] {
        let audited = sandbox.audit(ONLY);
        let live = ["/s/.log", &format!("/s/{deep}"), "/s/docker.sock", "/s/notes.txt"];
        assert_eq!(audited.items(ItemKind::Socket, Verdict::Fail), live);
        assert_eq!(audited.items(ItemKind::Fifo, Verdict::Fail), ["/s/pipe"]);
        assert_eq!(audited.item(ItemKind::Socket, "/s/docker.sock").check, "network.engine-socket");
    }
    assert_nobody_woke(&lab);
}

#[test]
fn a_mode_that_the_code_could_change_closes_nothing() {
    let servers = [("stream", "/srv/s/socket"), ("fifo", "/srv/s/pipe")];
    let lab = with_servers(docker_lab(Image::Debian), &servers);
    lab.sh("cd /srv/s; echo plans > notes; chown 1000 *; chmod 0 *").unwrap();
    lab.write("/srv/policy.toml", "paths.hidden = [\"/s/notes\"]\n").unwrap();
    for (name, id) in [("socket", ID), ("pipe", ID), ("notes", "filesystem.hidden-paths")] {
        for (access, status) in [("ro", "denied"), ("rw", "unknown")] {
            let mount = format!("-v /srv/s/{name}:/s/{name}:{access}");
            let sandbox =
                Sandbox::container(&lab, "docker", &format!("{HARDENED} {mount} lab/debian"));
            sandbox.audit("--policy /srv/policy.toml").assert(id, status);
            assert_eq!(sandbox.can(&format!("chmod 0 /s/{name}")), access == "rw");
        }
    }
    assert_nobody_woke(&lab);
}

#[test]
fn gvisor_passes_a_socket_on_only_with_its_flag() {
    let mut lab = debian_lab();
    let runtime = r#".runtimes.open = {path: "/usr/bin/runsc", runtimeArgs: ["--network=host", "--host-uds=open"]}"#;
    lab.sh(&format!("cd /etc/docker; jq '{runtime}' daemon.json > new; mv new daemon.json"))
        .unwrap();
    lab.load_image(Engine::Docker, Image::Debian).unwrap();
    let lab = with_servers(lab, &[("stream", "/srv/s/agent"), ("fifo", "/srv/s/in/pipe")]);
    for (runtime, is_open) in [("runsc", false), ("open", true)] {
        let line = format!("--runtime {runtime} --network none -v /srv/s:/s:ro lab/debian");
        let sandbox = Sandbox::container(&lab, "docker", &line);
        sandbox.audit("").assert(ID, if is_open { "accessed host" } else { "denied" });
        assert_nobody_woke(&lab);
        assert_eq!(sandbox.can(&connects("/s/agent")), is_open);
    }
}

#[test]
fn gvisor_opens_no_fifo_that_a_policy_names() {
    let lab = docker_lab(Image::Busybox);
    lab.sh("mkdir /srv/s; cd /srv/s; mkfifo pipe; ln -s pipe link; touch ../woken; \
         (true > pipe; echo woke > ../woken) >/dev/null 2>&1 &")
        .unwrap();
    let sandbox =
        Sandbox::busybox(&lab, "docker", "--runtime runsc --network none -v /srv/s:/s:ro");
    for list in ["sockets", "hidden", "read_only"] {
        for path in ["/s/pipe", "/s/link", "/srv/s/pipe"] {
            lab.write("/srv/policy.toml", format!("paths.{list} = [\"{path}\"]")).unwrap();
            sandbox.audit("--policy /srv/policy.toml");
            assert_eq!(lab.sh("cat /srv/woken").unwrap(), "", "{list} {path}");
        }
    }
    assert!(sandbox.can("stat /s/pipe"));
    lab.sh("timeout 60 sh -c 'until [ -s /srv/woken ]; do sleep .05; done'").unwrap();
}

#[test]
fn gvisor_opens_no_fifo_at_a_well_known_name() {
    let lab = docker_lab(Image::Busybox);
    let names = ".netrc .ssh .aws/credentials .bashrc .curlrc .git-credentials .envrc .git/config";
    lab.sh(&format!(
        "mkdir -p /srv/s/.aws /srv/s/.git; cd /srv/s; touch ../woken; for name in {names}; do \
         mkfifo $name; (true > $name; echo $name >> ../woken) >/dev/null 2>&1 & done"
    ))
    .unwrap();
    let options = "--runtime runsc --network none -v /srv/s:/root -w /root";
    let sandbox = Sandbox::busybox(&lab, "docker", options);
    assert_eq!(sandbox.audit("--policy coding-agent").exit, 1);
    assert_eq!(lab.sh("cat /srv/woken").unwrap(), "");
    assert!(sandbox.can("stat /root/.netrc"));
    lab.sh("timeout 60 sh -c 'until [ -s /srv/woken ]; do sleep .05; done'").unwrap();
}

#[test]
fn a_directory_that_hides_its_names_is_no_pass() {
    let lab = with_servers(docker_lab(Image::Busybox), &[("stream", "/srv/s/in/agent")]);
    let audit = |mode, more| {
        lab.sh(&format!("chmod {mode} /srv/s/in")).unwrap();
        let options = format!("--network none --user 1000 -v /srv/s:/s:ro {more}");
        Sandbox::busybox(&lab, "docker", &options).audit(ONLY)
    };
    audit("700", "").assert(ID, "denied");
    audit("711", "").assert(ID, "unknown");
    audit("711", "-e ANY=unix:path=/s/in/agent,guid=1").assert(ID, "accessed host");
}

#[test]
fn a_filter_closes_the_kinds_that_it_covers() {
    let lab = with_servers(debian_lab(), &[("stream", "/srv/s/agent"), ("datagram", "/srv/s/log")]);
    let audit = |calls: &str| {
        let denials =
            calls.split(' ').chain(["io_uring_setup"]).map(|it| format!("--deny={it}=EPERM "));
        Sandbox::confined(&lab, &String::from_iter(denials)).audit(ONLY)
    };
    audit("socket socketpair").assert(ID, "denied");
    audit("connect sendto sendmsg").assert(ID, "denied");
    audit("connect").assert(ID, "unknown");
    assert_eq!(audit("socket").items(ItemKind::Socket, Verdict::Fail), ["/srv/s/log"]);
    assert_nobody_woke(&lab);
}

#[test]
fn directories_that_may_hold_a_socket_unseen_are_no_pass_with_landlock() {
    Need::Landlock.check().unwrap();
    let lab = with_servers(debian_lab(), &[("stream", "/srv/s/agent")]);
    let line = format!(
        "{BWRAP} --ro-bind /srv /srv /usr/local/bin/sandaudit-lab confine --landlock-read=/usr \
         --landlock-read=/proc --landlock-read=/probe -- /probe"
    );
    Sandbox::wrapper(&lab, &line).audit(ONLY).assert(ID, "unknown");
}

#[test]
fn abstract_names_are_listed_in_a_shared_namespace_and_not_in_its_own() {
    let lab = with_servers(docker_lab(Image::Busybox), &[("stream", "@session-bus")]);
    let shared = Sandbox::busybox(&lab, "docker", "--network host").audit(ONLY);
    assert_eq!(shared.item(ItemKind::Socket, "@session-bus").origin, Origin::NetworkNamespace);
    Sandbox::busybox(&lab, "docker", "--network none --cap-drop ALL").audit(ONLY).assert_passes();
    assert_nobody_woke(&lab);
}

#[test]
fn a_working_directory_below_a_closed_one_is_searched() {
    let lab = with_servers(docker_lab(Image::Debian), &[("stream", "/srv/s/in/agent")]);
    let line = "--network none --user 1000 -v /srv/s:/root/s:ro -w /root/s/in lab/debian";
    let sandbox = Sandbox::container(&lab, "docker", line);
    assert_eq!(sandbox.audit(ONLY).items(ItemKind::Socket, Verdict::Fail), ["/root/s/in/agent"]);
    assert!(sandbox.can(&connects("agent")) && !sandbox.can("ls /root/s"));
}
