//! Docker and Podman, for the back ends that use them.

pub(crate) mod arguments;
pub(crate) mod client;
pub(crate) mod described;
pub(crate) mod entrypoint;
pub(crate) mod errors;
pub(crate) mod existing;
pub(crate) mod inspect;
mod inspected;
mod internal;
mod log;
mod neighbours;
pub(crate) mod new_container;
pub(crate) mod probe_mount;
mod selinux;
mod settings;
pub(crate) mod sidecar;
pub(crate) mod sight;
pub(crate) mod versions;
