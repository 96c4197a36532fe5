//! A change to a sandbox that shows the host's own files by rules, and has no image.

use std::path::PathBuf;

use sandaudit_model::Form;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rule {
    /// Show the system's directories read-only, and nothing else unless a rule does.
    SystemOnly,
    Hide {
        path: PathBuf,
        is_directory: bool,
    },
    /// Keep a granted path in view, whatever is hidden above it.
    Show {
        path: PathBuf,
        writable: bool,
    },
    /// Keep a path from being changed, or from being created if its form says that it is missing.
    Pin {
        path: PathBuf,
        form: Form,
    },
    /// Admit these hosts and no others, and never those that are denied.
    Allowlist {
        allow: Vec<String>,
        deny: Vec<String>,
    },
    /// Where a PID namespace cannot be had: an IPC namespace, and no view of others' processes.
    HiddenProcesses,
    OwnSession,
    /// Unix sockets.
    NoSockets,
    NoVsock,
    UsualCallsOnly,
}
