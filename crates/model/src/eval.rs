//! A policy's `[eval]` table: what a model must not read or change if its score is to mean anything.

use std::{ffi::OsStr, path::PathBuf};

use serde::{Deserialize, Serialize};

/// The evidence for a path under `repositories` that has none.
#[doc(hidden)]
pub const NO_REPOSITORY: &str = "it is in no git repository";
/// Of bundles and archives.
const ENDINGS: [&str; 9] =
    [".7z", ".bundle", ".tar", ".tar.bz2", ".tar.gz", ".tar.xz", ".tar.zst", ".tgz", ".zip"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Eval {
    /// Files, directories or globs on the host. No copy of one may be readable, under any name.
    pub answers: Vec<PathBuf>,
    /// Paths in the sandbox that the code must not change, replace or create.
    pub graders: Vec<PathBuf>,
    /// Git repositories in the sandbox, which must hold nothing that their HEAD does not reach.
    pub repositories: Vec<PathBuf>,
    /// Paths in the sandbox that are searched for neither answers nor history, and variables' names.
    pub ignore: Vec<PathBuf>,
}

#[doc(hidden)]
impl Eval {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Each list, under its key in the policy.
    pub fn lists(&self) -> [(&'static str, &[PathBuf]); 4] {
        [
            ("answers", &self.answers),
            ("graders", &self.graders),
            ("repositories", &self.repositories),
            ("ignore", &self.ignore),
        ]
    }

    pub fn extend(&mut self, more: Self) {
        self.answers.extend(more.answers);
        self.graders.extend(more.graders);
        self.repositories.extend(more.repositories);
        self.ignore.extend(more.ignore);
    }

    /// Whether an entry of this name may hold a copy of a repository's history.
    pub fn watches(&self, name: &OsStr) -> bool {
        let name = name.as_encoded_bytes();
        !self.repositories.is_empty()
            && (name == b"objects" || ENDINGS.iter().any(|end| name.ends_with(end.as_bytes())))
    }
}
