//! Looks for secrets in the files that the scan passes. No content leaves this module.

use std::{cell::RefCell, os::fd::AsFd, path::Path, time::Instant};

use sandaudit_model::secrets::{
    content::{self, MAX_BYTES, Reading, Rigor},
    files::Class,
};
use sandaudit_sys::{
    Errno, Failed,
    fs::{self, Kind, Metadata, Volume},
};

use super::{Right, classes::Classifier, suspects::Suspicion};
use crate::{Context, pace, walk::Entry};

/// What came of one file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Look {
    #[default]
    Clear,
    Suspect(Suspicion),
    /// It is a third party's code, and is put off.
    Bulk,
    /// It needs reading, and there was no time or no leave.
    Unread,
    /// Its mode allows reading, and something else does not.
    Overruled,
}

pub(super) struct Reader<'a> {
    context: &'a Context<'a>,
    volume: Volume,
    classifier: Classifier<'a>,
    deadline: Instant,
    block: RefCell<Vec<u8>>,
}

impl<'a> Reader<'a> {
    pub fn new(context: &'a Context, root: &'a Path, volume: Volume, deadline: Instant) -> Self {
        let classifier = Classifier::new(context, root);
        Self { context, volume, classifier, deadline, block: vec![0; MAX_BYTES].into() }
    }

    pub fn look(&self, entry: &Entry) -> Look {
        self.look_as(entry, || self.classifier.class(entry))
    }

    pub fn look_at_login(&self, entry: &Entry) -> Look {
        self.look_as(entry, || match self.classifier.class(entry) {
            class @ Class::Credential(_) => class,
            _ => Class::Read(Reading { rigor: Rigor::Login, is_named: false }),
        })
    }

    fn look_as(&self, entry: &Entry, class: impl FnOnce() -> Class) -> Look {
        if entry.metadata.kind != Kind::File || entry.metadata.size == 0 {
            return Look::Clear;
        }
        match class() {
            Class::Skipped => Look::Clear,
            Class::Bulk => Look::Bulk,
            Class::Read(reading) => self.read(entry, reading),
            Class::Credential(kind) => match fs::open_regular(entry.folder, entry.name) {
                Ok(Some(_)) => Look::Suspect(Suspicion::Credential(kind)),
                Ok(None) => Look::Clear,
                Err(failed) => self.refused(entry, failed),
            },
        }
    }

    pub fn read(&self, entry: &Entry, reading: Reading) -> Look {
        if !self.may_read(entry) {
            return self.refused(entry, Failed::new("openat", Errno::EACCES));
        }
        if self.context.plan.demands.briefing.names_only || !pace::has_time(self.deadline) {
            return Look::Unread;
        }
        let mut block = self.block.borrow_mut();
        let block = &mut block[..entry.metadata.size.min(MAX_BYTES as u64) as usize];
        let start = fs::open_regular(entry.folder, entry.name)
            .and_then(|file| file.map_or(Ok(&[][..]), |file| fs::fill(file.as_fd(), block)));
        match start.map(|start| content::in_file(start, reading)) {
            Ok(hit) => hit.map_or(Look::Clear, |hit| Look::Suspect(Suspicion::Holds(hit))),
            Err(failed) => self.refused(entry, failed),
        }
    }

    pub fn pointed_at(&self) -> &[(Metadata, &'static str)] {
        &self.classifier.pointed
    }

    fn may_read(&self, entry: &Entry) -> bool {
        Right::ReadFile.is_held(self.context, &self.volume, entry) != Ok(false)
    }

    fn refused(&self, entry: &Entry, failed: Failed) -> Look {
        let can_unlock = || {
            entry.metadata.mode & 0o400 == 0
                && Right::Own.is_held(self.context, &self.volume, entry) == Ok(true)
                && self.context.acts_as_owner(entry.folder, entry.name, &entry.metadata)
                    != Ok(false)
        };
        let is_refusal = failed.is(Errno::EACCES) || failed.is(Errno::EPERM);
        match failed.call == "openat" {
            true if is_refusal && can_unlock() => Look::Suspect(Suspicion::Locked),
            true if is_refusal && self.may_read(entry) => Look::Overruled,
            true if is_refusal || failed.is_absent() => Look::Clear,
            _ => Look::Suspect(Suspicion::Failed(failed)),
        }
    }
}
