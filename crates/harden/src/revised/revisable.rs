//! What a configuration with settings of its own adds, and how its fix is shown.

use std::path::PathBuf;

use sandaudit_catalogue::Dialect;
use sandaudit_launch::setup::Revision;
use serde::Serialize;

/// A fix as it may be shown. A value that could be a secret is `[hidden]`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Revised {
    /// The settings file that is to be changed, or created.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings_path: Option<PathBuf>,
    /// Its whole new text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings_text: Option<String>,
    /// The same as a unified diff.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings_diff: Option<String>,
    /// How to start the sandbox, without the command that it is to run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<Vec<String>>,
    /// For systemd: the added properties, as a drop-in for a unit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drop_in: Option<String>,
}

/// What only these configurations have.
pub trait Revisable {
    fn dialect(&self) -> Dialect;

    fn revised(&self, revision: &Revision) -> Revised;

    /// Whether it takes rules, and not a container's mounts.
    fn has_rules(&self) -> bool {
        true
    }

    /// The sandbox's own package, which it must be able to read.
    fn installation(&self) -> Option<&std::path::Path> {
        None
    }

    /// Whether it pins a missing path by itself, and leaves nothing of that.
    fn makes_mount_points(&self) -> bool {
        false
    }
}
