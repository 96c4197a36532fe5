//! What to do about one item of the inventory: close it, or grant it.

mod names;
mod permit;
mod remedy;

pub use names::stable_name;
pub use permit::{GrantList, Permit};
pub use remedy::fix;
