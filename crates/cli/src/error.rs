//! Why there is no report.

use std::fmt::Display;

use sandaudit_audit::{HostedFault, LaunchError, Target};
use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A sandbox that fails its policy is no error: see [`Report::verdict`](crate::Report::verdict).
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    #[serde(rename = "exit")]
    kind: ErrorKind,
    message: String,
    hint: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument, option or file is wrong. The command exits with 2.
    Usage,
    /// The audit could not run, or was cancelled. The command exits with 4.
    #[serde(other)]
    CouldNotRun,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What to try next.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    /// Some mistakes in the arguments show only when the engine or the sandbox is asked.
    pub(crate) fn of(error: impl Into<sandaudit_audit::Error>, target: &Target) -> Self {
        match error.into() {
            sandaudit_audit::Error::Launch(error) => {
                let hint = target.hint(&error);
                Self { hint, ..error.into() }
            }
            error @ sandaudit_audit::Error::Witness(sandaudit_witness::Error::Key { .. }) => Self::could_not_run(error).with_hint(
                "give both the same key: the witness with --key-file, the audit with --witness-key-file, or either in SANDAUDIT_WITNESS_KEY",
            ),
            error => Self::could_not_run(error),
        }
    }

    pub(crate) fn reworded(self, change: impl Fn(&str) -> String) -> Self {
        Self { message: change(&self.message), hint: self.hint.as_deref().map(change), ..self }
    }

    pub(crate) fn on_machine(self, machine: &str) -> Self {
        Self { message: format!("on {machine}: {}", self.message), ..self }
    }
}

#[doc(hidden)]
impl Error {
    pub fn usage(message: impl Display) -> Self {
        Self { kind: ErrorKind::Usage, message: message.to_string(), hint: None }
    }

    pub fn could_not_run(message: impl Display) -> Self {
        Self { kind: ErrorKind::CouldNotRun, ..Self::usage(message) }
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

/// For the errors of [`Target::new`].
impl From<LaunchError> for Error {
    fn from(error: LaunchError) -> Self {
        match error {
            LaunchError::Usage(_)
            | LaunchError::TwoContainers(_)
            | LaunchError::Hosted(HostedFault::TooSmall { .. } | HostedFault::Stranger) => {
                Self::usage(error)
            }
            _ => Self::could_not_run(error),
        }
    }
}
