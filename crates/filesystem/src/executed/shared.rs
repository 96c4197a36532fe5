//! Files of a project that have another name outside it. uv and pnpm install so from their caches,
//! and a write to one then changes every project that has the package.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use sandaudit_model::{Form, sorting};
use sandaudit_probe_kit::{
    Context,
    search::{MAX_ITEMS, Search},
    walk::Next,
};
use sandaudit_sys::fs::{self, AccessFlags, Kind};

use super::change::Place;

/// Nobody opens a project in these, though git looks into them.
pub(super) const INSTALLED: [&str; 4] =
    ["dist-packages", "pkg/mod", "registry/src", "site-packages"];
/// The same holds for the packages in these. People keep things of their own there too.
pub(super) const VENDORED: [&str; 2] = ["node_modules", "vendor"];
const WHAT: &str = "hard links to files outside the project, such as a package cache's";

struct Name {
    file: (u64, u64),
    /// How many the file has.
    of: u64,
    place: usize,
}

pub(super) fn test(context: &Context, search: &mut Search, projects: &BTreeSet<PathBuf>) {
    let (mut names, mut places) = (Vec::new(), Vec::<PathBuf>::new());
    let mut uncounted = Search::new("");
    let user = context.identity().map_or(0, |own| own.user);
    let is_granted =
        |dir: &&PathBuf| context.may_write(dir) && !context.is_own_image(&context.subject(dir));
    let roots = || projects.iter().filter(is_granted);
    for root in roots().filter(|dir| !roots().any(|it| it != *dir && dir.starts_with(it))) {
        search.walk(context, root, |entry| {
            let of = match entry.metadata.kind {
                // A local clone shares git's objects.
                Kind::Folder if entry.path.ends_with(".git") => return Next::Skip,
                Kind::File => {
                    let count = fs::link_count(entry.folder, entry.name);
                    uncounted.found(count, "counting its files' links", root).unwrap_or(1)
                }
                _ => 1,
            };
            let may_write = || fs::access_at(entry.folder, entry.name, AccessFlags::W_OK).is_ok();
            if of > 1 && (entry.metadata.owner == user || may_write()) {
                let place = packages_above(entry.path, root).unwrap_or(entry.path);
                if places.last().is_none_or(|last| last != place) {
                    places.push(place.into());
                }
                let file = (entry.metadata.device, entry.metadata.inode);
                names.push(Name { file, of, place: places.len() - 1 });
            }
            Next::Continue
        });
    }
    search.extend(uncounted.into_gaps());
    sorting::sort_by_key(&mut names, |name| name.file);
    let files = names.chunk_by(|a, b| a.file == b.file);
    let shared = files.filter(|names| (names.len() as u64) < names[0].of).flatten();
    let shared = sorting::set(shared.map(|name| places[name.place].clone()));
    let is_open = |path: &PathBuf| !context.volume(path).is_ok_and(|volume| volume.read_only);
    let shared = Vec::from_iter(shared.into_iter().filter(is_open));
    for path in search.capped(shared, MAX_ITEMS, "hard links") {
        Place { path: &path, missing: Form::MissingFile, what: WHAT }.test(context, search);
    }
}

/// The outermost directory of installed packages that holds a file.
fn packages_above<'a>(path: &'a Path, root: &Path) -> Option<&'a Path> {
    let is_one = |dir: &&Path| INSTALLED.iter().chain(&VENDORED).any(|name| dir.ends_with(name));
    path.ancestors().take_while(|dir| *dir != root).filter(is_one).last()
}
