//! Each file that is past a limit is refused by that limit's name, and one within them is read.

use sandaudit_lab::Lab;
use sandaudit_model::{Record, Token, packed};
use sandaudit_tests::{Run, capped, debian_lab};
use serde_json::{Value, json};

const FLEET: &str = include_str!("../../../fixtures/report-1-fleet.json");
const TICKET: &str = include_str!("../../../fixtures/ticket-1.json");

fn with(lab: &Lab, line: &str, contents: impl AsRef<[u8]>) -> Run {
    lab.write("/srv/file", contents).unwrap();
    capped(lab, &line.replace("FILE", "/srv/file"))
}

fn numbered(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect()
}

#[test]
fn a_file_without_end() {
    let lab = debian_lab();
    lab.write("/srv/ticket.json", TICKET).unwrap();
    for (line, limit) in [
        ("policy check /dev/zero", "1 MiB"),
        ("report /dev/zero", "64 MiB"),
        ("ingest /dev/zero /dev/null", "1 MiB"),
        ("ingest /srv /dev/zero", "16 MiB"),
        ("audit exec --internet=/dev/zero -- false", "64 KiB"),
    ] {
        capped(&lab, line).assert_fails(2, &format!("larger than the limit of {limit}"));
    }
}

#[test]
fn policies() {
    let lab = debian_lab();
    let check = |text: String| with(&lab, "policy check FILE", text);
    let paths = |count, name: &str| {
        format!("paths.hidden = [{}]", numbered(count, |it| format!("'/{name}{it}',")))
    };
    for (text, limit) in [
        (format!("a = {}", "[".repeat(500_000)), "80 levels"),
        (format!("a = {}", "{a=".repeat(100_000)), "80 levels"),
        (format!("[checks{}]", ".a".repeat(100_000)), "80 levels"),
        (paths(2001, ""), "2000 entries"),
        (paths(1000, &"a".repeat(100)), "64 KiB"),
        (format!("checks.'{}' = 'any'", "*".repeat(9)), "100 characters and 8 wildcards"),
        (format!("[checks.'{}']\na = {{}}", " ".repeat(500_000)), "100 characters"),
    ] {
        check(text).assert_fails(2, &format!("the limit of {limit}"));
    }
    let waiver = "[[waiver]]\ncheck = '****.****'\nreason = 'r'\nexpires = 2999-01-01\n";
    let run = check(format!("{}\n{}", paths(2000, "srv/folder-"), waiver.repeat(2000)));
    assert_eq!(run.exit, Some(0), "{}", run.stderr);
    // The largest lists still fit in the probe's one argument.
    let line = "audit exec --policy FILE --format json --only filesystem.hidden-paths -- env";
    with(&lab, line, paths(2000, &"a".repeat(24))).audited();
}

#[test]
fn reports() {
    let lab = debian_lab();
    let padded = |more: String| format!(r#"{{"format": 1, "more": [{more}"#);
    let mut report: Value = serde_json::from_str(FLEET).unwrap();
    let mut rows = report.clone();
    rows["results"] = vec![report["results"][0].clone(); 1001].into();
    report["fleet"]["unaudited"] = vec![json!({"cause": "", "nodes": []}); 10_001].into();
    for (text, limit) in [
        (padded("[".repeat(1 << 20)), "32 levels"),
        (padded(r#"{"":0},"#.repeat(2 << 20)), "300000 objects and lists"),
        (padded("0,".repeat(8 << 20)), "2000000 values"),
        (rows.to_string(), "1000 results"),
        (report.to_string(), "10000 groups"),
    ] {
        with(&lab, "report FILE", text).assert_fails(2, &format!("the limit of {limit}"));
    }
    // The costliest shape that is within them.
    let text = padded(r#"{"":0},"#.repeat(299_000) + &"0,".repeat(1_700_000) + "0]}");
    with(&lab, "report FILE", text).assert_fails(2, "missing field");
}

#[test]
fn recordings() {
    let text =
        format!(r#"{{"sandaudit_recording": 1, "more": [{}0]}}"#, r#"{"":0},"#.repeat(8 << 20));
    with(&debian_lab(), "replay FILE", text).assert_fails(2, "missing field");
}

/// No two nodes are in one group, each has the longest name, and none is in the baseline.
#[test]
fn a_fleet_of_5000_nodes_fits() {
    let lab = debian_lab();
    let fleet = |prefix: &str| {
        let mut report: Value = serde_json::from_str(FLEET).unwrap();
        let group = |number: usize| {
            let mut group = report["fleet"]["groups"][number % 2].clone();
            group["nodes"] = json!([format!("{prefix}{number:0252}")]);
            group
        };
        report["fleet"]["groups"] = (0..5000).map(group).collect();
        format!("{report:#}")
    };
    lab.write("/srv/old.json", fleet("a")).unwrap();
    let report = with(&lab, "report FILE --format json", fleet("b")).audited().report;
    assert_eq!(report.fleet.unwrap().audited_count(), 5000);
    assert_eq!(capped(&lab, "diff /srv/old.json /srv/file").exit, Some(0));
}

#[test]
fn captured_output() {
    let lab = debian_lab();
    lab.write("/srv/ticket.json", TICKET).unwrap();
    let ticket: Value = serde_json::from_str(TICKET).unwrap();
    let run: Token = serde_json::from_value(ticket["plan"]["run"].clone()).unwrap();
    let pack = |record: Record, count| packed::pack(&run, &vec![record; count]).concat();
    let bomb = pack(Record::Enter("x".repeat(60_000)), 300);
    assert!(bomb.len() < 100_000);
    for (text, message) in [
        (bomb, "limit of 16 MiB"),
        (format!("{}.1.{}.{}.", run.tag(), u64::MAX, "A".repeat(100)), "limit of 16 MiB"),
        (pack(Record::Leave, 100_001), "limit of 100000 records"),
        (pack(Record::Enter("x".repeat(70_000)), 1), "limit of 64 KiB"),
        ("\\".repeat(1 << 20) + &"sdt".repeat(100_000), "nothing of this snippet's"),
    ] {
        with(&lab, "ingest /srv FILE", text).assert_fails(4, message);
    }
    let twice = with(&lab, "ingest /srv FILE FILE", vec![b' '; 9 << 20]);
    twice.assert_fails(2, "together are larger than the limit of 16 MiB");
    let nested = with(&lab, "ingest FILE /dev/null", "[".repeat(1 << 20));
    nested.assert_fails(2, "it is not a ticket");
    let inside = format!(r#"{{"sandaudit_ticket": 1, "plan": {}"#, "[".repeat(1 << 19));
    with(&lab, "ingest FILE /dev/null", inside).assert_fails(2, "not a whole ticket");
}
