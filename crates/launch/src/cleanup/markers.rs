//! The journal's record of the markers that `--lifecycle` leaves in a sandbox.
//!
//! A marker's name holds a fresh token, so removing that name is harmless in any directory.

use std::{
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    io::ErrorKind,
    path::{Path, PathBuf},
};

use sandaudit_model::{
    Token,
    lifecycle::{Trail, marker_file},
};
use serde::{Deserialize, Serialize};

use super::{journal::Journal, leftovers::on_host};
use crate::{MountKind, Outside, Stage, Target, backend, process::executor::Executor};

/// An audit has at most two markers open, and a plan has room for this many directories.
const MAX_MARKERS: usize = 2;
const MAX_DIRECTORIES: usize = 128;

#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    marker: Token,
    event: Event,
}

#[derive(Serialize, Deserialize)]
enum Event {
    /// `is_mapped` says that the host knows where it keeps each of the sandbox's directories.
    Begun {
        target: u64,
        is_mapped: bool,
    },
    Inside(PathBuf),
    OnHost(PathBuf),
    Ended,
}

/// Records where one marker may be, for the next audit in case this one is killed.
pub struct MarkerJournal<'a> {
    journal: &'a Journal,
    marker: Token,
    is_here: bool,
}

impl<'a> MarkerJournal<'a> {
    /// Call it before the launch. The host may be killed before it hears of a directory, so the
    /// likely ones are recorded at once.
    pub fn begin(stage: &'a Stage, target: &Target, outside: &Outside, marker: &Token) -> Self {
        let is_here = outside.elsewhere().is_none();
        let journal = Self { journal: &stage.journal, marker: marker.clone(), is_here };
        let topology = target.topology();
        let is_mapped = topology.entry == backend::Entry::Engine
            && target.is_disposable()
            && outside.process.is_some();
        journal.enter(Event::Begun { target: fingerprint(target), is_mapped });
        let mounts = outside.engine.iter().flat_map(|engine| &engine.mounts);
        let shared = mounts.filter(|it| it.kind == MountKind::Shared).map(|it| (&it.source).into());
        let likely = shared.chain(topology.named_paths).chain(env::current_dir());
        likely.filter(|_| is_here).for_each(|dir| journal.enter(Event::OnHost(dir)));
        journal
    }

    pub fn add(&self, dir: &Path, outside: &Outside) {
        self.enter(Event::Inside(dir.to_owned()));
        if let Some(dir) = on_host(dir, outside).filter(|_| self.is_here) {
            self.enter(Event::OnHost(dir));
        }
    }

    pub fn end(self) {
        self.enter(Event::Ended);
    }

    fn enter(&self, event: Event) {
        self.journal.append(&Entry { marker: self.marker.clone(), event });
    }
}

/// A killed audit's marker that may still be in its sandbox.
pub struct StaleMarker {
    pub trail: Trail,
    target: u64,
}

impl StaleMarker {
    pub fn is_of(&self, target: &Target) -> bool {
        self.target == fingerprint(target)
    }
}

/// Tells targets apart without recording their arguments, which may hold secrets.
fn fingerprint(target: &Target) -> u64 {
    let mut hasher = DefaultHasher::new();
    (target.kind().to_string(), target.arguments()).hash(&mut hasher);
    // Too short to confirm a guess at a secret. A wrong match costs one launch.
    hasher.finish() & 0xffff
}

/// Removes a dead audit's markers from the host's directories, and lists those that may remain.
pub(super) fn remove(entries: &[Entry], executor: Executor) -> Vec<StaleMarker> {
    let events = |marker| entries.iter().filter(move |it| it.marker == marker).map(|it| &it.event);
    let open = entries.iter().filter_map(|entry| match entry.event {
        Event::Begun { target, is_mapped } => Some((&entry.marker, target, is_mapped)),
        _ => None,
    });
    let open = open.filter(|it| !events(it.0.clone()).any(|event| matches!(event, Event::Ended)));
    let mut stale = Vec::new();
    for (marker, target, mut is_gone) in open.take(MAX_MARKERS) {
        let mut dirs = Vec::new();
        for event in events(marker.clone()) {
            match event {
                Event::Inside(dir) if dirs.len() < MAX_DIRECTORIES => dirs.push(dir.clone()),
                Event::OnHost(dir) => {
                    // A directory on a hung mount is given up in time.
                    is_gone &= executor.canonicalize(dir).is_ok()
                        && unlink(&dir.join(marker_file(marker)));
                }
                _ => {}
            }
        }
        let trail = Trail { name: marker.clone(), folders: dirs };
        stale.extend((!is_gone).then_some(StaleMarker { trail, target }));
    }
    stale
}

/// Whether the file is known to be gone.
fn unlink(path: &Path) -> bool {
    let is_absent = |kind| matches!(kind, ErrorKind::NotFound | ErrorKind::NotADirectory);
    fs::remove_file(path).err().is_none_or(|error| is_absent(error.kind()))
}
