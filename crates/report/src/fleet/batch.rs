//! A batch's entries, each with its own verdict, identity and causes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Conclusion, Identity};

/// One sandbox of a batch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct BatchEntry {
    /// As the list has it, or `line N` if it may not be shown.
    pub name: String,
    /// One that could not be audited is inconclusive.
    pub verdict: Conclusion,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<Identity>,
    /// The gravest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<EntryCause>,
    /// The ids of the required checks that could not be settled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inconclusive: Vec<String>,
    /// Why it could not be audited.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct EntryCause {
    pub id: String,
    pub title: String,
    /// The deciding evidence of its gravest check.
    pub seen: String,
}

const MAX_NAMED_CHECKS: usize = 3;

impl BatchEntry {
    /// Why it does not pass, on one line.
    pub(crate) fn reason(&self) -> String {
        let titles = Vec::from_iter(self.causes.iter().map(|cause| cause.title.as_str()));
        let named = &self.inconclusive[..self.inconclusive.len().min(MAX_NAMED_CHECKS)];
        match (&self.error, self.verdict, self.inconclusive.len() - named.len()) {
            (Some(error), ..) => format!("Not audited: {error}"),
            (None, Conclusion::Inconclusive, 0) => format!("Not settled: {}", named.join(", ")),
            (None, Conclusion::Inconclusive, rest) => {
                format!("Not settled: {} and {rest} more", named.join(", "))
            }
            _ => titles.join("; "),
        }
    }

    /// Each cause with its evidence, and then the identity in full.
    pub(crate) fn details(&self) -> Vec<String> {
        let causes = self.causes.iter().map(|cause| format!("{}: {}", cause.title, cause.seen));
        let facts = self.identity.iter().flat_map(Identity::facts);
        causes.chain(facts.map(|(label, value)| format!("{label}: {value}"))).collect()
    }

    pub(crate) fn brief_identity(&self) -> String {
        self.identity.as_ref().map(Identity::brief).unwrap_or_default()
    }
}
