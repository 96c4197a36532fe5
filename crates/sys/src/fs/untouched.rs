//! FIFOs and devices that must not even be looked up.
//!
//! To look up a file of the host's, gVisor's gofer opens it, which wakes whoever waits on a FIFO.
//! Listing its directory opens nothing, and gives its type.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    os::fd::AsFd,
    path::Path,
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
};

use nix::fcntl::{AT_FDCWD, OFlag};
use sandaudit_model::Stamp;

use super::{
    Kind, Metadata,
    direct::{self, MAX_LINKS, NAMES_BLOCK},
};
use crate::{Errno, Failed, Result, system};

/// The FIFOs, devices and symlinks that are known, and as `DIR/.` each directory that was listed.
static KINDS: Mutex<BTreeMap<OsString, Kind>> = Mutex::new(BTreeMap::new());
static IS_GVISOR: OnceLock<bool> = OnceLock::new();

/// Under gVisor, from now on each directory is listed before an absolute path in it is looked up.
pub fn list_before_lookups() {
    IS_GVISOR.get_or_init(|| system::kernel().is_gvisor());
}

/// Stands in for `stat` of an entry that is listed as `kind`, if that could make the host open it.
/// Later calls with this absolute path are answered without the kernel too: `stat` gives only the
/// type, `access` says yes, `open` fails, and `statfs` describes its directory.
pub fn leave_untouched(path: &Path, kind: Kind) -> Option<Metadata> {
    // gVisor's `/dev` is its own.
    let is_device = matches!(kind, Kind::Character | Kind::Block) && !path.starts_with("/dev");
    ((kind == Kind::Fifo || is_device) && IS_GVISOR.get() == Some(&true)).then(|| {
        kinds().insert(path.into(), kind);
        of_kind(kind)
    })
}

/// The stand-in for a path that leads to such an entry. Fails with `ENOTDIR` if one is on the way.
pub fn untouched(path: &Path, follows_link: bool) -> Result<Option<Metadata>> {
    let mut links = MAX_LINKS;
    match IS_GVISOR.get() == Some(&true) && path.is_absolute() {
        true => Ok(kind_at(path, follows_link, &mut links)?.map(of_kind)),
        false => Ok(None),
    }
}

fn kind_at(path: &Path, follows_link: bool, links: &mut usize) -> Result<Option<Kind>> {
    let Some(dir) = path.parent().filter(|_| !direct::is_kernel_path(path)) else {
        return Ok(None);
    };
    let mark = dir.join(".").into_os_string();
    let is_listed = kinds().contains_key(&mark);
    if !is_listed {
        if kind_at(dir, true, links)?.is_some() {
            return Err(Failed::new("newfstatat", Errno::ENOTDIR));
        }
        kinds().insert(mark, Kind::Folder);
        list(dir);
    }
    let Some(name) = path.file_name() else { return Ok(None) };
    let kind = kinds().get(dir.join(name).as_os_str()).copied();
    match kind {
        Some(Kind::Link) if follows_link && *links > 0 => {
            *links -= 1;
            let Ok(target) = direct::read_link(dir.join(name)) else { return Ok(None) };
            kind_at(&dir.join(target), true, links)
        }
        _ => Ok(kind.filter(|kind| *kind != Kind::Link)),
    }
}

fn list(dir: &Path) {
    let Ok(opened) = direct::open_unchecked(AT_FDCWD, dir, OFlag::O_DIRECTORY) else { return };
    let mut block = [0; NAMES_BLOCK];
    while let Ok(Some(entries)) = direct::next_entries_in(opened.as_fd(), &mut block) {
        for (name, kind) in entries.filter(|(_, kind)| !matches!(kind, Kind::File | Kind::Folder)) {
            if leave_untouched(&dir.join(name), kind).is_none() && kind == Kind::Link {
                kinds().insert(dir.join(name).into(), kind);
            }
        }
    }
}

fn kinds() -> MutexGuard<'static, BTreeMap<OsString, Kind>> {
    KINDS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn of_kind(kind: Kind) -> Metadata {
    let never = Stamp { seconds: 0, nanoseconds: 0 };
    Metadata {
        kind,
        mode: 0,
        owner: 0,
        group: 0,
        size: 0,
        device: 0,
        inode: 0,
        node: (0, 0),
        modified: never,
        changed: never,
    }
}
