//! The scratch files of a probe that was killed, or not allowed to remove them. A sandbox may name
//! any number of them.

use std::{
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use sandaudit_model::{Progress, Token};

use crate::{MountKind, Outside, Standing, TargetKind, process::executor::Executor};

const MAX_NAMED: usize = 20;
/// A removal may be a command in the sandbox, which Ctrl-C does not end.
const FOR_ALL: Duration = Duration::from_secs(30);
/// How long a file system may take to remove one file.
const FOR_ONE: Duration = Duration::from_secs(5);

/// A test of whether there is still time to begin another removal.
pub fn time_to_remove() -> impl Fn() -> bool {
    let start = Instant::now();
    move || start.elapsed() < FOR_ALL
}

/// Calls `remove` on each scratch file that is named by the run's token, and returns a note for each
/// that may be left.
pub(crate) fn notes(
    run: &Token,
    progress: &Progress,
    remove: impl Fn(&Path) -> bool,
) -> Vec<String> {
    let own_name = format!(".{run}");
    let named = progress.scratch.iter().map(Path::new).filter(|path| path.ends_with(&own_name));
    let mut left = named.filter(|path| !remove(path));
    let note = |path: &Path| format!("The probe may have left the empty file {}.", path.display());
    let mut notes: Vec<String> = left.by_ref().take(MAX_NAMED).map(note).collect();
    if let more @ 1.. = left.count() {
        notes.push(format!("It may have left {more} more files of that name."));
    }
    notes
}

/// Removes a file through the host's directory that holds it. `true` if it is known to be gone.
pub(crate) fn remove_from_host(executor: Executor, inside: &Path, outside: &Outside) -> bool {
    let Some(file) = on_host(inside, outside) else { return true };
    if outside.machine.as_ref().is_some_and(|machine| machine.standing != Standing::Here) {
        return false;
    }
    // Behind a wrapper, the host may have that file under another name.
    let stays = |error: io::Error| {
        outside.target != TargetKind::Local || error.kind() != ErrorKind::NotFound
    };
    let removed = executor.deaf_for(FOR_ONE).on_path(&file, |file| std::fs::remove_file(file));
    removed.is_ok_and(|result| !result.is_err_and(stays))
}

/// `None` for a file that went with its container.
pub(crate) fn on_host(inside: &Path, outside: &Outside) -> Option<PathBuf> {
    let Some(engine) = &outside.engine else { return Some(inside.to_owned()) };
    let holding = engine.mounts.iter().filter(|mount| inside.starts_with(&mount.destination));
    let mount = holding.max_by_key(|mount| mount.destination.len())?;
    let below = inside.strip_prefix(&mount.destination).ok()?;
    let lasts =
        mount.kind == MountKind::Shared && !engine.copy_on_write.contains(&mount.destination);
    lasts.then(|| Path::new(&mount.source).join(below))
}
