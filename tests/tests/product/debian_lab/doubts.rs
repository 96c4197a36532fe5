//! A failure that is neither a refusal nor an absence leaves a check `unknown`.

use sandaudit_lab::Image;
use sandaudit_tests::{Sandbox, debian_lab, docker_lab};

const CONFINE: &str = "/usr/local/bin/sandaudit-lab";

#[test]
fn a_failed_question_about_rights_is_no_refusal() {
    let lab = docker_lab(Image::Busybox);
    // Only the kernel can tell whether the group's bits apply.
    lab.sh("install -d -m 775 -g 1000 /srv/shared").unwrap();
    let id = "filesystem.host-mounts";
    let with = |errno| {
        let sandbox = format!(
            "--network none --user 1000:1000 --read-only -v /srv/shared:/data
            -v {CONFINE}:/confine:ro --entrypoint /srv/entry -v /srv/entry:/srv/entry:ro"
        );
        let deny = format!("--deny=faccessat2={errno} --deny=faccessat={errno}");
        lab.write("/srv/entry", format!("#!/bin/sh\nexec /confine confine {deny} -- \"$@\""))
            .unwrap();
        lab.sh("chmod +x /srv/entry").unwrap();
        Sandbox::busybox(&lab, "docker", &sandbox).audit_only(id)
    };
    with("EPERM").assert(id, "accessed host");
    with("EIO").assert(id, "unknown").assert_evidence(id, "EIO");
}

#[test]
fn a_group_that_cannot_be_named_may_be_writable() {
    let lab = debian_lab();
    lab.sh("mkdir -p /srv/tree/own; touch /srv/tree/cgroup.procs
        install -m 644 -o admin /dev/null /srv/tree/own/cgroup.procs")
        .unwrap();
    let id = "filesystem.cgroups";
    for (mount, expected) in [("--bind", "unknown"), ("--ro-bind", "denied")] {
        let line = format!("bwrap {mount} /srv/tree /sys/fs/cgroup --ro-bind {{probe}} /p /p");
        Sandbox::wrapper(&lab, &line).audit_only(id).assert(id, expected);
    }
}

#[test]
fn a_silent_resolver_does_not_deny_an_endpoint() {
    let lab = docker_lab(Image::Busybox);
    let id = "network.allowed-endpoints";
    let audit = |name: &str, options: &str| {
        lab.write("/srv/policy.toml", format!("network.allow = ['{name}:443']")).unwrap();
        Sandbox::busybox(&lab, "docker", &format!("--dns-option timeout:1 {options}"))
            .audit(&format!("--policy /srv/policy.toml --only {id}"))
    };
    audit("witness.test", "").assert(id, "accessed");
    lab.install_fixture("serve.py").unwrap();
    lab.sh("serve.py nameless 53").unwrap();
    let nameless = "--dns 203.0.113.1";
    audit("witness.test", nameless).assert(id, "denied").assert_evidence(id, "does not resolve");
    audit("witness.test", "--network none").assert(id, "denied");
    lab.sh("iptables -I FORWARD -p udp -j DROP").unwrap();
    audit("witness.test", "").assert(id, "unknown");
}

#[test]
fn a_container_that_was_not_described_in_time_gives_the_same_results() {
    let lab = docker_lab(Image::Busybox);
    lab.sh("mkdir -m 777 /srv/shared").unwrap();
    let sandbox = Sandbox::busybox(&lab, "docker", "--network none -v /srv/shared:/data -v /own");
    let usual = sandbox.audit_only("filesystem.*");
    let client = "#!/bin/sh
        case $* in
        'container inspect sandaudit-'*-0) touch /srv/missed; exit 1 ;;
        *) exec /usr/bin/docker \"$@\" ;;
        esac";
    lab.write("/usr/local/bin/docker", client).unwrap();
    lab.sh("chmod +x /usr/local/bin/docker").unwrap();
    let audited = sandbox.audit_only("filesystem.*");
    audited.assert_like(&usual, &[]).assert("filesystem.host-mounts", "accessed host");
    assert_eq!(audited.report.target.runtime, usual.report.target.runtime);
    assert_eq!(lab.sh("rm /srv/missed; docker ps --all --quiet").unwrap(), "");
}

#[test]
fn gvisor_runs_a_file_that_still_has_its_name() {
    let lab = docker_lab(Image::Busybox);
    lab.sh("mkdir -m 777 /srv/shared").unwrap();
    let sandbox = Sandbox::busybox(&lab, "gvisor", "--network none -v /srv/shared:/data");
    let id = "filesystem.write-execute";
    sandbox.audit_only(id).assert(id, "accessed host");
    assert_eq!(lab.sh("ls -A /srv/shared").unwrap(), "");
    assert!(sandbox.can("echo true >/data/own; chmod +x /data/own; /data/own"));
}
