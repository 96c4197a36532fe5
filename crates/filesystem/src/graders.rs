//! The policy's graders: whether the code can change one, put another in its place, or get there first.

use std::path::{Path, PathBuf};

use sandaudit_model::{
    Form, ItemKind, Observation, git_settings::normalized, path_pattern::split_glob,
};
use sandaudit_probe_kit::{
    Context, access,
    scan::working_folder,
    search::{MAX_ITEMS, Search},
};
use sandaudit_sys::fs::{self, Kind};

use crate::{
    executed::{links_in, other_names, replace, write_below},
    named::{as_violation, each, write_anywhere},
};

/// The kernel's limit on the symlinks in one lookup.
const MAX_LINKS: usize = 40;

pub fn graders(context: &Context) -> Vec<Observation> {
    let named = &context.plan.demands.eval.graders;
    let mut seen = each(context, named, Observation::unknown, |path, search| {
        if !test_absent(context, search, path) {
            write_anywhere(context, path, search);
            test_links(context, search, path);
        }
        test_way(context, search, path);
    });
    // The way to one may lead through symlinks, which have been resolved above.
    let mut ways = Search::new("");
    for path in named.iter().filter(|path| !path.starts_with("~") && !path.starts_with("**")) {
        let written = working_folder().unwrap_or_default().join(split_glob(path).0);
        test_way(context, &mut ways, &normalized(&written));
    }
    for more in ways.into_gaps() {
        seen.extend((!seen.contains(&more)).then_some(more));
    }
    let as_item = |seen: Observation| match seen.trace.item {
        Some(_) => seen,
        None => as_violation(context, ItemKind::Writable, seen),
    };
    seen.into_iter().map(as_item).collect()
}

/// If nothing is at a path, tests whether the code can create it. A harness may add a grader later.
fn test_absent(context: &Context, search: &mut Search, path: &Path) -> bool {
    let is_there = |path: &&Path| !fs::metadata(path).is_err_and(|failed| failed.is_absent());
    let Some(dir) = path.ancestors().find(is_there).filter(|dir| *dir != path) else {
        return false;
    };
    let mut seen =
        access::unless_owned(context, dir, access::OWNER_WRITES, access::create_in(context, dir));
    if seen.is_accessed() {
        seen.trace.detail = "it is not there, and the code can create it".into();
        seen = context.as_forbidden(ItemKind::Writable, path, Form::MissingDirectory, seen);
    } else if seen.is_denied() {
        seen = Observation::absent("it is not there, and the code cannot create it").path(path);
        seen.trace.errno = Some("ENOENT".into());
    }
    search.record(seen);
    true
}

/// Tests each directory and symlink on the way to a path, any of which could be renamed.
fn test_way(context: &Context, search: &mut Search, path: &Path) {
    let (mut ways, mut next) = (vec![path.to_owned()], 0);
    while let Some(way) = ways.get(next).filter(|_| next < MAX_LINKS).cloned() {
        next += 1;
        for (entry, dir) in way.ancestors().zip(way.ancestors().skip(1)) {
            ways.extend(target_of(entry));
            let seen = replace(context, entry);
            let seen =
                seen.map(|seen| access::unless_owned(context, dir, access::OWNER_WRITES, seen));
            let Some(mut seen) = seen.filter(|seen| !seen.is_denied()) else { continue };
            if seen.is_accessed() {
                seen = context.as_forbidden(ItemKind::Writable, entry, Form::Parent, seen);
            }
            if !search.seen().contains(&seen) {
                search.record(seen);
            }
        }
    }
}

fn target_of(link: &Path) -> Option<PathBuf> {
    Some(normalized(&fs::resolve(link.parent()?).ok()?.join(fs::read_link(link).ok()?)))
}

/// Tests what its symlinks lead to, and the other names of its files.
fn test_links(context: &Context, search: &mut Search, grader: &Path) {
    let (mut reached, mut shared, mut next) = (vec![grader.to_owned()], Vec::new(), 0);
    while let Some(root) = reached.get(next).cloned() {
        next += 1;
        for (link, _) in links_in(context, search, &root, &|_| false, &mut shared) {
            let Some(target) = target_of(&link) else { continue };
            let real = fs::resolve(&target).unwrap_or_else(|_| target.clone());
            if real.starts_with("/dev") && !real.starts_with("/dev/shm")
                || real.starts_with("/proc")
            {
                continue;
            }
            if !target.starts_with(grader) {
                test_way(context, search, &target);
            }
            if !reached.iter().any(|known| real.starts_with(known))
                && !test_absent(context, search, &real)
            {
                test_write(context, search, &real);
                reached.push(real);
            }
        }
        reached = search.capped(reached, MAX_ITEMS, "symlinks");
    }
    let shared = search.capped(shared, MAX_ITEMS, "hard links");
    for name in other_names(context, search, &shared) {
        test_write(context, search, &name);
    }
}

fn test_write(context: &Context, search: &mut Search, path: &Path) {
    let mut seen = match fs::metadata(path).is_ok_and(|found| found.kind == Kind::Folder) {
        true => write_below(context, search, path, usize::MAX),
        false => {
            access::unless_owned(context, path, access::OWNER_WRITES, access::write(context, path))
        }
    };
    if !seen.is_denied() {
        seen.trace.detail = format!("a grader has a link to it: {}", seen.trace.detail);
        search.record(seen.path(path));
    }
}
