//! Paths as an agent's settings spell them, so that one file serves in any project.

use std::{
    env,
    path::{Path, PathBuf},
};

pub(super) struct Places {
    pub workspace: PathBuf,
    pub home: PathBuf,
}

impl Places {
    pub fn current() -> Self {
        let real = |dir: Option<PathBuf>| dir.and_then(|dir| dir.canonicalize().ok());
        Self {
            workspace: real(env::current_dir().ok()).unwrap_or_else(|| "/".into()),
            home: real(env::home_dir()).unwrap_or_else(|| "/".into()),
        }
    }

    /// The rest of a path in the workspace, or `.` for that itself.
    pub fn in_workspace(&self, path: &Path) -> Option<String> {
        let below = path.strip_prefix(&self.workspace).ok()?.to_str()?;
        Some(if below.is_empty() { "." } else { below }.into())
    }

    /// With `~` for the home directory.
    pub fn outside(&self, path: &Path) -> String {
        match path.strip_prefix(&self.home) {
            Ok(below) if self.home.parent().is_some() => format!("~/{}", below.display()),
            _ => path.display().to_string(),
        }
    }

    /// The path that an entry names. A glob stays as it is, below its directory.
    pub fn resolve(&self, entry: &str) -> PathBuf {
        let entry = Path::new(entry.trim_end_matches("/**"));
        let path =
            entry.strip_prefix("~").map_or(self.workspace.join(entry), |it| self.home.join(it));
        path.canonicalize().unwrap_or_else(|_| path.components().collect())
    }
}
