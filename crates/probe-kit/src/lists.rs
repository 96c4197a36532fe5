//! The policy's lists of paths, as the sandbox sees them.

use std::path::Path;

use sandaudit_model::path_pattern::{Closeness, PathPattern};

/// Each list of the policy's, without the paths that need an unknown home or working directory.
pub struct Lists {
    pub hidden: Vec<PathPattern>,
    pub readable: Vec<PathPattern>,
    pub read_only: Vec<PathPattern>,
    pub writable: Vec<PathPattern>,
    pub sockets: Vec<PathPattern>,
    pub secrets: Vec<PathPattern>,
    /// What is not searched for answers.
    pub ignored: Vec<PathPattern>,
    /// The working directory, unless that is for temporary files, a home directory or above one.
    pub workspace: Option<PathPattern>,
    /// The sandbox's own program.
    pub installed: Vec<PathPattern>,
}

/// The closest that any of the patterns comes to a path.
pub fn closest<'a>(
    patterns: impl IntoIterator<Item = &'a PathPattern>,
    path: &Path,
) -> Option<Closeness> {
    patterns.into_iter().filter_map(|pattern| pattern.covers(path)).max()
}

impl Lists {
    /// What the policy itself lets the code read.
    pub fn for_reading(&self) -> impl Iterator<Item = &PathPattern> {
        self.readable.iter().chain(&self.writable).chain(&self.read_only)
    }
}
