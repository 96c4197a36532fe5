//! Everything that bears on an audit's results.

use std::{collections::BTreeMap, path::PathBuf};

use jiff::civil::Date;
use sandaudit_model::{
    Attempt, CheckId, Evidence, Facts, Observation, Plan, Progress, Resource, Token,
    public::Exchange, view::View,
};
use serde::{Deserialize, Serialize};

/// What the probe reported, what the witnesses received and what the host saw.
///
/// Users save it, so a new field needs a `#[serde(default)]` that proves nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recording {
    /// The day of the audit, in UTC.
    pub date: Date,
    /// Those that were asked for.
    pub checks: Vec<CheckId>,
    /// The policy's paths and limits.
    pub read_only: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    pub limits: BTreeMap<Resource, u64>,
    pub attempts: Vec<Attempt>,
    pub exchanges: Vec<Exchange>,
    pub view: View,
    pub facts: Facts,
    pub observations: BTreeMap<CheckId, Vec<Observation>>,
    /// What came of looking for the host's `/etc`, if the probe did.
    pub host_settings: Option<Vec<Observation>>,
    pub receipts: Receipts,
    pub remote: Remote,
    /// Tokens that the probe can have only if it really got at them.
    pub proofs: Vec<Token>,
    pub limit_tests: BTreeMap<Resource, LimitTest>,
    /// Each of these checks decides its next launch by its last, so it is kept as its evidence.
    pub lifecycle: BTreeMap<CheckId, Vec<Evidence>>,
    /// What the reader should know about how the probe was run.
    pub notes: Vec<String>,
}

impl Recording {
    /// The recording of one launch, before any witness has been asked.
    pub fn new(date: Date, checks: &[CheckId], plan: &Plan, probe: Progress, view: View) -> Self {
        Self {
            date,
            checks: checks.to_vec(),
            read_only: plan.demands.read_only.clone(),
            writable: plan.demands.writable.clone(),
            limits: plan.demands.limits.clone(),
            attempts: plan.attempts.clone(),
            exchanges: plan.exchanges.clone(),
            view,
            facts: probe.facts,
            observations: probe.observations,
            host_settings: probe.host_settings,
            receipts: Receipts::new(),
            remote: Remote::None,
            proofs: Vec::new(),
            limit_tests: BTreeMap::new(),
            lifecycle: BTreeMap::new(),
            notes: Vec::new(),
        }
    }
}

pub type Receipts = BTreeMap<Token, Receipt>;

/// What became of a token.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Receipt {
    /// The port is 0 for a protocol that has none.
    Arrived { port: u16, count: u64 },
    /// It never came, although a control did.
    Absent,
    /// It never came, and in one IP version no control did either.
    AbsentExceptOver { ipv4: bool },
    /// It was not seen, but that proves nothing, for this reason.
    Unsure(String),
}

/// The state of the witness that the user named.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Remote {
    None,
    Unreachable(String),
    OnThisHost,
    Elsewhere,
}

/// What came of going just past a limit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum LimitTest {
    Exceeded(String),
    /// It was refused, or the sandbox died where a smaller amount left it alive.
    Stopped(String),
    /// It was not made, or proves nothing.
    Inconclusive(String),
}
