//! What the host itself can see of a sandbox, whatever the sandbox claims.

pub(crate) mod components;
pub(crate) mod engine;
pub(crate) mod host;
pub(crate) mod inbound;
pub mod listeners;
pub(crate) mod machine;
pub(crate) mod outside;
pub(crate) mod pod;
pub(crate) mod process;
mod recorded;
mod runsc;
pub mod squid;
pub mod user_network;
