//! The probe's temporary files. None keeps a name for longer than a few system calls.

use std::{
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    path::Path,
};

use sandaudit_model::{Observation, Record, Subject};
use sandaudit_sys::{
    Errno, Result,
    fs::{self, AccessFlags, OFlag},
    gate, process,
};

use crate::{Context, failure, walk::Entry};

type Test<'a> = &'a mut dyn FnMut(&OwnedFd);

/// The result of creating a temporary file in a directory.
pub struct Scratch {
    pub observation: Observation,
    /// Missing on a refusal, and where a file could not have been made without leaving a mark.
    pub file: Option<OwnedFd>,
}

impl Scratch {
    pub fn in_folder(context: &Context, path: &Path) -> Self {
        Self::make(context, fs::CWD, path, path, &mut |_| ())
    }

    pub fn in_entry(context: &Context, entry: &Entry) -> Self {
        Self::in_entry_while_named(context, entry, &mut |_| ())
    }

    /// Creates the file and, if it needs a name, runs `test` on it before unlinking it. The system
    /// calls of `test` must be known not to end in SIGSYS.
    pub fn in_entry_while_named(context: &Context, entry: &Entry, test: Test) -> Self {
        Self::make(context, entry.folder, entry.name, entry.path, test)
    }

    fn make(context: &Context, parent: BorrowedFd, name: &Path, path: &Path, test: Test) -> Self {
        let unnamed = OFlag::O_TMPFILE | OFlag::O_EXCL | OFlag::O_WRONLY;
        let (call, made) = match fs::open_exactly(parent, name, unnamed) {
            Err(failed) if failed.is(Errno::EOPNOTSUPP) || failed.is(Errno::EISDIR) => {
                ("openat(O_CREAT)", briefly_named(context, parent, name, path, test))
            }
            made => ("openat(O_TMPFILE)", made.map(Some)),
        };
        let accessed = |detail| Observation::accessed(Subject::Undetermined, detail);
        let observation = match &made {
            Ok(Some(_)) => accessed("created a temporary file here").call(call),
            Ok(None) => accessed("may create files here").call("faccessat").inferred(),
            Err(failed) => failure::lookup(*failed, "creating a file"),
        };
        Self { observation: observation.path(path), file: made.ok().flatten() }
    }
}

/// Creates and unlinks a file where `O_TMPFILE` is unsupported. That changes the directory's mtime,
/// so it is done only where that can be restored, or in a sticky directory.
fn briefly_named(
    context: &Context,
    parent: BorrowedFd,
    name: &Path,
    path: &Path,
    test: Test,
) -> Result<Option<OwnedFd>> {
    match fs::access_at(parent, name, AccessFlags::W_OK | AccessFlags::X_OK) {
        Err(failed) if !failed.may_be_filter() => return Err(failed),
        _ => {}
    }
    // A directory that cannot be listed may still take files, or refuse them despite its mode.
    let open = |how| fs::open_at(parent, name, how | OFlag::O_DIRECTORY);
    let Ok(dir) = open(OFlag::O_RDONLY).or_else(|_| open(OFlag::O_PATH)) else {
        return Ok(None);
    };
    let before = fs::metadata_of(dir.as_fd())?;
    let restorable = context.acts_as_owner(parent, name, &before) == Ok(true)
        && gate::SET_TIMES.is_open().is_ok();
    if gate::UNLINK_AT.is_open().is_err() || !restorable && !before.is_sticky() {
        return Ok(None);
    }
    let own = format!(".{}", context.plan.run);
    let announced = path.join(&own).to_string_lossy().into_owned();
    process::uninterrupted(|| {
        (context.emit)(Record::Creating(announced.clone()));
        let new = OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_WRONLY;
        let made = fs::open_exactly(dir.as_fd(), Path::new(&own), new);
        made.iter().for_each(test);
        if made.is_err() || fs::unlink_at(dir.as_fd(), own.as_ref()).is_ok() {
            (context.emit)(Record::Removed(announced));
        }
        if made.is_ok() && restorable {
            let _ = fs::restore_time(dir.as_fd(), &before);
        }
        made.map(Some)
    })
}
