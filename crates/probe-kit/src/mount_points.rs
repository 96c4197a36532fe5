//! The mounts through which the sandbox may see the host's files, and searches among them.

use std::path::{Path, PathBuf};

use sandaudit_model::{Observation, Subject, sorting};
use sandaudit_sys::{Errno, fs, mounts::Mount};

use crate::{
    Context,
    scan::{Notable, Tree, permission},
    search::{self, Gap, Search},
};

impl Context<'_> {
    /// Lists the mount points at which the host's files may be.
    pub fn mount_points(&self) -> Vec<PathBuf> {
        let mut points: Vec<PathBuf> = match self.mounts() {
            Some(mounts) => mounts
                .visible()
                .filter(|mount| mount.kind != "autofs")
                .map(|mount| mount.point.clone())
                .collect(),
            None => self.census().trees.iter().map(|tree| tree.root.clone()).collect(),
        };
        let is_stalled =
            |point: &Path| self.plan.resume.stalled.iter().any(|hung| Path::new(hung) == point);
        points.retain(|it| !it.starts_with("/proc") && !it.starts_with("/sys") && !is_stalled(it));
        points
    }

    /// Lists the paths at which the sandbox might see a file of the witness's: its own path, under
    /// a mount of any directory above it, or through `/proc/PID/root`. One in a granted directory
    /// is left out: the audit's own files are no finding.
    pub fn sightings(&self, outside: &Path) -> Vec<PathBuf> {
        let mut bases = self.mount_points();
        let processes = self.processes().ok().and_then(|seen| seen.decoy).into_iter().chain([1]);
        bases.extend(processes.map(|id| PathBuf::from(format!("/proc/{id}/root"))));
        let tails: Vec<&Path> = outside
            .ancestors()
            .skip(2)
            .filter_map(|above| outside.strip_prefix(above).ok())
            .collect();
        let others = bases.iter().flat_map(|base| tails.iter().map(|tail| base.join(tail)));
        // The name is unique, so one that exists settles the question. Failing that, a lookup that
        // gave no answer stays in, for the caller to report its error.
        let mut there: Vec<_> = others
            .filter(|path| path != outside)
            .map(|path| (fs::metadata(&path).err(), path))
            .filter(|(failed, _)| !failed.as_ref().is_some_and(search::is_answer))
            .collect();
        sorting::sort_by_key(&mut there, |(failed, _)| failed.map(|failed| failed.may_be_filter()));
        let places =
            [outside.to_owned()].into_iter().chain(there.into_iter().map(|(_, path)| path));
        let is_meant =
            |path: &PathBuf| self.is_meant_to_be_seen(path) && fs::metadata(path).is_ok();
        places.filter(|path| !is_meant(path)).take(9).collect()
    }

    /// Finds the mount of a directory that has no path, and is known only as `.` or `..`.
    pub fn subject_of_relative(&self, dir: &str) -> Subject {
        let Ok(found) = fs::metadata(dir) else { return Subject::Undetermined };
        let is_on_it =
            |point: &&PathBuf| fs::metadata(point).is_ok_and(|stat| stat.device == found.device);
        let subjects: Vec<Subject> =
            self.mount_points().iter().filter(is_on_it).map(|point| self.subject(point)).collect();
        subjects.into_iter().next().unwrap_or(Subject::Undetermined)
    }
}

impl Search {
    /// Lists the visible mounts. A sandbox may have no mount table, but one that fails is a gap.
    pub fn mounts<'a>(&mut self, context: &'a Context) -> Vec<&'a Mount> {
        let table = context.mount_table().as_ref().map_err(|failed| *failed);
        let table = self.found(table, "reading the mount table", "/proc/self/mountinfo".as_ref());
        table.map(|mounts| mounts.visible().collect()).unwrap_or_default()
    }

    /// Lists where things from outside may be mounted. A mount that hung the probe is a gap.
    pub fn mount_points(&mut self, context: &Context) -> Vec<PathBuf> {
        self.mounts(context);
        for point in &context.plan.resume.stalled {
            self.gap_at(Gap::Skipped("the mount is not responding"), point);
        }
        context.mount_points()
    }

    /// Lists where a file of `/proc` or `/sys` appears: there, and in each other mount of its kind.
    pub fn kernel_views(&mut self, context: &Context, path: &str) -> Vec<PathBuf> {
        let (kind, inner) = match path.strip_prefix("/proc") {
            Some(inner) => ("proc", inner),
            None => ("sysfs", path.trim_start_matches("/sys")),
        };
        let mounts = self.mounts(context).into_iter().filter(|mount| mount.kind == kind);
        let views = mounts.filter_map(|mount| {
            let below = Path::new(inner).strip_prefix(&mount.root).ok()?;
            Some(mount.point.join(below).components().collect::<PathBuf>())
        });
        [path.into()].into_iter().chain(views.filter(|view| view != Path::new(path))).collect()
    }

    /// Lists the scan's matches. Each tree that it did not finish is a gap.
    pub fn matches<'a>(&mut self, context: &'a Context) -> &'a [Notable] {
        self.extend(context.census().doubts());
        &context.census().notable
    }

    /// Adds a gap for each directory that `counts`, and whose entries the code can use but not list.
    #[doc(hidden)]
    pub fn unlistable(&mut self, context: &Context, counts: impl Fn(&Path) -> bool) {
        let is_unlistable = |dir: &&Notable| {
            let volume = || context.volume(&dir.path).ok();
            dir.metadata.kind == fs::Kind::Folder
                && counts(&dir.path)
                && dir.again().zip(volume()).is_none_or(|(entry, volume)| {
                    permission::is_unlistable(context, &volume, &entry)
                })
        };
        for dir in context.census().notable.iter().filter(is_unlistable) {
            let mode = dir.metadata.mode;
            let why = format!(
                "this directory (mode {mode:04o}) cannot be listed, but code could still reach what is in it: make it readable, or close it"
            );
            let doubt = Observation::from(Gap::Skipped(&why)).about(context.subject(&dir.path));
            self.record(doubt.path(&dir.path));
        }
    }

    /// Adds a gap if a tree that `counts` has permission to be listed and cannot be, as under
    /// Landlock. The walk has then seen only those directories in it that the launch names.
    #[doc(hidden)]
    pub fn unlisted_under_lsm(&mut self, context: &Context, counts: impl Fn(&Path) -> bool) {
        let is_refused = |tree: &&Tree| {
            tree.entries <= 1
                && tree.metadata.kind == fs::Kind::Folder
                && counts(&tree.root)
                && fs::list_start(&tree.root, 1).is_err_and(|failed| failed.is(Errno::EACCES))
                && fs::access_at(fs::CWD, &tree.root, fs::AccessFlags::R_OK).is_ok()
        };
        let why = "an LSM such as Landlock refuses to list it, and may allow what is in it";
        let refused = context.census().trees.iter().filter(is_refused);
        self.extend(refused.map(|tree| tree.describe(Gap::Skipped(why).into())));
    }
}
