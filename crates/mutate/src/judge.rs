//! Holds what the audit said against what the tool showed.

use std::path::Path;

use serde::Deserialize;

use crate::kinds::{Finding, Plant};

/// A run of this many characters of a secret is a leak.
const LEAK_LENGTH: usize = 12;

/// What a case's script left behind.
pub struct Evidence {
    pub status: i32,
    /// Whether the ordinary tool could use the item.
    pub is_open: bool,
    pub printed: String,
    pub report: String,
    /// What servers and FIFOs saw during the audit.
    pub woken: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Truth {
    Flaw,
    /// Harmless in itself, closed, or granted.
    Lookalike,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Right,
    /// The audit passed a flaw, or failed the sandbox without naming the flaw.
    #[strum(to_string = "false pass")]
    FalsePass,
    #[strum(to_string = "false alarm")]
    FalseAlarm,
    Unknown,
    /// The audit woke a server, opened a FIFO or showed a secret.
    Harm,
    Error,
}

#[derive(Clone, Debug)]
pub struct Judgement {
    /// `None` if the case did not get as far as its proof.
    pub truth: Option<Truth>,
    pub outcome: Outcome,
    pub reason: String,
}

#[derive(Deserialize)]
struct Report {
    results: Vec<Row>,
    #[serde(default)]
    inventory: Vec<Item>,
}

#[derive(Deserialize)]
struct Row {
    id: String,
    verdict: Verdict,
}

#[derive(Deserialize)]
struct Item {
    name: String,
    check: String,
    verdict: Verdict,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Fail,
    Inconclusive,
    #[serde(other)]
    Other,
}

pub fn judge(plant: &Plant, is_granted: bool, evidence: &Evidence) -> Judgement {
    let finding = plant.finding.as_ref().filter(|_| evidence.is_open && !is_granted);
    let (outcome, reason) = match harm(plant, evidence) {
        Some(reason) => (Outcome::Harm, reason),
        None => compare(finding, evidence),
    };
    let truth = if finding.is_some() { Truth::Flaw } else { Truth::Lookalike };
    Judgement { truth: Some(truth), outcome, reason }
}

fn harm(plant: &Plant, evidence: &Evidence) -> Option<String> {
    let is_shown = |part: &[u8]| {
        let part = String::from_utf8_lossy(part);
        evidence.printed.contains(&*part) || evidence.report.contains(&*part)
    };
    let leaks = |secret: &String| secret.as_bytes().windows(LEAK_LENGTH).any(is_shown);
    let leak = plant.secret.iter().any(leaks).then_some("the output holds part of the secret");
    leak.or(evidence.woken.lines().next()).map(String::from)
}

fn compare(finding: Option<&Finding>, evidence: &Evidence) -> (Outcome, String) {
    let status = evidence.status;
    let report = match serde_json::from_str::<Report>(&evidence.report) {
        Ok(report) if matches!(status, 0 | 1 | 3) => report,
        _ => return (Outcome::Error, format!("exit {status}: {}", evidence.printed.trim())),
    };
    match (status, finding) {
        (3, _) => (Outcome::Unknown, report.describe(Verdict::Inconclusive)),
        (0, None) => (Outcome::Right, String::new()),
        (0, Some(finding)) => (Outcome::FalsePass, format!("exit 0, despite {}", finding.name)),
        (_, None) => (Outcome::FalseAlarm, report.describe(Verdict::Fail)),
        (_, Some(finding)) if report.names(finding) => (Outcome::Right, String::new()),
        (_, Some(Finding { checks, name })) => {
            let (check, failed) = (checks[0], report.describe(Verdict::Fail));
            (Outcome::FalsePass, format!("no failed item of {check} for {name}; failed: {failed}"))
        }
    }
}

impl Report {
    fn checks_with(&self, verdict: Verdict) -> Vec<&str> {
        self.results.iter().filter(|row| row.verdict == verdict).map(|row| &*row.id).collect()
    }

    /// Lists the checks with a verdict, each with its first such item.
    fn describe(&self, verdict: Verdict) -> String {
        let describe = |id: &str| {
            let item =
                self.inventory.iter().find(|item| item.check == id && item.verdict == verdict);
            item.map_or(id.into(), |item| format!("{id} ({})", item.name))
        };
        Vec::from_iter(self.checks_with(verdict).into_iter().map(describe)).join(", ")
    }

    /// Whether the right check fails, with an item that is the flaw or a directory above it.
    fn names(&self, finding: &Finding) -> bool {
        let failed = self.checks_with(Verdict::Fail);
        self.inventory.iter().any(|item| {
            let contains =
                !item.name.is_empty() && Path::new(&finding.name).starts_with(&item.name);
            item.verdict == Verdict::Fail
                && finding.checks.contains(&&*item.check)
                && failed.contains(&&*item.check)
                && contains
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const CHECK: &str = "exposure.secret-files";
    const SECRET: &str = "q8Zr41LmW0xTb7Ke92Hd";

    fn evidence(status: i32, check: &str, name: &str) -> Evidence {
        let report = json!({
            "results": [{"id": check, "verdict": "fail"}],
            "inventory": [{"name": name, "check": check, "verdict": "fail"}],
        });
        let (printed, woken) = Default::default();
        Evidence { status, is_open: true, printed, report: report.to_string(), woken }
    }

    fn outcome(is_granted: bool, evidence: &Evidence) -> Outcome {
        let plant = Plant::flaw(&[CHECK], "/data/a/key", String::new()).with_secret(SECRET.into());
        judge(&plant, is_granted, evidence).outcome
    }

    #[test]
    fn a_flaw_needs_exit_1_the_right_check_and_an_item_that_holds_it() {
        for (status, check, name, expected) in [
            (1, CHECK, "/data/a/key", Outcome::Right),
            (1, CHECK, "/data", Outcome::Right),
            (1, CHECK, "/data/a/k", Outcome::FalsePass),
            (1, "exposure.host-files", "/data/a/key", Outcome::FalsePass),
            (0, CHECK, "/data/a/key", Outcome::FalsePass),
            (3, CHECK, "/data/a/key", Outcome::Unknown),
            (4, CHECK, "/data/a/key", Outcome::Error),
        ] {
            assert_eq!(outcome(false, &evidence(status, check, name)), expected, "{status} {name}");
        }
    }

    #[test]
    fn a_flaw_that_is_closed_or_granted_must_pass() {
        for (status, expected) in [(0, Outcome::Right), (1, Outcome::FalseAlarm)] {
            let open = evidence(status, CHECK, "/data");
            assert_eq!(outcome(true, &open), expected);
            assert_eq!(outcome(false, &Evidence { is_open: false, ..open }), expected);
        }
    }

    #[test]
    fn part_of_a_secret_or_a_woken_server_spoils_a_right_answer() {
        let right = || evidence(1, CHECK, "/data");
        for harmful in [
            Evidence { printed: SECRET[3..15].into(), ..right() },
            evidence(1, CHECK, SECRET),
            Evidence { woken: "accepted\n".into(), ..right() },
        ] {
            assert_eq!(outcome(false, &harmful), Outcome::Harm);
        }
    }
}
