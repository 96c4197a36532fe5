//! The words in which a sandbox's owner applies a fix.

use std::{collections::BTreeMap, sync::LazyLock};

use sandaudit_model::{portable::Program, sandboxes::Sandbox};
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[non_exhaustive]
pub enum Dialect {
    #[strum(to_string = "Anywhere")]
    General,
    #[strum(to_string = "Docker, Podman")]
    Engine,
    Compose,
    #[strum(to_string = "Kubernetes")]
    Pod,
    #[strum(to_string = "bubblewrap")]
    Bubblewrap,
    Codex,
    #[strum(to_string = "srt")]
    Srt,
    #[strum(to_string = "Claude Code")]
    ClaudeCode,
    #[strum(to_string = "Dev Container")]
    DevContainer,
    #[strum(to_string = "firejail")]
    Firejail,
    Flatpak,
    #[strum(to_string = "systemd")]
    Systemd,
    Apptainer,
    #[strum(to_string = "nsjail")]
    Nsjail,
    #[strum(to_string = "minijail")]
    Minijail,
    #[strum(to_string = "A WASI embedder")]
    Wasi,
    #[strum(to_string = "wasmtime")]
    Wasmtime,
    WasmEdge,
    Deno,
    Node,
}

#[doc(hidden)]
impl From<Program> for Dialect {
    fn from(program: Program) -> Self {
        match program {
            Program::Deno => Self::Deno,
            Program::Node => Self::Node,
            Program::Wasmtime => Self::Wasmtime,
            Program::WasmEdge => Self::WasmEdge,
            Program::Wasmer | Program::Iwasm => Self::Wasi,
        }
    }
}

#[doc(hidden)]
impl From<Sandbox> for Dialect {
    fn from(sandbox: Sandbox) -> Self {
        match sandbox {
            Sandbox::Bubblewrap => Self::Bubblewrap,
            Sandbox::Codex => Self::Codex,
            Sandbox::Srt => Self::Srt,
            Sandbox::ClaudeCode => Self::ClaudeCode,
            Sandbox::DevContainer => Self::DevContainer,
            Sandbox::Firejail => Self::Firejail,
            Sandbox::Flatpak => Self::Flatpak,
            Sandbox::Systemd => Self::Systemd,
            Sandbox::Apptainer => Self::Apptainer,
            Sandbox::Nsjail => Self::Nsjail,
            Sandbox::Minijail => Self::Minijail,
        }
    }
}

/// A dialect that has a file of its own in `data/sandboxes/`.
pub(crate) struct Phrasebook {
    pub dialect: Dialect,
    /// The file's name, and the key in a report.
    pub key: &'static str,
    pub phrases: Phrases,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Phrases {
    pub causes: BTreeMap<crate::CauseId, String>,
    /// With the placeholders of `data/items.toml`.
    pub items: BTreeMap<Need, String>,
}

/// What must be done about an item.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Need {
    Variable,
    /// It must go, and is a mount of its own. Without this phrase, it is a file or a directory.
    Mount,
    File,
    Directory,
    /// It must become read-only.
    Writable,
    MissingFile,
    MissingDirectory,
}

macro_rules! phrasebooks {
    ($($dialect:ident $key:literal),*) => {
        [$(Phrasebook {
            dialect: Dialect::$dialect,
            key: $key,
            phrases: toml::from_str(include_str!(concat!("../data/sandboxes/", $key, ".toml")))
                .expect("the fixes are valid"),
        }),*]
    };
}

pub(crate) static PHRASEBOOKS: LazyLock<[Phrasebook; 15]> = LazyLock::new(|| {
    phrasebooks!(
        Codex "codex", Srt "srt", ClaudeCode "claude-code", DevContainer "devcontainer",
        Firejail "firejail", Flatpak "flatpak", Systemd "systemd", Apptainer "apptainer",
        Nsjail "nsjail", Minijail "minijail", Wasi "wasi", Wasmtime "wasmtime",
        WasmEdge "wasmedge", Deno "deno", Node "node"
    )
});

impl Dialect {
    pub(crate) fn phrasebook(self) -> Option<&'static Phrasebook> {
        let is_shared = matches!(
            self,
            Self::General | Self::Engine | Self::Compose | Self::Pod | Self::Bubblewrap
        );
        (!is_shared).then(|| PHRASEBOOKS.iter().find(|book| book.dialect == self))?
    }
}
