//! One workload on many nodes, or a batch, whose sandboxes stand where nodes would. The report around a fleet holds the worst result of each check.

mod batch;
pub(crate) mod drift;
mod entries;
mod fold;
mod items;
pub(crate) mod matrix;
mod notes;
mod subject;
pub(crate) mod wording;
mod worst;

use sandaudit_model::{Reach, Status, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Conclusion, Row, ScenarioRow, State};
pub use batch::{BatchEntry, EntryCause};
pub use fold::FleetFold;

/// Stands where a check's id would, for findings about which nodes were audited.
pub(crate) const COVERAGE: &str = "fleet.coverage";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Fleet {
    /// The audited nodes, by their results. The largest group comes first.
    pub groups: Vec<NodeGroup>,
    /// The other nodes, by cause. The commonest cause comes first.
    pub unaudited: Vec<Unaudited>,
    /// Set for a batch, in which each "node" is one of these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub batch: Vec<BatchEntry>,
}

/// Nodes with the same results.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct NodeGroup {
    pub nodes: Vec<String>,
    pub verdict: Conclusion,
    pub kernels: Vec<String>,
    pub kubelets: Vec<String>,
    pub container_runtimes: Vec<String>,
    /// Only the checks on which groups differ. The others are as in the report's `results`.
    pub cells: Vec<Cell>,
    /// Only the scenarios on which groups differ.
    pub scenarios: Vec<ScenarioRow>,
}

/// One check's result in one group.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Cell {
    pub id: String,
    pub status: Status,
    pub reach: Option<Reach>,
    pub verdict: Verdict,
    /// The deciding evidence, from the group's first node.
    pub detail: String,
}

/// Nodes that could not be audited, for one cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Unaudited {
    pub cause: String,
    pub nodes: Vec<String>,
}

/// What a fleet is made of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Unit {
    #[default]
    Node,
    Sandbox,
}

impl Fleet {
    pub(crate) fn unit(&self) -> Unit {
        if self.batch.is_empty() { Unit::Node } else { Unit::Sandbox }
    }

    pub fn audited_count(&self) -> usize {
        self.groups.iter().map(|group| group.nodes.len()).sum()
    }

    pub fn unaudited_count(&self) -> usize {
        self.unaudited.iter().map(|missed| missed.nodes.len()).sum()
    }

    /// Whether there were nodes, and each was audited.
    pub fn is_complete(&self) -> bool {
        self.audited_count() > 0 && self.unaudited.is_empty()
    }
}

impl NodeGroup {
    pub fn cell(&self, id: &str) -> Option<&Cell> {
        self.cells.iter().find(|cell| cell.id == id)
    }

    pub fn scenario(&self, name: &str) -> Option<&ScenarioRow> {
        self.scenarios.iter().find(|row| row.name == name)
    }
}

impl Cell {
    pub fn state(&self) -> State {
        State { status: self.status, reach: self.reach }
    }

    fn outcome(&self) -> (State, Verdict) {
        (self.state(), self.verdict)
    }
}

impl From<&Row> for Cell {
    fn from(row: &Row) -> Self {
        let Row { status, reach, verdict, .. } = *row;
        Self { id: row.id.clone(), status, reach, verdict, detail: row.explanation() }
    }
}
