//! Mutation testing of the audit, as `docs/contributing/mutation.md` describes it.
//!
//! A [`Case`] is drawn from a seed and rendered as one shell script, which the lab runs. The product
//! is a black box here: only the command's exit status, output and JSON report are read.

mod case;
mod configuration;
mod draw;
mod harness;
mod judge;
mod kinds;
mod names;
mod policy;
mod proof;
mod runtime;
mod scene;
mod script;
mod shrink;
mod tally;
mod tokens;
mod way;

pub use case::Case;
pub use harness::Harness;
pub use judge::{Judgement, Outcome, Truth};
pub use runtime::Runtime;
pub use tally::{Counts, Tally};
