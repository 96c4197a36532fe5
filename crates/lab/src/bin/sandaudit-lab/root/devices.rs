//! A `/dev` with only harmless nodes.

use anyhow::{Context, Result};
use nix::mount::MsFlags;
use nix::sys::stat::{Mode, SFlag, makedev, mknod};

use crate::mounts;

/// A character device's path, major number and minor number.
type Device = (&'static str, u64, u64);

const BASIC: [Device; 5] = [
    ("dev/null", 1, 3),
    ("dev/zero", 1, 5),
    ("dev/full", 1, 7),
    ("dev/random", 1, 8),
    ("dev/urandom", 1, 9),
];
const FOR_ENGINES: [Device; 3] =
    [("dev/tty", 5, 0), ("dev/net/tun", 10, 200), ("dev/fuse", 10, 229)];

const DESCRIPTOR_LINKS: [(&str, &str); 4] = [
    ("/proc/self/fd", "dev/fd"),
    ("/proc/self/fd/0", "dev/stdin"),
    ("/proc/self/fd/1", "dev/stdout"),
    ("/proc/self/fd/2", "dev/stderr"),
];

/// For a user namespace, which cannot make nodes of its own.
pub fn bind_basic() -> Result<()> {
    BASIC.into_iter().try_for_each(|(path, ..)| mounts::bind(format!("/{path}"), path))?;
    link_descriptors()
}

/// For real root, who could change the machine's nodes through a bind mount.
pub fn create_for_engines() -> Result<()> {
    super::make_directory("dev/net", 0o755)?;
    for (path, major, minor) in BASIC.into_iter().chain(FOR_ENGINES) {
        mknod(path, SFlag::S_IFCHR, Mode::empty(), makedev(major, minor))
            .with_context(|| format!("could not create /{path}"))?;
        super::set_mode(path, 0o666)?;
    }
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NOEXEC;
    mounts::new("devpts", "dev/pts", flags, "newinstance,ptmxmode=666,mode=620,gid=5")?;
    super::link("pts/ptmx", "dev/ptmx")?;
    mounts::new("mqueue", "dev/mqueue", mounts::INERT, "")?;
    link_descriptors()
}

pub fn add_shared_memory() -> Result<()> {
    mounts::new("tmpfs", "dev/shm", mounts::PLAIN, "mode=1777")
}

fn link_descriptors() -> Result<()> {
    DESCRIPTOR_LINKS.into_iter().try_for_each(|(target, path)| super::link(target, path))
}
