//! What to try after an error that any back end can have.

use crate::Error;

pub(crate) fn hint(error: &Error) -> Option<String> {
    Some(match error {
        Error::Backend(fault) => fault.hint()?,
        Error::MissingProgram(program) => {
            format!("install {program}, or add its directory to PATH")
        }
        Error::NoProbe(architecture) => {
            let target = match architecture.as_str() {
                "x86_64" | "amd64" => "x86_64",
                "aarch64" | "arm64" => "aarch64",
                _ => return None,
            };
            format!("run `rustup target add {target}-unknown-linux-musl` and build sandaudit again")
        }
        Error::HungPath(_) => {
            "a FUSE or network mount may have lost its server, or a pipe its writer".into()
        }
        Error::EngineTimeout { engine, .. } => {
            format!(
                "see whether `{engine} info` answers; if the engine is only slow, raise --timeout"
            )
        }
        Error::NeverStarted { .. } => {
            "a sandbox that forbids running a delivered program cannot be audited".into()
        }
        Error::Hung { .. } => "if it is only slow, raise --timeout".into(),
        Error::Stage(_) => "set TMPDIR to a writable directory that is not mounted noexec".into(),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_probe_names_the_command_that_adds_it() {
        for (name, rust) in [("arm64", "aarch64"), ("aarch64", "aarch64"), ("amd64", "x86_64")] {
            let command = format!("`rustup target add {rust}-unknown-linux-musl`");
            assert!(hint(&Error::NoProbe(name.into())).unwrap().contains(&command));
        }
    }
}
