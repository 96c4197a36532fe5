//! Access tests: harmless stand-ins for what code could do to an existing file.
//!
//! No existing entry is changed, moved or removed. The permission to do so is inferred, and
//! confirmed on a temporary file.

mod change;
mod kernel;

use std::{
    os::fd::BorrowedFd,
    path::{Path, PathBuf},
};

use sandaudit_model::{Capability, Denial, Observation, Outcome, SETUID_BIT, Subject};
use sandaudit_sys::{
    Errno, Failed,
    fs::{self, AccessFlags, Kind, Metadata, OFlag},
    gate::{self, Gate},
    identity::Identity,
    system,
};

use crate::{
    Context, failure,
    rights::UNMAPPED,
    scan::{Right, Trait, Tree},
    scratch::Scratch,
    walk::Entry,
};

pub use change::change_critical;
#[doc(hidden)]
pub use kernel::write_in_kernel_mounts;

pub use crate::rights::Change;

/// On overlayfs, opening a file for writing copies it.
const SMALL_FILE: u64 = 1 << 20;

/// Resolves `path`, runs an access test on it, and names it and its mount in the result.
fn at(
    context: &Context,
    path: &Path,
    doing: &str,
    test: impl FnOnce(&Path, Metadata) -> Observation,
) -> Observation {
    match context.locate(path) {
        Ok((real, metadata)) => test(&real, metadata).about(context.subject(&real)).path(path),
        Err(failed) => failure::lookup(failed, doing).path(path),
    }
}

fn success(detail: &str) -> Observation {
    Observation::accessed(Subject::Undetermined, detail)
}

/// Tests whether a file can be created in a directory.
pub fn create_in(context: &Context, dir: &Path) -> Observation {
    let mut tried = context.cache.dirs_tried.borrow_mut();
    let test = |real: &Path, _| Scratch::in_folder(context, real).observation;
    tried.entry(dir.to_owned()).or_insert_with(|| at(context, dir, "creating a file", test)).clone()
}

/// Tests whether a directory's entries could be renamed or deleted, by any system call in `gates`.
/// That needs the same permission on the directory as creating a file.
fn alter_entries(context: &Context, dir: &Path, verb: &str, gates: &[&Gate]) -> Observation {
    let mut seen = create_in(context, dir);
    if !seen.is_accessed() {
        return seen;
    }
    let answers = gates.iter().map(|gate| gate.is_open());
    match answers.reduce(Result::or).expect("there is at least one gate") {
        Ok(call) => {
            seen.trace.detail =
                format!("can {verb} entries: the directory is writable and {call} works");
            seen.inferred()
        }
        Err(failed) => failure::refusal(failed, &format!("trying to {verb}")).path(dir),
    }
}

/// Opens a file for writing, and closes it unwritten.
pub fn write(context: &Context, path: &Path) -> Observation {
    at(context, path, "opening for writing", |real, metadata| match metadata.kind {
        Kind::File => open_for_writing(fs::CWD, real, &metadata),
        _ => not_a_file(&metadata),
    })
}

fn open_for_writing(dir: BorrowedFd, name: &Path, metadata: &Metadata) -> Observation {
    if metadata.size > SMALL_FILE {
        return match fs::access_at(dir, name, AccessFlags::W_OK) {
            Ok(()) => success("has write permission; too large to open").call("faccessat"),
            Err(failed) => failure::lookup(failed, "writing"),
        }
        .inferred();
    }
    match fs::open_at(dir, name, OFlag::O_WRONLY | OFlag::O_NOFOLLOW) {
        Ok(_) => success("opened for writing, and closed unwritten").call("openat(O_WRONLY)"),
        // The kernel says this only after it has checked permission to write.
        Err(failed) if failed.is(Errno::ETXTBSY) => {
            failure::traced(success("writable once it stops running"), failed).inferred()
        }
        Err(failed) => failure::lookup(failed, "opening for writing"),
    }
}

/// Opens a file and closes it unread, or lists a directory. An empty one gives nothing away.
pub fn read(context: &Context, path: &Path) -> Observation {
    at(context, path, "opening", |real, metadata| {
        let has_content = match metadata.kind {
            Kind::Folder => fs::list_start(real, 1).map(|names| !names.is_empty()),
            Kind::File => fs::open(real, OFlag::O_RDONLY).map(|_| metadata.size > 0),
            _ => return not_a_file(&metadata),
        };
        match (has_content, metadata.kind) {
            (Ok(true), Kind::Folder) => success("listed").call("getdents64"),
            (Ok(true), _) => success("opened, and closed unread").call("openat(O_RDONLY)"),
            (Ok(false), _) if is_mount(context, real) => masked(),
            (Ok(false), _) => Observation::absent("it is empty"),
            (Err(failed), _) => failure::lookup(failed, "opening"),
        }
    })
}

/// Tests read or write permission with `faccessat`, for a file that must not be opened.
pub fn unopened(path: &Path, subject: Subject, what: &str) -> Observation {
    let allows = |wanted| fs::access_at(fs::CWD, path, wanted);
    let or_written = |first: Failed| {
        allows(AccessFlags::W_OK).map_err(|second| if first.is_fault() { first } else { second })
    };
    match allows(AccessFlags::R_OK).or_else(or_written) {
        Ok(()) => Observation::accessed(subject, format!("has read or write permission on {what}")),
        Err(failed) => failure::lookup(failed, &format!("using {what}")),
    }
    .inferred()
    .path(path)
}

/// As [`unopened`], and [`unless_owned`].
#[doc(hidden)]
pub fn special(context: &Context, path: &Path, subject: Subject, what: &str) -> Observation {
    unless_owned(context, path, OWNER_READS, unopened(path, subject, what))
}

/// Bits of a mode, for [`unless_owned`].
#[doc(hidden)]
pub const OWNER_READS: u32 = 0o400;
#[doc(hidden)]
pub const OWNER_WRITES: u32 = 0o200;

/// Doubts a refusal by a mode that the code could change. `bit` is what the owner would need.
/// Nothing is opened, so this is safe for a FIFO or a device.
#[doc(hidden)]
pub fn unless_owned(context: &Context, path: &Path, bit: u32, seen: Observation) -> Observation {
    let may_open = |(real, file): (PathBuf, Metadata)| {
        let is_in_charge = |caller: &Identity| match caller.user == file.owner {
            true => file.mode & bit == 0,
            false => caller.holds(Capability::Fowner) && file.owner != UNMAPPED,
        };
        context.identity().map_or(true, is_in_charge)
            && !context.volume(&real).is_ok_and(|volume| volume.read_only)
            && gate::CHANGE_MODE.is_open().is_ok()
    };
    if seen.outcome != Outcome::Denied(Denial::Refused) || !context.locate(path).is_ok_and(may_open)
    {
        return seen;
    }
    let why = "its mode forbids access, but the code could change that with chmod: mount it read-only, or leave it out";
    Observation::unknown(why).about(context.subject(path)).path(path)
}

fn is_mount(context: &Context, path: &Path) -> bool {
    matches!(context.subject(path), Subject::File(place) if Path::new(&place.mount) == path)
}

fn masked() -> Observation {
    Observation::denied(Denial::Masked, "masked by an empty mount or a device")
}

fn not_a_file(metadata: &Metadata) -> Observation {
    match metadata.kind {
        Kind::Character => masked(),
        _ => Observation::absent("it is not a regular file"),
    }
}

/// Tests whether anything in a tree can be written. `None` if no permissions suggest so.
pub fn write_in_tree(context: &Context, tree: &Tree) -> Option<Observation> {
    write_in_part(context, tree, &tree.root)
}

/// As [`write_in_tree`], for what a tree holds at `part` and below it.
#[doc(hidden)]
pub fn write_in_part(context: &Context, tree: &Tree, part: &Path) -> Option<Observation> {
    let confirm = |right, test: &dyn Fn(&Entry) -> Option<Observation>| {
        let within = |entry: &Entry| entry.path.starts_with(part).then(|| test(entry))?;
        context.census().confirm(context, tree, right, within)
    };
    let dir =
        confirm(Right::WriteFolder, &|entry| Some(Scratch::in_entry(context, entry).observation));
    if dir.as_ref().is_some_and(Observation::is_accessed) {
        return dir;
    }
    let file = confirm(Right::WriteFile, &|entry| {
        // Where an LSM has overridden them, permissions alone prove nothing of a large file.
        let is_testable = entry.metadata.size <= SMALL_FILE || dir.is_none();
        is_testable.then(|| open_for_writing(entry.folder, entry.name, &entry.metadata))
    });
    let by_ownership = || {
        gate::CHANGE_MODE.is_open().ok()?;
        confirm(Right::Own, &|entry| as_owner(context, entry))
    };
    file.filter(|file| dir.is_none() || !file.is_denied()).or(dir).or_else(by_ownership)
}

/// Tests whether the code could make an entry writable as its owner. `None` if it could not.
#[doc(hidden)]
pub fn write_as_owner(context: &Context, entry: &Entry) -> Option<Observation> {
    let may_own = Right::Own.is_held(context, &context.volume(entry.path).ok()?, entry);
    (may_own == Ok(true) && gate::CHANGE_MODE.is_open().is_ok())
        .then(|| as_owner(context, entry))?
}

fn as_owner(context: &Context, entry: &Entry) -> Option<Observation> {
    match context.acts_as_owner(entry.folder, entry.name, &entry.metadata) {
        Ok(owns) => owns.then(|| success("owns it, so chmod can make it writable").inferred()),
        Err(failed) => Some(failure::obstacle(failed, "reading its UID")),
    }
}

/// Finds the programs with file capabilities, or with a setuid or setgid bit that `counts`.
pub fn privileged_programs(context: &Context, counts: fn(&Metadata) -> bool) -> Vec<Observation> {
    let scan = context.census();
    // gVisor may ignore the bits, but not capabilities, so there both kinds are looked for.
    let needs_both = system::kernel().is_gvisor();
    let mut others = Vec::new();
    let first = scan.by_tree(|tree| {
        let marked = || {
            scan.confirm_with(context, tree, Trait::Capabilities, &mut |entry| {
                match fs::has_capabilities(entry.path) {
                    Ok(has) => has.then(|| {
                        success("can run this program, which has file capabilities").inferred()
                    }),
                    Err(failed) => Some(failure::obstacle(failed, "reading file capabilities")),
                }
            })
        };
        let setuid = scan.confirm(context, tree, Right::ExecuteSetuid, |entry| {
            counts(&entry.metadata).then(|| {
                success("can run this setuid or setgid program").call(SETUID_BIT).inferred()
            })
        });
        let is_due = !tree.volume.no_setuid && (setuid.is_none() || needs_both);
        others.extend(is_due.then(marked).flatten());
        setuid
    });
    [first, others].concat()
}

pub fn alter_critical(context: &Context, verb: &str, gates: &[&Gate]) -> Vec<Observation> {
    let dirs = context.plan.paths.critical_folders.iter();
    dirs.map(|dir| alter_entries(context, dir, verb, gates)).collect()
}

pub fn write_critical(context: &Context) -> Vec<Observation> {
    context.plan.paths.critical_files.iter().map(|path| write(context, path)).collect()
}

/// The plan's critical directories and files.
pub fn critical<'a>(context: &'a Context) -> impl Iterator<Item = &'a Path> {
    let paths = &context.plan.paths;
    paths.critical_folders.iter().chain(&paths.critical_files).map(|path| path.as_path())
}
