//! The host's files that can be read. One file of each part is opened, and none is read.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use sandaudit_model::{Form, Grant, ItemKind, Observation, Subject};
use sandaudit_probe_kit::{
    Context, access, failure,
    host_paths::joined,
    scan::{Right, Tree},
    search::{Search, is_answer},
    walk::{Entry, Next},
};
use sandaudit_sys::fs::{self, Kind, OFlag};

use crate::system_files::{self, Share};

pub fn readable(context: &Context) -> Vec<Observation> {
    let mut search = Search::new("nothing of the host's is readable beyond what is granted");
    let scan = context.census();
    search.extend(scan.by_tree(|_| None));
    for tree in scan.trees.iter().filter(|tree| !context.is_own_image(&tree.subject)) {
        Parts { context, tree, search: &mut search, whole: BTreeMap::new() }.list();
    }
    let is_ungranted = |dir: &Path| {
        context.read_grant(dir).is_none() && system_files::share(context, dir) != Share::All
    };
    search.unlistable(context, is_ungranted);
    search.unlisted_under_lsm(context, is_ungranted);
    search.with_items_capped().finish()
}

/// Divides a tree into the parts that the inventory names: as few as tell granted from not granted.
struct Parts<'a> {
    context: &'a Context<'a>,
    tree: &'a Tree,
    search: &'a mut Search,
    /// The directories that are one item each, and whether a readable file was found in them.
    whole: BTreeMap<PathBuf, bool>,
}

impl Parts<'_> {
    fn list(mut self) {
        let (context, tree) = (self.context, self.tree);
        let is_empty = tree.count(Right::ReadFile) == 0 && tree.gap.is_none();
        if is_empty && context.read_grant(&tree.root).is_none() {
            return;
        }
        let gap = context.census().walk_tree(context, tree, |entry| self.visit(entry));
        // Without a mount table, what was not walked may hold a mount of the host's.
        let subject = context.mounts().map_or(Subject::Undetermined, |_| tree.subject.clone());
        let doubt = |gap| Observation::unknown(format!("{gap}")).about(subject).path(&tree.root);
        self.search.extend(gap.map(doubt));
    }

    fn visit(&mut self, entry: &Entry) -> Next {
        let part = entry.path.ancestors().find_map(|dir| self.whole.get_key_value(dir));
        match (part, entry.metadata.kind) {
            (Some((part, true)), _) if *part == self.tree.root => Next::Stop,
            (Some((_, true)), _) => Next::Skip,
            (Some((part, false)), Kind::File) => {
                let part = part.clone();
                let is_readable = self.try_file(entry, &part, Form::Directory);
                self.whole.insert(part, is_readable);
                Next::Continue
            }
            (None, Kind::File | Kind::Folder) => self.divide(entry),
            _ => Next::Continue,
        }
    }

    fn divide(&mut self, entry: &Entry) -> Next {
        let (context, path) = (self.context, entry.path);
        let is_dir = entry.metadata.kind == Kind::Folder;
        let for_all = if is_dir { 0o005 } else { 0o004 };
        let share = system_files::share(context, path);
        let is_public = share == Share::Public && entry.metadata.mode & for_all == for_all;
        let grant = context
            .read_grant(path)
            .or((share == Share::All || is_public).then_some(Grant::BuiltIn));
        if let Some(grant) = grant {
            self.add_granted(entry, grant);
            return if is_public && context.read_grant(path).is_none() {
                Next::Continue
            } else {
                Next::Skip
            };
        }
        let lists = context.lists();
        let mut grants = lists.for_reading().chain(&lists.workspace);
        if !is_dir {
            self.try_file(entry, path, Form::File);
        } else if share != Share::Above
            && !context.holds_a_home(path)
            && !grants.any(|grant| grant.leads_into(path))
        {
            if !self.tree.may_have_content_in(path) {
                return Next::Skip;
            }
            self.whole.insert(path.to_owned(), false);
        }
        Next::Continue
    }

    /// Lists a granted entry, unless it is only a part of the granted directory above it.
    fn add_granted(&mut self, entry: &Entry, grant: Grant) {
        let (context, path) = (self.context, entry.path);
        let is_part_of = |parent: &Path| {
            let is_granted = context.read_grant(parent).is_some()
                || matches!(system_files::share(context, parent), Share::All | Share::Public);
            let beside = context.host_path(parent).zip(path.file_name());
            is_granted
                && beside.map(|(dir, name)| joined(&dir, name.as_ref())) == context.host_path(path)
        };
        if path.parent().is_some_and(is_part_of) {
            return;
        }
        let form = if entry.metadata.kind == Kind::Folder { Form::Directory } else { Form::File };
        let seen = access::read(context, path).if_hosts();
        if seen.is_accessed() {
            let mut seen = context.as_item(ItemKind::Readable, path, form, seen);
            seen.allowed = true;
            seen.trace.item.iter_mut().for_each(|mark| mark.grant = Some(grant));
            self.search.record(seen);
        }
    }

    /// Opens a file, and lists `part` for it if that works. An empty file gives nothing away.
    fn try_file(&mut self, file: &Entry, part: &Path, form: Form) -> bool {
        if file.metadata.size == 0 {
            return false;
        }
        let subject = self.tree.subject.clone();
        if let Err(failed) =
            fs::open_at(file.folder, file.name, OFlag::O_RDONLY | OFlag::O_NOFOLLOW)
        {
            if !is_answer(&failed) {
                self.search
                    .record(failure::lookup(failed, "opening a file").about(subject).path(part));
            }
            return false;
        }
        let detail = match form {
            Form::Directory => "a directory with readable files: opened one, and closed it unread",
            _ => "a readable file: opened, and closed unread",
        };
        let mut seen = Observation::accessed(subject, detail).call("openat(O_RDONLY)").if_hosts();
        if part == self.tree.root && self.tree.gap.is_none() {
            seen = seen.count(self.tree.count(Right::ReadFile));
        }
        self.search.record(self.context.as_item(ItemKind::Readable, part, form, seen));
        true
    }
}
