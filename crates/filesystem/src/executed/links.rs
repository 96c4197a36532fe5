//! A read-only mount does not protect what its symlinks lead to, nor a file's other names.

use std::path::{Path, PathBuf};

use sandaudit_model::{Form, Observation, git_settings};
use sandaudit_probe_kit::{
    Context,
    scan::Right,
    search::{MAX_ITEMS, Search},
    walk::Next,
};
use sandaudit_sys::{
    fs::{self, Kind, Metadata},
    system,
};

use super::change::Place;

/// Tests a place, and if it is closed, all that its links lead to.
pub(super) fn test(context: &Context, search: &mut Search, place: Place) {
    let before = search.seen().len();
    place.test(context, search);
    let is_open = search.seen()[before..].iter().any(|seen| seen.is_accessed());
    let is_link = fs::metadata_at(fs::CWD, place.path).is_ok_and(|it| it.kind == Kind::Link);
    if is_open && !is_link {
        return;
    }
    let (mut reached, mut shared) = (vec![place.path.to_owned()], Vec::new());
    let (mut further, what) = (Search::new(""), format!("a link's target, for {}", place.what));
    let mut next = 0;
    while let Some(path) = reached.get(next).cloned() {
        if next > 0 {
            let target = Place { path: &path, missing: Form::MissingFile, what: &what };
            target.test(context, &mut further);
            target.test_parents(context, &mut further);
        }
        next += 1;
        for target in targets(context, &mut further, &path, &mut shared) {
            if !reached.iter().any(|known| target.starts_with(known) || known.starts_with(&target))
            {
                reached.push(target);
            }
        }
        reached = further.capped(reached, MAX_ITEMS, "symlinks");
    }
    let shared = further.capped(shared, MAX_ITEMS, "hard links");
    let what = format!("a hard link to {}", place.what);
    for path in other_names(context, &mut further, &shared) {
        Place { path: &path, missing: Form::MissingFile, what: &what }.test(context, &mut further);
    }
    for seen in further.into_gaps().into_iter().filter(|seen| !seen.is_denied()) {
        search.record(seen);
    }
}

/// Where the symlinks at and below `root` lead.
fn targets(
    context: &Context,
    search: &mut Search,
    root: &Path,
    shared: &mut Vec<Metadata>,
) -> Vec<PathBuf> {
    // A local clone shares git's objects, which are not run.
    let links = links_in(context, search, root, &|dir| dir.ends_with("objects"), shared);
    links
        .into_iter()
        .filter_map(|(link, named)| Some(follow(context, link.parent()?, named)))
        .flatten()
        .collect()
}

/// The symlinks at and below `root`, each with its text. Files with several names go to `shared`.
pub(crate) fn links_in(
    context: &Context,
    search: &mut Search,
    root: &Path,
    skips: &dyn Fn(&Path) -> bool,
    shared: &mut Vec<Metadata>,
) -> Vec<(PathBuf, PathBuf)> {
    let mut links = Vec::new();
    search.walk(context, root, |entry| {
        match entry.metadata.kind {
            Kind::Link => links.push(entry.path.to_owned()),
            Kind::Folder if skips(entry.path) => return Next::Skip,
            Kind::File if fs::link_count(entry.folder, entry.name) != Ok(1) => {
                shared.push(entry.metadata)
            }
            _ => {}
        }
        Next::Continue
    });
    let read = |link: PathBuf| {
        let named = search.found(fs::read_link(&link), "reading the link", &link)?;
        Some((link, named))
    };
    links.into_iter().filter_map(read).collect()
}

/// The writable names of these files.
pub(crate) fn other_names(
    context: &Context,
    search: &mut Search,
    files: &[Metadata],
) -> Vec<PathBuf> {
    let scan = context.census();
    let mut names: Vec<(PathBuf, Metadata, u64)> = Vec::new();
    // Each of gVisor's mounts numbers its files afresh.
    let by_times = system::kernel().is_gvisor();
    let is_same = |a: &Metadata, b: &Metadata| match by_times {
        true => (a.size, a.modified, a.changed) == (b.size, b.modified, b.changed),
        false => a.is_same_file(b),
    };
    for tree in scan.trees.iter().filter(|_| !files.is_empty()) {
        for right in [Right::WriteFile, Right::Own] {
            let gap = scan.revisit(context, tree, right, |entry| {
                if files.iter().any(|file| is_same(file, &entry.metadata))
                    && names.iter().all(|(known, ..)| known != entry.path)
                {
                    let count = fs::link_count(entry.folder, entry.name).unwrap_or(u64::MAX);
                    names.push((entry.path.to_owned(), entry.metadata, count));
                }
                Next::Continue
            });
            search.extend(gap.map(|gap| {
                Observation::unknown(gap.to_string()).about(tree.subject.clone()).path(&tree.root)
            }));
        }
    }
    // If all of a file's names are here, it only has the same times.
    let has_another = |(_, file, count): &&(PathBuf, Metadata, u64)| {
        let here = names.iter().filter(|(_, other, _)| other.is_same_file(file)).count() as u64;
        here < *count
    };
    names.iter().filter(has_another).map(|(path, ..)| path.clone()).collect()
}

/// Where the sandbox sees a path that the host would take from `dir`.
pub(super) fn follow(context: &Context, dir: &Path, named: impl AsRef<Path>) -> Vec<PathBuf> {
    let (named, homes) = (named.as_ref(), &context.plan.demands.briefing.homes);
    let on_host: Vec<PathBuf> = match (named.strip_prefix("~"), context.host_path(dir)) {
        (Ok(below), _) => homes.iter().map(|home| home.join(below)).collect(),
        (_, Some(dir)) => vec![dir.join(named)],
        (_, None) => return vec![git_settings::normalized(&dir.join(named))],
    };
    on_host.iter().flat_map(|path| context.views_of(&git_settings::normalized(path))).collect()
}
