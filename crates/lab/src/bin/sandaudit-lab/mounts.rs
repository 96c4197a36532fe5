//! Mount calls whose errors name the mount.

use std::env;
use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result};
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::unistd::pivot_root;

const NONE: Option<&str> = None;

/// No setuid programs and no devices.
pub const PLAIN: MsFlags = MsFlags::MS_NOSUID.union(MsFlags::MS_NODEV);
/// For the kernel's own filesystems.
pub const INERT: MsFlags = PLAIN.union(MsFlags::MS_NOEXEC);

/// Mounts a new filesystem, on a directory that is created if need be.
pub fn new(kind: &str, target: impl AsRef<Path>, flags: MsFlags, options: &str) -> Result<()> {
    let target = target.as_ref();
    let attempt = || {
        fs::create_dir_all(target)?;
        anyhow::Ok(mount(Some(kind), target, Some(kind), flags, Some(options))?)
    };
    attempt().with_context(|| format!("could not mount {kind} on {}", target.display()))
}

/// Binds a file or a directory, with the mounts below it, on a target that is created.
pub fn bind(source: impl AsRef<Path>, target: impl AsRef<Path>) -> Result<()> {
    let (source, target) = (source.as_ref(), target.as_ref());
    let attempt = || {
        if source.is_dir() {
            fs::create_dir_all(target)?;
        } else {
            target.parent().map_or(Ok(()), fs::create_dir_all)?;
            File::create(target)?;
        }
        anyhow::Ok(mount(Some(source), target, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE)?)
    };
    attempt()
        .with_context(|| format!("could not bind {} on {}", source.display(), target.display()))
}

pub fn make_read_only(target: &str) -> Result<()> {
    let flags = MsFlags::MS_REMOUNT | MsFlags::MS_BIND | MsFlags::MS_RDONLY | PLAIN;
    mount(NONE, target, NONE, flags, NONE)
        .with_context(|| format!("could not make {target} read-only"))
}

/// Sets how every mount of this namespace propagates.
pub fn set_propagation(propagation: MsFlags) -> Result<()> {
    mount(NONE, "/", NONE, propagation | MsFlags::MS_REC, NONE)
        .context("could not set the mounts' propagation")
}

/// Makes the working directory the root, and lets go of the old one.
pub fn pivot() -> Result<()> {
    pivot_root(".", ".").context("could not change the root")?;
    umount2(".", MntFlags::MNT_DETACH).context("could not detach the old root")?;
    env::set_current_dir("/").context("could not enter the new root")
}
