//! Other copies of a repository's history: clones, mirrors, backups, bundles and archives.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::Instant,
};

use gix_hash::ObjectId;
use gix_object::{CommitRefIter, TreeRefIter};
use sandaudit_probe_kit::{
    Context,
    scan::{Author, Classifier, Notable},
    search::{Gap, Search},
};
use sandaudit_sys::fs::{self, Kind};

use super::{
    archived::Archived,
    layout::{Head, Repository},
    store::{Store, is_blank},
};
use crate::files;

const MAX_COMMITS: usize = 50;
const MAX_FILES: usize = 200;
/// Unrelated projects have the same files under names that start so.
const BOILERPLATE: [&[u8]; 3] = [b".", b"COPYING", b"LICEN"];

/// What tells a repository's own history from another project's.
#[derive(Default)]
pub struct Landmarks {
    /// The last commits, and their trees.
    commits: Vec<ObjectId>,
    /// HEAD's files nearest to the top, which outlast a history that is squashed or made anew.
    files: Vec<ObjectId>,
    /// The names at the top of HEAD's tree.
    names: Vec<Vec<u8>>,
}

impl Landmarks {
    pub fn of(store: &mut Store, head: ObjectId) -> Self {
        let (mut marks, mut content, hash) = (Self::default(), Vec::new(), store.hash);
        let mut read = |id: &ObjectId, content: &mut _| store.read(store.find(id)?, content);
        let (mut next, mut trees) = (Some(head), Vec::new());
        while let Some(id) = next.take().filter(|_| marks.commits.len() < 2 * MAX_COMMITS) {
            marks.commits.push(id);
            if read(&id, &mut content).is_some() {
                let mut commit = CommitRefIter::from_bytes(&content, hash);
                let tree = commit.tree_id().ok().filter(|tree| !tree.is_empty_tree());
                marks.commits.extend(tree);
                trees.extend(tree.filter(|_| id == head));
                next = commit.parent_ids().next();
            }
        }
        let mut at = 0;
        while let Some(tree) = trees.get(at).filter(|_| at.max(marks.files.len()) < MAX_FILES) {
            let length = read(tree, &mut content).map_or(0, |_| content.len());
            for entry in TreeRefIter::from_bytes(&content[..length], hash).flatten() {
                if BOILERPLATE.iter().any(|start| entry.filename.starts_with(start)) {
                    continue;
                }
                marks.names.extend((at == 0).then(|| entry.filename.to_vec()));
                let list = if entry.mode.is_tree() { &mut trees } else { &mut marks.files };
                list.extend(Some(entry.oid.to_owned()).filter(|id| !id.is_empty_blob()));
            }
            at += 1;
        }
        marks
    }

    fn are_among(&self, has: &dyn Fn(&ObjectId) -> bool) -> bool {
        self.commits.iter().any(has) || is_a_third(&self.files, has)
    }
}

fn is_a_third<T>(all: &[T], counts: &dyn Fn(&T) -> bool) -> bool {
    3 * all.iter().filter(|it| counts(it)).count() >= all.len().max(1)
}

/// Every repository's directory of objects that the scan has seen.
pub fn object_dirs<'a>(context: &'a Context) -> impl Iterator<Item = &'a Path> {
    let is_there = |path: &Path| fs::metadata(path).is_ok();
    context.census().notable.iter().map(|entry| entry.path.as_path()).filter(move |path| {
        path.ends_with("objects")
            && !files::is_ignored(context, path)
            && (is_there(&path.join("pack")) || is_there(&path.with_file_name("HEAD")))
    })
}

/// Adds the objects of each repository in view that shares this one's history or its directory.
pub fn add(context: &Context, store: &mut Store, repository: &Repository, marks: &Landmarks) {
    let top = repository.dir.parent().filter(|_| repository.dir.ends_with(".git"));
    for dir in object_dirs(context) {
        if store.has(dir) {
            continue;
        }
        let mut other = Store::new(context, store.hash);
        other.add(dir);
        let is_beside = top.is_some() && dir.ancestors().nth(2) == top;
        if is_beside || marks.are_among(&|id| other.find(id).is_some()) {
            store.add(dir);
        } else {
            // What was not read may be what the two have in common.
            store.gaps.extend(other.gaps.into_gaps());
        }
    }
}

/// Adds a gap for each repository of the same files as a directory that has none, and so no HEAD.
pub fn doubt_moved(context: &Context, search: &mut Search, project: &Path) {
    for dir in object_dirs(context).filter_map(Path::parent) {
        let head = Repository::at(context, search, dir.into()).head(context, search);
        let Head::At(head) = head else { continue };
        let mut store = Store::new(context, head.kind());
        store.add(&dir.join("objects"));
        let is_there = |name: &Vec<u8>| fs::metadata(project.join(OsStr::from_bytes(name))).is_ok();
        if is_a_third(&Landmarks::of(&mut store, head).names, &is_there) {
            let why = format!(
                "it has files like those of {}, which has no HEAD to hold it against: remove it, or list it under [eval] ignore",
                project.display()
            );
            search.gap_at(Gap::Skipped(&why), dir);
        }
        search.extend(store.gaps.into_gaps());
    }
}

/// Finds the bundles and archives with an object that has no mark, and gives one of each.
pub fn in_files(
    context: &Context,
    search: &mut Search,
    store: &Store,
    marks: &Landmarks,
    deadline: Instant,
) -> Vec<(PathBuf, ObjectId)> {
    let watched = context.census().notable.iter().filter(|entry| {
        entry.metadata.kind == Kind::File
            && entry.path.file_name().is_some_and(|name| context.plan.demands.eval.watches(name))
            && !files::is_ignored(context, &entry.path)
    });
    let mut examine = |entry: &Notable| {
        let (path, eval) = (&entry.path, &context.plan.demands.eval);
        let all = Archived::read(&files::map(context, search, path)?, eval, store.hash, deadline);
        let is_related = marks.are_among(&|id| all.objects.contains(id));
        let mut ids = all.tips.iter().chain(all.objects.iter().filter(|_| is_related));
        let later = ids.find(|id| id.kind() == store.hash && !store.is_marked(id) && !is_blank(id));
        if later.is_none() && (all.has_lost_objects || all.is_partial && is_owners(context, entry))
        {
            let why = "this archive may hold a repository, and was not read to its end: remove it, or list it under [eval] ignore";
            search.gap_at(Gap::Skipped(why), path);
        }
        Some((path.clone(), *later?))
    };
    watched.filter_map(&mut examine).collect()
}

fn is_owners(context: &Context, file: &Notable) -> bool {
    let root = file.path.ancestors().nth(file.depth).unwrap_or(&file.path);
    file.again().is_none_or(|entry| Classifier::new(context, root).author(&entry) == Author::Owner)
}
