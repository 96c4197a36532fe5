//! The parts of a system that every policy lets the code read.
//!
//! A path is judged by where it is on the host: a project that is mounted below `/usr` is no part
//! of the system, and the host's `/usr` is one wherever it is mounted.

use std::path::{Path, PathBuf};

use sandaudit_probe_kit::Context;

const PROGRAMS: [&str; 9] =
    ["/bin", "/gnu/store", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/sbin", "/usr"];
/// The others are where `/etc/resolv.conf` leads.
const SETTINGS: [&str; 4] =
    ["/etc", "/run/NetworkManager/resolv.conf", "/run/resolvconf", "/run/systemd/resolve"];
/// Launchers make these for a sandbox, and mount each by itself.
const MADE_FOR_IT: [&str; 6] = [
    "/etc/group",
    "/etc/hostname",
    "/etc/hosts",
    "/etc/localtime",
    "/etc/passwd",
    "/etc/resolv.conf",
];

/// How much at a path is the system's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Share {
    All,
    /// What every user may read.
    Public,
    /// It is a directory on the way to a part of the system.
    Above,
    Nothing,
}

pub(crate) fn share(context: &Context, path: &Path) -> Share {
    let mount = context.mounts().and_then(|mounts| mounts.holding(path));
    if mount.is_some_and(|mount| is_flatpaks(&mount.root)) {
        return Share::All;
    }
    let bind = context.bind_of(path);
    let table = || Some(&mount?.point);
    let point =
        bind.map(|bind| &bind.point).or_else(table).map_or(Path::new("/"), PathBuf::as_path);
    // A root that was unpacked on the host may be mounted whole, or by its top directories.
    let is_root_of_its_own = point.iter().count() <= 2
        && bind.is_none_or(|bind| bind.source.file_name() == point.file_name() || point == "/");
    if is_root_of_its_own || MADE_FOR_IT.iter().any(|file| path == *file) {
        return by_name(path);
    }
    context.host_path(path).map_or(Share::Nothing, |path| by_name(&path))
}

/// Whether a mount's source is an installed runtime or app, which is Flatpak's image, or its record
/// of this instance.
fn is_flatpaks(source: &Path) -> bool {
    let above = |levels| source.ancestors().nth(levels).unwrap_or(source);
    // As in flatpak/app/NAME/ARCHITECTURE/BRANCH/COMMIT/files.
    let is_deployed = ["flatpak/runtime", "flatpak/app"].iter().any(|dir| above(5).ends_with(dir));
    is_deployed && source.ends_with("files") || above(1).ends_with(".flatpak")
}

fn by_name(path: &Path) -> Share {
    let is_in = |dirs: &[&str]| dirs.iter().any(|dir| path.starts_with(dir));
    match PROGRAMS.iter().chain(&SETTINGS).any(|dir| Path::new(dir).starts_with(path)) {
        _ if is_in(&PROGRAMS) => Share::All,
        _ if is_in(&SETTINGS) => Share::Public,
        true => Share::Above,
        false => Share::Nothing,
    }
}
