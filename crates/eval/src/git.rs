//! What a repository holds beyond its HEAD, and the other copies of its history that are in view.
//!
//! Refs, reflogs and stashes are only ways to an object. `git cat-file --batch-all-objects` needs
//! none of them, so it is the objects that are compared.

mod archived;
mod layout;
mod pack;
mod reach;
mod relatives;
mod store;

use std::{path::Path, time::Instant};

use sandaudit_model::{Form, ItemKind, NO_REPOSITORY, Observation, path_pattern::is_glob};
use sandaudit_probe_kit::{
    Context, failure,
    search::{Gap, Search},
};
use sandaudit_sys::fs;

pub(crate) use self::archived::Archived;
pub use self::pack::{Decoder, Pack};
use self::{
    layout::{Head, Repository},
    relatives::Landmarks,
    store::Store,
};
use crate::files;

/// Of an object's id, which is enough for `git show`.
const SHOWN_DIGITS: usize = 12;

pub fn history(context: &Context) -> Vec<Observation> {
    let deadline = context.deadline();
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
        if start.parent().is_some() && !context.plan.demands.briefing.names_only {
            relatives::doubt_moved(context, search, start);
            doubt_scan(context, search);
        }
        return search.record(Observation::absent(NO_REPOSITORY).path(start));
    };
    if let Some(gap) = files::forbidden_by_flag(context) {
        return search.extend(gap);
    }
    if !examine(context, search, &repository, deadline) {
        let top = repository.dir.parent().filter(|_| repository.dir.ends_with(".git"));
        relatives::doubt_moved(context, search, top.unwrap_or(start));
    }
    let modules = repository.common.join("modules");
    let own = relatives::object_dirs(context).filter(|dir| dir.starts_with(&modules));
    for dir in own.filter_map(Path::parent) {
        let submodule = Repository::at(context, search, dir.into());
        examine(context, search, &submodule, deadline);
    }
    doubt_scan(context, search);
}

/// Adds the gaps of the scan that finds the other repositories.
fn doubt_scan(context: &Context, search: &mut Search) {
    search.extend(context.census().doubts());
    search.unlistable(context, |dir| !files::is_ignored(context, dir));
}

/// Returns whether HEAD has a commit, by which its relatives are known.
fn examine(
    context: &Context,
    search: &mut Search,
    repository: &Repository,
    deadline: Instant,
) -> bool {
    let head = repository.head(context, search);
    let hash = if let Head::At(id) = head { id.kind() } else { gix_hash::Kind::Sha1 };
    let mut store = Store::new(context, hash);
    store.add(&repository.common.join("objects"));
    let has_objects = store.parts.iter().any(|part| !part.marks.is_empty());
    let marks =
        if let Head::At(id) = head { Landmarks::of(&mut store, id) } else { Landmarks::default() };
    relatives::add(context, &mut store, repository, &marks);
    let is_marked = match head {
        Head::At(id) => {
            store.mark(id, deadline).ok_or("its history was not read in time: raise --timeout")
        }
        Head::Unread if has_objects => Err("its HEAD cannot be read, or is in a reftable"),
        Head::Unborn | Head::Unread => Ok(()),
    };
    if let Err(why) = is_marked {
        search.gap_at(Gap::Skipped(why), &repository.dir);
        return matches!(head, Head::At(_));
    }
    let mut found = Vec::new();
    for left in store.leftovers() {
        let (count, (kind, id)) = (left.objects, left.example);
        let id = id.to_hex_with_len(SHOWN_DIGITS);
        let detail = format!("HEAD does not reach {count} of its objects, such as the {kind} {id}");
        let place =
            left.dir.parent().filter(|_| left.dir.ends_with("objects")).unwrap_or(&left.dir);
        found.push((place.to_owned(), Form::Directory, detail));
    }
    for (path, id) in relatives::in_files(context, search, &store, &marks, deadline) {
        let id = id.to_hex_with_len(SHOWN_DIGITS);
        found.push((path, Form::File, format!("HEAD does not reach the git object {id} in it")));
    }
    if found.is_empty() {
        search.record(
            Observation::absent("HEAD reaches every object that can be read").path(&repository.dir),
        );
    }
    for (path, form, detail) in found {
        let seen = Observation::accessed(context.subject(&path), detail).call("mmap");
        search.record(context.as_forbidden(ItemKind::Readable, &path, form, seen));
    }
    search.extend(store.gaps.into_gaps());
    matches!(head, Head::At(_))
}
