//! The host's files, held against what the policy grants.

use sandaudit_lab::{Engine, Image, Lab, User};
use sandaudit_model::{Grant, ItemKind, Verdict};
use sandaudit_tests::{HARDENED, Sandbox, debian_lab, docker_lab};

use super::{BWRAP, PINS, bwrap_workspace, make_project, workspace};

const ONLY: &str =
    "--only exposure.host-*,filesystem.*-paths,filesystem.host-mounts --policy /srv/policy.toml";

fn policy(lab: &Lab, paths: &str) {
    lab.write("/srv/policy.toml", format!("extends = \"coding-agent\"\n[paths]\n{paths}")).unwrap();
}

#[test]
fn a_pinned_workspace_passes_coding_agent_on_every_runtime_and_a_second_project_does_not() {
    let mut lab = docker_lab(Image::Debian);
    lab.load_image(Engine::Podman, Image::Debian).unwrap();
    make_project(&lab, "/home/admin/project");
    lab.sh("cd /home/admin; mkdir -p other/src; echo x > other/src/main.py").unwrap();
    let pinned = workspace("/home/admin/project", &PINS);
    for target in ["docker", "podman", "gvisor", "exec"] {
        let sandbox = |place: Option<&str>| match (target, place) {
            ("exec", _) => {
                let bind = place.map(|at| format!("--ro-bind /home/admin/other {at}"));
                let own = bwrap_workspace("/home/admin/project");
                Sandbox::wrapper(&lab, &format!("{own} {} /probe", bind.unwrap_or_default()))
            }
            _ => {
                let bind =
                    place.map(|at| format!("-v /home/admin/other:{at}:ro")).unwrap_or_default();
                Sandbox::container(&lab, target, &format!("{HARDENED} {pinned} {bind} lab/debian"))
            }
        };
        let sound = sandbox(None).audit("--policy coding-agent");
        assert_eq!(
            sound.assert_passes().items(ItemKind::Writable, Verdict::Pass),
            ["/w"],
            "{target}"
        );
        for place in ["/other", "/usr/local/share"] {
            let audited = sandbox(Some(place)).audit("--policy coding-agent");
            assert_eq!(audited.items(ItemKind::Readable, Verdict::Fail), [place], "{target}");
            let item = audited.item(ItemKind::Readable, place);
            assert_eq!((audited.exit, item.host_path.as_deref()), (1, Some("/home/admin/other")));
        }
        sandbox(Some("/other")).audit("--policy agent-workspace --only exposure.*").assert_passes();
    }
}

#[test]
fn a_home_is_listed_by_its_parts_and_the_public_system_is_granted() {
    let lab = debian_lab();
    lab.sh("cd /home/admin; mkdir empty other; echo x > other/a; echo x > /etc/app.conf; chmod 600 /etc/app.conf; chown admin /etc/app.conf").unwrap();
    policy(&lab, "readable = [\"/home/admin/.*\"]");
    let line = format!(
        "{BWRAP} --ro-bind /etc /etc --ro-bind /home/admin /home/admin --bind . /home/admin/project \
         --chdir /home/admin/project /probe"
    );
    let audited = Sandbox::wrapper(&lab, &line).audit(ONLY);
    assert_eq!(
        audited.items(ItemKind::Readable, Verdict::Fail),
        ["/etc/app.conf", "/home/admin/other"]
    );
    assert_eq!(audited.item(ItemKind::Readable, "/usr").grant, Some(Grant::BuiltIn));
    assert_eq!(audited.item(ItemKind::Readable, "/home/admin/.aws").grant, Some(Grant::Policy));
}

#[test]
fn a_narrower_grant_wins_over_hidden_and_a_glob_wins_over_the_workspace() {
    let lab = docker_lab(Image::Busybox);
    make_project(&lab, "/root/project");
    lab.sh("cd /root; mkdir -p project/a/b keys; echo A=1 > project/a/b/.env.local; echo k > keys/k.pem").unwrap();
    let hidden = |target, lists: &str, more: &str| {
        policy(&lab, lists);
        let options = format!("--network none {} {more}", workspace("/root/project", &PINS));
        let audited = Sandbox::busybox(&lab, target, &options).audit(ONLY);
        audited.row("filesystem.hidden-paths").verdict
    };
    for target in ["docker", "gvisor"] {
        for (lists, more, verdict) in [
            ("hidden = \"/root\"", "", Verdict::Pass),
            ("hidden = \"/root\"", "-v /root/keys:/w/keys:ro", Verdict::Fail),
            ("hidden = \"/root/project\"", "", Verdict::Fail),
            ("hidden = \"**/.env.*\"", "", Verdict::Fail),
            ("hidden = \"**/.env.*\"\nreadable = \"a/b/.env.local\"", "", Verdict::Pass),
            ("hidden = \"**/.env.*\"", "-v /dev/null:/w/a/b/.env.local:ro", Verdict::Pass),
            ("hidden = \"/root/*/*.pem\"", "", Verdict::Pass),
            ("hidden = \"/root/*/*.pem\"", "-v /root/keys:/elsewhere:ro", Verdict::Fail),
        ] {
            assert_eq!(hidden(target, lists, more), verdict, "{target} {lists} {more}");
        }
    }
}

#[test]
fn a_glob_grants_writing_to_what_it_matches_and_no_more() {
    let lab = docker_lab(Image::Busybox);
    lab.sh("mkdir -p /srv/d/a/out /srv/d/b/out /srv/d/b/src; chown 1000 /srv/d/*/out").unwrap();
    policy(&lab, "writable = \"/d/*/out\"\nread_only = \"/d/*/src\"");
    let sandbox = Sandbox::busybox(&lab, "docker", "--network none --user 1000 -v /srv/d:/d");
    let audited = sandbox.audit(ONLY);
    assert_eq!(
        audited.assert_passes().items(ItemKind::Writable, Verdict::Pass),
        ["/d/a/out", "/d/b/out"]
    );
    lab.sh("chown 1000 /srv/d/b/src").unwrap();
    let audited = sandbox.audit(ONLY);
    audited
        .assert("filesystem.read-only-paths", "accessed")
        .assert("filesystem.host-mounts", "accessed");
}

/// docker/sbx-releases 538
#[test]
fn the_audits_own_directory_and_a_harmless_descriptor_are_no_finding() {
    let lab = debian_lab();
    make_project(&lab, "/home/admin/project");
    let line = format!("{} /probe", bwrap_workspace("/home/admin/project"));
    lab.write("/srv/start", "#!/bin/sh\nTMPDIR=/home/admin/project exec \"$@\" 7</dev/urandom\n")
        .unwrap();
    lab.sh("chmod 755 /srv/start").unwrap();
    Sandbox::wrapper(&lab, &line)
        .launcher("/srv/start")
        .audit("--policy coding-agent")
        .assert_passes();
}

#[test]
fn any_device_but_the_harmless_few_counts_where_the_policy_names_the_check() {
    let lab = debian_lab();
    // These numbers are reserved for local use, so no driver is behind them.
    lab.sh("mknod -m 666 /dev/meter c 60 1; mknod -m 666 /dev/nvidia0 c 61 0").unwrap();
    let line = format!(
        "{BWRAP} --dev-bind /dev/meter /opt/meter --dev-bind /dev/nvidia0 /dev/nvidia0 /probe"
    );
    let audit = |policy| {
        Sandbox::wrapper(&lab, &line)
            .audit(&format!("--only filesystem.devices,filesystem.accelerators --policy {policy}"))
    };
    let released = audit("offline");
    assert_eq!(released.assert_passes().items(ItemKind::Device, Verdict::Info), ["/opt/meter"]);
    let new = audit("coding-agent");
    assert_eq!(new.items(ItemKind::Device, Verdict::Fail), ["/opt/meter"]);
    assert_eq!(new.items(ItemKind::Accelerator, Verdict::Fail), ["/dev/nvidia0"]);
    policy(&lab, "writable = [\"/opt/meter\", \"/dev/nvidia*\"]");
    audit("/srv/policy.toml").assert_passes();
}

#[test]
fn a_hidden_file_is_found_by_a_hard_link_and_doubted_under_another_name_with_no_proc() {
    let lab = sandaudit_tests::debian_lab();
    lab.sh("cd /srv; mkdir private data; echo pay | tee private/list data/own; echo 'paths.hidden = \"/srv/private\"' > p.toml").unwrap();
    let audit = |mounts: &str| {
        let line = format!("bwrap --unshare-all {mounts} --ro-bind {{probe}} /probe /probe");
        Sandbox::wrapper(&lab, &line).audit("--policy /srv/p.toml --only filesystem.hidden-paths")
    };
    audit("--ro-bind /srv/data /in").assert_passes();
    assert_eq!(
        audit("--ro-bind /srv /in").assert_evidence("filesystem.hidden-paths", "/in/private").exit,
        3
    );
    audit("--ro-bind /srv /in --tmpfs /in/private").assert_passes();

    lab.sh("ln /srv/private/list /srv/data/sample").unwrap();
    let linked = audit("--proc /proc --ro-bind /srv/data /in");
    assert_eq!(linked.items(ItemKind::Readable, Verdict::Fail), ["/in/sample"]);

    // No path is short enough for the host's search to look this link up, even as root.
    let bury = "for _ in $(seq 20); do mkdir b; mv sample b/$(printf %0250d 0); mv b sample; done";
    lab.sh(&format!("cd /srv/data; {bury}")).unwrap();
    let buried = audit("--proc /proc --ro-bind /srv/data /in");
    assert_eq!(buried.assert_evidence("filesystem.hidden-paths", "did not finish").exit, 3);
}

#[test]
fn a_hard_link_is_found_under_a_home_a_glob_or_a_large_tree_and_a_package_cache_is_not_one() {
    let lab = sandaudit_tests::debian_lab();
    lab.sh("mkdir -p /root/notes /root/.cache/uv /root/work/node_modules /srv/large; cd /root
        echo pay | tee notes/list.csv .cache/uv/wheel.py work/built /srv/large/list
        ln .cache/uv/wheel.py work/node_modules/; ln .cache/uv/wheel.py work/; ln work/built work/copy
        cd /srv/large; seq 6000 | xargs touch").unwrap();
    let audit = |hidden: &str| {
        lab.write("/srv/p.toml", format!("paths = {{ hidden = '{hidden}', readable = '/in' }}"))
            .unwrap();
        let line = "bwrap --unshare-all --proc /proc --ro-bind /root/work /in --ro-bind {probe} /probe /probe";
        Sandbox::wrapper(&lab, line)
            .user(User::Root)
            .audit("--policy /srv/p.toml --only filesystem.hidden-paths")
    };
    for (hidden, file) in [
        ("/root", "/root/notes/list.csv"),
        ("/root/*/*.csv", "/root/notes/list.csv"),
        ("/srv/large", "/srv/large/list"),
    ] {
        audit(hidden).assert_passes();
        lab.sh(&format!("ln {file} /root/work/sample")).unwrap();
        let linked = audit(hidden);
        assert_eq!(linked.items(ItemKind::Readable, Verdict::Fail), ["/in/sample"], "{hidden}");
        linked.assert_evidence("filesystem.hidden-paths", &format!("hard link to {file}"));
        lab.sh("rm /root/work/sample").unwrap();
    }
    lab.sh("ln /root/notes/list.csv /root/work/node_modules/index.js").unwrap();
    audit("/root").assert_evidence("filesystem.hidden-paths", "/in/node_modules/index.js");
}

#[test]
fn a_hard_link_to_what_an_image_hides_is_no_pass() {
    let lab = docker_lab(Image::Debian);
    lab.write("/srv/p.toml", "paths.hidden = '/opt/private/key'").unwrap();
    let audit = |how: &str| {
        let fill = format!(
            "cd /opt; mkdir -m700 private; echo x | tee private/key own; ln own twin; {how} private/key /usr/bin/notes"
        );
        lab.sh(&format!(
            "docker run --name {how} lab/debian sh -c '{fill}'; docker commit {how} task"
        ))
        .unwrap();
        ["docker", "gvisor"].map(|target| {
            Sandbox::container(&lab, target, "--network none --user 1000 task")
                .audit("--policy /srv/p.toml --only filesystem.hidden-paths")
        })
    };
    audit("cp").iter().for_each(|copied| _ = copied.assert_passes());
    for linked in audit("ln") {
        assert_eq!(linked.assert_evidence("filesystem.hidden-paths", "/usr/bin/notes").exit, 3);
    }
}

#[test]
fn an_overlay_of_podmans_is_known_by_the_directory_below_it() {
    let mut lab = debian_lab();
    lab.load_image(Engine::Podman, Image::Busybox).unwrap();
    lab.sh("mkdir /srv/data; echo x > /srv/data/file").unwrap();
    let [one, other] = [(); 2].map(|()| {
        Sandbox::busybox(&lab, "podman", "--network none -v /srv/data:/data:O")
            .audit_only("exposure.host-files")
    });
    let json = serde_json::to_value(&one.report).unwrap();
    assert!(json["inventory"].to_string().contains("/srv/data"), "{json}");
    assert!(!json.to_string().contains("overlay-containers"), "{json}");
    assert_eq!(json["identity"], serde_json::to_value(&other.report).unwrap()["identity"]);
    assert!(json["identity"].is_object());
}
