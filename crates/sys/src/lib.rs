//! The kernel, as the probe needs it: every call can fail or be fatal, and `/proc` may be missing
//! or made up. This crate knows no check.

pub mod cgroup;
pub mod child;
#[doc(hidden)]
pub mod compat;
pub mod custody;
pub mod descriptors;
pub mod entry;
pub mod environment;
pub mod fs;
pub mod gate;
pub mod guard;
pub mod identity;
pub mod ipc;
#[doc(hidden)]
pub mod lookup;
pub mod lsm;
pub mod mounts;
pub mod net;
mod pid;
pub mod process;
pub mod procfs;
pub mod serving;
pub mod surface;
pub mod system;
pub mod waiter;

pub use guard::{Cause, Failed, Result};
pub use nix::errno::Errno;
