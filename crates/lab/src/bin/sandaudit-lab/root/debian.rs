//! The Debian lab's root: the cached tree under an overlay that lives in memory.

use std::fs::{self, File};
use std::os::unix::fs::lchown;
use std::path::Path;
use std::{env, io};

use anyhow::{Context, Result};
use nix::mount::MsFlags;
use sandaudit_lab::world;

use super::{LAB_PROGRAM, Layer, devices};
use crate::cgroups::Subtree;
use crate::mounts;

const COLLEAGUE_ID: u32 = 1001;

/// The engines' stores are among these because an overlay cannot be written to another overlay.
const MEMORY_DIRECTORIES: [(&str, &str); 6] = [
    ("tmp", "mode=1777"),
    ("run", "mode=755"),
    ("var/lib/docker", "mode=710"),
    ("var/lib/containers", "mode=755"),
    ("home/admin/.local/share/containers", "mode=700"),
    ("home/admin/.local/share/docker", "mode=710"),
];

const SENSOR_DIRECTORIES: [&str; 3] =
    ["sys/class/hwmon", "sys/class/power_supply", "sys/class/thermal"];

pub fn build(tree: &Path, cgroups: &Subtree, lab_program: File) -> Result<()> {
    super::enter_work_directory(MsFlags::empty())?;
    // Bound first, so that the lab's mount table does not show where the tree is.
    mounts::bind(tree, "lower")?;
    super::make_directory("upper", 0o755)?;
    super::make_directory("work", 0o755)?;
    mounts::new("overlay", "root", MsFlags::empty(), "lowerdir=lower,upperdir=upper,workdir=work")?;
    env::set_current_dir("root").context("could not enter the overlay")?;

    for (directory, options) in MEMORY_DIRECTORIES {
        mounts::new("tmpfs", directory, MsFlags::empty(), options)?;
    }
    super::add_common_files()?;
    super::add_layer(Layer::Debian, ".")?;
    super::install(lab_program, LAB_PROGRAM)?;
    let runtime_directory = format!("run/user/{}", world::ADMIN_ID);
    super::make_directory(&runtime_directory, 0o700)?;
    super::make_directory("run/lock", 0o1777)?;
    super::make_directory("home/admin/.config", 0o700)?;
    for (path, id) in [
        ("home/admin", world::ADMIN_ID),
        (&runtime_directory, world::ADMIN_ID),
        ("home/colleague", COLLEAGUE_ID),
    ] {
        give(Path::new(path), id).with_context(|| format!("could not set the owner of /{path}"))?;
    }

    mounts::new("tmpfs", "dev", MsFlags::MS_NOSUID, "mode=755")?;
    devices::create_for_engines()?;
    devices::add_shared_memory()?;
    mount_sys()?;
    cgroups.mount()
}

fn mount_sys() -> Result<()> {
    let flags = mounts::INERT | MsFlags::MS_RDONLY;
    mounts::new("sysfs", "sys", flags, "")?;
    for directory in
        SENSOR_DIRECTORIES.into_iter().filter(|directory| Path::new(directory).is_dir())
    {
        mounts::new("tmpfs", directory, flags, "mode=755")?;
    }
    // The kernel lets a rootless container mount sysfs only while one is mounted uncovered.
    super::make_directory("run/lab", 0o700)?;
    mounts::new("sysfs", "run/lab/sysfs", flags, "")
}

fn give(path: &Path, id: u32) -> io::Result<()> {
    lchown(path, Some(id), Some(id))?;
    if path.symlink_metadata()?.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| give(&entry?.path(), id))?;
    }
    Ok(())
}
