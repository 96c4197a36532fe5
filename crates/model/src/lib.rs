//! What the parts of sandaudit say to each other: check ids, the plan that goes into a sandbox,
//! the records that come out, and the results made from them. Nothing here does I/O.

#[doc(hidden)]
pub mod allowlist;
#[doc(hidden)]
pub mod answers;
#[doc(hidden)]
pub mod briefing;
mod capability;
#[doc(hidden)]
pub mod carried;
mod check;
#[doc(hidden)]
pub mod command_log;
mod demands;
mod destination;
mod eval;
#[doc(hidden)]
pub mod executed_names;
mod facts;
pub mod frame;
#[doc(hidden)]
pub mod git_settings;
mod inventory;
pub mod lifecycle;
mod limits;
mod mark;
#[doc(hidden)]
pub mod memo;
#[doc(hidden)]
pub mod narrow;
#[doc(hidden)]
pub mod near_misses;
mod observation;
pub mod packed;
#[doc(hidden)]
pub mod path_pattern;
mod plan;
#[doc(hidden)]
pub mod portable;
mod progress;
pub mod public;
pub mod quantity;
pub mod quota;
mod record;
mod result;
#[doc(hidden)]
pub mod sandboxes;
mod scenario;
pub mod secrets;
#[doc(hidden)]
pub mod sorting;
mod stamp;
pub mod text;
mod token;
#[doc(hidden)]
pub mod view;
pub mod wire;

pub use capability::Capability;
#[doc(hidden)]
pub use check::Trait;
pub use check::{CheckId, Family, Pattern, PatternError, glob};
pub use demands::Demands;
pub use destination::Destination;
pub use eval::Eval;
#[doc(hidden)]
pub use eval::NO_REPOSITORY;
pub use facts::{CapabilitySets, Facts, Kernel};
pub use inventory::{Item, Origin};
#[doc(hidden)]
pub use limits::UNSIZED_TMPFS;
pub use limits::{Ceiling, Limits, Resource, bytes, parse_bytes};
#[doc(hidden)]
pub use mark::Mark;
pub use mark::{Form, Grant, ItemKind};
#[doc(hidden)]
pub use observation::SETUID_BIT;
pub use observation::{Namespace, Observation, Outcome, Place, Storage, Subject, Trace};
pub use plan::{
    Attempt, Budget, Decoys, HostHints, PathLists, Plan, PlanError, Resume, Station, Step,
};
pub use progress::{Progress, Stuck};
pub use record::{Interruption, Record};
pub use result::{
    Basis, CheckResult, Denial, Evidence, Expectation, Reach, Status, Verdict, WitnessKind,
};
pub use scenario::{Scenario, ScenarioResult, ScenarioStatus};
pub use stamp::Stamp;
pub use token::Token;
