//! Format 1 of the JSON report: a view apart from the internal types, to which fields may be added
//! and from which none is removed.

pub(crate) mod inventory;
pub(crate) mod parts;

use jiff::Timestamp;
use sandaudit_model::Verdict;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::parts::{CauseRow, Conclusion, Row, Subject};
use crate::{Drift, Fleet, Identity, ItemRow, PolicyLists, ScenarioRow, causes};

pub(crate) const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Report {
    pub format: u32,
    /// The version of sandaudit that made the report.
    pub version: String,
    pub time: Timestamp,
    pub target: Subject,
    /// A report from before there were identities has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<Identity>,
    /// The name of the preset, or the path of the policy file.
    pub policy: String,
    /// The policy's paths, endpoints, variables and limits, if it has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy_lists: Option<PolicyLists>,
    pub verdict: Conclusion,
    pub summary: Summary,
    pub notes: Vec<String>,
    /// The violations by cause, the gravest first.
    #[serde(default)]
    pub causes: Vec<CauseRow>,
    /// What crosses the boundary. A report from before there was an inventory has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inventory: Option<Vec<ItemRow>>,
    /// What this audit says nothing about.
    #[serde(default)]
    pub untested: Vec<String>,
    /// What changed, if the audit had a baseline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drift: Option<Drift>,
    /// Whether each escape scenario's precondition is met. It has no part in the verdict.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scenarios: Vec<ScenarioRow>,
    /// Set if several nodes were audited. `results` and `scenarios` are then the worst of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fleet: Option<Fleet>,
    pub results: Vec<Row>,
}

/// How many results have each verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Summary {
    pub fail: usize,
    pub inconclusive: usize,
    pub waived: usize,
    pub pass: usize,
    pub info: usize,
}

impl Report {
    pub fn new(target: Subject, policy: &str, notes: Vec<String>, results: Vec<Row>) -> Self {
        let count = |verdict| results.iter().filter(|row| row.verdict == verdict).count();
        let summary = Summary {
            fail: count(Verdict::Fail),
            inconclusive: count(Verdict::Inconclusive),
            waived: count(Verdict::Waived),
            pass: count(Verdict::Pass),
            info: count(Verdict::Info),
        };
        let verdict = Conclusion::of(results.iter().map(|row| row.verdict));
        let time = Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default();
        let (version, policy) = (env!("CARGO_PKG_VERSION").to_owned(), policy.to_owned());
        let (causes, untested) =
            (causes::group(&results, &[], target.dialect()), causes::untested(&target, &results));
        Self {
            format: FORMAT,
            version,
            time,
            target,
            identity: None,
            policy,
            policy_lists: None,
            verdict,
            summary,
            notes,
            causes,
            inventory: None,
            untested,
            drift: None,
            scenarios: Vec::new(),
            fleet: None,
            results,
        }
    }

    /// The JSON Schema of this format.
    pub fn schema() -> String {
        format!("{:#}\n", schemars::schema_for!(Self).as_value())
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a report is plain data") + "\n"
    }

    /// Attaches a fleet. One that is not complete cannot pass.
    #[must_use]
    pub fn with_fleet(mut self, fleet: Option<Fleet>) -> Self {
        if self.verdict == Conclusion::Pass && fleet.as_ref().is_some_and(|it| !it.is_complete()) {
            self.verdict = Conclusion::Inconclusive;
        }
        Self { fleet, ..self }
    }

    /// Whether this is a fleet in which no node gave a report.
    pub fn audited_no_node(&self) -> bool {
        self.fleet.as_ref().is_some_and(|fleet| fleet.audited_count() == 0)
    }

    pub fn flagged_scenarios(&self) -> Vec<&ScenarioRow> {
        self.scenarios.iter().filter(|row| row.is_flagged()).collect()
    }

    pub fn row(&self, id: &str) -> Option<&Row> {
        self.results.iter().find(|row| row.id == id)
    }
}
