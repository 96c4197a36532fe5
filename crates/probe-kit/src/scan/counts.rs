//! The counts of one tree, added up entry by entry.

use std::path::PathBuf;

use super::{LISTING_DEPTH, Trait, contents::Look, finding::Finding, suspects::Contents};
use crate::walk::{Entry, Gap, Next, Seen};

/// Matches are kept in memory: up to one for each thousand entries of the walk's limit, or this many.
const LEAST_MATCHES: u64 = 5000;
/// The holders of a trait are remembered up to this number, since they would be slow to find again.
const MAX_REMEMBERED: u64 = 128;
const MAX_SUSPECTS: u64 = 20_000;
/// A tree with more files of third parties' code than this has none of them read.
const MAX_BULK: u64 = 2000;
/// Near `PATH_MAX`. An entry with a longer path is reached only through its directory.
pub(super) const MAX_PATH: usize = 4000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Totals {
    pub entries: u64,
    pub by_depth: [u64; LISTING_DEPTH + 1],
    pub by_trait: [u64; Trait::COUNT],
    suspects: u64,
    pub bulk: u64,
    unread: u64,
    /// Files and directories whose modes allow reading, and that an LSM or a filter has closed.
    pub overruled: u64,
}

#[derive(Default)]
pub(super) struct Counts {
    max_matches: u64,
    pub totals: Totals,
    pub notable: Vec<Seen>,
    /// For each trait, the first entries that have it.
    pub holders: [Vec<Seen>; Trait::COUNT],
    /// Mounts that the table left out, or that there is no table to list.
    pub mounts: Vec<PathBuf>,
    pub gap: Option<Gap>,
    /// Kept apart from the matches, so that no number of secrets leaves the scan incomplete.
    pub contents: Contents,
    /// While a memo is being made, the entries that were more than counted.
    pub journal: Option<Vec<(Seen, Finding)>>,
}

impl Totals {
    pub fn count(&mut self, depth: usize, finding: &Finding) {
        self.entries += 1;
        if let Some(count) = self.by_depth.get_mut(depth) {
            *count += 1;
        }
        for (count, is_held) in self.by_trait.iter_mut().zip(finding.traits) {
            *count += u64::from(is_held);
        }
        match finding.look {
            Look::Clear => {}
            Look::Suspect(_) => self.suspects += 1,
            Look::Bulk => self.bulk += 1,
            Look::Unread => self.unread += 1,
            Look::Overruled => self.overruled += 1,
        }
    }

    /// Whether the same scan must give these again.
    pub fn is_repeatable(&self) -> bool {
        self.unread == 0 && self.overruled == 0
    }

    pub fn each(&mut self) -> impl Iterator<Item = &mut u64> {
        [
            &mut self.entries,
            &mut self.suspects,
            &mut self.bulk,
            &mut self.unread,
            &mut self.overruled,
        ]
        .into_iter()
        .chain(&mut self.by_depth)
        .chain(&mut self.by_trait)
    }
}

impl Counts {
    pub fn new(max_entries: u64) -> Self {
        Self { max_matches: LEAST_MATCHES.max(max_entries / 1000), ..Self::default() }
    }

    pub fn add(&mut self, entry: &Entry, finding: &Finding) -> Next {
        let is_noted = self.journal.is_some() && self.would_remember(finding);
        if let Some(journal) = self.journal.as_mut().filter(|_| is_noted) {
            journal.push((Seen::of(entry), *finding));
        }
        if finding.is_mount {
            self.mounts.push(entry.path.to_owned());
            return Next::Skip;
        }
        if finding.is_own {
            return Next::Skip;
        }
        self.note(finding.gap);
        if finding.is_match && (self.notable.len() as u64) < self.max_matches {
            self.notable.push(Seen::of(entry));
        } else if finding.is_match {
            self.gap.get_or_insert(Gap::TooMany(self.max_matches));
        }
        for index in 0..Trait::COUNT {
            if self.is_remembered(index, finding) && entry.path.as_os_str().len() <= MAX_PATH {
                self.holders[index].push(Seen::of(entry));
            }
        }
        match finding.look {
            look if !self.has_room_for(look) => {}
            Look::Suspect(suspicion) => self.contents.suspects.push((entry.path.into(), suspicion)),
            _ => self.contents.bulk.push(Seen::of(entry)),
        }
        self.totals.count(entry.depth, finding);
        Next::Continue
    }

    pub fn take_contents(&mut self) -> Contents {
        let Contents { suspects, mut bulk, .. } = std::mem::take(&mut self.contents);
        if !self.reads_bulk() {
            bulk = Vec::new();
        }
        let unlisted = self.totals.suspects - suspects.len() as u64;
        Contents { suspects, unlisted, unread: self.totals.unread, bulk }
    }

    fn has_room_for(&self, look: Look) -> bool {
        match look {
            Look::Suspect(_) => self.totals.suspects < MAX_SUSPECTS,
            Look::Bulk => self.totals.bulk < MAX_BULK,
            Look::Clear | Look::Overruled | Look::Unread => false,
        }
    }

    /// Whether adding this would do more than count it.
    pub fn would_remember(&self, finding: &Finding) -> bool {
        finding.is_mount
            || finding.is_match
            || self.has_room_for(finding.look)
            || (0..Trait::COUNT).any(|index| self.is_remembered(index, finding))
    }

    /// Whether a check may want the entry itself, now that the whole tree is counted.
    pub fn is_wanted(&self, finding: &Finding) -> bool {
        let is_rare = |(has, count): (bool, u64)| has && count <= MAX_REMEMBERED;
        finding.is_mount
            || finding.is_match
            || finding.traits.into_iter().zip(self.totals.by_trait).any(is_rare)
    }

    pub fn reads_bulk(&self) -> bool {
        self.totals.bulk <= MAX_BULK
    }

    pub fn note(&mut self, gap: Option<Gap>) {
        self.gap = self.gap.or(gap);
    }

    fn is_remembered(&self, index: usize, finding: &Finding) -> bool {
        finding.traits[index] && self.totals.by_trait[index] < MAX_REMEMBERED
    }
}
