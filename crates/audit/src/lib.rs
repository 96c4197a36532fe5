//! Runs one audit: plans it, starts the witness and the probe, and records what both saw.
//!
//! Most programs want the `sandaudit` crate, which has the probe built in and applies a policy.
//!
//! ```no_run
//! use sandaudit_audit::{Audit, Target, TargetKind};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let probe = std::fs::read("sandaudit-probe")?;
//! let target = Target::new(TargetKind::Docker, vec!["--network=none".into(), "my-image".into()])?;
//! for result in Audit::new(target, &probe).run()?.results {
//!     println!("{} {}", result.id, result.status);
//! }
//! # Ok(())
//! # }
//! ```

mod answers;
mod audit;
mod briefing;
mod cache;
mod findings;
mod fleet;
mod hard_links;
mod hosted;
mod internet;
mod inward;
mod lifecycle;
mod limit_tests;
mod links;
mod lookups;
mod options;
mod peers;
mod planning;
mod policy_paths;
mod proxies;
mod questions;
mod redaction;
mod run;
mod witnesses;
mod workspace;

#[doc(hidden)]
pub use audit::today;
pub use audit::{Audit, Error, Event};
#[doc(hidden)]
pub use cache::cache_dir;
pub use findings::Findings;
pub use fleet::Fleet;
pub use hosted::Ticket;
#[doc(hidden)]
pub use hosted::differing_list;
pub use internet::list::{BadEndpoints, PublicEndpoints};
pub use redaction::redactor;
pub use sandaudit_launch::{
    ClusterFault, CommandOutcome, Error as LaunchError, FarTarget, HostedFault, Language, PodView,
    Relay, ServiceView, Snippet, SshFault, Target, TargetKind, Terms, WorkloadView,
};
pub use sandaudit_witness::Key as WitnessKey;
