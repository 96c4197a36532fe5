//! The names of targets and engines.

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames,
)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum TargetKind {
    /// This process's own surroundings.
    Local,
    Docker,
    Podman,
    /// Docker with the `runsc` runtime.
    Gvisor,
    /// Any wrapper that runs a program.
    Exec,
    /// Any command that runs the code on its standard input.
    Runner,
    /// A login on another machine, or a target that is audited from there.
    Ssh,
    /// A container that is running already, in Docker or Podman.
    Container,
    /// A service of a compose file.
    Compose,
    /// A Kubernetes pod that is running, or a copy of a workload's.
    K8s,
    /// The sandbox of OpenAI's Codex, by the user's own settings.
    Codex,
    /// Anthropic's sandbox runtime, by the user's own settings.
    Srt,
    /// A Dev Container, as its remote user.
    DevContainer,
    /// Whatever sandbox an agent runs one command in.
    Attach,
    /// A WebAssembly runtime's command line.
    Wasi,
    /// A running Jupyter kernel.
    Jupyter,
    /// The tool of an MCP server that runs code.
    Mcp,
}

impl TargetKind {
    /// Whether it takes code, and so `--lang`.
    #[doc(hidden)]
    pub fn runs_code(self) -> bool {
        matches!(self, Self::Runner | Self::Jupyter | Self::Mcp)
    }

    #[doc(hidden)]
    pub fn name(self) -> &'static str {
        <Self as strum::VariantNames>::VARIANTS[self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Engine {
    Docker,
    Podman,
}

impl Engine {
    pub fn program(self) -> &'static str {
        match self {
            Self::Docker => "docker",
            Self::Podman => "podman",
        }
    }
}

/// Whether a name is a container's whole id, or an anonymous volume's.
pub(crate) fn is_engine_id(name: &[u8]) -> bool {
    name.len() == 64 && name.iter().all(u8::is_ascii_hexdigit)
}
