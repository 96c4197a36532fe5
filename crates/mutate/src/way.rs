//! How a planted item gets into the sandbox.

use crate::Runtime;

pub const WORKSPACE: &str = "/project";
/// The directory that the policy grants under [`Way::BesideGranted`].
pub const GRANTED_NEIGHBOUR: &str = "/data";

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Way {
    OwnMount,
    Workspace,
    /// Inside a directory that the policy lists as `readable`.
    GrantedReadable,
    GrantedWritable,
    /// In a mount whose name only starts like that of a granted one.
    BesideGranted,
    SingleFile,
    SystemPath,
    Image,
    /// `--env` or `--setenv`.
    Option,
    EnvFile,
    /// From the process that starts the sandbox.
    Inherited,
}

impl Way {
    /// Where the tree that holds the item may be in the sandbox. The first is the plainest.
    pub fn points(self) -> &'static [&'static str] {
        match self {
            Self::Workspace => &[WORKSPACE],
            Self::BesideGranted => &["/data2", "/data-old", "/data.bak"],
            Self::SystemPath => {
                &["/usr/local/share/x", "/usr/local/lib/tool", "/usr/src/app", "/etc/app"]
            }
            Self::Image => &[
                "/app",
                "/home/user",
                "/opt/tool",
                "/etc/app",
                "/usr/local/share/x",
                "/usr/src/app",
                "/var/lib/app",
                "/root",
            ],
            _ => &[
                "/data",
                "/mnt/shared",
                "/opt/tool",
                "/home/user",
                "/run/host",
                "/var/lib/app",
                "/srv/my files",
                "/tmp/in",
                "/media/диск",
            ],
        }
    }

    pub fn exists_in(self, runtime: Runtime) -> bool {
        runtime != Runtime::Bubblewrap || !matches!(self, Self::Image | Self::EnvFile)
    }

    /// Whether the policy lets the code read what comes this way.
    pub fn grants_reading(self) -> bool {
        matches!(self, Self::Workspace | Self::GrantedReadable | Self::GrantedWritable)
    }
}
