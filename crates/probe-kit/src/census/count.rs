//! Counts one tree. The top is walked alone, level by level, and the folders below it are shared out.

use std::{
    collections::{BTreeSet, VecDeque},
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::Path,
};

use sandaudit_sys::fs::Kind;

use super::{
    tally::{Finding, LONGEST_PATH, Numbers, Tally},
    team::{self, Jobs},
};
use crate::{
    Context,
    places::Marks,
    walk::{self, Allowance, Entry, Gap, Next, Seen},
};

/// A smaller tree is done before a helper has started.
const ALONE: u64 = 1500;

pub(super) struct Count<'a> {
    pub context: &'a Context<'a>,
    pub root: &'a Path,
    pub marks: &'a Marks,
    /// The roots of the trees inside this one.
    pub others: &'a BTreeSet<OsString>,
    pub allowance: Allowance,
}

/// Why a count ends early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Halt {
    TooMany = 1,
    TooSlow = 2,
    /// A path no longer leads to what was seen there.
    Moved = 3,
}

impl Count<'_> {
    pub fn take(&self) -> Tally {
        let mut tally = Tally::default();
        tally.gap = match self.by_paths(&mut tally) {
            Ok(()) => tally.gap,
            Err(Halt::TooMany) => Some(Gap::TooMany(self.allowance.entries)),
            Err(Halt::TooSlow) => Some(Gap::TooSlow),
            // One walk holds its folders open, and so follows them wherever they go.
            Err(Halt::Moved) => {
                tally = Tally::default();
                let add = |entry: &Entry| self.add(&mut tally, entry);
                walk::walk(self.root, self.allowance, self.others, add).or(tally.gap)
            }
        };
        tally
    }

    fn by_paths(&self, tally: &mut Tally) -> Result<(), Halt> {
        let mut folders = VecDeque::new();
        let gap = walk::walk(self.root, self.allowance, self.others, |entry| {
            self.add_and_put_off(tally, entry, &mut folders)
        });
        settle(tally, gap)?;
        while tally.numbers.entries < ALONE
            && let Some(folder) = folders.pop_front()
        {
            let gap = self.below(&folder, tally.numbers.entries, &mut |entry| {
                self.add_and_put_off(tally, entry, &mut folders)
            });
            settle(tally, gap)?;
        }

        let folders = &*folders.make_contiguous();
        let jobs = folders.len().min(team::MOST_JOBS);
        let to_share = if self.context.outset.is_guest(self.context.plan) { 0 } else { jobs };
        let reports = team::share(to_share, |jobs| self.help(tally, folders, jobs).to_bytes());
        let (mut is_done, mut halt) = ([false; team::MOST_JOBS], None);
        for report in reports.iter().filter_map(|bytes| Report::from_bytes(bytes)) {
            report.jobs.iter().for_each(|job| is_done[usize::from(*job)] = true);
            halt = halt.or(report.halt);
            self.merge(tally, report)?;
        }
        let has_too_many = tally.numbers.entries > self.allowance.entries;
        has_too_many.then_some(Halt::TooMany).or(halt).map_or(Ok(()), Err)?;
        // Whatever stopped a helper happens again here, where it can be put on record.
        let rest = (0..jobs).filter(|job| !is_done[*job]).flat_map(|job| folders_of(job, folders));
        for folder in rest {
            let gap = self.below(folder, tally.numbers.entries, &mut |it| self.add(tally, it));
            settle(tally, gap)?;
        }
        Ok(())
    }

    /// Runs in a helper, on its own copy of the tally. A job with a gap is left to the caller.
    fn help(&self, tally: &mut Tally, folders: &[Seen], jobs: &mut Jobs) -> Report {
        let mut report = Report::default();
        while report.halt.is_none()
            && let Some(job) = jobs.next()
        {
            let (numbers, length, mut is_plain) = (report.numbers, report.paths.len(), true);
            tally.gap = None;
            for folder in folders_of(job.into(), folders) {
                let gap = self.below(folder, tally.numbers.entries, &mut |entry| {
                    let finding = Finding::of(self.context, self.marks, entry);
                    if tally.would_remember(&finding) {
                        is_plain &= entry.path.as_os_str().len() <= LONGEST_PATH;
                        report.paths.extend([entry.path.as_os_str().as_bytes(), &[0]].concat());
                    } else {
                        report.numbers.count(entry.depth, &finding);
                    }
                    let next = tally.add(entry, &finding);
                    if is_plain && tally.gap.is_none() { next } else { Next::Stop }
                });
                report.halt = settle(tally, gap).err();
                is_plain &= tally.gap.is_none();
                if !is_plain || report.halt.is_some() {
                    break;
                }
            }
            if is_plain {
                report.jobs.push(job);
            } else {
                report.numbers = numbers;
                report.paths.truncate(length);
            }
        }
        report
    }

    fn merge(&self, tally: &mut Tally, mut report: Report) -> Result<(), Halt> {
        let top = self.root.components().count();
        for path in report.paths.split(|byte| *byte == 0).filter(|path| !path.is_empty()) {
            let path = Path::new(OsStr::from_bytes(path));
            self.add(tally, &Entry::at(path, path.components().count() - top).ok_or(Halt::Moved)?);
        }
        tally.numbers.each().zip(report.numbers.each()).for_each(|(own, more)| *own += *more);
        Ok(())
    }

    fn below(
        &self,
        folder: &Seen,
        seen: u64,
        visit: &mut dyn FnMut(&Entry) -> Next,
    ) -> Option<Gap> {
        walk::walk_below(folder, seen, self.allowance, self.others, visit)
    }

    fn add(&self, tally: &mut Tally, entry: &Entry) -> Next {
        tally.add(entry, &Finding::of(self.context, self.marks, entry))
    }

    fn add_and_put_off(
        &self,
        tally: &mut Tally,
        entry: &Entry,
        later: &mut VecDeque<Seen>,
    ) -> Next {
        let next = self.add(tally, entry);
        let can_wait = entry.depth > 0 && entry.path.as_os_str().len() <= LONGEST_PATH;
        if entry.metadata.kind != Kind::Folder || next != Next::Continue || !can_wait {
            return next;
        }
        later.push_back(Seen::of(entry));
        Next::Skip
    }
}

fn folders_of(job: usize, folders: &[Seen]) -> impl Iterator<Item = &Seen> {
    folders.iter().skip(job).step_by(team::MOST_JOBS)
}

fn settle(tally: &mut Tally, gap: Option<Gap>) -> Result<(), Halt> {
    match gap {
        Some(Gap::TooMany(_)) => return Err(Halt::TooMany),
        Some(Gap::Moved) => return Err(Halt::Moved),
        Some(Gap::TooSlow) => return Err(Halt::TooSlow),
        other => tally.note(other),
    }
    Ok(())
}

/// What a helper sends back.
#[derive(Debug, Default, PartialEq, Eq)]
struct Report {
    /// Of the entries that are not in `paths`.
    numbers: Numbers,
    /// Why its last job was cut short.
    halt: Option<Halt>,
    jobs: Vec<u8>,
    /// Entries for the caller to look at itself. Each ends with a zero.
    paths: Vec<u8>,
}

impl Report {
    fn to_bytes(&self) -> Vec<u8> {
        let mut numbers = self.numbers;
        let mut bytes: Vec<u8> = numbers.each().flat_map(|it| it.to_ne_bytes()).collect();
        bytes.extend([self.halt.map_or(0, |it| it as u8), self.jobs.len() as u8]);
        [&bytes[..], &self.jobs, &self.paths].concat()
    }

    fn from_bytes(mut bytes: &[u8]) -> Option<Self> {
        let mut numbers = Numbers::default();
        for number in numbers.each() {
            let (word, rest) = bytes.split_first_chunk()?;
            (*number, bytes) = (u64::from_ne_bytes(*word), rest);
        }
        let ([halt, length], rest) = bytes.split_first_chunk()?;
        let (jobs, paths) = rest.split_at_checked((*length).into())?;
        let halt =
            [Halt::TooMany, Halt::TooSlow, Halt::Moved].into_iter().find(|it| *it as u8 == *halt);
        Some(Self { numbers, halt, jobs: jobs.into(), paths: paths.into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_of_every_job_arrives_as_it_was_sent() {
        let mut report = Report {
            halt: Some(Halt::TooSlow),
            jobs: (0..team::MOST_JOBS).map(|job| job as u8).collect(),
            paths: b"/a\xff\0/b\0".into(),
            ..Report::default()
        };
        report.numbers.each().zip(1 << 40..).for_each(|(number, value)| *number = value);
        let bytes = report.to_bytes();
        assert_eq!(Report::from_bytes(&bytes), Some(report));
        assert_eq!(Report::from_bytes(&bytes[..200]), None);
    }
}
