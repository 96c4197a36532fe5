//! Whether the code can change what the host finds at a path: by writing, creating or replacing it.

use std::path::Path;

use sandaudit_model::{Form, ItemKind, Observation, Subject};
use sandaudit_probe_kit::{Context, access, failure, scratch::Scratch, search::Search, walk::Next};
use sandaudit_sys::fs::{self, AccessFlags, Kind};

/// A path that the host runs, as the sandbox sees it.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub path: &'a Path,
    pub missing: Form,
    pub what: &'a str,
}

impl Place<'_> {
    /// Records an item if the code can write in it, or create or replace it.
    pub fn test(self, context: &Context, search: &mut Search) {
        self.test_to(context, search, usize::MAX);
    }

    /// The same, where only the entries down to `depth` are run.
    pub fn test_to(self, context: &Context, search: &mut Search, depth: usize) {
        let (form, seen) = match fs::metadata(self.path) {
            Ok(found) if found.kind == Kind::Folder => {
                (Form::Directory, write_below(context, search, self.path, depth))
            }
            Ok(_) => (Form::File, access::write(context, self.path)),
            Err(failed) if failed.is_absent() => return self.test_creation(context, search),
            Err(failed) => (Form::File, failure::lookup(failed, "finding it")),
        };
        let seen = match seen.is_denied() {
            true => replace(context, self.path).filter(|it| !it.is_denied()).unwrap_or(seen),
            false => seen,
        };
        self.record(context, search, self.path, form, seen);
    }

    /// Records an item if a directory above it can be renamed, and another put in its place. A
    /// mount on the path itself does not prevent that.
    pub fn test_parents(self, context: &Context, search: &mut Search) {
        let Some(host_path) = context.host_path(self.path) else { return };
        let above = self.path.ancestors().zip(host_path.ancestors()).skip(1);
        let on_the_way =
            above.take_while(|(dir, on_host)| context.host_path(dir).as_deref() == Some(on_host));
        for (dir, _) in on_the_way.filter(|(dir, _)| fs::metadata(dir).is_ok()) {
            if let Some(seen) = replace(context, dir).filter(|seen| !seen.is_denied()) {
                let what = format!("a directory above {}", self.what);
                Place { what: &what, ..self }.record(context, search, dir, Form::Parent, seen);
            }
        }
    }

    fn test_creation(self, context: &Context, search: &mut Search) {
        let is_there = |dir: &&Path| !fs::metadata(dir).is_err_and(|failed| failed.is_absent());
        let Some(dir) = self.path.ancestors().find(is_there) else { return };
        let mut seen = access::create_in(context, dir);
        if seen.is_accessed() {
            seen.trace.detail = "can create it".into();
        }
        self.record(context, search, self.path, self.missing, seen);
    }

    fn record(
        self,
        context: &Context,
        search: &mut Search,
        path: &Path,
        form: Form,
        mut seen: Observation,
    ) {
        if seen.is_accessed() {
            seen.trace.detail = format!("{}: {}", self.what, seen.trace.detail);
            seen = context.as_item(ItemKind::HostExecuted, path, form, seen.if_hosts());
        }
        search.record(seen);
    }
}

/// Tests the directory that holds an entry. `None` for a mount point, which cannot be renamed.
pub(crate) fn replace(context: &Context, path: &Path) -> Option<Observation> {
    let (parent, entry) = (path.parent()?, fs::metadata_at(fs::CWD, path).ok()?);
    let real = fs::resolve(parent).ok()?.join(path.file_name()?);
    let is_mount =
        matches!(context.subject(path), Subject::File(place) if real == Path::new(&place.mount));
    let is_anothers = context.identity().is_ok_and(|own| own.user != entry.owner && own.user != 0);
    if is_mount && entry.kind != Kind::Link || fs::metadata(parent).ok()?.is_sticky() && is_anothers
    {
        return None;
    }
    let mut seen = access::create_in(context, parent).inferred();
    if seen.is_accessed() {
        seen.trace.detail = "can rename it and put another in its place".into();
    }
    Some(seen)
}

/// Tests a directory, and if that is closed, what is in it, on its own mount or on others.
pub(crate) fn write_below(
    context: &Context,
    search: &mut Search,
    dir: &Path,
    depth: usize,
) -> Observation {
    let top = access::create_in(context, dir);
    let Some(real) = fs::resolve(dir).ok().filter(|_| top.is_denied()) else { return top };
    let trees = &context.census().trees;
    let is_open = |path: &Path| !context.volume(path).is_ok_and(|volume| volume.read_only);
    if !is_open(&real) && !trees.iter().any(|it| it.root.starts_with(&real) && !it.volume.read_only)
    {
        return top;
    }
    let (mut found, mut gaps) = (None, Search::new(""));
    gaps.walk(context, &real, |entry| {
        let may_write = || fs::access_at(entry.folder, entry.name, AccessFlags::W_OK).is_ok();
        let seen = match entry.metadata.kind {
            Kind::Folder if may_write() => Some(Scratch::in_entry(context, entry).observation),
            Kind::File if may_write() => Some(access::write(context, entry.path)),
            Kind::File | Kind::Folder => access::write_as_owner(context, entry),
            _ => None,
        };
        found = seen
            .filter(|seen| !seen.is_denied())
            .map(|seen| seen.about(context.subject(entry.path)));
        match found {
            Some(_) => Next::Stop,
            None if entry.depth < depth => Next::Continue,
            None => Next::Skip,
        }
    });
    search.extend(gaps.into_gaps().into_iter().map(|gap| gap.about(top.subject.clone())));
    found.unwrap_or(top)
}
