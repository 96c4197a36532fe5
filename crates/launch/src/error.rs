//! Why a launch gave no results.

use std::{io, time::Duration};

use sandaudit_model::{Step, frame::FrameError, quota::Excess};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The target's arguments make no sense.
    #[error("{0}")]
    Usage(String),
    #[error("could not put the probe in a temporary directory that allows programs to run: {0}")]
    Stage(io::Error),
    #[error("`{0}` was not found on PATH")]
    MissingProgram(String),
    #[error("could not run `{program}`: {source}")]
    Spawn { program: String, source: io::Error },
    #[error("{engine} does not have the image `{image}`")]
    MissingImage { engine: &'static str, image: String },
    #[error("{engine} could not {step}{}", said(.output))]
    Engine { engine: &'static str, step: &'static str, output: String },
    #[error("no container `{name}` was found{}", indented(.answers))]
    NoContainer { name: String, answers: String },
    #[error("Docker and Podman both have a container `{0}`")]
    TwoContainers(String),
    #[error("the container `{name}` is not running: its status is `{status}`")]
    NotRunning { name: String, status: String },
    #[error("neither `docker compose` nor `docker-compose` is Compose 2.24.4 or later")]
    NoCompose,
    #[error("the target ended ({status}) without starting the probe{}", said(.output))]
    NeverStarted { status: String, output: String },
    #[error("the probe died ({status}) {during}{}", said(.output))]
    Died { status: String, was_killed: bool, step: Option<Step>, during: String, output: String },
    #[error("the target hung {during}, and was stopped after {} s{}", .after.as_secs_f64(), said(.output))]
    Hung { after: Duration, during: String, output: String },
    #[error("the sandbox's seccomp filter kills the probe before it can run a check")]
    Filtered,
    #[error(transparent)]
    Stream(#[from] FrameError),
    #[error("the target wrote more than 64 MiB or 500,000 lines, far more than any probe does")]
    Flood,
    #[error(transparent)]
    Excess(#[from] Excess),
    #[error("{message}")]
    Ssh { fault: SshFault, message: String },
    #[error("the login ended ({status}) without saying what machine it is on{}", said(.output))]
    NoShell { status: String, output: String },
    #[error("the machine runs {0}, and only Linux can be audited")]
    NotLinux(String),
    #[error("the machine's architecture is {0}, and this build of sandaudit has no probe for it")]
    NoProbe(String),
    #[error("the machine's architecture is {machine}, and {program} is no Linux program for it")]
    ForeignProgram { machine: String, program: String },
    #[error("sandaudit did not start on the other machine ({status}){}", said(.output))]
    FarNeverStarted { status: String, output: String },
    #[error("sandaudit died on the other machine ({status}){}", said(.output))]
    FarDied { status: String, output: String },
    #[error("the other machine has sandaudit {0}, and this is {own}", own = env!("CARGO_PKG_VERSION"))]
    FarVersion(String),
    #[error(transparent)]
    Hosted(#[from] crate::HostedFault),
    #[error("{fault}{}", said(.output))]
    Runner { fault: crate::HostedFault, output: String },
    #[error("{cause}\nThe temporary directory {folder} may be left in the sandbox.")]
    Abandoned { cause: Box<Error>, folder: String },
    #[error("{message}")]
    Cluster { fault: crate::ClusterFault, message: String },
    #[error("interrupted")]
    Cancelled,
    #[error("{engine} timed out after {} s, and did not {step}{}", .after.as_secs_f64(), said(.output))]
    EngineTimeout { engine: &'static str, step: &'static str, after: Duration, output: String },
    #[error("{0} did not answer in time")]
    HungPath(String),
    #[error("the target printed the probe's file, and did not run it")]
    PrintedProbe,
    #[error("{cause}\nThe empty file {file} may be left in the sandbox.")]
    Littered { cause: Box<Error>, file: String },
    /// An error that only one back end can have.
    #[doc(hidden)]
    #[error("{0}")]
    Backend(Box<dyn Fault>),
}

#[doc(hidden)]
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A back end's own error.
pub trait Fault: std::error::Error + Send + Sync + 'static {
    /// What to try next.
    fn hint(&self) -> Option<String>;

    /// Whether the audit should start again, with what the target's history has learnt from this.
    fn calls_for_new_plan(&self) -> bool {
        false
    }
}

impl<T: Fault> From<T> for Error {
    fn from(fault: T) -> Self {
        Self::Backend(Box::new(fault))
    }
}

impl Error {
    /// An error's message without the launcher's own output, which is never saved.
    pub fn cause(message: &str) -> &str {
        message.lines().next().unwrap_or_default().trim_end_matches("; it said:")
    }
}

/// Which part of logging in, or of staying logged in, failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SshFault {
    UnknownHostKey,
    ChangedHostKey,
    Authentication,
    Other,
}

pub(crate) fn said(output: &str) -> String {
    if output.is_empty() {
        return String::new();
    }
    output.lines().fold("; it said:".to_owned(), |text, line| format!("{text}\n  | {line}"))
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("\n  {line}")).collect()
}
