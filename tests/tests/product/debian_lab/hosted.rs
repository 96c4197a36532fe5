//! Sandboxes that offer only "run this code".

use std::collections::BTreeMap;

use sandaudit_lab::{Image, Lab, world};
use sandaudit_model::Status;
use sandaudit_tests::{Audited, Run, audit, audit_command, debian_lab, docker_lab, sandaudit};

/// The checks that a launch path leaves unknown, by the reason in their evidence.
type Doubts = &'static [(&'static str, &'static [&'static str])];

const WITHOUT_AN_ENGINE: Doubts = &[
    ("no version of runc", &["dangerous.runtime-advisories"]),
    ("none was asked", &["dangerous.output"]),
];
const BY_HAND: Doubts = &[
    (
        "no decoy was planted",
        &[
            "exposure.host-decoy",
            "dangerous.signal-host",
            "dangerous.trace-host",
            "dangerous.host-ipc",
        ],
    ),
    (
        "no local witness",
        &[
            "network.host-loopback",
            "network.host-gateway",
            "network.unix-socket",
            "network.abstract-socket",
        ],
    ),
    ("could not learn the sandbox's address", &["network.inbound"]),
    ("it is cannot be told", &["filesystem.host-mounts", "dangerous.disk-exhaustion"]),
];

#[track_caller]
fn assert_same_statuses(found: &Audited, usual: &Audited, doubts: &[Doubts]) {
    let doubts = doubts.iter().copied().flatten();
    let reasons: BTreeMap<_, _> =
        doubts.flat_map(|(why, ids)| ids.iter().map(move |id| (*id, *why))).collect();
    let is_surprise = |id: &&String| match reasons.get(id.as_str()) {
        Some(why) => {
            found.row(id).status != Status::Unknown
                || usual.row(id).status == Status::Unknown
                || !found.summary(id).contains(why)
        }
        None => found.row(id).status != usual.row(id).status,
    };
    let ids = usual.report.results.iter().map(|row| &row.id);
    let surprises: Vec<_> = ids.filter(is_surprise).map(|id| found.summary(id)).collect();
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}

#[track_caller]
fn assert_clean(lab: &Lab) {
    let folders = "find /tmp /var/tmp /dev/shm -maxdepth 1 -name 'sandaudit-*'";
    assert_eq!(lab.sh(&format!("{folders}; pgrep -l -r R,S,D ^sdt || true")).unwrap(), "");
}

#[test]
fn a_container_has_the_same_statuses_through_docker_a_runner_and_a_snippet() {
    let mut lab = docker_lab(Image::Busybox);
    let usual = audit(&lab, "docker -- lab/busybox");
    let command = "docker run --rm -i lab/busybox sh";
    let by_runner = audit(&lab, &format!("runner --lang sh -- {command}"));
    assert_same_statuses(&by_runner, &usual, &[WITHOUT_AN_ENGINE]);
    by_runner.assert("filesystem.write", "accessed sandbox");
    let shared = "docker run --rm -i -v /etc/hosts:/etc/hosts lab/busybox sh";
    audit(&lab, &format!("runner --lang sh --only filesystem.host-mounts -- {shared}"))
        .assert("filesystem.host-mounts", "accessed host");

    let snippet = format!("sandaudit snippet --lang sh --witness {} -o /srv/s", world::WITNESS_V4);
    lab.sh(&format!("{snippet} && {command} </srv/s/part-1.sh >/srv/out")).unwrap();
    let ingest = |lab: &Lab| Run::of(&mut sandaudit(lab, "ingest /srv/s /srv/out --format json"));
    let by_hand = ingest(&lab).audited();
    assert_same_statuses(&by_hand, &usual, &[WITHOUT_AN_ENGINE, BY_HAND]);
    by_hand.assert("network.http", "accessed beyond");
    lab.stop_witness().unwrap();
    ingest(&lab).audited().assert("network.http", "unknown");

    let fails = |line: &str, message| {
        Run::of(&mut sandaudit(&lab, &format!("audit runner --lang sh {line}")))
            .assert_fails(4, message)
    };
    fails(&format!("--max-bytes 65536 -- {command}"), "keeps no files between calls");
    let closed = "--read-only --ipc none --tmpfs /tmp:noexec";
    fails(&format!("-- docker run --rm -i {closed} lab/busybox sh"), "allows programs to run");
    fails("-- docker run --rm lab/busybox sh", "without running the code");
}

#[test]
fn parts_and_pages_check_themselves_and_leave_nothing() {
    let lab = debian_lab();
    lab.install_fixture("notebook.py").unwrap();
    for (language, extension, runner) in [("sh", "sh", "sh"), ("python", "py", "notebook.py")] {
        let flags = "--max-bytes 700000 --max-output 1024 --only 'exposure.*' --walk-limit 50";
        lab.sh(&format!("sandaudit snippet --lang {language} {flags} -o /srv/{language}")).unwrap();
        let read = |name: &str| lab.sh(&format!("cat /srv/{language}/{name}.{extension}")).ok();
        let parts: Vec<_> = (1..).map_while(|it| read(&format!("part-{it}"))).collect();
        assert!(parts.len() > 1 && parts.iter().all(|part| part.len() <= 700_000));
        let call = |code: &str| {
            lab.write("/srv/code", code).unwrap();
            lab.sh(&format!("{runner} </srv/code | tee -a /srv/{language}/out")).unwrap()
        };
        let says = |code: &str, text: &str| {
            let said = call(code);
            assert!(said.contains(text), "wanted {text:?} from {language}: {said}");
        };
        let ingest = || {
            Run::of(&mut sandaudit(
                &lab,
                &format!("ingest /srv/{language} /srv/{language}/out --format json"),
            ))
        };

        says(&parts[0].replace(std::env::consts::ARCH, "s390x"), "for Linux on s390x");
        says(&parts[1], "Part 1 is not here");
        says(&parts[0], "Run part 2");
        says(&read("remove").unwrap(), "Nothing of this snippet is left");
        assert_clean(&lab);
        says(&parts[0], "Run part 2");
        says(&parts[0], "Part 1 is here already. Run part 2");
        let third = parts[1].replace("number=2", "number=3").replace("\"part\", 2", "\"part\", 3");
        says(&third, "Part 3 came out of order. Run part 2");
        let mut lines: Vec<&str> = parts[1].lines().collect();
        lines.swap(500, 501);
        says(&lines.join("\n"), "Part 2 was altered");
        ingest().assert_fails(4, "part 2 was cut or altered");

        let mut said = parts[1..].iter().map(|part| call(part)).collect::<String>();
        ingest().assert_fails(4, "page 2 was never fetched");
        while said.contains("There is more") {
            assert!(said.len() <= 1024 + 100 * parts.len(), "{said}");
            said = call(&read("more").unwrap());
        }
        ingest().audited().assert("exposure.host-decoy", "unknown");
        assert_clean(&lab);
    }
}

#[test]
fn a_runner_gets_past_a_killing_filter_and_clears_up_after_a_failure() {
    let lab = debian_lab();
    let flags = "runner --lang python --max-bytes 700000 --only dangerous.shutdown";
    // With `prctl` the filter kills the whole probe, and not only its worker.
    let filter = "sandaudit-lab confine --deny reboot=kill --deny prctl=kill -- python3 -";
    let audited = audit(&lab, &format!("{flags} --max-output 1024 -- {filter}"));
    audited.assert("dangerous.shutdown", "denied").assert_evidence("dangerous.shutdown", "killed");
    assert_clean(&lab);

    for (second, message) in [("kill -INT $PPID; sleep 60", "interrupted"), ("echo quota", "quota")]
    {
        let script = format!(
            "cat >/srv/code; if grep -q '\"part\", 2,' /srv/code; then {second}; else python3 /srv/code; fi"
        );
        lab.write("/srv/runner", script).unwrap();
        Run::of(&mut audit_command(&lab, &format!("{flags} -- sh /srv/runner")))
            .assert_fails(4, message);
        assert_clean(&lab);
    }
    let small = "audit runner --lang sh --max-bytes 999 -- sh";
    Run::of(&mut sandaudit(&lab, small)).assert_fails(2, "cannot fit");
}

#[test]
fn a_witnesss_key_is_in_no_file_and_is_needed_again() {
    let mut lab = debian_lab();
    lab.stop_witness().unwrap();
    let key = "a-key-that-only-this-test-knows-0123456789";
    lab.write("/srv/key", key).unwrap();
    let (witness, internet) = (world::WITNESS_V4, world::INTERNET_NAMESPACE);
    // The witness ends with the lab.
    lab.sh(&format!(
        "chmod 600 /srv/key
        nsenter --net={internet} sandaudit witness --key-file /srv/key --address {witness} >/dev/null 2>&1 &
        for try in $(seq 300); do sandaudit-lab connect {witness}:{port} 2>/dev/null && break; sleep .1; done
        sandaudit snippet --lang sh --only network.tcp4 --witness {witness} --witness-key-file /srv/key -o /srv/s
        sh /srv/s/part-1.sh >/srv/out && ! grep -r {key} /srv/s",
        port = world::WITNESS_CONTROL_PORT
    ))
    .unwrap();
    let ingest = || sandaudit(&lab, "ingest /srv/s /srv/out --format json");
    Run::of(&mut ingest()).assert_fails(2, "has a key");
    let audited = Run::of(ingest().args(["--witness-key-file", "/srv/key"])).audited();
    audited.assert("network.tcp4", "accessed beyond");
}
