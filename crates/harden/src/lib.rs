//! From a report to a proven fix: works out what would close each finding, has it tried, and backs
//! off what breaks the work that must go on. It launches nothing itself: a [`Bench`] does.

mod change;
mod compose;
mod devices;
mod engine;
mod grants;
mod layout;
mod leftovers;
mod names;
mod pod;
mod proxy;
mod remedies;
#[doc(hidden)]
pub mod revised;
mod rule;
mod search;
mod setup;
mod squid;
mod summary;
#[cfg(test)]
mod tests;
mod untried;

pub use change::{Change, Ids};
pub use compose::ComposeSetup;
pub use engine::EngineSetup;
pub use leftovers::MountPoint;
pub use pod::PodSetup;
#[doc(hidden)]
pub use proxy::{DEFAULT_PROXY_IMAGE, EgressProxy, Unproxied};
pub use revised::Revised;
#[doc(hidden)]
pub use rule::Rule;
pub use search::{Bench, Hardened, Trouble, harden};
pub use setup::{Configuration, Fix, Mount, Storage};
pub use summary::{BackedOff, Kept, Remaining, Summary, Tally, quoted};
