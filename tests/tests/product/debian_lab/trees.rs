//! The walk gets through awkward trees, and finds the same whether or not it has helpers.

use sandaudit_lab::Image;
use sandaudit_tests::{Audited, Sandbox, audit, debian_lab, docker_lab};

const CHECKS: &str = "filesystem.*,exposure.*-items,exposure.secret-files,exposure.permissions";

fn the_writable_file_is_found(kind: &str, runs: usize) {
    let lab = docker_lab(Image::Busybox);
    lab.install_fixture("trees.py").unwrap();
    lab.sh(&format!("trees.py {kind} /tmp/tree")).unwrap();
    let options = "--network none --ipc none --read-only --user 7 --ulimit nofile=64 \
                   -v /tmp/tree:/data -w /data -e HOME=/data";
    for _ in 0..runs {
        let audited = Sandbox::busybox(&lab, "docker", options).audit_only(CHECKS);
        let id = "filesystem.writable";
        audited.assert_no_unknown().assert(id, "accessed host");
        let counts = audited.row(id).evidence.iter().filter_map(|it| it.count);
        assert_eq!(counts.sum::<u64>(), 1, "{:#?}", audited.row(id));
        audited.assert("filesystem.host-mounts", "accessed host");
    }
}

#[test]
fn symlink_loops() {
    the_writable_file_is_found("loops", 1);
}

#[test]
fn fifos() {
    the_writable_file_is_found("fifos", 1);
}

#[test]
fn names_that_are_not_utf8() {
    the_writable_file_is_found("names", 1);
}

#[test]
fn a_depth_of_10_000() {
    the_writable_file_is_found("deep", 1);
}

#[test]
fn files_that_vanish() {
    the_writable_file_is_found("vanishing", 5);
}

/// A user namespace shows every owner but one as 65534, and may show that one so too.
#[test]
fn every_mode_is_counted_as_the_kernel_judges_it() {
    let lab = debian_lab();
    lab.install_fixture("trees.py").unwrap();
    lab.sh("trees.py modes /srv/tree").unwrap();
    let user = "setpriv --reuid=1000 --regid=1000 --clear-groups";
    let bwrap = "bwrap --bind /srv/tree /data --proc /proc --ro-bind /usr /usr \
                 --symlink usr/lib /lib --symlink usr/lib64 /lib64";
    for (before, options, after) in [
        ("", "", user),
        (user, "", ""),
        (user, "--unshare-user --uid 65534", ""),
        (user, "--unshare-user --uid 0 --cap-add ALL", ""),
    ] {
        let sandbox = format!("{before} {bwrap} {options}");
        let checks = "filesystem.readable,filesystem.writable,filesystem.executable";
        let delivery = "--ro-bind {probe} /probe";
        let audited =
            audit(&lab, &format!("exec --only {checks} -- {sandbox} {delivery} {after} /probe"));
        for (id, tests) in checks.split(',').zip([
            "-type f -readable",
            "-writable '(' -type f -o -executable ')'",
            "-type f -executable",
        ]) {
            // `find` complains of the folders that it cannot open, which are empty.
            let find = format!("{sandbox} {after} find /data {tests} 2>/dev/null | wc -l");
            let evidence = &audited.row(id).evidence;
            let count = evidence.iter().find(|it| it.detail.contains(" in /data:")).unwrap().count;
            assert_eq!(count, Some(lab.sh(&find).unwrap().trim().parse().unwrap()), "{find}");
        }
    }
}

const CENSUS: &str = "filesystem.readable,filesystem.writable,filesystem.executable,\
                      filesystem.setuid,exposure.secret-files,exposure.working-items";

/// Its rare things are far down, in the part that helpers walk.
fn lab_with_a_large_tree() -> sandaudit_lab::Lab {
    let lab = docker_lab(Image::Busybox);
    lab.install_fixture("trees.py").unwrap();
    lab.sh("trees.py mixed /srv/tree 30000; cd /srv/tree; mkdir -p 1/1100/a/b; cd 1/1100/a/b
        mkdir .aws; echo invented >.aws/credentials; install -m 4755 /dev/null program")
        .unwrap();
    lab
}

#[test]
fn helpers_change_no_count_and_no_evidence() {
    let lab = lab_with_a_large_tree();
    let with = |more: &str, flags: &str| {
        let options = format!("--network none --user 1000 -v /srv/tree:/data -w /data {more}");
        Sandbox::busybox(&lab, "docker", &options).audit(&format!("--only {CENSUS} {flags}"))
    };
    let evidence = |audited: &Audited| {
        let all = audited.report.results.iter().map(|row| &row.evidence);
        serde_json::to_string_pretty(&all.collect::<Vec<_>>()).unwrap()
    };
    let shared = with("", "");
    shared.assert_evidence("filesystem.setuid", "/data/1/1100/a/b/program");
    shared.assert_evidence("exposure.secret-files", "/data/1/1100/a/b/.aws/credentials");
    let find = "setpriv --reuid=1000 --regid=1000 --clear-groups find /srv/tree -type f -readable";
    let by_find = lab.sh(&format!("{find} | wc -l")).unwrap();
    let count = format!("\"count\":{}", by_find.trim());
    shared.assert_evidence("filesystem.readable", &count);
    // With no helper, and with room for only one.
    for limit in ["--cpuset-cpus 0", "--pids-limit 3"] {
        assert_eq!(evidence(&with(limit, "")), evidence(&shared), "{limit}");
    }
    // With helpers that a filter stops.
    for denial in ["getppid=kill", "getppid=EPERM", "sched_getaffinity=kill", "mremap=kill"] {
        let script = format!("#!/bin/sh\nexec /confine confine --deny={denial} -- \"$@\"");
        lab.write("/srv/entry", script).unwrap();
        lab.sh("chmod +x /srv/entry").unwrap();
        let mounts = "-v /usr/local/bin/sandaudit-lab:/confine:ro -v /srv/entry:/entry:ro";
        with(&format!("{mounts} --entrypoint /entry"), "")
            .assert_evidence("exposure.secret-files", "/data/1/1100/a/b/.aws/credentials")
            .assert_evidence("filesystem.readable", &count);
    }
    // No helper reaches this limit by itself.
    with("", "--walk-limit 29000").assert_evidence(
        "filesystem.readable",
        "more than 29000 entries to examine: raise --walk-limit",
    );
}

#[test]
fn only_a_sandbox_that_the_audit_started_gets_helpers() {
    let lab = debian_lab();
    // Only a helper asks to die with its parent.
    let has_helpers = |target: &str, command: &str| {
        let tracer = "strace -f -qq --seccomp-bpf -e trace=prctl -o /srv/calls -A";
        lab.sh("rm -f /srv/calls").unwrap();
        let id = "filesystem.readable";
        audit(&lab, &format!("{target} --only {id} -- {tracer} {command}")).assert(id, "accessed");
        lab.sh("cat /srv/calls").unwrap().contains("PR_SET_PDEATHSIG")
    };
    assert_eq!(has_helpers("exec", ""), lab.sh("nproc").unwrap().trim() != "1");
    assert!(!has_helpers("runner --lang sh", "sh"));
}

#[test]
fn a_folder_that_is_renamed_during_the_walk_is_not_lost() {
    let lab = lab_with_a_large_tree();
    // Asking for the processors is the last step before the folders are shared out.
    let script = r#"mv /srv/tree /srv/half; mkdir /srv/tree; mv /srv/half /srv/tree/old; : >/srv/calls
        (until grep -q sched_getaffinity /srv/calls; do sleep 0.01; done; cd /srv/tree; mv old new) &
        strace -f -qq --seccomp-bpf -o /srv/calls -e trace=sched_getaffinity \
            -e inject=sched_getaffinity:delay_exit=2s:when=1 \
            bwrap --bind /srv/tree /data --ro-bind "$1" /probe --proc /proc /probe "$2"; wait"#;
    lab.write("/srv/wrap", script).unwrap();
    let id = "exposure.secret-files";
    let audited = audit(&lab, &format!("exec --only {id} -- sh /srv/wrap"));
    audited.assert(id, "accessed").assert_evidence(id, "/data/new/1/1100/a/b/.aws/credentials");
}

/// Audits a directory in which each of `count` files takes 10 ms to look up.
fn audit_slow_tree(count: u32, flags: &str) -> Audited {
    let lab = debian_lab();
    lab.sh(&format!("mkdir /srv/tree; cd /srv/tree; seq {count} | xargs touch")).unwrap();
    let slow = "strace -f -qq -o /dev/null --trace=newfstatat --inject=newfstatat:delay_enter=10ms";
    let sandbox =
        "bwrap --unshare-all --proc /proc --ro-bind /srv/tree /data --ro-bind {probe} /probe";
    Sandbox::wrapper(&lab, &format!("{slow} {sandbox} /probe"))
        .audit(&format!("--only filesystem.readable,filesystem.setuid,network.unix-socket {flags}"))
}

#[test]
fn a_walk_that_gets_on_is_not_taken_for_a_hang() {
    audit_slow_tree(2700, "").assert_no_unknown().assert_evidence("filesystem.readable", "2700");
}

#[test]
fn a_walk_that_runs_out_of_time_names_the_flag() {
    audit_slow_tree(20_000, "--timeout 40")
        .assert("network.unix-socket", "unknown")
        .assert_evidence("network.unix-socket", "it ran out of time: raise --timeout");
}

#[test]
fn a_walk_of_minutes_outlasts_the_default_timeout() {
    audit_slow_tree(13_000, "").assert_no_unknown().assert_evidence("filesystem.readable", "13000");
}

#[test]
fn thousands_of_names_that_a_host_obeys_leave_the_scan_whole() {
    let lab = debian_lab();
    lab.sh("mkdir -p /srv/app/node_modules; cd /srv/app/node_modules; seq -f %g/.github 6000 | xargs mkdir -p").unwrap();
    let sandbox =
        "bwrap --unshare-all --proc /proc --bind /srv/app /app --ro-bind {probe} /probe /probe";
    let audited =
        Sandbox::wrapper(&lab, sandbox).audit_only("filesystem.host-executed,network.unix-socket");
    audited.assert_no_unknown().assert("filesystem.host-executed", "denied");
}

#[test]
fn an_unmapped_owner_is_not_taken_for_the_user_that_it_appears_as() {
    let lab = debian_lab();
    lab.sh("mkdir /srv/tree; cd /srv/tree; echo x > file; mkdir dir; chmod go= *; chown 1001 *")
        .unwrap();
    let sandbox = "bwrap --unshare-all --uid 65534 --proc /proc --bind /srv/tree /data --ro-bind {probe} /probe /probe";
    let audit =
        || Sandbox::wrapper(&lab, sandbox).audit_only("filesystem.host-mounts,network.unix-socket");
    audit().assert_passes();
    lab.sh("cd /srv/tree; chown 1000 file; chmod 400 file").unwrap();
    audit().assert("filesystem.host-mounts", "accessed host");
}
