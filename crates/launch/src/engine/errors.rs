//! How Docker and Podman fail, and what to try then.

use std::{path::PathBuf, time::Duration};

use crate::{
    Error,
    error::{Fault, said},
};

#[derive(Debug, thiserror::Error)]
pub(crate) enum EngineFault {
    #[error("the entrypoint hung without running the probe, and was stopped after {} s{}", .after.as_secs_f64(), said(.output))]
    EntrypointHung { after: Duration, output: String },
    #[error("{program} cannot see the audit's temporary files in {}", .directory.display())]
    UnseenStage { program: &'static str, directory: PathBuf },
}

impl Fault for EngineFault {
    fn hint(&self) -> Option<String> {
        Some(match self {
            Self::EntrypointHung { .. } => {
                "if it never runs its command, pass --skip-entrypoint; if it is only slow, raise --timeout".into()
            }
            Self::UnseenStage { .. } => {
                "set TMPDIR to a directory that it can see, such as one in your home directory; or start the container and audit it with `container NAME`".into()
            }
        })
    }

    /// No container has started, and the target's history now says where its engine is.
    fn calls_for_new_plan(&self) -> bool {
        matches!(self, Self::UnseenStage { .. })
    }
}

/// By what the engine's client said.
pub(crate) fn hint(error: &Error) -> Option<String> {
    let Error::Engine { output, step, .. } = error else { return None };
    let output = output.to_lowercase();
    let says = |texts: &[&str]| texts.iter().any(|text| output.contains(text));
    let hint = if says(&["permission denied while trying to connect"]) {
        "this user may not use the engine's socket: run sandaudit as the user who starts the containers"
    } else if says(&["cannot connect to", "failed to connect to", "error during connect"]) {
        "start the engine, or check DOCKER_HOST, the Docker context or Podman's connection"
    } else if says(&["unknown flag", "unknown shorthand flag"]) {
        "what follows `--` goes to `run`; sandaudit's own options go before it"
    } else if says(&["the preserve-fd"]) {
        "open the descriptor for sandaudit, which passes it on: `sandaudit audit ... 3<FILE`"
    } else if step.contains("probe") {
        "the engine could not bind-mount the probe, and a volume failed too. Run sandaudit on the engine's machine with a TMPDIR that it can see, or start the container and audit it with `container NAME`"
    } else if says(&["root network namespace"]) {
        "a runsc of July 2024 or before cannot start its own network stack on a recent kernel: upgrade it"
    } else {
        return None;
    };
    Some(hint.into())
}

pub(crate) fn hint_for_new_container(error: &Error) -> Option<String> {
    let enforces_selinux =
        || std::fs::read("/sys/fs/selinux/enforce").is_ok_and(|mode| mode == b"1");
    match error {
        Error::MissingImage { engine, image } => Some(format!(
            "check the name, or run `{engine} pull {image}`: an audit pulls only with `--pull missing`"
        )),
        Error::NeverStarted { .. } if enforces_selinux() => Some(
            "if `ausearch -m avc` shows a denial, the container's SELinux type may not run a `container_file_t` file. Do not loosen it: start the container and audit it with `container NAME`".into(),
        ),
        _ => hint(error),
    }
}
