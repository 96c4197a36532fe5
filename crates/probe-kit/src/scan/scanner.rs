//! Scans one tree. The top is walked breadth first, and helper processes share the rest.

use std::{collections::VecDeque, ffi::OsStr, os::unix::ffi::OsStrExt, path::Path};

use sandaudit_sys::fs::{self, AccessFlags, Kind, Metadata};

use super::{
    counts::{Counts, MAX_PATH},
    finding::Finding,
    helpers::{self, Jobs},
    memos::Unchanged,
    report::{Halt, NOT_TO_BE_READ, Report},
    scope::Scope,
};
use crate::{
    rights::by_bits,
    walk::{self, Entry, Gap, Next, Seen},
};

/// A smaller tree is scanned faster than a helper starts.
const MIN_SHARED_ENTRIES: u64 = 1500;

impl Scope<'_> {
    pub fn scan(&self) -> Counts {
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
        let (mut dirs, mut unchanged) = (VecDeque::new(), Unchanged::of(self));
        let gap = walk::walk(self.root, self.allowance, self.others, |entry| {
            match unchanged.as_mut().is_some_and(|it| it.takes(entry)) {
                true => Next::Skip,
                false => self.add_and_defer(counts, entry, &mut dirs),
            }
        });
        settle(counts, gap)?;
        self.all_below(counts, std::mem::take(&mut dirs))?;
        let Some(unchanged) = unchanged.filter(|it| !it.entries.is_empty()) else { return Ok(()) };
        if let Some(report) = unchanged.recall(self.context) {
            return self.merge(counts, report);
        }
        let before = counts.totals;
        counts.journal = Some(Vec::new());
        for Seen { path, depth, metadata } in &unchanged.entries {
            let entry =
                Entry { folder: fs::CWD, name: path, path, depth: *depth, metadata: *metadata };
            self.add_and_defer(counts, &entry, &mut dirs);
        }
        self.all_below(counts, dirs)?;
        unchanged.note(self, counts, before);
        Ok(())
    }

    fn all_below(&self, counts: &mut Counts, mut dirs: VecDeque<Seen>) -> Result<(), Halt> {
        while counts.totals.entries < MIN_SHARED_ENTRIES
            && let Some(dir) = dirs.pop_front()
        {
            let gap = self.below(&dir, counts, &mut |counts, entry| {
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
            let gap = self.below(dir, counts, &mut |counts, it| self.add(counts, it));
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
                let gap = self.below(dir, counts, &mut |counts, entry| {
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
                report.totals.overruled = counts.totals.overruled;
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
            let searched = path.strip_prefix(&[NOT_TO_BE_READ]);
            let reader = self.reader.filter(|_| searched.is_none());
            let path = Path::new(OsStr::from_bytes(searched.unwrap_or(path)));
            let depth = path.components().count().checked_sub(top);
            let entry = depth.and_then(|depth| Entry::at(path, depth)).ok_or(Halt::Moved)?;
            counts.add(&entry, &Finding::of(self.context, self.traits, reader, &entry));
        }
        counts.totals.each().zip(report.totals.each()).for_each(|(own, more)| *own += *more);
        Ok(())
    }

    fn below(
        &self,
        dir: &Seen,
        counts: &mut Counts,
        visit: &mut dyn FnMut(&mut Counts, &Entry) -> Next,
    ) -> Option<Gap> {
        let (seen, mut overruled) = (counts.totals.entries, 0);
        let mut refused = |dir: &Metadata| {
            let allows = |caller| by_bits(caller, dir, AccessFlags::R_OK) == Some(true);
            overruled += u64::from(self.context.identity().is_ok_and(allows));
        };
        let visit = &mut |entry: &Entry| visit(counts, entry);
        let gap = walk::walk_below(dir, seen, self.allowance, self.others, visit, &mut refused);
        counts.totals.overruled += overruled;
        gap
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
