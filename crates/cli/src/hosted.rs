//! An audit in two halves: a snippet that somebody else runs, and later the reading of its output.

use sandaudit_model::CheckId;
use serde::{Deserialize, Serialize};

use crate::{
    Audit, Error, Eval, Notice, Policy, Recording, Report, Result, Snippet, Target, TargetKind,
    WitnessKey, audit::Settings, recording::Audited, saved,
};

const FORMAT: u64 = 1;

/// What reading a snippet's output takes. It holds no secret, and stays on the host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ticket {
    sandaudit_ticket: u64,
    policy: Option<String>,
    /// Opt-in checks that were selected, but that nothing asked for.
    idle: Vec<CheckId>,
    /// What flags added to the policy.
    #[serde(default, skip_serializing_if = "Eval::is_empty")]
    added: Eval,
    #[serde(flatten)]
    ticket: sandaudit_audit::Ticket,
}

impl Audit<'_> {
    /// Writes code that audits a sandbox from inside. The target must be a `runner`, whose command
    /// is not used, and [`Self::terms`] must say what code the sandbox takes.
    pub fn snippet(&self) -> Result<(Snippet, Ticket)> {
        let options = &self.settings.options;
        let terms = self
            .settings
            .terms_for(TargetKind::Runner)
            .filter(|_| self.target.kind() == TargetKind::Runner);
        let terms =
            terms.ok_or_else(|| Error::usage("a snippet needs a `runner` target and its terms"))?;
        let audit = self.settings.planned(&self.target, &self.notify)?;
        if let Some(list) = &audit.internet {
            let names: Vec<String> = list.iter().map(ToString::to_string).collect();
            (self.notify)(Notice::Testing(format!("the internet, at {}", names.join(", "))));
        }
        let (snippet, ticket) =
            audit.snippet(terms).map_err(|error| Error::of(error, &self.target))?;
        let mut idle = options.selection.ids();
        idle.retain(|id| !audit.checks.contains(id));
        let (policy, added) = (options.policy.clone(), self.settings.policy.added_eval());
        Ok((snippet, Ticket { sandaudit_ticket: FORMAT, policy, idle, added, ticket }))
    }
}

impl Ticket {
    /// The name of the policy that the snippet was made with, if one was named.
    pub fn policy(&self) -> Option<&str> {
        self.policy.as_deref()
    }

    /// Turns what the sandbox printed into a report. The policy must have the snippet's paths,
    /// endpoints and variables, and `key` is that of the snippet's witness.
    pub fn ingest(
        &self,
        outputs: &[Vec<u8>],
        policy: &Policy,
        key: Option<&WitnessKey>,
    ) -> Result<Report> {
        self.read(outputs, policy, key, false).map(|(report, _)| report)
    }

    /// The same, and also returns what the report was made from.
    pub fn record(
        &self,
        outputs: &[Vec<u8>],
        policy: &Policy,
        key: Option<&WitnessKey>,
    ) -> Result<(Report, Recording)> {
        let (report, recording) = self.read(outputs, policy, key, true)?;
        Ok((report, recording.expect("it was asked for")))
    }

    #[doc(hidden)]
    pub fn read(
        &self,
        outputs: &[Vec<u8>],
        policy: &Policy,
        key: Option<&WitnessKey>,
        record: bool,
    ) -> Result<Audited> {
        let policy = &policy.clone().with_eval(self.added.clone());
        if let Some(id) = self.idle.iter().find(|id| policy.rules.names(**id)) {
            return Err(Error::usage(format!(
                "the policy names `{id}`, which the snippet did not run"
            )));
        }
        let runner = Target::new(TargetKind::Runner, Vec::new())?;
        let findings = self
            .ticket
            .ingest(outputs, policy.rules.demands(), key)
            .map_err(|error| Error::of(error, &runner))?;
        let mut settings = Settings { policy: policy.clone(), records: record, ..Settings::new() };
        if self.policy.is_some() || policy.rules.name() != Policy::default().rules.name() {
            settings.options.policy = Some(policy.rules.name().into());
        }
        settings.conclude(findings, "snippet")
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a ticket is plain data") + "\n"
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        saved::parse(
            bytes,
            saved::Kind::Ticket,
            FORMAT,
            "a ticket is the ticket.json that `sandaudit snippet` wrote",
        )
    }
}
