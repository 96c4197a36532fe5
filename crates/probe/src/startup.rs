//! Records the probe's start-up state, before it opens anything.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use sandaudit_probe_kit::Outset;
use sandaudit_sys::{descriptors, fs};

pub fn note(program: &Path) -> Outset {
    let descriptors = descriptors::inherited();
    let names = sandaudit_filesystem::watched().chain(sandaudit_network::watched());
    Outset { descriptors, own_file: own_file(program), watched: names.map(OsStr::new).collect() }
}

/// The probe's file, as this sandbox sees it.
fn own_file(program: &Path) -> Option<PathBuf> {
    let started_as = Some(program.to_owned()).filter(|path| path.is_absolute());
    let path = started_as.or_else(|| fs::read_link("/proc/self/exe").ok())?;
    Some(fs::resolve(&path).unwrap_or(path))
}
