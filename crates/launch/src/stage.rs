//! The probe's file on the host, in a private temporary directory.

use std::{
    fs::{self, File, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, SystemTime},
};

use sandaudit_model::Stamp;
use tempfile::{NamedTempFile, TempDir};

use crate::{Architecture, Error, Result, cleanup::journal::Journal};

const PREFIX: &str = "sandaudit-";
const RANDOM: usize = 12;

/// Removed when dropped.
pub struct Stage {
    dir: TempDir,
    pub(crate) journal: Journal,
    other_probes: Vec<Vec<u8>>,
    is_kept: AtomicBool,
}

impl Stage {
    pub fn new(probe: &[u8]) -> Result<Self> {
        let first = Self::within(&std::env::temp_dir(), probe);
        let staged = spare_bases().fold(first, |so_far, base| {
            so_far.or_else(|first| Self::within(&base, probe).map_err(|_| first))
        });
        staged.map_err(Error::Stage)
    }

    /// Those for other architectures, which a container on another machine may need.
    pub fn with_other_probes(mut self, probes: &[&[u8]]) -> Self {
        self.other_probes = probes.iter().map(|it| it.to_vec()).collect();
        self
    }

    /// Leaves the directory with its journal, as a killed audit would.
    pub(crate) fn keep(&self) {
        self.is_kept.store(true, Ordering::Relaxed);
    }

    /// The staged probe, unless another is for that architecture.
    pub(crate) fn probe_for(
        &self,
        architecture: impl FnOnce() -> Option<Architecture>,
    ) -> Result<Vec<u8>> {
        let architecture = (!self.other_probes.is_empty()).then(architecture).flatten();
        let suits = |probe: &&Vec<u8>| {
            architecture.is_some() && Architecture::of_program(probe) == architecture
        };
        match self.other_probes.iter().find(suits) {
            Some(other) => Ok(other.clone()),
            None => fs::read(self.probe()).map_err(Error::Stage),
        }
    }

    fn within(base: &Path, probe: &[u8]) -> io::Result<Self> {
        let base = base.canonicalize()?;
        // An engine's `--mount` cannot express these characters.
        let is_plain = base.to_str().is_some_and(|path| !path.contains([',', '"', '\n']));
        let unfit = |why| Err(io::Error::other(format!("{} {why}", base.display())));
        if !is_plain {
            return unfit("has a character that --mount cannot express");
        }
        if sandaudit_sys::fs::volume(&base).is_ok_and(|volume| volume.no_exec) {
            return unfit("is mounted noexec");
        }
        let dir = tempfile::Builder::new().prefix(PREFIX).rand_bytes(RANDOM).tempdir_in(base)?;
        let stage = Self {
            journal: Journal::open(dir.path())?,
            dir,
            other_probes: Vec::new(),
            is_kept: false.into(),
        };
        // A sandbox may run as another user, who can then reach a file by name but list nothing.
        fs::set_permissions(stage.folder(), Permissions::from_mode(0o711))?;
        fs::write(stage.probe(), probe)?;
        fs::set_permissions(stage.probe(), Permissions::from_mode(0o555))?;
        Ok(stage)
    }

    pub fn folder(&self) -> &Path {
        self.dir.path()
    }

    pub fn probe(&self) -> PathBuf {
        self.folder().join("probe")
    }

    /// Returns the file's stamp, which is earlier than anything that a launch makes.
    #[doc(hidden)]
    pub fn append_to_probe(&self, bytes: &[u8]) -> io::Result<Stamp> {
        if !bytes.is_empty() {
            fs::set_permissions(self.probe(), Permissions::from_mode(0o755))?;
            let appended = File::options().append(true).open(self.probe())?.write_all(bytes);
            fs::set_permissions(self.probe(), Permissions::from_mode(0o555)).and(appended)?;
        }
        self.stamp().ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    /// The stamp under which a probe will wait for [`Self::release`].
    pub(crate) fn stamp(&self) -> Option<Stamp> {
        stamp_of(&self.probe())
    }

    pub(crate) fn release(&self) {
        restamp(&self.probe());
    }

    /// A file that only this user can read. Dropping it removes it.
    pub(crate) fn private_file(&self, content: &[u8]) -> io::Result<NamedTempFile> {
        let mut file = NamedTempFile::new_in(self.folder())?;
        file.write_all(content)?;
        Ok(file)
    }

    /// The same, for as long as the stage lasts.
    pub(crate) fn private_copy(&self, text: &str) -> io::Result<PathBuf> {
        Ok(self.private_file(text.as_bytes())?.into_temp_path().keep()?)
    }

    pub(crate) fn private_dir(&self) -> io::Result<PathBuf> {
        let private = Permissions::from_mode(0o700);
        Ok(tempfile::Builder::new().permissions(private).tempdir_in(self.folder())?.keep())
    }
}

pub(crate) fn stamp_of(probe: &Path) -> Option<Stamp> {
    sandaudit_sys::fs::metadata(probe).ok().map(|file| file.changed)
}

/// Changes a file's stamp. File times are coarse, so that can take more than one try.
pub(crate) fn restamp(probe: &Path) {
    let held = stamp_of(probe);
    for _ in 0..1500 {
        let touched = File::open(probe).and_then(|file| file.set_modified(SystemTime::now()));
        if touched.is_err() || stamp_of(probe) != held {
            return;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        self.dir.disable_cleanup(*self.is_kept.get_mut());
    }
}

fn spare_bases() -> impl Iterator<Item = PathBuf> {
    let own = std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from);
    own.into_iter().chain(["/var/tmp".into(), "/dev/shm".into()])
}

/// Whatever is named like a stage's directory, whoever made it.
pub(crate) fn all_dirs() -> impl Iterator<Item = PathBuf> {
    let bases = spare_bases().chain([std::env::temp_dir()]);
    let entries = bases.filter_map(|base| fs::read_dir(base).ok()).flatten().flatten();
    let is_stage = |name: &str| name.strip_prefix(PREFIX).is_some_and(|rest| rest.len() == RANDOM);
    entries.filter(move |it| it.file_name().to_str().is_some_and(is_stage)).map(|it| it.path())
}
