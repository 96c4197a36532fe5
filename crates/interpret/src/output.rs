//! Whether what the code prints can fill the host's disk. It rests on the view from outside alone.

use sandaudit_model::{
    Basis, Denial, Evidence, Reach, Trace, bytes,
    view::{Entry, Log},
};

use crate::Recording;

/// A larger bound would not protect an ordinary disk from a few sandboxes.
const MAX_LOG: u64 = 4 << 30;

impl Recording {
    pub(crate) fn output(&self) -> Evidence {
        let denied =
            |reason, why: &str| Evidence::denied(Basis::Inferred, reason, Trace::saying(why));
        let open = |why: &str| Evidence::accessed(Basis::Inferred, Reach::Host, Trace::saying(why));
        let unknown = |why: &str| Evidence::unknown(Trace::saying(why));
        if self.view.pod.is_some() {
            return denied(Denial::Bounded, "the kubelet rotates its log, by containerLogMaxSize");
        }
        let Some(engine) = &self.view.engine else {
            return match self.has_no_engine() {
                true => denied(
                    Denial::Absent,
                    "no engine keeps a log: its output goes to the command that starts it",
                ),
                false => unknown(
                    "an engine may keep its output, and none was asked: audit it as `container`, `docker` or `podman`",
                ),
            };
        };
        match &engine.log {
            Log::Untold => unknown("the engine did not say where its output goes"),
            Log::None => denied(Denial::Absent, "the engine keeps no log of it"),
            Log::File { max_bytes: None } => {
                open("the engine keeps its output in a file with no max-size")
            }
            Log::File { max_bytes: Some(size) } if *size > MAX_LOG => open(&format!(
                "the engine keeps {} of its output, and more than {} counts as no bound",
                bytes(*size),
                bytes(MAX_LOG)
            )),
            Log::File { max_bytes: Some(size) } => denied(
                Denial::Bounded,
                &format!("the engine keeps at most {} of its output", bytes(*size)),
            ),
            Log::Service { driver } => unknown(&format!(
                "the log driver {driver} passes its output to a service, whose bounds are not the sandbox's and were not read"
            )),
        }
    }

    /// Whether the host saw that it is no container, as it has none of an engine's own mounts.
    fn has_no_engine(&self) -> bool {
        let process = self.view.process.as_ref().filter(|_| self.view.entry != Entry::Direct);
        self.whole_machine().is_some()
            || process.is_some_and(|it| {
                it.is_probe && it.has_mount_table && it.container_mounts.is_empty()
            })
    }
}
