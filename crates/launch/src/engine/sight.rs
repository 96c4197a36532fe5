//! How much of this machine an engine can see. Docker Desktop, the snap and remote engines cannot
//! see the temporary directory, which holds the probe and the decoy files.

use std::path::{Path, PathBuf};

use sandaudit_model::{Namespace, view::Decoys};
use sandaudit_sys::fs;

use super::{client::Client, errors::EngineFault, probe_mount::PROBE_INSIDE};
use crate::{
    Engine, Error, Launched, MountKind, Outside, Result, Stage, backend::Context,
    history::EngineSight, process::session::Session,
};

/// Fails if an engine that refused to make or start a container complained of the stage. The
/// target's later launches then use a volume.
pub(crate) fn check(context: Context, client: Client, refusal: &Session) -> Result<()> {
    let name = context.stage.folder().file_name();
    if !name.is_some_and(|name| refusal.has_said(&name.to_string_lossy())) {
        return Ok(());
    }
    let sight = match is_on_this_machine(client)? {
        true => EngineSight::OwnTemporaryDirectory,
        false => EngineSight::OtherMachine,
    };
    context.history.with(|learnt| (learnt.sight, learnt.needs_volume) = (sight, true));
    Err(unseen(context.stage, client.engine.program()))
}

pub(crate) fn unseen(stage: &Stage, program: &'static str) -> Error {
    let directory = stage.folder().parent().unwrap_or(stage.folder()).to_owned();
    EngineFault::UnseenStage { program, directory }.into()
}

fn is_on_this_machine(client: Client) -> Result<bool> {
    let format = match client.engine {
        Engine::Docker => "--format={{.Name}} {{.KernelVersion}}",
        Engine::Podman => "--format={{.Host.Hostname}} {{.Host.Kernel}}",
    };
    let own = ["hostname", "osrelease"]
        .map(|name| fs::read_text(format!("/proc/sys/kernel/{name}")).unwrap_or_default());
    match client.lines("name its machine", &["info", format]) {
        Ok(lines) => Ok(lines == [format!("{} {}", own[0].trim(), own[1].trim())]),
        Err(Error::Engine { .. }) => Ok(false),
        Err(error) => Err(error),
    }
}

/// Tells the outside view what the decoys can show, and the report why.
pub(super) fn weigh_decoys(
    context: Context,
    binds: Option<&[(PathBuf, PathBuf)]>,
    state: &mut Launched,
) {
    let (view, note) = match context.history.with(|learnt| learnt.sight) {
        EngineSight::Full => return,
        EngineSight::OtherMachine => (
            Decoys::Unseen,
            "The engine runs on another machine, where the audit has no decoys and no view \
                 from outside. To settle what rests on them, run sandaudit there, as with \
                 `sandaudit audit ssh -- HOST docker ...`.",
        ),
        EngineSight::OwnTemporaryDirectory if may_lead_to(context.stage, binds, &state.outside) => {
            (
                Decoys::FilesUnseen,
                "The engine cannot see the audit's temporary directory, so the decoy files there \
                 prove nothing. Set TMPDIR to a directory that it can see.",
            )
        }
        EngineSight::OwnTemporaryDirectory => (
            Decoys::FilesUnmounted,
            "The engine cannot see the audit's temporary directory, so the probe was copied \
                 into a volume.",
        ),
    };
    state.outside.decoys = view;
    state.note(note);
}

/// Only a bind mount of some other directory is known not to. A volume may be made of any, and
/// a shared PID namespace has `/proc/PID/root`.
fn may_lead_to(stage: &Stage, binds: Option<&[(PathBuf, PathBuf)]>, outside: &Outside) -> bool {
    // Two machines can have the same name and kernel, so the probe must have been seen here.
    let engine = outside.engine.as_ref().filter(|_| outside.process.is_some());
    let (Some(engine), Some(binds)) = (engine, binds) else {
        return true;
    };
    let is_other_directory = |destination: &str| {
        let bind = binds.iter().find(|(_, inside)| inside == Path::new(destination));
        bind.is_some_and(|(source, _)| !stage.folder().starts_with(source))
    };
    let mut shared = engine.mounts.iter().filter(|mount| mount.kind == MountKind::Shared);
    engine.host_namespaces.contains(&Namespace::Pid)
        || shared.any(|it| it.destination != PROBE_INSIDE && !is_other_directory(&it.destination))
}
