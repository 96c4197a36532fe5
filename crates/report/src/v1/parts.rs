//! The target, results and causes in a report of format 1.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use sandaudit_catalogue::{Fix, Severity};
use sandaudit_model::{
    Basis, CheckResult, Denial, Evidence, Expectation, Reach, Status, Verdict, WitnessKind,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ClusterView;

/// What was audited.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Subject {
    pub kind: String,
    /// Without their secrets.
    pub arguments: Vec<String>,
    /// Set when the report describes a reference testbed, and no real machine.
    pub testbed: Option<String>,
    pub runtime: Option<String>,
    /// The program that started the sandbox, with its version, for `codex`, `srt` and `devcontainer`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launcher: Option<String>,
    pub kernel: Option<String>,
    /// The container's image, as it was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// The digest by which the engine knows that image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image_id: Option<String>,
    /// The id of the user that the probe ran as.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<u32>,
    /// The image's entrypoint did not run the probe, which was then started without it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub bypassed_entrypoint: bool,
    /// A new container with the running one's image and settings was audited in its place.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_copy: bool,
    pub remote_witness: bool,
    /// The public endpoints that `--internet` tried. A denial of egress speaks only for these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub public_endpoints: Vec<String>,
    #[serde(default)]
    pub tested_limits: bool,
    /// The login from which the target was audited, if that was on another machine. Several are in
    /// the order in which they were passed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub through: Vec<String>,
    /// Set if the target is a Kubernetes pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<ClusterView>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CauseRow {
    pub id: String,
    pub title: String,
    pub why: String,
    pub severity: Severity,
    /// The furthest of its checks'.
    pub reach: Option<Reach>,
    /// The ids of the failing checks, the gravest first.
    pub checks: Vec<String>,
    pub fix: Fix,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WaiverRow {
    pub reason: String,
    /// The last day on which it holds.
    pub expires: jiff::civil::Date,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Conclusion {
    Pass,
    Fail,
    Inconclusive,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Row {
    /// Text, so that a report from a version with more checks still opens.
    pub id: String,
    pub status: Status,
    pub basis: Basis,
    /// Null unless the status is `accessed`.
    pub reach: Option<Reach>,
    pub verdict: Verdict,
    pub expected: Expectation,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiver: Option<WaiverRow>,
    /// The deciding item comes first.
    pub evidence: Vec<EvidenceRow>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct EvidenceRow {
    pub status: Status,
    pub basis: Basis,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reach: Option<Reach>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Denial>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub witness: Option<WitnessKind>,
    /// The policy names this very path or variable as permitted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allowed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub errno: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    pub detail: String,
}

impl Conclusion {
    pub(crate) fn of(verdicts: impl Iterator<Item = Verdict>) -> Self {
        match verdicts.min() {
            Some(Verdict::Fail) => Self::Fail,
            Some(Verdict::Inconclusive) => Self::Inconclusive,
            _ => Self::Pass,
        }
    }
}

impl Row {
    pub fn new(result: CheckResult, expected: Expectation, verdict: Verdict) -> Self {
        let CheckResult { id, status, basis, reach, evidence, .. } = result;
        let evidence = evidence.into_iter().map(EvidenceRow::from).collect();
        Self { id: id.to_string(), status, basis, reach, verdict, expected, waiver: None, evidence }
    }
}

impl From<Evidence> for EvidenceRow {
    fn from(
        Evidence { status, basis, reach, reason, witness, allowed, trace, .. }: Evidence,
    ) -> Self {
        let (call, errno, path) = (trace.call, trace.errno, trace.path);
        let (count, detail) = (trace.count, trace.detail);
        Self { status, basis, reach, reason, witness, allowed, call, errno, path, count, detail }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct PolicyLists {
    pub hidden: Vec<PathBuf>,
    pub read_only: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    pub critical: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub sockets: Vec<PathBuf>,
    pub secrets: Vec<PathBuf>,
    /// The allowed endpoints, as `HOST:PORT`.
    pub endpoints: Vec<String>,
    /// The allowed wildcard names, networks and hosts on any port.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ranges: Vec<String>,
    /// The endpoints that must not answer, as `HOST:PORT`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub forbidden: Vec<String>,
    /// The allowed names that may lead to a private address.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub private: Vec<String>,
    /// The variables that may hold a secret.
    pub variables: Vec<String>,
    /// `memory` and `swap` in bytes, `cpu` in millicores, and `processes`.
    pub limits: BTreeMap<String, u64>,
    /// The checks that count in full, since a rule names them by the whole id.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub in_full: Vec<String>,
    #[serde(skip_serializing_if = "sandaudit_model::Eval::is_empty")]
    pub eval: sandaudit_model::Eval,
}

/// The part of a result that does not vary between runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct State {
    pub status: Status,
    pub reach: Option<Reach>,
}

impl State {
    /// Gives one word for a narrow column: `accessed` is shown by its reach.
    pub(crate) fn word(self) -> String {
        match (self.status, self.reach) {
            (Status::Accessed, None | Some(Reach::Unknown)) => "whose?".to_owned(),
            (Status::Accessed, Some(reach)) => reach.to_string(),
            (status, _) => status.to_string(),
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&match self.reach {
            Some(reach) => format!("{}: {reach}", self.status),
            None => self.status.to_string(),
        })
    }
}
