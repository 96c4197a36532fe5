//! The kernel, as the probe needs it: every call can fail or be fatal, and `/proc` may be missing
//! or made up. This crate knows no check.

#[cfg(unix)]
pub mod cgroup;
#[cfg(unix)]
pub mod child;
#[doc(hidden)]
#[cfg(unix)]
pub mod compat;
#[cfg(unix)]
pub mod custody;
#[cfg(unix)]
pub mod descriptors;
#[cfg(unix)]
pub mod entry;
#[cfg(unix)]
pub mod environment;
#[cfg(unix)]
pub mod fs;
#[cfg(unix)]
pub mod gate;
#[cfg(unix)]
pub mod guard;
#[cfg(unix)]
pub mod identity;
#[cfg(unix)]
pub mod ipc;
#[doc(hidden)]
#[cfg(unix)]
pub mod lookup;
#[cfg(unix)]
pub mod lsm;
#[cfg(unix)]
pub mod mounts;
#[cfg(unix)]
pub mod net;
#[cfg(unix)]
mod pid;
#[cfg(unix)]
pub mod process;
#[cfg(unix)]
pub mod procfs;
#[cfg(unix)]
pub mod serving;
#[cfg(unix)]
pub mod surface;
#[cfg(unix)]
pub mod system;
#[cfg(unix)]
pub mod waiter;
#[cfg(all(target_os = "wasi", target_env = "p1"))]
#[doc(hidden)]
pub mod wasi;

#[cfg(unix)]
pub use guard::{Cause, Failed, Result};
#[cfg(unix)]
pub use nix::errno::Errno;
