//! The files that the search for secrets has picked out.

use std::path::PathBuf;

use sandaudit_model::secrets::content::Hit;
use sandaudit_sys::Failed;

use crate::walk::Seen;

/// What is known of a file that holds a secret, or may.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suspicion {
    /// It is a credential of this kind by its name, and was opened and closed unread.
    Credential(&'static str),
    Holds(Hit),
    /// Its mode forbids reading, but the code owns it and can change that.
    Locked,
    Failed(Failed),
}

/// What the search for secrets found in one tree.
#[derive(Default)]
pub struct Contents {
    pub suspects: Vec<(PathBuf, Suspicion)>,
    /// Suspects beyond those that are listed.
    pub unlisted: u64,
    pub unread: u64,
    /// The code of third parties, if there is little enough to read.
    pub(super) bulk: Vec<Seen>,
}
