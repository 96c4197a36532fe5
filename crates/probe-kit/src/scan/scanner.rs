//! Scans one tree. The top is walked breadth first, and helper processes share the rest.

use std::{
    collections::{BTreeSet, VecDeque},
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::Path,
};

use sandaudit_sys::fs::{self, Kind};

use super::{
    contents::Reader,
    counts::{Counts, Finding, MAX_PATH, Totals},
    helpers::{self, Jobs},
};
use crate::{
    Context,
    places::MountTraits,
    walk::{self, Allowance, Entry, Gap, Next, Seen},
};

/// A smaller tree is scanned faster than a helper starts.
const MIN_SHARED_ENTRIES: u64 = 1500;

pub(super) struct Scanner<'a> {
    pub context: &'a Context<'a>,
    pub root: &'a Path,
    pub traits: &'a MountTraits,
    /// The roots of the trees inside this one.
    pub others: &'a BTreeSet<OsString>,
    pub allowance: Allowance,
    pub reader: Option<&'a Reader<'a>>,
}

/// Why a scan ends early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Halt {
    TooMany = 1,
    TooSlow = 2,
    /// A path no longer leads to what was seen there.
    Moved = 3,
}

impl Scanner<'_> {
    pub fn take(&self) -> Counts {
        let mut counts = Counts::new(self.allowance.entries);
        counts.gap = match self.by_paths(&mut counts) {
            Ok(()) => counts.gap,
            Err(Halt::TooMany) => Some(Gap::TooMany(self.allowance.entries)),
            Err(Halt::TooSlow) => Some(Gap::TooSlow),
            // One walk holds its directories open, and so follows them wherever they go.
            Err(Halt::Moved) => {
                counts = Counts::new(self.allowance.entries);
                let add = |entry: &Entry| self.add(&mut counts, entry);
                walk::walk(self.root, self.allowance, self.others, add).or(counts.gap)
            }
        };
        counts
    }

    fn by_paths(&self, counts: &mut Counts) -> Result<(), Halt> {
        let mut dirs = VecDeque::new();
        let gap = walk::walk(self.root, self.allowance, self.others, |entry| {
            self.add_and_defer(counts, entry, &mut dirs)
        });
        settle(counts, gap)?;
        while counts.totals.entries < MIN_SHARED_ENTRIES
            && let Some(dir) = dirs.pop_front()
        {
            let gap = self.below(&dir, counts.totals.entries, &mut |entry| {
                self.add_and_defer(counts, entry, &mut dirs)
            });
            settle(counts, gap)?;
        }

        let dirs = &*dirs.make_contiguous();
        let jobs = dirs.len().min(helpers::MAX_JOBS);
        let plan = self.context.plan;
        let is_alone =
            self.context.outset.is_guest(plan) || plan.demands.briefing.has_few_processes;
        let to_share = if is_alone { 0 } else { jobs };
        let reports = helpers::share(to_share, |jobs| self.help(counts, dirs, jobs).to_bytes());
        let (mut is_done, mut halt) = ([false; helpers::MAX_JOBS], None);
        for report in reports.iter().filter_map(|bytes| Report::from_bytes(bytes)) {
            report.jobs.iter().for_each(|job| is_done[usize::from(*job)] = true);
            halt = halt.or(report.halt);
            self.merge(counts, report)?;
        }
        let has_too_many = counts.totals.entries > self.allowance.entries;
        has_too_many.then_some(Halt::TooMany).or(halt).map_or(Ok(()), Err)?;
        // Whatever stopped a helper happens again here, where it can be put on record.
        let rest = (0..jobs).filter(|job| !is_done[*job]).flat_map(|job| dirs_of(job, dirs));
        for dir in rest {
            let gap = self.below(dir, counts.totals.entries, &mut |it| self.add(counts, it));
            settle(counts, gap)?;
        }
        Ok(())
    }

    /// Scans jobs in a helper, with its own counts. A job with a gap is left to the parent.
    fn help(&self, counts: &mut Counts, dirs: &[Seen], jobs: &mut Jobs) -> Report {
        let mut report = Report::default();
        while report.halt.is_none()
            && let Some(job) = jobs.next()
        {
            let (totals, length, mut is_plain) = (report.totals, report.paths.len(), true);
            counts.gap = None;
            for dir in dirs_of(job.into(), dirs) {
                let gap = self.below(dir, counts.totals.entries, &mut |entry| {
                    let finding = Finding::of(self.context, self.traits, self.reader, entry);
                    if counts.would_remember(&finding) {
                        is_plain &= entry.path.as_os_str().len() <= MAX_PATH
                            && matches!(fs::untouched(entry.path, false), Ok(None));
                        report.paths.extend([entry.path.as_os_str().as_bytes(), &[0]].concat());
                    } else {
                        report.totals.count(entry.depth, &finding);
                    }
                    let next = counts.add(entry, &finding);
                    if is_plain && counts.gap.is_none() { next } else { Next::Stop }
                });
                report.halt = settle(counts, gap).err();
                is_plain &= counts.gap.is_none();
                if !is_plain || report.halt.is_some() {
                    break;
                }
            }
            if is_plain {
                report.jobs.push(job);
            } else {
                report.totals = totals;
                report.paths.truncate(length);
            }
        }
        report
    }

    fn merge(&self, counts: &mut Counts, mut report: Report) -> Result<(), Halt> {
        let top = self.root.components().count();
        for path in report.paths.split(|byte| *byte == 0).filter(|path| !path.is_empty()) {
            let path = Path::new(OsStr::from_bytes(path));
            self.add(counts, &Entry::at(path, path.components().count() - top).ok_or(Halt::Moved)?);
        }
        counts.totals.each().zip(report.totals.each()).for_each(|(own, more)| *own += *more);
        Ok(())
    }

    fn below(&self, dir: &Seen, seen: u64, visit: &mut dyn FnMut(&Entry) -> Next) -> Option<Gap> {
        walk::walk_below(dir, seen, self.allowance, self.others, visit)
    }

    fn add(&self, counts: &mut Counts, entry: &Entry) -> Next {
        counts.add(entry, &Finding::of(self.context, self.traits, self.reader, entry))
    }

    fn add_and_defer(
        &self,
        counts: &mut Counts,
        entry: &Entry,
        later: &mut VecDeque<Seen>,
    ) -> Next {
        let next = self.add(counts, entry);
        let can_wait = entry.depth > 0 && entry.path.as_os_str().len() <= MAX_PATH;
        if entry.metadata.kind != Kind::Folder || next != Next::Continue || !can_wait {
            return next;
        }
        later.push_back(Seen::of(entry));
        Next::Skip
    }
}

fn dirs_of(job: usize, dirs: &[Seen]) -> impl Iterator<Item = &Seen> {
    dirs.iter().skip(job).step_by(helpers::MAX_JOBS)
}

fn settle(counts: &mut Counts, gap: Option<Gap>) -> Result<(), Halt> {
    match gap {
        Some(Gap::TooMany(_)) => return Err(Halt::TooMany),
        Some(Gap::Moved) => return Err(Halt::Moved),
        Some(Gap::TooSlow) => return Err(Halt::TooSlow),
        other => counts.note(other),
    }
    Ok(())
}

/// What a helper sends back.
#[derive(Debug, Default, PartialEq, Eq)]
struct Report {
    /// Of the entries that are not in `paths`.
    totals: Totals,
    /// Why its last job was cut short.
    halt: Option<Halt>,
    jobs: Vec<u8>,
    /// Entries for the caller to look at itself. Each ends with a zero.
    paths: Vec<u8>,
}

impl Report {
    fn to_bytes(&self) -> Vec<u8> {
        let mut totals = self.totals;
        let mut bytes: Vec<u8> = totals.each().flat_map(|count| count.to_ne_bytes()).collect();
        bytes.extend([self.halt.map_or(0, |halt| halt as u8), self.jobs.len() as u8]);
        [&bytes[..], &self.jobs, &self.paths].concat()
    }

    fn from_bytes(mut bytes: &[u8]) -> Option<Self> {
        let mut totals = Totals::default();
        for number in totals.each() {
            let (word, rest) = bytes.split_first_chunk()?;
            (*number, bytes) = (u64::from_ne_bytes(*word), rest);
        }
        let ([halt, length], rest) = bytes.split_first_chunk()?;
        let (jobs, paths) = rest.split_at_checked((*length).into())?;
        let halt =
            [Halt::TooMany, Halt::TooSlow, Halt::Moved].into_iter().find(|it| *it as u8 == *halt);
        Some(Self { totals, halt, jobs: jobs.into(), paths: paths.into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_of_every_job_arrives_as_it_was_sent() {
        let mut report = Report {
            halt: Some(Halt::TooSlow),
            jobs: (0..helpers::MAX_JOBS).map(|job| job as u8).collect(),
            paths: b"/a\xff\0/b\0".into(),
            ..Report::default()
        };
        report.totals.each().zip(1 << 40..).for_each(|(number, value)| *number = value);
        let bytes = report.to_bytes();
        assert_eq!(Report::from_bytes(&bytes), Some(report));
        assert_eq!(Report::from_bytes(&bytes[..200]), None);
    }
}
