//! What an audit saw, saved so that it can be judged again without the sandbox.

use jiff::Timestamp;
use sandaudit_audit::Findings;
use sandaudit_interpret::{Recording as Facts, interpret};
use sandaudit_model::{CheckId, Expectation};
use sandaudit_policy::Policy as Rules;
use sandaudit_report::{Identity, Report, Subject};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Policy, Result,
    audit::Settings,
    identity,
    judge::{judge, split},
    saved,
};

const FORMAT: u64 = 1;

/// All that a report was made from, with its policy and without its secrets.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recording {
    sandaudit_recording: u64,
    /// The version of sandaudit that made it.
    version: String,
    time: Timestamp,
    #[doc(hidden)]
    pub target: Subject,
    /// An older recording has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    identity: Option<Identity>,
    policy: Rules,
    /// The user named that policy.
    #[doc(hidden)]
    pub has_policy: bool,
    /// About the options, for the report's notes.
    warnings: Vec<String>,
    audit: Facts,
}

/// A report, with what it was made from if that was asked for.
#[doc(hidden)]
pub type Audited = (Report, Option<Recording>);

impl Settings {
    /// Judges findings. `kind` is what the report calls the target.
    pub fn conclude(&self, findings: Findings, kind: &str) -> Result<Audited> {
        let unsafe_to_keep = || {
            Error::could_not_run("nothing was recorded, since the value of a secret is also an address or a keyword that a recording needs")
                .with_hint("a variable whose name marks it as a secret (TOKEN, PASSWORD, KEY) holds an IP address or a check's id: change that value, or leave out --record")
        };
        let facts =
            self.records.then(|| findings.recording().ok_or_else(unsafe_to_keep)).transpose()?;
        let identity = identity::of_sandbox(findings.fingerprint.clone());
        let (mut subject, mut found) = split(findings, kind.into());
        subject.tested_limits = self.options.test_limits;
        found.notes.extend(self.warnings.clone());
        let mut report = judge(subject, found, &self.policy.rules, self.today);
        report.identity = Some(identity::under(identity, &self.policy.rules));
        let recording = facts.map(|facts| Recording::new(facts, &report, self, &self.warnings));
        Ok((report, recording.transpose()?))
    }
}

impl Recording {
    /// The largest file that [`Self::from_bytes`] needs to be given.
    pub const MAX_BYTES: u64 = 64 << 20;

    /// `report` was made from `audit` before that was redacted.
    fn new(audit: Facts, report: &Report, by: &Settings, warnings: &[String]) -> Result<Self> {
        let recording = Self {
            sandaudit_recording: FORMAT,
            version: report.version.clone(),
            time: report.time,
            target: report.target.clone(),
            identity: report.identity.clone(),
            policy: by.policy.rules.redacted(),
            has_policy: by.options.policy.is_some(),
            warnings: warnings.to_vec(),
            audit: Facts { date: by.today, ..audit },
        };
        // Two paths that differ only in their secrets would read as one.
        let answers = |report: &Report| {
            Vec::from_iter(report.results.iter().map(|row| (row.status, row.reach, row.verdict)))
        };
        match answers(&recording.replay()) == answers(report) {
            true => Ok(recording),
            false => Err(Error::could_not_run(
                "nothing was recorded, since without its secrets the recording gives other results",
            )
            .with_hint("audit without --record, or keep secrets out of the names of mounts")),
        }
    }

    /// Another machine's recording, with this side's report and policy.
    pub(crate) fn adopted(self, report: &Report, settings: &Settings) -> Result<Self> {
        Self::new(self.audit, report, settings, &self.warnings)
    }

    /// Makes the report again, by the recorded policy. It has the time of the audit.
    pub fn replay(&self) -> Report {
        self.judged(&self.audit, &self.policy)
    }

    /// The same by another policy, whose paths, endpoints and variables must be the recorded ones:
    /// no others were tried. A check that it requires and the audit left out is unknown.
    pub fn replay_with(&self, policy: &Policy) -> Result<Report> {
        let (rules, wanted) = (&policy.rules, policy.rules.shown_demands());
        if let Some(list) = sandaudit_audit::differing_list(self.policy.demands(), &wanted) {
            let hint = "copy the recorded lists into a policy that `extends` the one you want, or audit again";
            return Err(Error::usage(format!(
                "the policy's {list} are not those that were recorded"
            ))
            .with_hint(hint));
        }
        let is_required = |id: &&CheckId| {
            rules.expectation(**id) != Expectation::Any
                && (!id.is_opt_in() || wanted.asks_for(**id) || rules.names(**id))
        };
        let mut audit = self.audit.clone();
        let missed = Vec::from_iter(
            CheckId::ALL.iter().filter(is_required).filter(|id| !audit.checks.contains(id)),
        );
        if !missed.is_empty() {
            audit.notes.push(format!("The recorded audit left out {} of the checks that this policy requires. Audit again to settle them.", missed.len()));
        }
        audit.checks.extend(missed);
        let mut report = self.judged(&Facts { limits: wanted.limits, ..audit }, rules);
        report.identity = report.identity.map(|recorded| identity::under(recorded, rules));
        Ok(report)
    }

    fn judged(&self, audit: &Facts, policy: &Rules) -> Report {
        let mut found = interpret(audit);
        found.notes.extend(self.warnings.clone());
        let mut report = judge(self.target.clone(), found, policy, audit.date);
        (report.time, report.identity) = (self.time, self.identity.clone());
        report
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a recording's paths are UTF-8") + "\n"
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let hint = "a recording is the file that `sandaudit audit --record FILE` writes; for a report, use `sandaudit report`";
        match saved::parse::<Self>(bytes, saved::Kind::Recording, FORMAT, hint)? {
            recording if recording.audit.checks.is_empty() => {
                Err(Error::usage("it records no check"))
            }
            recording => Ok(recording),
        }
    }
}
