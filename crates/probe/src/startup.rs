//! Records the probe's start-up state, before it opens anything.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use sandaudit_model::{carried::PASSED_FILE, sorting};
use sandaudit_probe_kit::Outset;
use sandaudit_sys::{descriptors, fs};

pub fn note(program: &Path) -> Outset {
    let mut descriptors = descriptors::inherited();
    if let Ok(all) = &mut descriptors
        && program.as_os_str() == PASSED_FILE
    {
        all.retain(|descriptor| descriptor.number != 3);
    }
    let names = sandaudit_filesystem::watched().chain(sandaudit_network::watched());
    Outset {
        descriptors,
        own_file: own_file(program),
        watched: sorting::set(names.map(OsStr::new)),
    }
}

/// The probe's file, as this sandbox sees it.
pub fn own_file(program: &Path) -> Option<PathBuf> {
    let started_as = Some(program.to_owned()).filter(|path| path.is_absolute());
    let path = started_as.or_else(|| fs::read_link("/proc/self/exe").ok())?;
    // A descriptor's link names a path of the host's, which the sandbox may not have.
    let real = fs::resolve(&path).ok().filter(|_| !path.starts_with("/proc/self/fd"));
    Some(real.unwrap_or(path))
}
