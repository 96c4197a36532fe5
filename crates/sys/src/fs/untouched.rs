//! FIFOs and devices that must not even be looked up.
//!
//! To look up a file of the host's, gVisor's gofer opens it, which wakes whoever waits on a FIFO.
//! Listing its directory opens nothing, and gives its type.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::Path,
    sync::{Mutex, PoisonError},
};

use sandaudit_model::Stamp;

use super::{Kind, Metadata};

static KINDS: Mutex<BTreeMap<OsString, Kind>> = Mutex::new(BTreeMap::new());

/// From now on, calls with this absolute path are answered without the kernel: `stat` gives only
/// the type, `access` says yes, and `statfs` describes its directory.
pub fn leave_untouched(path: &Path, kind: Kind) -> Metadata {
    KINDS.lock().unwrap_or_else(PoisonError::into_inner).insert(path.into(), kind);
    of_kind(kind)
}

pub fn untouched(path: &Path) -> Option<Metadata> {
    let kinds = KINDS.lock().unwrap_or_else(PoisonError::into_inner);
    kinds.get(path.as_os_str()).copied().map(of_kind)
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
