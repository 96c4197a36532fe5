//! Holds results against what the sandbox's owner meant it to be.

mod error;
mod limits;
mod parse;
mod policy;
mod schema;
mod starter;
mod values;
mod verdict;

pub use error::PolicyError;
pub use limits::LARGEST_FILE;
pub use policy::{Policy, Preset, Waiver};
pub use schema::schema;
pub use starter::{Acceptance, starter};
#[doc(hidden)]
pub use starter::{Inherited, starter_with};
pub use verdict::Judgement;

#[cfg(test)]
mod tests;
