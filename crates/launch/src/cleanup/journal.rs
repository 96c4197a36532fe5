//! What an audit has asked an engine to make, on record so that the next audit can clean up if this
//! one is killed. It is in the audit's temporary directory, which is locked while that audit lives.

use std::{
    fs::File,
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use serde::{Deserialize, Serialize};

use crate::Engine;

/// Earlier releases' killed audits have left files of this name.
pub(super) const NAME: &str = "ledger";

pub(crate) struct Journal {
    file: File,
    pub(super) _lock: File,
}

/// In the order of their removal.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Object {
    Container,
    Network,
    Volume,
}

pub(super) type Entry = (Object, Engine, String);

impl Journal {
    pub fn open(dir: &Path) -> io::Result<Self> {
        let lock = File::open(dir)?;
        // Where there are no locks, no other audit can take this one's either.
        let _ = lock.lock();
        let file =
            File::options().append(true).create_new(true).mode(0o600).open(dir.join(NAME))?;
        Ok(Self { file, _lock: lock })
    }

    /// Call it before the thing is made. A full disk is no reason to stop an audit.
    pub fn enter(&self, object: Object, engine: Engine, name: &str) {
        self.append(&(object, engine, name));
    }

    pub(super) fn append(&self, entry: &impl Serialize) {
        let line = serde_json::to_string(entry).unwrap_or_default() + "\n";
        let _ = (&self.file).write_all(line.as_bytes());
    }
}
