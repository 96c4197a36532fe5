//! What earlier launches of one command have shown, so that later ones need not find it out again.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, PoisonError},
};

/// Shared between the clones of a target. The default one forgets everything.
#[derive(Clone, Debug, Default)]
pub(crate) struct History(pub Option<Arc<Mutex<Learnt>>>);

#[derive(Debug, Default)]
pub(crate) struct Learnt {
    pub entrypoint: Entrypoint,
    /// The digest of a new container's image, when its entrypoint was looked up.
    pub image: Option<String>,
    pub sight: EngineSight,
    /// The probe's file cannot be bind-mounted, so it is copied into a volume.
    pub needs_volume: bool,
    /// An option names a pipe, and the engine's client has been given it.
    pub has_drained_pipe: bool,
    /// The notes that the user has been shown.
    pub announced: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Entrypoint {
    /// The engine has not been asked.
    #[default]
    Unknown,
    Absent,
    /// It has not run yet.
    Untried {
        is_announced: bool,
    },
    RunsCommand,
    /// It is not run again. This is the report's note.
    Bypassed(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum EngineSight {
    #[default]
    Full,
    /// It runs on this machine, with a temporary directory of its own.
    OwnTemporaryDirectory,
    OtherMachine,
}

impl History {
    pub fn with<T>(&self, action: impl FnOnce(&mut Learnt) -> T) -> T {
        match &self.0 {
            Some(learnt) => action(&mut learnt.lock().unwrap_or_else(PoisonError::into_inner)),
            None => action(&mut Learnt::default()),
        }
    }

    pub fn has_remote_engine(&self) -> bool {
        self.with(|learnt| learnt.sight == EngineSight::OtherMachine)
    }
}
