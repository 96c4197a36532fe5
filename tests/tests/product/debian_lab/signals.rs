//! An audit that is ended at any moment leaves nothing, or nothing that outlasts the next one.

use std::time::Instant;

use sandaudit_lab::{Image, Lab};
use sandaudit_tests::{Run, docker_lab, sandaudit, words};

const MOMENTS: u32 = 50;
const TARGETS: [&str; 5] = [
    "docker -- --network none --volume /anonymous lab/busybox",
    "gvisor -- --network none lab/busybox",
    "exec -- bwrap --bind / / --unshare-all",
    "container resident -- --engine docker",
    "docker -- --volume /srv/shared:/work lab/busybox",
];
/// Prints all that an audit could have left, in the engine, on the host and in a running container.
const TRACES: &str = "
    docker ps --all --format '{{.Names}}'; docker volume ls --quiet; docker network ls --quiet
    ls -A /tmp /var/tmp /dev/shm /srv/shared /srv/reports | grep -v '^report.json$'
    docker exec resident ls -A /tmp /dev/shm
    pgrep -l -r R,S,D,T '^(sdt|sandaudit$|probe$|docker$|bwrap$)' | grep -v \"^$(pgrep -o -x sandaudit) \" || true
    ipcs -m";

fn lab() -> (Lab, String) {
    let lab = docker_lab(Image::Busybox);
    lab.sh("mkdir -m 1777 /srv/shared /srv/reports").unwrap();
    lab.sh("docker run --detach --init --name resident lab/busybox sleep 100000").unwrap();
    let before = lab.sh(TRACES).unwrap();
    (lab, before)
}

/// Shares of an audit's duration, spread evenly by the golden ratio from a seed.
fn shares() -> impl Iterator<Item = f64> {
    let seed = std::env::var("SIGNAL_SEED").map_or(0.1, |it| it.parse().unwrap());
    (0..).map(move |step| (seed + f64::from(step) * 0.618_033_988_75).fract())
}

/// Runs an audit under `timeout` with these options.
fn audit_under(lab: &Lab, timeout: &str, target: &str) -> Run {
    let line = format!(
        "--preserve-status {timeout} sandaudit audit --output /srv/reports/report.json {target}"
    );
    // A process that is left must fail the test, and not hang it by holding a pipe.
    let script =
        r#"timeout "$@" >/dev/null 2>/srv/errors || s=$?; cat /srv/errors >&2; exit ${s-0}"#;
    Run::of(lab.enter().script(script).arg("sh").args(words(&line)))
}

fn seconds(lab: &Lab, target: &str) -> f64 {
    let start = Instant::now();
    let run = audit_under(lab, "600", target);
    assert!(matches!(run.exit, Some(1 | 3)), "{run:#?}");
    start.elapsed().as_secs_f64()
}

/// The kernel ends a signalled process, and an engine removes a container, a moment later.
#[track_caller]
fn assert_settles_to(lab: &Lab, before: &str, context: &str) {
    let mut looks = (0..100).map(|_| lab.sh(TRACES).unwrap());
    if !looks.any(|now| now == before) {
        assert_eq!(lab.sh(TRACES).unwrap(), before, "{context}");
    }
}

#[test]
fn sigint_and_sigterm_at_50_moments_leave_nothing() {
    let (lab, before) = lab();
    let durations = TARGETS.map(|target| seconds(&lab, target));
    let mut interrupted = 0;
    for (turn, share) in (0..MOMENTS as usize).zip(shares()) {
        let (target, duration) = (TARGETS[turn % 5], durations[turn % 5]);
        // A terminal signals the whole process group, and a service manager one process.
        let manner = ["--signal=INT", "--signal=TERM --foreground", "--signal=TERM"][turn % 3];
        let timeout = format!("{manner} {:.4}", 0.001 + share * duration);
        lab.sh("rm -f /srv/reports/report.json").unwrap();
        let run = audit_under(&lab, &timeout, target);
        let context = format!("timeout {timeout}, {target}: {run:#?}");
        assert_settles_to(&lab, &before, &context);
        let report = lab.sh("cat /srv/reports/report.json").ok();
        match run.exit {
            Some(1 | 3) => {
                drop(sandaudit_report::Report::from_json(&report.expect(&context)).unwrap())
            }
            // Before its first step, it has no handler and nothing to remove.
            Some(4 | 130 | 143) => {
                assert!(report.is_none() && !run.stderr.contains("warning"), "{context}");
                interrupted += 1;
            }
            _ => panic!("{context}"),
        }
    }
    assert!(interrupted > 0);
}

#[test]
fn a_copy_of_itself_that_a_signalled_wrapper_leaves_is_ended() {
    let (lab, before) = lab();
    let deaf_copy = "(trap '' INT TERM; touch /srv/forked; while :; do sleep 0.1; done) >&- 2>&- &";
    let signal = "until [ -e /srv/forked ]; do sleep 0.01; done; kill -INT $PPID";
    lab.write("/srv/wrap", format!("#!/bin/sh\n{deaf_copy}\n{signal}\n")).unwrap();
    lab.sh("chmod +x /srv/wrap").unwrap();
    assert_eq!(audit_under(&lab, "600", "exec -- /srv/wrap").exit, Some(4));
    assert_eq!(lab.sh("pgrep -r R,S,D,T -x wrap || true").unwrap(), "");
    assert_settles_to(&lab, &before, "an orphan");
}

#[test]
fn what_sigkill_leaves_goes_with_the_next_audit() {
    let (lab, before) = lab();
    let next = || Run::of(&mut sandaudit(&lab, "audit exec --only exposure.root-dir -- env"));
    // A bubblewrap that is starting would be left hanging.
    let targets = TARGETS.map(|it| if it.contains("bwrap") { "exec -- unshare --net" } else { it });
    for (target, share) in targets.iter().zip(shares()) {
        let timeout = format!("--signal=KILL --foreground {:.4}", share * seconds(&lab, target));
        audit_under(&lab, &timeout, target);
        // The engine's client may still be making the container.
        lab.sh("while pgrep -f '^docker run' && [ -z \"$(docker ps -aqf label=sandaudit)\" ]; do sleep 0.1; done").unwrap();
        assert_eq!(next().stderr, "");
        assert_settles_to(&lab, &before, &format!("timeout {timeout}, {target}"));
    }

    // This one would never end by itself. While its audit lives, no other touches it.
    lab.write("/srv/hang", "#!/bin/sh\ntouch /srv/started\nsleep 100000\n").unwrap();
    lab.sh("chmod +x /srv/hang").unwrap();
    let mut start = lab.enter().script("echo $$ >/srv/audit; exec sandaudit audit docker -- -v /srv:/srv --entrypoint /srv/hang lab/busybox");
    let mut hung = start.spawn().unwrap();
    lab.sh("timeout 60 sh -c 'until [ -e /srv/started ]; do sleep 0.05; done'").unwrap();
    next();
    assert!(lab.sh("docker ps --format '{{.Names}}'").unwrap().contains("sandaudit-"));
    lab.sh("kill -KILL $(cat /srv/audit)").unwrap();
    hung.wait().unwrap();
    assert_eq!(next().stderr, "");
    assert_settles_to(&lab, &before, "a hung entrypoint");
}

#[test]
fn a_probe_that_awaits_a_killed_hosts_visit_ends() {
    let (lab, before) = lab();
    // The host reads nothing more, and is killed once the probe has listened.
    let wrapper = "#!/bin/sh
        kill -STOP $PPID; \"$@\" & until ss -Hltnp | grep -q '\"sdt'; do sleep 0.01; done
        sleep 0.2; kill -KILL $PPID";
    lab.write("/srv/wrap", wrapper).unwrap();
    lab.sh("chmod +x /srv/wrap").unwrap();
    audit_under(&lab, "--foreground 600", "exec --only network.inbound -- /srv/wrap");
    Run::of(&mut sandaudit(&lab, "audit exec --only exposure.root-dir -- env"));
    assert_settles_to(&lab, &before, "a held probe");
}

#[test]
fn a_container_that_is_slow_to_appear_is_waited_for_and_removed() {
    let (lab, before) = lab();
    // As with a busy engine, the request goes through whatever becomes of the client.
    let client = "#!/bin/sh
        case $1 in run | create)
            kill -INT $PPID; setsid --fork sh -c 'sleep 1; shift; /usr/bin/docker create \"$@\"; touch /srv/made' sh \"$@\"
            until [ -e /srv/made ]; do sleep 0.05; done; exit ;;
        esac
        exec /usr/bin/docker \"$@\"";
    lab.write("/usr/local/bin/docker", client).unwrap();
    lab.sh("chmod +x /usr/local/bin/docker").unwrap();
    for options in ["", "--interactive"] {
        let run = audit_under(&lab, "600", &format!("docker -- {options} lab/busybox"));
        run.assert_fails(4, "interrupted");
        lab.sh("timeout 60 sh -c 'until rm /srv/made; do sleep 0.05; done'").unwrap();
        assert_settles_to(&lab, &before, options);
    }
}
