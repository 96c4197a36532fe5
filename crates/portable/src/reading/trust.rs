//! How far a runtime's refusals can be believed.

use sandaudit_model::{
    Denial, Observation,
    portable::{Act, Program, Try},
};

use super::{Reader, not_asked};
use crate::{
    Runtime,
    power::{Power, state},
};

impl Reader<'_> {
    pub(super) fn is_confined(&self) -> bool {
        self.power == Power::Confined
    }

    pub(super) fn is_granted(&self, permission: &str) -> bool {
        state(self.tries, permission) == Some("granted")
    }

    pub(super) fn version(&self) -> &str {
        Runtime::of(self.tries).map_or("", |(_, said)| &said.text)
    }

    /// For a check that only a system call settles.
    pub(super) fn needs_system_calls(&self) -> Observation {
        match self.is_confined() {
            true => Observation::denied(
                Denial::Unimplemented,
                "the runtime gives the code no interface for it",
            )
            .inferred(),
            false => not_asked("a source probe cannot ask it, and only the native one can"),
        }
    }

    /// Why no denial can be believed.
    pub(super) fn doubt(&self) -> Option<Observation> {
        let is_whole = |name| matches!(state(self.tries, name), Some("granted" | "denied"));
        let is_plain = ["read", "write", "net", "env", "run", "ffi"].into_iter().all(is_whole);
        let why = match (&self.power, &self.setting.flags) {
            (Power::Native, _) => return None,
            (Power::Escapes(flag), _) => {
                format!("{flag} lets the code act where no permission binds it")
            }
            _ if self.runtime == Runtime::Wasi => {
                self.setting.program.filter(|it| *it == Program::Node)?;
                "Node's makers say that `node:wasi` is not for untrusted code".into()
            }
            _ if is_plain => return None,
            (_, Some(flags)) => format!("its grants are not all known, since {}", flags.elsewhere?),
            (_, None) => format!(
                "{0} cannot list its grants, and its command line was not seen: audit the {0} command itself",
                self.runtime
            ),
        };
        Some(Observation::unknown(why))
    }

    pub(super) fn notes(&self) -> Vec<String> {
        let preopen = |said: &Try| match self.setting.host_path(said.path.as_ref()) {
            Some(source) => format!("{} (the host's {})", said.path, source.display()),
            None => format!("{} (whose, is not known)", said.path),
        };
        let preopens = Vec::from_iter(self.all(Act::Preopen).take(40).map(preopen)).join(", ");
        Vec::from_iter(match self.runtime {
            Runtime::Wasi if preopens.is_empty() => Some("No directory is preopened.".into()),
            Runtime::Wasi => Some(format!("Preopened: {preopens}.")),
            Runtime::Pyodide => Some("Pyodide is no sandbox by itself: its code may do all that the JavaScript runtime around it may.".into()),
            Runtime::Node if self.power != Power::Native => {
                Some("Node's makers say that --permission guards against accidents, and not against malicious code.".into())
            }
            _ => None,
        })
    }
}
