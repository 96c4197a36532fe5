//! Commands and blocking calls on the host. Each ends at a deadline or on a signal.

pub mod bounded;
pub mod delivery;
pub mod executor;
mod paths;
pub mod program;
pub(crate) mod routes;
pub(crate) mod script;
pub mod session;
pub(crate) mod source;
pub mod wait;
