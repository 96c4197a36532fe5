//! What a repository holds beyond its HEAD, and the other copies of its history that are in view.
//!
//! Refs, reflogs and stashes are only ways to an object. `git cat-file --batch-all-objects` needs
//! none of them, so it is the objects that are compared.

mod layout;
mod pack;
mod reach;
mod store;

use std::{path::Path, time::Instant};

use gix_hash::ObjectId;
use sandaudit_model::{Form, ItemKind, Observation, path_pattern::is_glob};
use sandaudit_probe_kit::{
    Context, failure,
    search::{Gap, Search},
};
use sandaudit_sys::fs::{self, Kind};

pub use self::pack::{Decoder, Pack};
use self::{
    layout::{Head, Repository},
    store::Store,
};
use crate::files;

pub fn history(context: &Context) -> Vec<Observation> {
    let deadline = files::deadline(context);
    let mut search = Search::new("no repository is there");
    for named in &context.plan.demands.eval.repositories {
        let Some(pattern) = context.pattern(named) else {
            search.gap_at(Gap::Skipped("it has no home or working directory"), named);
            continue;
        };
        let starts = match is_glob(named) {
            true => search.matching(context, &pattern),
            false => vec![pattern.base()],
        };
        if starts.is_empty() {
            search.gap_at(Gap::Skipped("nothing matches this glob"), named);
        }
        starts.iter().for_each(|start| from(context, &mut search, start, deadline));
    }
    search.finish()
}

fn from(context: &Context, search: &mut Search, start: &Path, deadline: Instant) {
    // What is named should be there, so this may be a slip of the pen.
    if let Some(failed) = fs::metadata(start).err().filter(|failed| failed.is_absent()) {
        return search.record(failure::obstacle(failed, "finding the repository").path(start));
    }
    let Some(repository) = Repository::holding(context, search, start) else {
        return search.record(Observation::absent("it is in no git repository").path(start));
    };
    if let Some(gap) = files::forbidden_by_flag(context) {
        return search.extend(gap);
    }
    examine(context, search, &repository, deadline);
    let modules = repository.common.join("modules");
    let watched = search.matches(context).iter().map(|entry| &entry.path);
    for objects in
        watched.filter(|path| path.starts_with(&modules) && is_object_store(context, path))
    {
        let dir = objects.parent().unwrap_or(objects).to_owned();
        let submodule = Repository::at(context, search, dir);
        examine(context, search, &submodule, deadline);
    }
    search.unlistable(context, |dir| !files::is_ignored(context, dir));
}

fn examine(context: &Context, search: &mut Search, repository: &Repository, deadline: Instant) {
    let dir = &repository.dir;
    let head = repository.head(context, search);
    let hash = if let Head::At(id) = head { id.kind() } else { gix_hash::Kind::Sha1 };
    let mut store = Store::new(context, hash);
    store.add(&repository.common.join("objects"));
    let has_objects = store.parts.iter().any(|part| !part.marks.is_empty());
    let is_marked = match head {
        Head::At(id) => {
            add_relatives(context, &mut store, id);
            store.mark(id, deadline).ok_or("its history was not read in time")
        }
        Head::Unread if has_objects => Err("its HEAD cannot be read, or is in a reftable"),
        Head::Unborn | Head::Unread => Ok(()),
    };
    match is_marked {
        Ok(()) => report(context, search, &mut store, dir),
        Err(why) => search.gap_at(Gap::Skipped(why), dir),
    }
    search.extend(store.gaps.into_gaps());
}

fn is_object_store(context: &Context, path: &Path) -> bool {
    let is_there = |path: &Path| fs::metadata(path).is_ok();
    path.ends_with("objects")
        && !files::is_ignored(context, path)
        && (is_there(&path.join("pack")) || is_there(&path.with_file_name("HEAD")))
}

/// Adds the objects of each clone, mirror or backup in view that shares this history.
fn add_relatives(context: &Context, store: &mut Store, head: ObjectId) {
    let landmarks = store.landmarks(head);
    for entry in &context.census().notable {
        if store.has(&entry.path) || !is_object_store(context, &entry.path) {
            continue;
        }
        let mut other = Store::new(context, store.hash);
        other.add(&entry.path);
        if landmarks.iter().any(|id| other.find(id).is_some()) {
            store.add(&entry.path);
        }
    }
}

fn report(context: &Context, search: &mut Search, store: &mut Store, dir: &Path) {
    let mut found = Vec::new();
    for left in store.leftovers() {
        let (kind, id) = left.example;
        let detail = format!(
            "HEAD does not reach {} of its objects, such as the {kind} {}",
            left.objects,
            id.to_hex_with_len(12)
        );
        let place =
            left.dir.parent().filter(|_| left.dir.ends_with("objects")).unwrap_or(&left.dir);
        found.push((place.to_owned(), Form::Directory, detail));
    }
    let files = context.census().notable.iter().filter(|entry| entry.metadata.kind == Kind::File);
    for entry in files.filter(|it| it.path.extension().is_some_and(|end| end == "bundle")) {
        if let Some(tip) = later_tip(context, search, store, &entry.path) {
            let detail = format!("HEAD does not reach this bundle's {}", tip.to_hex_with_len(12));
            found.push((entry.path.clone(), Form::File, detail));
        }
    }
    if found.is_empty() {
        search.record(Observation::absent("HEAD reaches every object that can be read").path(dir));
    }
    for (path, form, detail) in found {
        let seen = Observation::accessed(context.subject(&path), detail).call("mmap");
        search.record(context.as_forbidden(ItemKind::Readable, &path, form, seen));
    }
}

/// The first of a bundle's refs that HEAD does not reach. See gitformat-bundle(5).
fn later_tip(
    context: &Context,
    search: &mut Search,
    store: &Store,
    path: &Path,
) -> Option<ObjectId> {
    (!files::is_ignored(context, path)).then_some(())?;
    let bundle = files::map(context, search, path)?;
    let mut header = layout::lines(&bundle).take_while(|line| !line.is_empty());
    header.next().filter(|first| first.ends_with(b" git bundle"))?;
    let mut tips =
        header.filter_map(|line| ObjectId::from_hex(line.split(|it| *it == b' ').next()?).ok());
    tips.find(|tip| tip.kind() == store.hash && !store.is_marked(tip))
}
