//! What an audit has asked an engine to make, on record so that the next audit can clear up if this
//! one is killed. A ledger is in its audit's temporary folder, which is locked while that audit lives.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::Path,
    sync::atomic::AtomicBool,
    time::{Duration, Instant},
};

use nix::{fcntl::OFlag, unistd::geteuid};
use sandaudit_model::{Token, secrets::Redactor};
use serde::{Deserialize, Serialize};

use crate::{Engine, client::Client, stage};

const NAME: &str = "ledger";
const LONGEST: u64 = 1 << 20;

pub(crate) struct Ledger {
    file: File,
    _lock: File,
}

/// In the order of their removal.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Thing {
    Container,
    Network,
    Volume,
}

type Entry = (Thing, Engine, String);

impl Ledger {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let lock = File::open(folder)?;
        // Where there are no locks, no other audit can take this one's either.
        let _ = lock.lock();
        let file =
            File::options().append(true).create_new(true).mode(0o600).open(folder.join(NAME))?;
        Ok(Self { file, _lock: lock })
    }

    /// Call it before the thing is made. A full disk is no reason to stop an audit.
    pub fn enter(&self, thing: Thing, engine: Engine, name: &str) {
        let line = serde_json::to_string(&(thing, engine, name)).unwrap_or_default() + "\n";
        let _ = (&self.file).write_all(line.as_bytes());
    }
}

/// Removes the folders, containers, networks and volumes of this user's audits that were killed.
/// `on_leftover` is told if an engine would not remove one.
pub fn clear_up_after_killed_audits(redactor: &Redactor, on_leftover: &dyn Fn(&str)) {
    let (timeout, deadline, cancel) = (Duration::ZERO, Instant::now(), &AtomicBool::new(false));
    for folder in stage::all_folders() {
        let Some((_lock, mut entries)) = abandoned(&folder) else { continue };
        entries.sort_by_key(|entry| entry.0);
        entries.retain(|(thing, engine, name)| {
            let client = Client { engine: *engine, redactor, timeout, deadline, cancel };
            !client.for_clean_up().remove(*thing, name)
        });
        // The folder then stays, for a later audit to try again.
        if let Some((thing, _, name)) = entries.first() {
            on_leftover(&format!("the {thing} {name} of the killed audit in {}", folder.display()));
            continue;
        }
        // An audit puts only files there, so nothing is followed or entered.
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let _ = fs::remove_file(entry.path());
        }
        let _ = fs::remove_dir(&folder);
    }
}

/// The lock and the entries, if the folder is this user's and its audit is dead.
fn abandoned(folder: &Path) -> Option<(File, Vec<Entry>)> {
    let open = |path: &Path| {
        let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK;
        let file = File::options().read(true).custom_flags(flags.bits()).open(path).ok()?;
        Some(file).filter(|it| it.metadata().is_ok_and(|it| it.uid() == geteuid().as_raw()))
    };
    let is = |path: &Path, kind: fn(&fs::Metadata) -> bool| {
        path.symlink_metadata().is_ok_and(|it| kind(&it))
    };
    let ledger = folder.join(NAME);
    // The ledger is made after the lock is taken, so an audit that is just starting has none.
    if !is(folder, fs::Metadata::is_dir) || !is(&ledger, fs::Metadata::is_file) {
        return None;
    }
    let (lock, mut text) = (open(folder)?, String::new());
    lock.try_lock().ok()?;
    open(&ledger)?.take(LONGEST).read_to_string(&mut text).ok()?;
    let entries = text.lines().filter_map(|line| serde_json::from_str::<Entry>(line).ok());
    // Audited code that shares the folder could have written anything here.
    Some((lock, entries.filter(|entry| is_an_audits(&entry.2)).take(100).collect()))
}

fn is_an_audits(name: &str) -> bool {
    Token::find(name.as_bytes()).is_some_and(|run| name.starts_with(&run.folder_name()))
        && name.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_dead_audits_own_things_are_taken() {
        let folder = tempfile::tempdir().unwrap();
        assert!(abandoned(folder.path()).is_none());
        let ledger = Ledger::open(folder.path()).unwrap();
        let own = format!("{}-0", Token::from_random([1; 12]).folder_name());
        for name in ["database", &own, &format!("--all {own}"), &format!("{own} database")] {
            ledger.enter(Thing::Container, Engine::Docker, name);
        }
        assert!(abandoned(folder.path()).is_none());
        // Another test's child may hold the descriptor for a moment, so closing it is not enough.
        ledger._lock.unlock().unwrap();
        let names: Vec<String> =
            abandoned(folder.path()).unwrap().1.into_iter().map(|it| it.2).collect();
        assert_eq!(names, [own]);
    }
}
