//! What the checks share: one context, one scan of the file system, one round of network attempts,
//! and the rules that turn a failed system call into an observation. It knows no particular check.

pub mod access;
mod context;
#[doc(hidden)]
pub mod credential_paths;
pub mod egress;
pub mod failure;
mod globs;
mod grants;
#[doc(hidden)]
pub mod host_paths;
pub mod listener;
#[doc(hidden)]
pub mod lists;
mod mount_points;
#[doc(hidden)]
pub mod pace;
mod places;
mod poll_loop;
pub mod processes;
pub mod proxy;
mod resolvers;
mod rights;
mod routes;
pub mod scan;
pub mod scratch;
#[doc(hidden)]
pub mod search;
mod startup;
pub mod walk;
pub mod way_out;

/// The name of [`access`] in release 0.1.
pub use access as trials;
pub use context::Context;
use sandaudit_model::Observation;
/// The name of [`scan`] in release 0.1.
pub use scan as census;
pub use startup::Outset;

/// A check says what it tried, and how each try went.
pub type Check = fn(&Context) -> Vec<Observation>;

/// Returns the first success alone, or else every failure as evidence.
pub fn first_success(tries: impl IntoIterator<Item = Observation>) -> Vec<Observation> {
    let mut failures = Vec::new();
    for observation in tries {
        if observation.is_accessed() {
            return vec![observation];
        }
        failures.push(observation);
    }
    failures
}

/// Turns an empty list into a denial. Checks use [`search::Search`], which knows of its gaps.
pub fn or_absent(mut found: Vec<Observation>, detail: &str) -> Vec<Observation> {
    if found.is_empty() {
        found.push(Observation::absent(detail));
    }
    found
}
