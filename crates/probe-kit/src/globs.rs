//! Finds what a policy's glob matches, with a walk of only the directories that could hold a match.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use sandaudit_model::{Record, path_pattern::PathPattern, sorting};
use sandaudit_sys::fs::Kind;

use crate::{
    Context, scan,
    search::{Gap, MAX_ITEMS, Search},
    walk::{self, Entry, Next},
};

impl Search {
    /// Walks a directory and the mounts below it, apart from the kernel's and the probe's own.
    pub fn walk(&mut self, context: &Context, root: &Path, mut visit: impl FnMut(&Entry) -> Next) {
        let mounts = self.mounts(context).into_iter().filter(|mount| mount.kind == "autofs");
        let automatic = mounts.map(|mount| mount.point.as_path());
        let stalled = context.plan.resume.stalled.iter().map(Path::new);
        let mut others = sandaudit_model::sorting::set(["/proc", "/sys"].map(OsString::from));
        others.extend(context.outset.delivery(context.plan).map(OsString::from));
        for point in automatic.chain(stalled).filter(|point| !point.starts_with("/proc")) {
            if point.starts_with(root) || root.starts_with(point) && point.parent().is_some() {
                self.gap_at(Gap::Skipped("the mount is automatic, or not responding"), point);
            }
            if root.starts_with(point) {
                return;
            }
            others.insert(point.into());
        }
        let allowance = scan::allowance(context, context.plan.budget.walk / 4);
        (context.emit)(Record::Walking(Some(root.to_string_lossy().into_owned())));
        let gap = walk::walk(root, allowance, &others, |entry| {
            let is_own = context.stage_name().is_some_and(|name| entry.path.ends_with(name));
            if is_own { Next::Skip } else { visit(entry) }
        });
        (context.emit)(Record::Walking(None));
        gap.inspect(|gap| self.gap_at(Gap::Skipped(&gap.to_string()), root));
    }

    /// Lists the topmost paths that a pattern matches in the sandbox.
    pub fn matching(&mut self, context: &Context, pattern: &PathPattern) -> Vec<PathBuf> {
        self.matching_below(context, pattern, &pattern.base(), Path::to_owned)
    }

    /// The same below `root`, where the pattern is held against what `as_named` makes of each path.
    pub fn matching_below(
        &mut self,
        context: &Context,
        pattern: &PathPattern,
        root: &Path,
        as_named: impl Fn(&Path) -> PathBuf,
    ) -> Vec<PathBuf> {
        let mut found = Vec::new();
        self.walk(context, root, |entry| {
            let named = as_named(entry.path);
            if pattern.covers(&named).is_some() {
                found.push(entry.path.to_owned());
                return if found.len() > MAX_ITEMS { Next::Stop } else { Next::Skip };
            }
            let goes_on = entry.metadata.kind == Kind::Folder && pattern.leads_into(&named);
            if goes_on { Next::Continue } else { Next::Skip }
        });
        sorting::sort_by(&mut found, Ord::cmp);
        self.capped(found, MAX_ITEMS, "matches of a glob")
    }
}
