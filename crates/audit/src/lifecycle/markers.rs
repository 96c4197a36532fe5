//! Keeps track of the markers that may exist, and sees to it that they go.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use sandaudit_launch::{Cue, Launch, Outside, remove_own_file, time_to_remove};
use sandaudit_model::{
    Record,
    lifecycle::{Act, Marker, Sign, Trail, marker_file},
};
use sandaudit_witness::fresh_token;

use super::Series;
use crate::Event;

/// More than a probe leaves, and few enough for a plan.
const MOST_FOLDERS: usize = 128;
/// The user may be waiting after Ctrl-C.
const LAST_LAUNCH: Duration = Duration::from_secs(20);

pub(super) struct Markers {
    pub marker: Marker,
    folders: RefCell<BTreeSet<PathBuf>>,
    /// The view of the launch that leaves them, once its probe has started.
    origin: RefCell<Option<Outside>>,
    /// Some launch may have left one without saying so, or not got to removing one.
    is_unsettled: Cell<bool>,
}

impl Markers {
    pub fn new() -> Self {
        Self {
            marker: Marker { name: fresh_token(), content: fresh_token() },
            folders: RefCell::default(),
            origin: RefCell::default(),
            is_unsettled: Cell::new(true),
        }
    }

    pub fn follow(&self, record: &Record, outside: &Outside) -> Cue {
        let mut folders = self.folders.borrow_mut();
        match record {
            Record::Lifecycle(Sign::Marking(folder)) if folders.len() < MOST_FOLDERS => {
                self.origin.borrow_mut().get_or_insert_with(|| outside.clone());
                folders.insert(folder.clone());
            }
            Record::Lifecycle(Sign::Unmarked(folder)) => drop(folders.remove(folder)),
            _ => {}
        }
        Cue::GoOn
    }

    pub fn trail(&self) -> Trail {
        let folders = self.folders.borrow().iter().cloned().collect();
        Trail { name: self.marker.name.clone(), folders }
    }

    pub fn are_gone(&self) -> bool {
        self.folders.borrow().is_empty()
    }

    /// Every launch ran to its end, so one more would remove nothing.
    pub fn settle(&self) {
        self.is_unsettled.set(false);
    }

    /// Runs to its end even if the audit was interrupted.
    pub fn clear(self, series: &Series) {
        if self.is_unsettled.get() {
            let timeout = series.launch.timeout.min(LAST_LAUNCH);
            let launch = Launch { cancel: &AtomicBool::new(false), timeout, ..*series.launch };
            let plan = series.plan(Act::Seek(self.trail()));
            let watcher = &mut |record: &_, outside: &_| self.follow(record, outside);
            // If it fails, its markers are still on the list.
            let _ = series.play_by(&launch, series.machine, &plan, watcher);
        }
        let Some(origin) = self.origin.into_inner() else { return };
        let (name, mut folders) = (marker_file(&self.marker.name), self.folders.into_inner());
        let has_time = time_to_remove();
        folders.retain(|folder| {
            !(has_time()
                && remove_own_file(series.launch, &folder.join(&name), &origin, series.machine))
        });
        if folders.is_empty() {
            return;
        }
        let shown = |folder: &PathBuf| folder.to_string_lossy().escape_debug().to_string();
        let folders = folders.iter().map(shown).collect::<Vec<_>>().join(", ");
        let text = format!(
            "If the sandbox's files are kept, the marker {name} may remain in {folders}. It is \
             safe to delete."
        );
        if series.audit.cancel.load(Ordering::Relaxed) {
            (series.audit.on_event)(Event::Trace(&text));
        }
        series.note(text);
    }
}
