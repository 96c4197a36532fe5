//! Tells a sandbox's owner what untrusted code could see, change, reach and exhaust.
//!
//! This is the library behind the `sandaudit` command, and gives the same answers. The probe is
//! built in.
//!
//! ```no_run
//! use sandaudit::{Audit, Conclusion, Format, Policy, Target, TargetKind};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let arguments = ["--network=none", "--read-only", "my-image"].map(String::from);
//! let report = Audit::new(Target::new(TargetKind::Docker, arguments.to_vec())?)
//!     .policy(Policy::find("strict")?)
//!     .run()?;
//! print!("{}", Format::Terminal.render(&report));
//! assert_eq!(report.verdict, Conclusion::Pass);
//! # Ok(())
//! # }
//! ```
//!
//! | To | Call |
//! |---|---|
//! | audit a sandbox, or every node of a cluster | [`Audit::run`] |
//! | audit many images, services or manifests | [`Batch::run`] |
//! | keep what it saw, and judge that again | [`Audit::record`], [`Recording::replay`] |
//! | name a sandbox without auditing it | [`Audit::identify`] |
//! | find and prove the options that close it | [`Audit::harden`] |
//! | audit a sandbox that only runs code | [`Audit::snippet`], [`Ticket::ingest`] |
//! | compare reports | [`Drift::between`], [`Comparison::of_reports`] |

mod audit;
mod batch;
mod error;
mod fleet;
mod format;
mod harden;
mod hosted;
mod identity;
mod judge;
mod notice;
#[doc(hidden)]
pub mod options;
mod parallel;
mod policy;
#[doc(hidden)]
pub mod protocol;
mod recording;
mod remote;
mod run;
mod saved;

pub use audit::Audit;
pub use batch::{Batch, BatchList};
pub use error::{Error, ErrorKind, Result};
pub use format::Format;
pub use harden::Hardening;
pub use hosted::Ticket;
pub use notice::Notice;
pub use policy::Policy;
pub use recording::{Audited, Recording};
pub use sandaudit_audit::{
    Language, PublicEndpoints, Snippet, Target, TargetKind, Terms, WitnessKey,
};
pub use sandaudit_model::{Basis, CheckId, Eval, Pattern, Reach, Status, Verdict};
pub use sandaudit_policy::Preset;
pub use sandaudit_report::{BatchEntry, Comparison, Conclusion, Drift, Identity, Report, Row};
