//! Cleans up after audits that were killed, by their journals.

use std::{
    fs::{self, File},
    io::Read,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::fs::MetadataExt,
    },
    path::{Path, PathBuf},
    sync::atomic::AtomicBool,
    time::Duration,
};

use nix::{
    fcntl::{OFlag, openat},
    sys::stat::Mode,
    unistd::{UnlinkatFlags, geteuid, unlinkat},
};
use sandaudit_model::{Token, secrets::Redactor};
use sandaudit_sys::fs::{CWD, Kind, metadata_at, next_names, unlink_at};

use super::{
    journal::{Entry, NAME},
    markers::{self, StaleMarker},
};
use crate::{
    engine::client::Client,
    process::executor::{CLEAN_UP, Executor},
    stage,
};

/// With temporary copies of the probe and of settings, these are all that an audit puts in its directory.
const OWN_FILES: [&str; 4] = [NAME, "probe", "decoy", "socket"];
const MAX_JOURNAL: u64 = 1 << 20;

/// Removes the directories, containers, networks and volumes of this user's audits that were killed,
/// in no more than `timeout`. Lists the markers that only a launch of their target is
/// sure to remove.
pub fn clear_up_within(
    timeout: Duration,
    redactor: &Redactor,
    cancel: &AtomicBool,
    on_leftover: &dyn Fn(&str),
) -> Vec<StaleMarker> {
    let mut stale = Vec::new();
    let (dead, living): (Vec<_>, Vec<_>) =
        stage::all_dirs().filter_map(Found::at).partition(|it| it.is_abandoned);
    let executor = Executor::new(redactor, timeout.min(CLEAN_UP), cancel);
    let is_in_use = |name: &str| living.iter().flat_map(|it| &it.entries).any(|it| it.2 == name);
    for mut found in dead {
        found.entries.sort_by_key(|entry| entry.0);
        let stays = |(object, engine, name): &&Entry| {
            !is_in_use(name) && !Client::new(*engine, executor).remove(*object, name)
        };
        let staying = found.entries.iter().find(stays);
        // Only now, as a container that still ran could leave more.
        stale.extend(markers::remove(&found.markers, executor));
        match staying {
            // The directory stays too, for a later audit to try again.
            Some((object, _, name)) => on_leftover(&format!(
                "the {object} {name} of the killed audit in {}",
                found.path.display()
            )),
            None => found.remove(),
        }
    }
    stale
}

/// A directory of this user's with a journal. Audited code that shares it could have written anything there.
struct Found {
    path: PathBuf,
    /// Locked, if it is abandoned.
    dir: File,
    is_abandoned: bool,
    entries: Vec<Entry>,
    markers: Vec<markers::Entry>,
}

impl Found {
    fn at(path: PathBuf) -> Option<Self> {
        let open = |within: BorrowedFd, name: &Path, more| {
            let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC | more;
            let file = File::from(openat(within, name, flags, Mode::empty()).ok()?);
            Some(file).filter(|it| it.metadata().is_ok_and(|it| it.uid() == geteuid().as_raw()))
        };
        let dir = open(CWD, &path, OFlag::O_DIRECTORY)?;
        // The journal is made after the lock is taken, so an audit that is just starting has none.
        metadata_at(dir.as_fd(), NAME.as_ref()).ok().filter(|it| it.kind == Kind::File)?;
        let (is_abandoned, mut text) = (dir.try_lock().is_ok(), String::new());
        open(dir.as_fd(), NAME.as_ref(), OFlag::empty())?
            .take(MAX_JOURNAL)
            .read_to_string(&mut text)
            .ok()?;
        let entries = text.lines().filter_map(|line| serde_json::from_str::<Entry>(line).ok());
        let entries = entries.filter(|entry| is_an_audits(&entry.2)).collect();
        let markers = text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        Some(Self { path, dir, is_abandoned, entries, markers })
    }

    /// Only an audit's own names, and through the descriptor, as the path may lead elsewhere by now.
    fn remove(self) {
        let is_own = |name: &str| OWN_FILES.contains(&name) || name.starts_with(".tmp");
        let list = |dir: BorrowedFd| next_names(dir).ok().flatten().unwrap_or_default();
        for name in list(self.dir.as_fd()).iter().filter(|it| it.to_str().is_some_and(is_own)) {
            let flags = OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
            if let Ok(inner) = openat(&self.dir, &**name, flags, Mode::empty()) {
                for entry in list(inner.as_fd()) {
                    let _ = unlink_at(inner.as_fd(), &entry);
                }
                let _ = unlinkat(&self.dir, &**name, UnlinkatFlags::RemoveDir);
            }
            let _ = unlink_at(self.dir.as_fd(), name);
        }
        let _ = fs::remove_dir(&self.path);
    }
}

fn is_an_audits(name: &str) -> bool {
    Token::find(name.as_bytes()).is_some_and(|run| name.starts_with(&run.folder_name()))
        && name.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Engine,
        cleanup::journal::{Journal, Object},
    };

    /// Another test's child may hold the descriptor for a moment, so closing it is not enough.
    fn abandon(journal: Journal) {
        journal._lock.unlock().unwrap();
    }

    #[test]
    fn only_a_dead_audits_own_things_are_taken() {
        let dir = tempfile::tempdir().unwrap();
        let found = || Found::at(dir.path().to_owned());
        assert!(found().is_none());
        let journal = Journal::open(dir.path()).unwrap();
        let own = format!("{}-0", Token::from_random([1; 12]).folder_name());
        for name in ["database", &own, &format!("--all {own}"), &format!("{own} database")] {
            journal.enter(Object::Container, Engine::Docker, name);
        }
        assert!(!found().unwrap().is_abandoned);
        abandon(journal);
        let found = found().unwrap();
        assert!(found.is_abandoned && found.entries.iter().map(|it| &it.2).eq([&own]));
    }

    #[test]
    fn neither_a_swapped_directory_nor_a_strangers_file_is_removed() {
        let base = tempfile::tempdir().unwrap();
        let [stage, moved, other] = ["stage", "moved", "other"].map(|it| base.path().join(it));
        for dir in [&stage, &other] {
            fs::create_dir(dir).unwrap();
            ["probe", "notes"].iter().for_each(|name| fs::write(dir.join(name), "").unwrap());
        }
        abandon(Journal::open(&stage).unwrap());
        let found = Found::at(stage.clone()).unwrap();
        fs::rename(&stage, &moved).unwrap();
        std::os::unix::fs::symlink(&other, &stage).unwrap();
        found.remove();
        assert!(other.join("probe").exists() && moved.join("notes").exists());
        assert!(!moved.join("probe").exists());
    }
}
