//! The mounts that an engine lists for a container. Every file that was reached is looked up among them.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::path_pattern::follow_var_run;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mount {
    pub source: String,
    pub destination: String,
    /// It is a directory or a volume that outlives the container.
    pub is_shared: bool,
}

/// Saved as a plain list.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<Mount>", into = "Vec<Mount>")]
pub struct Mounts {
    all: Vec<Mount>,
    by_point: BTreeMap<PathBuf, usize>,
}

impl Mounts {
    pub fn all(&self) -> &[Mount] {
        &self.all
    }

    /// Of several that may be at this point, a shared one is taken, and else the last.
    pub fn at(&self, point: &Path) -> Option<&Mount> {
        self.by_point.get(point).map(|index| &self.all[*index])
    }

    /// The deepest that is at this path or above it.
    pub fn holding(&self, path: &Path) -> Option<&Mount> {
        path.ancestors().find_map(|point| self.at(point))
    }
}

impl From<Vec<Mount>> for Mounts {
    fn from(all: Vec<Mount>) -> Self {
        let mut by_point = BTreeMap::new();
        for (index, mount) in all.iter().enumerate() {
            let destination = Path::new(&mount.destination);
            for point in [follow_var_run(destination), destination.into()] {
                let chosen = by_point.entry(point).or_insert(index);
                if mount.is_shared || !all[*chosen].is_shared {
                    *chosen = index;
                }
            }
        }
        Self { all, by_point }
    }
}

impl From<Mounts> for Vec<Mount> {
    fn from(mounts: Mounts) -> Self {
        mounts.all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holder(listed: &[(&str, bool)], path: &str) -> Option<String> {
        let mounts = listed.iter().map(|&(destination, is_shared)| Mount {
            source: String::new(),
            destination: destination.into(),
            is_shared,
        });
        let mounts = Mounts::from(Vec::from_iter(mounts));
        mounts.holding(Path::new(path)).map(|mount| mount.destination.clone())
    }

    #[test]
    fn the_deepest_mount_holds_a_path() {
        let listed = [("/a/b/", false), ("/a", true), ("/var/running", true)];
        assert_eq!(holder(&listed, "/a/b/c").unwrap(), "/a/b/");
        assert_eq!(holder(&listed, "/a/bc").unwrap(), "/a");
        assert_eq!(holder(&listed, "/running"), None);
    }

    #[test]
    fn a_private_var_run_hides_no_shared_mount_in_run() {
        assert_eq!(holder(&[("/var/run/x", true)], "/run/x/y").unwrap(), "/var/run/x");
        for shared in ["/run", "/run/x"] {
            assert_eq!(holder(&[(shared, true), ("/var/run", false)], "/run/x").unwrap(), shared);
        }
    }
}
