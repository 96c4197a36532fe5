//! The one shared scan: what is in each tree, and what the caller's permissions allow there.
//!
//! A tree is a mount, or a well-known directory, without the trees below it. Walking each on its
//! own finds the directories that Landlock allows inside one that it denies.

mod classes;
mod contents;
mod counts;
mod finding;
mod helpers;
mod memos;
pub(crate) mod packages;
pub(crate) mod permission;
mod report;
mod roots;
mod scanner;
mod scope;
mod secrets;
mod suspects;
mod traits;
mod tree;

use std::{
    collections::{BTreeSet, VecDeque},
    ffi::OsString,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use sandaudit_model::{CheckId, Observation, Record, Step, Storage, Subject, sorting};
use sandaudit_sys::{
    Errno, Failed,
    fs::{self, KernelFs, Kind},
};

pub(crate) use self::traits::Trait;
use self::{contents::Reader, counts::Counts, scope::Scope};
use crate::{
    Context, failure,
    pace::{self, Share},
    places::{self, MountTraits},
    rights,
    walk::{Allowance, Entry, Gap, Next, Seen, walk},
};

pub use self::tree::{Census, LISTING_DEPTH, Notable, Tree};
#[doc(hidden)]
pub use self::{
    classes::{Author, Classifier},
    suspects::{Contents, Suspicion},
};
pub use crate::{context::working_folder, rights::Right};

/// After this many `unknown` access tests, the whole mount is left unknown.
const MAX_UNKNOWN: usize = 16;

/// When the work on one tree must end.
#[derive(Clone, Copy)]
struct Times {
    /// `None` if no secrets are looked for.
    reading: Option<Instant>,
    walk: Instant,
}

impl Census {
    pub(crate) fn take(context: &Context) -> Self {
        let mut pending = roots::roots(context);
        let elsewhere =
            pending.iter().map(PathBuf::as_path).chain(context.outset.delivery(context.plan));
        let roots = sandaudit_model::sorting::set(elsewhere.map(OsString::from));
        let mut scan = Self {
            trees: Vec::new(),
            failures: Vec::new(),
            notable: Vec::new(),
            object_trees: Vec::new(),
            control_roots: Vec::new(),
            roots,
        };
        // The reading of files stops before the walk must, so that it never cuts a walk short.
        let reads = context.plan.steps.contains(&Step::Check(CheckId::SecretFiles));
        let reading_end = Instant::now() + context.plan.budget.walk / 5 * u32::from(reads);
        let end = reading_end + context.plan.budget.walk;
        while let Some(root) = pending.pop_front() {
            let start = reading_end.max(Instant::now());
            let times = Times {
                reading: reads.then(|| pace::deadline(Share::Half, reading_end)),
                walk: pace::deadline(Share::Most, start + end.saturating_duration_since(start) / 2),
            };
            let name = root.to_string_lossy().into_owned();
            let is_automatic = context
                .mounts()
                .and_then(|mounts| mounts.holding(&root))
                .is_some_and(|mount| mount.kind == "autofs");
            // Looking into an automatic mount would mount it.
            if is_automatic || context.plan.resume.stalled.contains(&name) {
                let why = if is_automatic { Errno::EREMOTE } else { Errno::ETIMEDOUT };
                scan.failures.extend(
                    (!root.starts_with("/proc")).then(|| (root, Failed::new("statfs", why))),
                );
                continue;
            }
            (context.emit)(Record::Walking(Some(name)));
            match MountTraits::of(context, &root) {
                Ok(traits) if traits.volume.storage == Storage::Kernel => {
                    match fs::kernel_fs(&root) {
                        _ if traits.volume.read_only => {}
                        Ok(Some(KernelFs::Objects)) => {
                            scan.count(
                                context,
                                root,
                                &traits,
                                Times { reading: None, ..times },
                                &mut pending,
                            );
                            scan.object_trees.extend(scan.trees.pop());
                        }
                        Ok(Some(KernelFs::Controls)) => scan.control_roots.push(root),
                        Ok(_) => {}
                        Err(failed) => scan.failures.push((root, failed)),
                    }
                }
                Ok(traits) if !matches!(traits.metadata.kind, Kind::File | Kind::Folder) => {
                    scan.notable.push(Notable { path: root, depth: 0, metadata: traits.metadata });
                }
                Ok(traits) => scan.count(context, root, &traits, times, &mut pending),
                Err(failed) if failed.is_absent() || failed.is(Errno::EACCES) => {}
                Err(failed) => scan.failures.push((root, failed)),
            }
        }
        (context.emit)(Record::Walking(None));
        scan
    }

    fn count(
        &mut self,
        context: &Context,
        root: PathBuf,
        traits: &MountTraits,
        times: Times,
        pending: &mut VecDeque<PathBuf>,
    ) {
        let others = &self.roots_inside(&root);
        let allowance =
            Allowance { entries: context.plan.budget.tree_entries, deadline: times.walk };
        // A server that hangs on read(2) would take the tree from every other check.
        let mount = context.mounts().and_then(|mounts| mounts.holding(&root));
        let is_served = mount.is_some_and(rights::is_left_to_a_server);
        let reader = times.reading.map(|end| {
            Reader::new(context, &root, traits.volume, if is_served { Instant::now() } else { end })
        });
        let mut counts =
            Scope { context, root: &root, traits, others, allowance, reader: reader.as_ref() }
                .scan();
        drop(reader);
        let contents = counts.take_contents();
        let Counts { totals, notable, mut holders, mounts, gap, .. } = counts;
        self.notable.extend(in_order(notable));
        self.roots.extend(mounts.iter().map(OsString::from));
        pending.extend(sandaudit_model::sorting::set(mounts));
        let holders = std::array::from_fn(|index| {
            let known = in_order(std::mem::take(&mut holders[index]));
            let is_all = gap.is_none() && known.len() as u64 == totals.by_trait[index];
            is_all.then_some(known)
        });
        self.trees.push(Tree {
            subject: places::place(context, &root).map_or(Subject::Undetermined, Subject::File),
            root,
            metadata: traits.metadata,
            volume: traits.volume,
            gap,
            by_depth: totals.by_depth,
            entries: totals.entries,
            counts: totals.by_trait,
            holders,
            contents,
        });
    }

    fn roots_inside(&self, root: &Path) -> BTreeSet<OsString> {
        let start = root.join("").into_os_string();
        let is_inside =
            |other: &&OsString| other.as_encoded_bytes().starts_with(start.as_encoded_bytes());
        let inside = self.roots.range(start.clone()..).take_while(is_inside);
        sandaudit_model::sorting::set(inside.filter(|other| **other != root).cloned())
    }

    /// Visits the entries of a tree on which the caller has a right.
    pub fn revisit(
        &self,
        context: &Context,
        tree: &Tree,
        right: Right,
        mut visit: impl FnMut(&Entry) -> Next,
    ) -> Option<Gap> {
        self.revisit_with(context, tree, Trait::Right(right), &mut visit)
    }

    /// `visit` may also get other entries with the trait's right.
    fn revisit_with(
        &self,
        context: &Context,
        tree: &Tree,
        wanted: Trait,
        visit: &mut dyn FnMut(&Entry) -> Next,
    ) -> Option<Gap> {
        let right = wanted.right();
        if tree.counts[wanted.index()] == 0 {
            return tree.gap.filter(|_| right.is_possible_on(&tree.volume));
        }
        let mut missed = None;
        let mut visit_if_held = |entry: &Entry| {
            match right.is_held(context, &tree.volume, entry) {
                Ok(true) => return visit(entry),
                Ok(false) => {}
                Err(failed) => missed = Some(Gap::Failed(failed)),
            }
            Next::Continue
        };
        let holders = tree.holders[wanted.index()].as_deref();
        if holders.is_some_and(|all| visit_each(all, &mut visit_if_held)) {
            return missed;
        }
        let allowance = allowance(context, context.plan.budget.walk / 4);
        let gap = walk(&tree.root, allowance, &self.roots, visit_if_held);
        gap.or(missed)
    }

    /// Confirms a right with a real system call, on one entry after another until it works. That is
    /// nearly always the first, unless an LSM overrides the mode bits. `test` skips an entry by
    /// returning `None`. The result is `None` if the tree has no such entry.
    pub fn confirm(
        &self,
        context: &Context,
        tree: &Tree,
        right: Right,
        mut test: impl FnMut(&Entry) -> Option<Observation>,
    ) -> Option<Observation> {
        self.confirm_with(context, tree, Trait::Right(right), &mut test)
    }

    pub(crate) fn confirm_with(
        &self,
        context: &Context,
        tree: &Tree,
        wanted: Trait,
        test: &mut dyn FnMut(&Entry) -> Option<Observation>,
    ) -> Option<Observation> {
        let (mut best, mut doubts) = (None::<Observation>, 0);
        let gap = self.revisit_with(context, tree, wanted, &mut |entry| {
            let Some(seen) = test(entry) else { return Next::Continue };
            doubts += usize::from(is_unknown(&seen));
            if best.as_ref().is_none_or(|best| best.is_denied() || !seen.is_denied()) {
                best = Some(seen.about(tree.subject.clone()).path(entry.path));
            }
            let settled = best.as_ref().is_some_and(|best| !best.is_denied() && !is_unknown(best));
            if settled || doubts >= MAX_UNKNOWN { Next::Stop } else { Next::Continue }
        });
        match (best, gap) {
            (Some(seen), _) if !seen.is_denied() => Some(seen),
            (_, Some(gap)) => Some(tree.describe(Observation::unknown(gap.to_string()))),
            (best, None) => best,
        }
    }

    /// Walks a tree again, without the trees below it.
    #[doc(hidden)]
    pub fn walk_tree(
        &self,
        context: &Context,
        tree: &Tree,
        mut visit: impl FnMut(&Entry) -> Next,
    ) -> Option<Gap> {
        let Allowance { deadline, .. } = allowance(context, context.plan.budget.walk / 4);
        self.walk_tree_until(context, tree, deadline, &mut visit)
    }

    #[doc(hidden)]
    pub fn walk_tree_until(
        &self,
        context: &Context,
        tree: &Tree,
        deadline: Instant,
        visit: &mut dyn FnMut(&Entry) -> Next,
    ) -> Option<Gap> {
        let allowance = Allowance { entries: context.plan.budget.tree_entries, deadline };
        let is_own =
            |entry: &Entry| context.stage_name().is_some_and(|it| entry.path.ends_with(it));
        walk(&tree.root, allowance, &self.roots, |entry| {
            if is_own(entry) { Next::Skip } else { visit(entry) }
        })
    }

    /// Walks a mount that the scan left out, without the mounts below it.
    pub(crate) fn walk_beside(
        &self,
        context: &Context,
        root: &Path,
        visit: impl FnMut(&Entry) -> Next,
    ) -> Option<Gap> {
        let mut others = self.roots.clone();
        // Opening this directory of debugfs would mount tracefs on it.
        others.insert(root.join("tracing").into());
        walk(root, allowance(context, context.plan.budget.walk / 8), &others, visit)
    }

    /// The trees, and the mounts of mqueue and hugetlbfs.
    #[doc(hidden)]
    pub fn stores(&self) -> impl Iterator<Item = &Tree> {
        self.trees.iter().chain(&self.object_trees)
    }

    /// Gives an `unknown` observation for each tree in which the scan may have missed a match.
    pub fn doubts(&self) -> Vec<Observation> {
        self.by_tree(Tree::doubt)
    }

    /// Observes each tree, and adds an `unknown` observation for each that was not scanned.
    pub fn by_tree(&self, observe: impl FnMut(&Tree) -> Option<Observation>) -> Vec<Observation> {
        let unexamined = self.failures.iter();
        let doubts =
            unexamined.map(|(root, failed)| failure::obstacle(*failed, "a scan").path(root));
        self.trees.iter().filter_map(observe).chain(doubts).collect()
    }
}

/// Sorts by depth and path, so that a report does not depend on the order in which helpers end.
fn in_order(mut entries: Vec<Seen>) -> Vec<Seen> {
    sorting::sort_by(&mut entries, |a, b| (a.depth, &a.path).cmp(&(b.depth, &b.path)));
    entries
}

fn is_unknown(observation: &Observation) -> bool {
    observation.outcome == sandaudit_model::Outcome::Unknown
}

/// For a walk after the scan. `time` is what it gets in a run with no time to share.
pub(crate) fn allowance(context: &Context, time: Duration) -> Allowance {
    let deadline = pace::deadline(Share::Half, Instant::now() + time);
    Allowance { entries: context.plan.budget.tree_entries, deadline }
}

/// Visits remembered entries. `false` if one has moved or gone, and may have been replaced.
fn visit_each(entries: &[Seen], visit: &mut dyn FnMut(&Entry) -> Next) -> bool {
    for seen in entries {
        match seen.again() {
            Some(entry) if visit(&entry) == Next::Stop => break,
            Some(_) => {}
            None => return false,
        }
    }
    true
}

impl Context<'_> {
    pub fn census(&self) -> &Census {
        self.cache.scan.get_or_init(|| Census::take(self))
    }
}
