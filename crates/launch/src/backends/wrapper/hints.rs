//! What to try when a wrapper does not start the probe.

use sandaudit_model::sandboxes::Sandbox;

pub(super) fn never_started(sandbox: Option<Sandbox>) -> &'static str {
    match sandbox {
        Some(Sandbox::Codex) => "use the target made for it: `sandaudit audit codex`",
        Some(Sandbox::Srt) => "use the target made for it: `sandaudit audit srt`",
        Some(Sandbox::DevContainer) => "use the target made for it: `sandaudit audit devcontainer`",
        Some(Sandbox::Firejail) => {
            "a profile's `noexec /tmp` or `private-tmp` may keep the probe out: set TMPDIR to a \
             directory that the sandbox sees and may run programs in"
        }
        Some(Sandbox::Flatpak) => {
            "give the probe as the command: `flatpak run --filesystem={probe}:ro --command={probe} APP`"
        }
        Some(Sandbox::Systemd) => {
            "the unit must print to this command: `systemd-run --pipe --wait --collect ... \
             -p BindReadOnlyPaths={probe}:/run/probe /run/probe`"
        }
        Some(Sandbox::Apptainer) => {
            "bind the probe in: `apptainer exec ... --bind {probe}:/mnt/probe:ro IMAGE /mnt/probe`"
        }
        Some(Sandbox::Nsjail) => "bind the probe in: `nsjail -Mo ... -R {probe}:/probe -- /probe`",
        Some(Sandbox::Minijail) => {
            "the probe is a static program: `minijail0 -T static ... -b {probe},/probe /probe`"
        }
        Some(Sandbox::Bubblewrap | Sandbox::ClaudeCode) | None => {
            "the wrapper must run the probe's file: put {probe} where its path goes, such as \
             `bwrap ... --ro-bind {probe} /probe /probe`"
        }
    }
}
