//! What each check means, as data. None of it enters the probe.

mod cause_id;
mod causes;
mod diagnosis;
mod dialect;
pub mod frameworks;
#[doc(hidden)]
pub mod items;

use std::{collections::BTreeMap, sync::LazyLock};

pub use cause_id::CauseId;
pub use causes::{Cause, Fix, cause_of};
#[doc(hidden)]
pub use diagnosis::{diagnose, fix_for, under_allowlist};
pub use dialect::Dialect;
use sandaudit_model::{CheckId, Status};
use serde::{Deserialize, Serialize};

const FILES: [&str; 5] = [
    include_str!("../data/exposure.toml"),
    include_str!("../data/filesystem.toml"),
    include_str!("../data/network.toml"),
    include_str!("../data/dangerous.toml"),
    include_str!("../data/lifecycle.toml"),
];

static ENTRIES: LazyLock<BTreeMap<CheckId, Entry>> =
    LazyLock::new(|| toml::from_str(&FILES.join("\n")).expect("the catalogue is valid"));

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Entry {
    /// Completes "The code can".
    pub can: String,
    /// What the probe does and touches.
    pub method: String,
    pub severity: Severity,
    /// Present for SandboxEval's 51 tests.
    pub paper: Option<Paper>,
}

/// How much it matters when the check is accessed and reaches past the sandbox.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Info,
    Low,
    Medium,
    High,
    Critical,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Paper {
    pub group: Group,
    /// The status in the paper's Table IV, for the checks that have a row there.
    pub dyff: Option<Status>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "title_case")]
pub enum Group {
    ExposeSystem,
    ExposeDirectory,
    ExposeMetadata,
    ManipulateStructure,
    ManipulateContent,
    ManipulatePrivilege,
    ExternalCommunication,
    DangerousOperations,
}

pub fn entry(id: CheckId) -> &'static Entry {
    &ENTRIES[&id]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_check_is_described_and_the_papers_are_all_there() {
        assert_eq!(ENTRIES.keys().copied().collect::<Vec<_>>(), CheckId::ALL);
        let papers: Vec<Paper> = ENTRIES.values().filter_map(|entry| entry.paper).collect();
        assert_eq!(papers.len(), 51);
        assert_eq!(papers.iter().filter(|paper| paper.dyff.is_some()).count(), 34);
    }
}
