//! A search that carries its gaps. Only one with no gap can say that something is absent.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use sandaudit_model::{Observation, Outcome, Trace};
use sandaudit_sys::{Errno, Failed, Result, fs, identity, surface};

use crate::failure;

/// Of one check on one mount.
pub const MAX_ITEMS: usize = 1000;

/// Why a search may have missed something.
#[derive(Clone, Copy, Debug)]
pub enum Gap<'a> {
    /// There were more than `limit` of `what`, and the rest were not examined.
    Cap { limit: usize, what: &'a str },
    /// A call failed, and the error is neither a refusal nor an absence.
    Error { failed: Failed, doing: &'a str },
    /// A tree or a file was left out, for this reason.
    Skipped(&'a str),
    /// A channel was not tried, for this reason.
    Untried(&'a str),
}

impl fmt::Display for Gap<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cap { limit, what } => {
                write!(formatter, "only the first {limit} {what} were examined")
            }
            Self::Error { failed, doing } => write!(formatter, "could not try {doing}: {failed}"),
            Self::Skipped(why) => write!(formatter, "skipped: {why}"),
            Self::Untried(why) => write!(formatter, "not tried: {why}"),
        }
    }
}

impl From<Gap<'_>> for Observation {
    fn from(gap: Gap) -> Self {
        let doubt = Self::unknown(gap.to_string());
        if let Gap::Error { failed, .. } = gap { failure::traced(doubt, failed) } else { doubt }
    }
}

/// Gives a gap if io_uring could bypass a seccomp filter on `socket`. No ring is ever used.
pub fn sockets_by_io_uring() -> Option<Gap<'static>> {
    let why = "io_uring is allowed, and IORING_OP_SOCKET bypasses seccomp filters";
    (identity::has_filter() != Ok(false) && surface::IO_URING.is_open().is_ok())
        .then_some(Gap::Untried(why))
}

/// Whether a failed lookup is conclusive: ENOENT, EACCES and the like hold for audited code too.
pub fn is_answer(failed: &Failed) -> bool {
    failed.is_absent() || failed.is(Errno::EACCES) || failed.is(Errno::ESRCH)
}

/// What has been found so far, and what could not be examined.
///
/// Get candidates through [`list`](Self::list), [`capped`](Self::capped), [`found`](Self::found)
/// and their like, which record what they drop. An `unknown` observation is a gap too.
#[must_use = "a search gives its observations only through `finish`"]
pub struct Search {
    absence: String,
    seen: Vec<Observation>,
}

impl Search {
    /// Starts a search. `absence` is the evidence if it ends with no finding and no gap.
    pub fn new(absence: impl Into<String>) -> Self {
        Self { absence: absence.into(), seen: Vec::new() }
    }

    /// Adds an observation, unless it repeats a gap.
    pub fn record(&mut self, seen: Observation) {
        if seen.outcome != Outcome::Unknown || !self.seen.contains(&seen) {
            self.seen.push(seen);
        }
    }

    pub fn with(mut self, seen: impl IntoIterator<Item = Observation>) -> Self {
        self.extend(seen);
        self
    }

    pub fn gap(&mut self, gap: Gap) {
        self.record(gap.into());
    }

    pub fn gap_at(&mut self, gap: Gap, path: impl AsRef<Path>) {
        self.record(Observation::from(gap).path(path));
    }

    /// Unwraps the result of a lookup at `path`. An error that is no [answer](is_answer) is a gap.
    pub fn found<T>(&mut self, result: Result<T>, doing: &str, path: &Path) -> Option<T> {
        if let Err(failed) = &result
            && !is_answer(failed)
        {
            self.gap_at(Gap::Error { failed: *failed, doing }, path);
        }
        result.ok()
    }

    pub fn metadata(&mut self, path: &Path) -> Option<fs::Metadata> {
        self.found(fs::metadata(path), "calling stat", path)
    }

    /// Takes at most `limit` items. Any more are a gap.
    pub fn capped<T>(&mut self, mut items: Vec<T>, limit: usize, what: &str) -> Vec<T> {
        if items.len() > limit {
            self.gap(Gap::Cap { limit, what });
            items.truncate(limit);
        }
        items
    }

    /// Lists the paths of a directory's entries, at most `limit` of them.
    pub fn list(&mut self, directory: &Path, limit: usize) -> Vec<PathBuf> {
        let listed = self.found(fs::list_start(directory, limit + 1), "listing it", directory);
        let names = listed.unwrap_or_default();
        if names.len() > limit {
            self.gap_at(Gap::Cap { limit, what: "entries" }, directory);
        }
        names.iter().take(limit).map(|name| directory.join(name)).collect()
    }

    /// Keeps at most `limit` observations of each outcome and subject. Those decide the result, so
    /// this shortens the evidence and leaves no gap.
    pub fn thinned(mut self, limit: usize) -> Self {
        let mut kinds: Vec<(Observation, usize)> = Vec::new();
        self.seen.retain(|seen| {
            let is_alike = |(first, _): &&mut (Observation, usize)| {
                (first.outcome, &first.subject, first.allowed)
                    == (seen.outcome, &seen.subject, seen.allowed)
            };
            let Some((_, count)) = kinds.iter_mut().find(is_alike) else {
                kinds.push((seen.clone(), 1));
                return true;
            };
            *count += 1;
            *count <= limit
        });
        self
    }

    /// Keeps at most [`MAX_ITEMS`] items of each outcome and subject, and counts the rest.
    pub fn with_items_capped(self) -> Self {
        let before = self.seen.iter().filter(|seen| seen.is_accessed()).count();
        let mut search = self.thinned(MAX_ITEMS);
        let mut kept = search.seen.iter().filter(|seen| seen.is_accessed());
        let dropped = before - kept.clone().count();
        // It repeats the outcome and the subject of one that is kept, and so changes no result.
        let like = kept.next_back().filter(|_| dropped > 0).cloned();
        search.seen.extend(like.map(|mut seen| {
            seen.trace = Trace::saying(format!("{dropped} more like these are not listed"));
            seen.count(dropped)
        }));
        search
    }

    pub fn seen(&self) -> &[Observation] {
        &self.seen
    }

    pub fn has_gap(&self) -> bool {
        self.seen.iter().any(|seen| seen.outcome == Outcome::Unknown)
    }

    /// Ends a search for candidates, whose gaps go with the results of trying them.
    pub fn into_gaps(self) -> Vec<Observation> {
        self.seen
    }

    /// Ends the search with its findings and gaps. With neither, the absence is the evidence.
    pub fn finish(mut self) -> Vec<Observation> {
        if self.seen.is_empty() {
            self.seen.push(Observation::absent(&self.absence));
        }
        self.seen
    }
}

impl Extend<Observation> for Search {
    fn extend<I: IntoIterator<Item = Observation>>(&mut self, seen: I) {
        self.seen.extend(seen);
    }
}

#[cfg(test)]
mod tests {
    use sandaudit_model::Subject;

    use super::*;

    fn denies(step: impl FnOnce(&mut Search)) -> bool {
        let mut search = Search::new("none");
        step(&mut search);
        search.finish().iter().all(Observation::is_denied)
    }

    #[test]
    fn only_an_answer_or_a_whole_list_leaves_no_gap() {
        let failing = |errno| {
            denies(|it| _ = it.found::<()>(Err(Failed::new("openat", errno)), "", "/".as_ref()))
        };
        assert!(failing(Errno::ENOENT) && failing(Errno::EACCES));
        assert!(![Errno::EIO, Errno::ENOMEM, Errno::EMFILE, Errno::EPERM].into_iter().any(failing));

        let fixture = tempfile::tempdir().unwrap();
        ["a", "b"].iter().for_each(|name| std::fs::write(fixture.path().join(name), "").unwrap());
        for (limit, is_whole) in [(1, false), (2, true)] {
            assert_eq!(denies(|search| _ = search.list(fixture.path(), limit)), is_whole);
            assert_eq!(denies(|search| _ = search.capped(vec![1, 2], limit, "numbers")), is_whole);
        }
    }

    #[test]
    fn thinning_keeps_a_late_finding_and_a_late_gap() {
        let own = std::iter::repeat_n(Observation::accessed(Subject::Own, ""), 9);
        let late = [Observation::accessed(Subject::Host, ""), Gap::Untried("").into()];
        let seen = Search::new("none").with(own).with(late.clone()).thinned(2).finish();
        assert_eq!(seen[2..], late);
    }
}
