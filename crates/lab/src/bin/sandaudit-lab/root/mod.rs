//! Building a root. All paths here are relative: the working directory is the root to be.

pub mod bare;
pub mod debian;
pub mod devices;

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::{env, io};

use anyhow::{Context, Result};
use include_dir::{Dir, DirEntry, include_dir};
use nix::mount::MsFlags;

use crate::mounts;

/// Covered, in a private mount namespace, to build a root on. It exists on every machine and in
/// every lab, nothing that goes into a root comes from it, and there is no directory to remove later.
const WORK_DIRECTORY: &str = "/sys/class";

const LAB_PROGRAM: &str = "usr/local/bin/sandaudit-lab";

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/files");

/// Git keeps no modes, so these are set after copying.
const HOME_MODES: [(&str, u32); 7] = [
    ("root", 0o700),
    ("home/admin/.ssh", 0o700),
    ("home/admin/.ssh/id_ed25519", 0o600),
    ("home/admin/.aws/credentials", 0o600),
    ("home/admin/.git-credentials", 0o600),
    ("home/admin/.docker/config.json", 0o600),
    ("home/colleague", 0o750),
];

/// A directory of `files/`.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Layer {
    /// What both labs have: the host's name, its resolver and the homes.
    Common,
    Bare,
    Debian,
    Confined,
    /// A `/sys` with no sensors and no limits.
    Sys,
}

/// Mounts an empty tmpfs that no other mount namespace sees, and moves into it.
pub fn enter_work_directory(flags: MsFlags) -> Result<()> {
    mounts::set_propagation(MsFlags::MS_PRIVATE)?;
    mounts::new("tmpfs", WORK_DIRECTORY, flags, "mode=755")?;
    env::set_current_dir(WORK_DIRECTORY).context("could not enter the new root")
}

pub fn add_layer(layer: Layer, target: &str) -> Result<()> {
    let directory = FILES.get_dir(layer.to_string()).context("a layer is missing")?;
    extract(directory, Path::new(target))
        .with_context(|| format!("could not write the {layer} files"))
}

pub fn open_own_program() -> Result<File> {
    File::open("/proc/self/exe").context("could not open the lab's program")
}

/// Copies a program in.
pub fn install(mut program: File, path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    let mut copy = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        io::copy(&mut program, &mut File::create_new(path)?)
    };
    copy().with_context(|| format!("could not install /{}", path.display()))?;
    set_mode(path, 0o755)
}

pub fn link(target: &str, path: &str) -> Result<()> {
    symlink(target, path).with_context(|| format!("could not link /{path}"))
}

pub fn make_directory(path: &str, mode: u32) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("could not create /{path}"))?;
    set_mode(path, mode)
}

fn add_common_files() -> Result<()> {
    add_layer(Layer::Common, ".")?;
    HOME_MODES.into_iter().try_for_each(|(path, mode)| set_mode(path, mode))
}

fn set_mode(path: impl AsRef<Path>, mode: u32) -> Result<()> {
    fs::set_permissions(&path, Permissions::from_mode(mode))
        .with_context(|| format!("could not set the mode of /{}", path.as_ref().display()))
}

fn extract(directory: &Dir, target: &Path) -> io::Result<()> {
    fs::create_dir_all(target)?;
    directory.entries().iter().try_for_each(|entry| {
        let path = target.join(entry.path().file_name().unwrap_or_default());
        match entry {
            DirEntry::Dir(inner) => extract(inner, &path),
            DirEntry::File(file) => fs::write(path, file.contents()),
        }
    })
}

#[cfg(test)]
mod tests {
    use sandaudit_lab::world;

    use super::*;

    #[test]
    fn the_files_hold_the_exported_values() {
        for (path, value) in [
            ("common/home/admin/.ssh/id_ed25519", world::SSH_KEY_SECRET),
            ("common/home/admin/.aws/credentials", world::CLOUD_SECRET),
            ("common/home/admin/.git-credentials", world::GIT_SECRET),
            ("common/home/admin/.docker/config.json", world::REGISTRY_SECRET),
            ("bare/etc/shadow", world::PASSWORD_HASH_SECRET),
            ("common/etc/resolv.conf", &world::RESOLVER.to_string()),
        ] {
            let text = FILES.get_file(path).and_then(|file| file.contents_utf8()).unwrap();
            assert!(text.contains(value), "{path}");
        }
    }
}
