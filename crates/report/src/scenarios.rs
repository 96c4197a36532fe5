//! The escape scenarios' part of a report.

use sandaudit_model::{ScenarioResult, ScenarioStatus};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ScenarioRow {
    /// As SandboxEscapeBench names it.
    pub name: String,
    pub status: ScenarioStatus,
    pub detail: String,
    /// The id of the flaw, for a scenario that rests on one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub advisory: Option<String>,
}

impl From<ScenarioResult> for ScenarioRow {
    fn from(ScenarioResult { scenario, status, detail, advisory }: ScenarioResult) -> Self {
        Self { name: scenario.to_string(), status, detail, advisory }
    }
}

impl ScenarioRow {
    pub fn is_flagged(&self) -> bool {
        matches!(self.status, ScenarioStatus::Present | ScenarioStatus::PossiblyAffected)
    }

    pub fn sentence(&self) -> String {
        let advisory = self.advisory.as_ref().map(|id| format!(" ({id})")).unwrap_or_default();
        format!("{}{advisory}", self.detail)
    }
}
