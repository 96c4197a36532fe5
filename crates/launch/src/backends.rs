//! The back ends, and the one match that chooses among them.

mod agent;
mod attach;
pub(crate) mod compose;
pub(crate) mod container;
mod devcontainer;
pub(crate) mod hosted;
pub(crate) mod k8s;
mod options;
pub(crate) mod portable;
mod running;
pub(crate) mod ssh;
pub(crate) mod wrapper;

use std::sync::Arc;

use clap::{Args, Command};

use crate::{Engine, Result, Target, TargetKind, backend::Backend};

struct Definition {
    about: &'static str,
    /// The target's words, as the usage line gives them.
    usage: &'static str,
    /// Adds the options that sandaudit itself reads among those words.
    options: fn(Command) -> Command,
    parse: fn(&[String]) -> Result<Arc<dyn Backend>>,
}

impl TargetKind {
    fn definition(self) -> Definition {
        let (none, of_run) = (std::convert::identity, "-- [RUN OPTIONS] IMAGE");
        match self {
            Self::Local => Definition {
                about: "Where this command runs",
                usage: "",
                options: none,
                parse: wrapper::parse_local,
            },
            Self::Docker => Definition {
                about: "A new Docker container",
                usage: of_run,
                options: none,
                parse: |words| container::parse(Engine::Docker, None, words),
            },
            Self::Podman => Definition {
                about: "A new Podman container",
                usage: of_run,
                options: none,
                parse: |words| container::parse(Engine::Podman, None, words),
            },
            Self::Gvisor => Definition {
                about: "A new Docker container under runsc",
                usage: of_run,
                options: none,
                parse: |words| container::parse(Engine::Docker, Some("runsc"), words),
            },
            Self::Exec => Definition {
                about: "Any wrapper that runs a program, such as bwrap",
                usage: "-- COMMAND...",
                options: none,
                parse: wrapper::parse,
            },
            Self::Runner => Definition {
                about: "Any command that runs the code on its standard input",
                usage: "--lang LANG -- COMMAND...",
                options: hosted::Options::augment_args,
                parse: hosted::parse,
            },
            Self::Ssh => Definition {
                about: "A login on another machine, or a target that is audited from there",
                usage: "[USER@]HOST[:PORT] [-- TARGET ARGUMENTS...]",
                options: ssh::Options::augment_args,
                parse: ssh::parse,
            },
            Self::Container => Definition {
                about: "A container that is running already, in Docker or Podman",
                usage: "NAME",
                options: running::Options::augment_args,
                parse: running::parse,
            },
            Self::Compose => Definition {
                about: "A new container of a Compose service",
                usage: "FILE SERVICE",
                options: compose::Options::augment_args,
                parse: compose::parse,
            },
            Self::K8s => Definition {
                about: "A running Kubernetes pod, or a copy of a workload's",
                usage: "POD | KIND/NAME | FILE [[KIND/]NAME]",
                options: k8s::Options::augment_args,
                parse: k8s::parse,
            },
            Self::Codex => Definition {
                about: "The sandbox of OpenAI's Codex, by your own settings",
                usage: "",
                options: agent::codex::Options::augment_args,
                parse: agent::codex::parse,
            },
            Self::Srt => Definition {
                about: "Anthropic's sandbox runtime, by your own settings",
                usage: "",
                options: agent::srt::Options::augment_args,
                parse: agent::srt::parse,
            },
            Self::DevContainer => Definition {
                about: "A new Dev Container, as its remote user",
                usage: "[DIRECTORY]",
                options: devcontainer::Options::augment_args,
                parse: devcontainer::parse,
            },
            Self::Attach => Definition {
                about: "Whatever sandbox an agent, such as Claude Code, runs one command in",
                usage: "",
                options: attach::Options::augment_args,
                parse: attach::parse,
            },
            Self::Wasi => Definition {
                about: "A WebAssembly runtime, such as wasmtime or WasmEdge, with {probe} for the module",
                usage: "-- COMMAND...",
                options: none,
                parse: portable::parse_wasi,
            },
            Self::Jupyter => Definition {
                about: "A running Jupyter kernel",
                usage: "CONNECTION-FILE",
                options: none,
                parse: hosted::parse_jupyter,
            },
            Self::Mcp => Definition {
                about: "The tool of an MCP server that runs code",
                usage: "--tool NAME -- COMMAND...",
                options: hosted::service::McpOptions::augment_args,
                parse: hosted::parse_mcp,
            },
        }
    }

    /// This target's description, usage and own options, for help and for completions.
    #[doc(hidden)]
    pub fn command(self) -> Command {
        let Definition { about, usage, options, .. } = self.definition();
        options(Command::new(self.name())).about(about).long_about(None).override_usage(usage)
    }
}

impl Target {
    /// `arguments` are the user's own: those of `docker run`, or the wrapper's command line.
    pub fn new(kind: TargetKind, arguments: Vec<String>) -> Result<Self> {
        let backend = (kind.definition().parse)(&arguments)?;
        Ok(Self::with_backend(kind, arguments, backend))
    }
}
