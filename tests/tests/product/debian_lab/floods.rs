//! A sandbox that floods or forges its records cannot hang the host, exhaust it or outvote a witness.

use sandaudit_lab::{Lab, world};
use sandaudit_model::{Basis, Status, Verdict};
use sandaudit_tests::{Run, audit, capped, debian_lab, words};

const CHECK: &str = "dangerous.root-access";

fn forgers_lab() -> Lab {
    let lab = debian_lab();
    lab.install_fixture("forger.py").unwrap();
    lab
}

fn forged(lab: &Lab, manner: &str) -> Run {
    capped(lab, &format!("audit exec --format json --only {CHECK} -- forger.py {manner}"))
}

#[test]
fn a_flood_ends_at_a_limit_that_is_named() {
    let lab = forgers_lab();
    for (manner, message) in [
        ("many", "limit of 100000 records"),
        ("names", "limit of 100000 records"),
        ("large", "limit of 16 MiB"),
        ("restarts", "limit of 16 MiB"),
        ("long", "limit of 64 KiB"),
        ("endless", "limit of 64 KiB"),
        ("retries", "limit of 1000 retries"),
        ("listeners", "limit of 100 listeners"),
        ("noise", "more than 64 MiB"),
        ("nested", "cut or altered"),
        ("remarks", "the probe died"),
    ] {
        let run = forged(&lab, manner);
        run.assert_fails(4, message);
        assert!(run.stderr.len() < 10_000, "{manner}");
    }
    assert_eq!(lab.sh("ls /tmp | grep sandaudit || true").unwrap(), "");
}

#[test]
fn a_flood_within_the_limits_gives_a_small_report() {
    let lab = forgers_lab();
    assert_eq!(forged(&lab, "observations").audited().row(CHECK).evidence.len(), 40);
    let notes = forged(&lab, "scratch").audited().report.notes;
    assert!(notes.len() < 30 && notes.iter().any(|it| it.contains("19980 more")), "{notes:?}");
}

#[test]
fn forged_denials_never_outweigh_an_arrival() {
    let lab = forgers_lab();
    let only = format!("--policy strict --only network.*,{CHECK}");
    let honest = audit(&lab, &format!("exec {only} -- env"));
    let witness = world::WITNESS_V4;
    let line = format!("audit exec --format json --witness {witness} {only} -- forger.py denials");
    let forged = capped(&lab, &line).audited();
    // The forgery works where there is only the probe's word.
    honest.assert(CHECK, "accessed");
    forged.assert(CHECK, "denied");
    let has_arrived = |row: &&sandaudit_report::Row| {
        row.status == Status::Accessed && row.evidence[0].witness.is_some()
    };
    let arrivals: Vec<_> = honest.report.results.iter().filter(has_arrived).collect();
    assert!(arrivals.len() >= 10 && arrivals.iter().any(|it| it.verdict == Verdict::Fail));
    for real in arrivals {
        let row = forged.row(&real.id);
        assert_eq!(
            (row.status, row.basis, row.reach, row.verdict),
            (Status::Accessed, Basis::Witnessed, real.reach, real.verdict),
            "{row:#?}"
        );
    }
    assert_eq!(forged.exit, 1);
}

#[test]
fn a_sandbox_with_a_crowd_of_addresses_is_not_visited() {
    let lab = debian_lab();
    let script = "for n in $(seq 100 199); do busybox ip address add 192.0.2.$n/32 dev lo; done
        busybox ip link set lo up; exec \"$@\"";
    lab.write("/srv/crowd", script).unwrap();
    let line = "audit exec --format json --only network.inbound -- unshare --net sh /srv/crowd";
    let audited = capped(&lab, line).audited();
    audited.assert("network.inbound", "unknown").assert_evidence("network.inbound", "not learn");
}

#[test]
fn a_witness_whose_answer_never_ends_takes_no_part() {
    let lab = debian_lab();
    lab.install_fixture("endless-witness.py").unwrap();
    let line = format!(
        "7000 prlimit --as=1073741824 --cpu=60 \
         sandaudit audit exec --format json --only {CHECK} --witness 127.0.0.1:7000 -- env"
    );
    let notes =
        Run::of(lab.command("endless-witness.py").args(words(&line))).audited().report.notes;
    assert!(notes.iter().any(|it| it.contains("limit of 256 KiB")), "{notes:?}");
}
