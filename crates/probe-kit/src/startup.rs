//! What the probe records at start-up, and the files that were delivered with it.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    path::{Path, PathBuf},
};

use sandaudit_model::{Plan, carried::PASSED_FILE};
use sandaudit_sys::{Result, descriptors::Descriptor, fs};

/// Where a new container has the probe's volume, if the engine could not bind-mount its file.
const PROBE_VOLUME: &str = "/.sandaudit-probe";

/// The probe's start-up state, recorded before it opens anything.
pub struct Outset {
    /// The probe's own file, which is there only because of the audit and must not count.
    pub own_file: Option<PathBuf>,
    pub descriptors: Result<Vec<Descriptor>>,
    /// File names that some check wants the scan to match.
    pub watched: BTreeSet<&'static OsStr>,
}

impl Outset {
    /// Whether the host still wants the probe to wait for it.
    pub fn is_held(&self, plan: &Plan) -> bool {
        if let Some(dir) = self.own_dir(plan) {
            return fs::metadata(dir.join("hold")).is_ok();
        }
        let Some((stamp, path)) = plan.hold.zip(self.own_file.as_ref()) else { return false };
        fs::metadata(path).is_ok_and(|file| file.changed == stamp)
    }

    /// What was put in the sandbox for the audit: the probe's file, or the directory made for it.
    pub(crate) fn delivery(&self, plan: &Plan) -> Option<&Path> {
        self.own_dir(plan).or(self.own_file.as_deref())
    }

    /// Whether the probe was piped or passed into a sandbox that is in use, whose limits it shares.
    pub fn is_guest(&self, plan: &Plan) -> bool {
        self.own_dir(plan).is_some_and(|dir| dir != Path::new(PROBE_VOLUME))
            || self.own_file.as_ref().is_some_and(|file| file.as_os_str() == PASSED_FILE)
    }

    /// The directory made for a probe that was piped in, or copied into a volume.
    fn own_dir(&self, plan: &Plan) -> Option<&Path> {
        self.own_file
            .as_deref()?
            .parent()
            .filter(|dir| dir.ends_with(plan.run.folder_name()) || *dir == Path::new(PROBE_VOLUME))
    }
}
