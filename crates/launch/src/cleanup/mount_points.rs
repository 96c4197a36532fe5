//! Mount points inside the user's own directories, made for one launch and removed after it.
//!
//! An engine would make them as root and leave them. The sandbox can rewrite those directories, so
//! every step below a mount's source goes by descriptor and follows no symlink.

use std::{
    ffi::{OsStr, OsString},
    io,
    os::fd::OwnedFd,
    path::PathBuf,
    sync::atomic::AtomicBool,
    time::Duration,
};

use nix::{
    errno::Errno,
    fcntl::{AtFlags, OFlag, open, openat},
    sys::stat::{FileStat, Mode, SFlag, fstat, fstatat, mkdirat},
    unistd::{UnlinkatFlags, unlinkat},
};

use crate::process::wait::Wait;

/// How long a file system may take to remove them all.
const TO_REMOVE: Duration = Duration::from_secs(5);

/// A path that a launch needs on the host, below the source of one of the user's bind mounts.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Needed {
    pub root: PathBuf,
    /// Relative, and without `..`.
    pub below: PathBuf,
    pub purpose: NeededAs,
}

#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NeededAs {
    /// The source of a bind mount. It must exist, and the engine would follow a symlink to it.
    Source,
    FilePoint,
    DirectoryPoint,
}

impl Needed {
    pub fn path(&self) -> PathBuf {
        self.root.components().chain(self.below.components()).collect()
    }
}

/// The empty files and directories that were made. Dropping it removes those that are still empty.
#[doc(hidden)]
#[derive(Default)]
pub struct MountPoints(Vec<Made>);

struct Made {
    parent: OwnedFd,
    name: OsString,
    /// Held open, so that no other file can get its inode number.
    itself: OwnedFd,
}

impl MountPoints {
    /// Makes the mount points that are missing, and checks the sources. An error names its path.
    pub fn make(needed: &[Needed], wait: Wait) -> io::Result<Self> {
        let mut points = Self::default();
        for need in needed {
            // Only the question can be given up: what is made must be on record.
            wait.canonicalize(&need.path())?;
            points.provide(need).map_err(|errno| {
                io::Error::other(format!("{}: {}", need.path().display(), errno.desc()))
            })?;
        }
        Ok(points)
    }

    fn provide(&mut self, need: &Needed) -> nix::Result<()> {
        let mut at = open(&need.root, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty())?;
        let mut names = need.below.iter().peekable();
        while let Some(name) = names.next() {
            let is_file = need.purpose == NeededAs::FilePoint && names.peek().is_none();
            at = match entry(&at, name) {
                Err(Errno::ENOENT) if need.purpose != NeededAs::Source => {
                    self.create(at, name, is_file)?
                }
                found => found?,
            };
            if kind(&fstat(&at)?) == SFlag::S_IFLNK {
                return Err(Errno::ELOOP);
            }
        }
        Ok(())
    }

    fn create(&mut self, parent: OwnedFd, name: &OsStr, is_file: bool) -> nix::Result<OwnedFd> {
        let itself = if is_file {
            let flags = OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
            openat(&parent, name, flags, Mode::from_bits_truncate(0o644))?
        } else {
            mkdirat(&parent, name, Mode::from_bits_truncate(0o755))?;
            entry(&parent, name)?
        };
        let again = entry(&parent, name);
        self.0.push(Made { parent, name: name.to_owned(), itself });
        again
    }
}

impl Drop for MountPoints {
    fn drop(&mut self) {
        let (all, never) = (std::mem::take(&mut self.0), AtomicBool::new(false));
        if !all.is_empty() {
            let remove = move || all.iter().rev().for_each(|made| _ = made.remove());
            let _ = Wait::new(TO_REMOVE, &never).run(remove);
        }
    }
}

impl Made {
    fn remove(&self) -> nix::Result<()> {
        let (name, made) = (self.name.as_os_str(), fstat(&self.itself)?);
        let now = fstatat(&self.parent, name, AtFlags::AT_SYMLINK_NOFOLLOW)?;
        match kind(&now) {
            _ if (now.st_dev, now.st_ino) != (made.st_dev, made.st_ino) => Ok(()),
            SFlag::S_IFDIR => unlinkat(&self.parent, name, UnlinkatFlags::RemoveDir),
            _ if now.st_size == 0 => unlinkat(&self.parent, name, UnlinkatFlags::NoRemoveDir),
            _ => Ok(()),
        }
    }
}

fn entry(dir: &OwnedFd, name: &OsStr) -> nix::Result<OwnedFd> {
    openat(dir, name, OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC, Mode::empty())
}

fn kind(stat: &FileStat) -> SFlag {
    SFlag::from_bits_truncate(stat.st_mode) & SFlag::S_IFMT
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink, path::Path};

    use super::{NeededAs::*, *};

    fn make(root: &Path, needs: &[(&str, NeededAs)]) -> io::Result<MountPoints> {
        let need = |(below, purpose): &(&str, NeededAs)| Needed {
            root: root.into(),
            below: below.into(),
            purpose: *purpose,
        };
        let never = AtomicBool::new(false);
        let wait = Wait::new(Duration::from_secs(60), &never);
        MountPoints::make(&Vec::from_iter(needs.iter().map(need)), wait)
    }

    fn names(dir: &Path) -> Vec<OsString> {
        let mut names =
            Vec::from_iter(fs::read_dir(dir).unwrap().map(|it| it.unwrap().file_name()));
        names.sort();
        names
    }

    #[test]
    fn only_what_was_made_and_is_still_empty_is_removed() {
        let project = tempfile::tempdir().unwrap();
        let root = project.path();
        fs::write(root.join("old"), "").unwrap();
        let files = ["old", "a/b/new", "edited", "replaced"].map(|name| (name, FilePoint));
        let points = make(root, &[&files[..], &[("filled", DirectoryPoint)]].concat()).unwrap();
        assert!(root.join("a/b/new").is_file());
        fs::write(root.join("edited"), "x").unwrap();
        fs::write(root.join("filled/x"), "").unwrap();
        fs::remove_file(root.join("replaced")).unwrap();
        fs::write(root.join("replaced"), "").unwrap();
        drop(points);
        assert_eq!(names(root), ["edited", "filled", "old", "replaced"]);
    }

    #[test]
    fn a_symlink_is_refused_and_nothing_is_left() {
        let [project, other] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        symlink(other.path(), project.path().join("link")).unwrap();
        for refused in [("link", Source), ("link/x", FilePoint), ("missing", Source)] {
            assert!(make(project.path(), &[("first", DirectoryPoint), refused]).is_err());
        }
        assert_eq!(names(project.path()), ["link"]);
        assert!(names(other.path()).is_empty());
    }
}
