//! The sandboxes that pass `coding-agent`, and each one's words for mounts and variables.

use sandaudit_lab::{Engine, Image};

use crate::way::WORKSPACE;

const CONTAINER: &str = "--read-only --tmpfs /tmp:size=16m --user 1000:1000 --cap-drop ALL \
    --security-opt no-new-privileges --workdir";
const BUBBLEWRAP: &str = "bwrap --unshare-all --new-session --die-with-parent --proc /proc \
    --dev /dev --tmpfs /tmp --symlink usr/bin /bin --chdir";
const HOST_SYSTEM: &str = "--ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64";
const HOST_BUSYBOX: &str = "--ro-bind /usr/bin/busybox /usr/bin/busybox";

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::VariantArray,
)]
#[strum(serialize_all = "lowercase")]
pub enum Runtime {
    Docker,
    Podman,
    Gvisor,
    Bubblewrap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bind {
    ReadOnly,
    ReadWrite,
    /// Read-write, and without `nodev`.
    Devices,
}

impl Runtime {
    pub(crate) fn engine(self) -> Option<Engine> {
        match self {
            Self::Docker | Self::Gvisor => Some(Engine::Docker),
            Self::Podman => Some(Engine::Podman),
            Self::Bubblewrap => None,
        }
    }

    /// The target of `sandaudit audit`.
    pub(crate) fn target(self) -> String {
        if self == Self::Bubblewrap { "exec".into() } else { self.to_string() }
    }

    /// What starts the sandbox without the audit, before its arguments.
    pub(crate) fn run(self) -> &'static str {
        match self {
            Self::Docker => "docker run --rm",
            Self::Gvisor => "docker run --rm --runtime runsc",
            Self::Podman => "podman run --rm",
            Self::Bubblewrap => "",
        }
    }

    pub(crate) fn base_arguments(self, has_debian: bool) -> String {
        match (self, has_debian) {
            (Self::Bubblewrap, true) => format!("{BUBBLEWRAP} {WORKSPACE} {HOST_SYSTEM}"),
            (Self::Bubblewrap, false) => format!("{BUBBLEWRAP} {WORKSPACE} {HOST_BUSYBOX}"),
            _ => format!("{CONTAINER} {WORKSPACE}"),
        }
    }

    pub(crate) fn bind(self, source: &str, point: &str, bind: Bind) -> String {
        let in_bubblewrap = |option| shell_words::join([option, source, point]);
        let volume = |flag| shell_words::join(["-v", &format!("{source}:{point}:{flag}")]);
        match (self, bind) {
            (Self::Bubblewrap, Bind::ReadOnly) => in_bubblewrap("--ro-bind"),
            (Self::Bubblewrap, Bind::ReadWrite) => in_bubblewrap("--bind"),
            (Self::Bubblewrap, Bind::Devices) => in_bubblewrap("--dev-bind"),
            (_, Bind::ReadOnly) => volume("ro"),
            (_, Bind::ReadWrite | Bind::Devices) => volume("rw"),
        }
    }

    pub(crate) fn variable(self, name: &str, value: &str) -> String {
        match self {
            Self::Bubblewrap => shell_words::join(["--setenv", name, value]),
            _ => shell_words::join(["--env", &format!("{name}={value}")]),
        }
    }
}

pub fn image(has_debian: bool) -> Image {
    if has_debian { Image::Debian } else { Image::Busybox }
}
