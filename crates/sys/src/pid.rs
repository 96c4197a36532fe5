//! The caller's own process ID.

use nix::errno::Errno;

use crate::{Result, guard::call};

pub fn own_id() -> Result<u32> {
    call("getpid", || u32::try_from(nix::unistd::getpid().as_raw()).map_err(|_| Errno::EPERM))
}
