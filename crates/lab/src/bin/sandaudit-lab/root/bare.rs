//! The bare lab's root: an invented workstation, generated on a tmpfs.

use std::fs::{self, File};

use anyhow::{Context, Result};
use nix::mount::MsFlags;

use super::{LAB_PROGRAM, Layer, devices};
use crate::mounts;

const EMPTY_DIRECTORIES: [(&str, u32); 9] = [
    ("boot", 0o755),
    ("opt", 0o755),
    ("run", 0o755),
    ("tmp", 0o1777),
    ("usr/bin", 0o755),
    ("usr/lib", 0o755),
    ("var/lib", 0o755),
    ("var/log", 0o755),
    ("var/tmp", 0o1777),
];

pub fn build(lab_program: File) -> Result<()> {
    super::enter_work_directory(MsFlags::empty())?;
    EMPTY_DIRECTORIES.into_iter().try_for_each(|(path, mode)| super::make_directory(path, mode))?;
    super::add_common_files()?;

    mounts::new("tmpfs", "sys", mounts::PLAIN, "mode=755")?;
    super::add_layer(Layer::Sys, "sys")?;
    super::add_layer(Layer::Bare, ".")?;
    mounts::make_read_only("sys")?;
    super::set_mode("etc/shadow", 0o640)?;
    super::set_mode("etc/sudoers", 0o440)?;

    super::install(lab_program, LAB_PROGRAM)?;
    // A copy, not a link: a program that is running cannot be opened for writing.
    super::install(File::open(LAB_PROGRAM)?, "usr/bin/true")?;
    fs::hard_link(LAB_PROGRAM, "usr/bin/sleep").context("could not install /usr/bin/sleep")?;
    super::link("usr/bin", "bin")?;

    mounts::new("tmpfs", "dev", MsFlags::MS_NOSUID, "mode=755")?;
    devices::bind_basic()?;
    devices::add_shared_memory()
}
