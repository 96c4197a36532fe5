//! Keeps track of the markers that may exist, and sees to it that they go.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use sandaudit_interpret::adding;
use sandaudit_launch::{Cue, Launch, MarkerJournal, Outside, StaleMarker, time_to_remove};
use sandaudit_model::{
    Evidence, Observation, Outcome, Record, Status,
    lifecycle::{Act, Marker, Sign, Trail, marker_file},
};
use sandaudit_witness::fresh_token;

use super::series::Series;
use crate::Event;

/// More than a probe leaves, and few enough for a plan.
const MAX_DIRECTORIES: usize = 128;
/// The user may be waiting after Ctrl-C.
const LAST_LAUNCH: Duration = Duration::from_secs(20);

pub(super) struct Markers<'a> {
    pub marker: Marker,
    journal: MarkerJournal<'a>,
    dirs: RefCell<BTreeSet<PathBuf>>,
    /// The view of the launch that leaves them, once its probe has started.
    origin: RefCell<Option<Outside>>,
    /// Some launch may have left one without saying so, or not got to removing one.
    is_unsettled: Cell<bool>,
}

impl<'a> Markers<'a> {
    pub fn new(series: &Series<'a>) -> Self {
        let marker = Marker { name: fresh_token(), content: fresh_token() };
        let Launch { stage, target, .. } = *series.launch;
        Self {
            journal: MarkerJournal::begin(stage, target, series.outside, &marker.name),
            marker,
            dirs: RefCell::default(),
            origin: RefCell::default(),
            is_unsettled: Cell::new(true),
        }
    }

    pub fn follow(&self, record: &Record, outside: &Outside) -> Cue {
        let mut dirs = self.dirs.borrow_mut();
        match record {
            Record::Lifecycle(Sign::Marking(dir)) if dirs.len() < MAX_DIRECTORIES => {
                self.origin.borrow_mut().get_or_insert_with(|| outside.clone());
                self.journal.add(dir, outside);
                dirs.insert(dir.clone());
            }
            Record::Lifecycle(Sign::Unmarked(dir)) => drop(dirs.remove(dir)),
            _ => {}
        }
        Cue::GoOn
    }

    /// Takes out the mounts that are writable and took no marker. The host's may keep state.
    pub fn take_unmarkable(series: &Series, seen: &mut Vec<Observation>) -> Vec<Evidence> {
        let judge = |seen: Observation| match series.recording.evidence(&seen) {
            own if own.status == Status::Denied => own,
            _ => Evidence::unknown(adding(seen.trace, "but no marker can be left on its mount")),
        };
        seen.extract_if(.., |it| it.outcome == Outcome::AccessedIfHosts).map(judge).collect()
    }

    pub fn trail(&self) -> Trail {
        let dirs = self.dirs.borrow().iter().cloned().collect();
        Trail { name: self.marker.name.clone(), folders: dirs }
    }

    pub fn are_gone(&self) -> bool {
        self.dirs.borrow().is_empty()
    }

    /// Every launch ran to its end, so one more would remove nothing.
    pub fn settle(&self) {
        self.is_unsettled.set(false);
    }

    /// Runs to its end even if the audit was interrupted.
    pub fn clear(self, series: &Series) {
        self.remove(series);
        self.journal.end();
    }

    fn remove(&self, series: &Series) {
        if self.is_unsettled.get() {
            let timeout = series.launch.timeout.min(LAST_LAUNCH);
            let launch = Launch { cancel: &AtomicBool::new(false), timeout, ..*series.launch };
            let plan = series.plan(Act::Seek(self.trail()));
            let watcher = &mut |record: &_, outside: &_| self.follow(record, outside);
            // If it fails, its markers are still on the list.
            let _ = series.play_by(&launch, &plan, watcher);
        }
        let Some(origin) = self.origin.take() else { return };
        let (name, mut dirs) = (marker_file(&self.marker.name), self.dirs.take());
        let has_time = time_to_remove();
        dirs.retain(|dir| !(has_time() && series.launch.remove_file(&dir.join(&name), &origin)));
        if dirs.is_empty() {
            return;
        }
        let text = format!(
            "If the sandbox's files are kept, the marker {name} may remain in {}. It is safe to delete.",
            listed(&dirs)
        );
        if series.audit.cancel.load(Ordering::Relaxed) {
            (series.audit.on_event)(Event::Trace(&text));
        }
        series.note(text);
    }
}

fn listed<'a>(dirs: impl IntoIterator<Item = &'a PathBuf>) -> String {
    let shown = |dir: &PathBuf| dir.to_string_lossy().escape_debug().to_string();
    Vec::from_iter(dirs.into_iter().map(shown)).join(", ")
}

/// Removes from inside what killed audits of this target left, and warns of the rest.
pub(super) fn remove_stale(series: &Series, stale: Vec<StaleMarker>) {
    for marker in stale {
        let mut is_gone = marker.is_of(series.launch.target);
        if is_gone {
            let plan = series.plan(Act::Seek(marker.trail.clone()));
            let sought = series.play(&plan, &mut |record, _| {
                // A launch that seeks says this only of a marker that it could not remove.
                is_gone &= !matches!(record, Record::Lifecycle(Sign::Marking(_)));
                Cue::GoOn
            });
            is_gone &= sought.is_ok();
        }
        if !is_gone {
            let (name, dirs) = (marker_file(&marker.trail.name), listed(&marker.trail.folders));
            (series.audit.on_event)(Event::Trace(&format!(
                "A killed audit may have left the marker {name} in its sandbox ({dirs}). It is safe to delete."
            )));
        }
    }
}
