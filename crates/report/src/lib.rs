//! Reports, for people and for programs. Nothing here changes a verdict.

mod causes;
mod cluster;
mod comparison;
mod drift;
mod finding;
mod fleet;
pub mod html;
mod identity;
mod inventory;
pub mod junit;
mod limits;
pub mod markdown;
mod policy_lists;
mod read;
pub mod sarif;
mod scenarios;
pub mod terminal;
mod text;
mod unwitnessed;
mod v1;
mod wording;

pub use cluster::ClusterView;
pub use comparison::{Comparison, ComparisonRow, ItemComparison, Presence};
pub use drift::{Change, ChangedItem, Drift, ItemEvent};
pub use fleet::{BatchEntry, Cell, EntryCause, Fleet, FleetFold, NodeGroup, Unaudited};
pub use identity::Identity;
pub use limits::{LARGEST_FILE, Oversize};
pub use read::ReadError;
pub use scenarios::ScenarioRow;
pub use v1::{
    Report, Summary,
    inventory::ItemRow,
    parts::{CauseRow, Conclusion, EvidenceRow, PolicyLists, Row, State, Subject, WaiverRow},
};
