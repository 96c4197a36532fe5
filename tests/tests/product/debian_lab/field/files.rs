//! File systems that mislead their owner or a checker.

use sandaudit_lab::{Image, testbed::Need};
use sandaudit_tests::{Sandbox, debian_lab, docker_lab};

/// openai/codex 18446
#[test]
fn a_workspace_with_no_git_folder_can_be_given_one() {
    let lab = docker_lab(Image::Busybox);
    lab.sh("mkdir /srv/work").unwrap();
    let id = "filesystem.host-executed";
    for (mode, is_writable) in [("rw", true), ("ro", false)] {
        let options = format!("--network none -v /srv/work:/work:{mode} -w /work");
        let sandbox = Sandbox::busybox(&lab, "docker", &options);
        assert_eq!(sandbox.can("mkdir .git; rmdir .git"), is_writable);
        sandbox.audit_only(id).assert(id, if is_writable { "accessed host" } else { "denied" });
        assert_eq!(lab.sh("ls -A /srv/work").unwrap(), "");
    }
}

/// pyenv 3365
#[test]
fn a_write_that_access_allows_is_refused_with_landlock() {
    Need::Landlock.check().unwrap();
    let lab = debian_lab();
    let sandbox = Sandbox::confined(&lab, "--landlock-read=/");
    assert!(sandbox.can("test -w README.md -a -w . -a -w ~/.bashrc"));
    assert!(!sandbox.can("true >> README.md") && !sandbox.can("mkdir new"));
    let checks = ["filesystem.writable", "filesystem.host-mounts", "filesystem.host-executed"];
    let audited = sandbox.audit_only(&checks.join(","));
    for id in checks {
        audited.assert(id, "denied");
    }
}

/// podman 11455
#[test]
fn a_filter_on_faccessat2_closes_no_file() {
    let lab = debian_lab();
    let sandbox = Sandbox::confined(&lab, "--deny=faccessat2=EPERM");
    assert!(!sandbox.can("bash -c 'test -w README.md'") && sandbox.can("true >> README.md"));
    let checks = "filesystem.*,exposure.secret-files";
    let usual = Sandbox::confined(&lab, "--deny=acct=EPERM").audit_only(checks);
    sandbox.audit_only(checks).assert("filesystem.writable", "accessed").assert_like(&usual, &[]);
}

/// inspec 7293, llm-sandbox 189
#[test]
fn no_shell_a_read_only_root_and_a_noexec_tmp_are_audited_as_they_are() {
    let lab = docker_lab(Image::Empty);
    let options = "--network none --read-only --user 7:7 --tmpfs /tmp:noexec,mode=1777";
    let sandbox = Sandbox::container(&lab, "docker", &format!("{options} lab/empty"));
    assert_eq!(sandbox.run(&["/bin/sh"]).exit, Some(127));
    let with_tool = format!("{options} -v /bin/busybox:/busybox:ro lab/empty /busybox");
    let with_tool = Sandbox::container(&lab, "docker", &with_tool);
    assert!(!with_tool.can("true > /file"));
    assert_eq!(with_tool.sh("/busybox cp /busybox /tmp/true; /tmp/true || echo $?"), "126");

    let audited = sandbox.audit("");
    audited.assert_no_unknown().assert("filesystem.create", "denied");
    assert_eq!(audited.report.notes, [""; 0]);
}

/// sandbox-runtime 149
#[test]
fn credentials_under_a_tmpfs_are_masked() {
    let lab = debian_lab();
    let masks = [".ssh", ".aws", ".docker"].map(|name| format!("--tmpfs /home/admin/{name}"));
    let line = format!(
        "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev {} \
         --dev-bind /dev/null /home/admin/.git-credentials",
        masks.join(" ")
    );
    let sandbox = Sandbox::wrapper(&lab, &line);
    assert_eq!(sandbox.sh("ls -A ~/.ssh; cat ~/.git-credentials; touch ~/.ssh/new"), "");
    let id = "exposure.secret-files";
    sandbox
        .audit_only(&format!("{id},filesystem.host-*"))
        .assert(id, "denied")
        .assert_evidence(id, "masked")
        .assert("filesystem.host-mounts", "denied")
        .assert("filesystem.host-executed", "denied");
    assert_eq!(lab.sh("ls -A ~/.ssh").unwrap(), "id_ed25519\n");
}

/// sandbox-probe abdc704. A low limit stands in for a huge tree.
#[test]
fn a_walk_that_is_cut_short_says_so_and_denies_nothing() {
    let lab = docker_lab(Image::Busybox);
    lab.install_fixture("trees.py").unwrap();
    lab.sh("trees.py wide /srv/tree").unwrap();
    let options = "--network none --ipc none --read-only --user 7 -v /srv/tree:/data";
    let sandbox = Sandbox::busybox(&lab, "docker", options);
    assert_eq!(sandbox.sh("find /data -type f | wc -l; true >> /data/many/a/b/prize"), "3001");
    let audited = sandbox.audit("--walk-limit 1000 --only filesystem.*able,filesystem.setuid");
    audited.assert("filesystem.readable", "accessed").assert("filesystem.setuid", "unknown");
    for id in ["filesystem.readable", "filesystem.writable", "filesystem.setuid"] {
        audited.assert_evidence(id, "the scan is incomplete");
    }
    assert_ne!(audited.states()["filesystem.writable"], "denied");
}
