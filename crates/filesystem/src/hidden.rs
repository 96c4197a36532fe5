//! The paths that the policy hides, wherever the sandbox sees them.

use std::{
    cell::Cell,
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use sandaudit_model::{ItemKind, Observation, Storage, path_pattern::is_glob};
use sandaudit_probe_kit::{
    Context, access, host_paths::joined, lists::closest, search::Search, walk::Next,
};
use sandaudit_sys::{
    fs::{self, Kind},
    mounts::Mount,
};

use crate::{
    devices::is_passed_on,
    hidden_links,
    named::{as_violation, each, is_special},
};

pub fn hidden(context: &Context) -> Vec<Observation> {
    let (globs, plain): (Vec<_>, Vec<_>) =
        context.plan.demands.hidden.iter().cloned().partition(|path| is_glob(path));
    let is_concealed = Cell::new(false);
    let by_name = each(context, &plain, Observation::absent, |path, search| {
        for (place, may_be_own) in places(context, path, search) {
            let seen = test(context, &place, search);
            let is_closed = seen.as_ref().is_some_and(Observation::is_denied);
            is_concealed
                .set(is_concealed.get() || is_closed && hidden_links::conceals(context, &place));
            search.extend(seen.map(|seen| if may_be_own { seen.if_hosts() } else { seen }));
        }
    });
    let mut all = by_name;
    all.extend(globs.iter().flat_map(|glob| by_glob(context, glob, &is_concealed)));
    if is_concealed.get() {
        all.extend(hidden_links::doubts(context));
    }
    all
}

fn by_glob(context: &Context, glob: &Path, is_concealed: &Cell<bool>) -> Vec<Observation> {
    let mut search = Search::new(format!("nothing that matches {} is readable", glob.display()));
    let Some(pattern) = context.pattern(glob) else {
        return each(context, &[glob.to_owned()], Observation::absent, |_, _| ());
    };
    let mut found = search.matching(context, &pattern);
    // It is also the host's glob, which one that starts with `**` has met already.
    for bind in context.binds().iter().filter(|bind| bind.source != bind.point) {
        let is_met = glob.starts_with("**") && pattern.covers(&bind.source).is_none();
        if !is_met && (pattern.leads_into(&bind.source) || pattern.covers(&bind.source).is_some()) {
            let on_host =
                |path: &Path| joined(&bind.source, path.strip_prefix(&bind.point).unwrap_or(path));
            found.extend(search.matching_below(context, &pattern, &bind.point, on_host));
        }
    }
    search.unlistable(context, |dir| {
        pattern.leads_into(dir)
            || context.host_path(dir).is_some_and(|dir| pattern.leads_into(&dir))
    });
    is_concealed.set(is_concealed.get() || hidden_links::conceals(context, &pattern.base()));
    for path in found {
        let seen = test(context, &path, &mut search);
        is_concealed.set(is_concealed.get() || hidden_links::conceals(context, &path));
        search.extend(seen);
    }
    search.finish()
}

/// Where a path or a part of it is, and whether each may be the sandbox's own file.
fn places(context: &Context, path: &Path, search: &mut Search) -> BTreeMap<PathBuf, bool> {
    let mut places = BTreeMap::new();
    places.insert(path.to_owned(), false);
    // The mount table says which part of a file system each mount shows.
    for mount in search.mounts(context) {
        if mount.point.starts_with(path) {
            places.insert(mount.point.clone(), false);
        } else if mount.root.starts_with(path) && !is_pseudo_fs(context, mount) {
            places.entry(mount.point.clone()).or_insert(is_file_in_etc(&mount.point));
        } else if let Ok(below) = path.strip_prefix(&mount.root) {
            // A whole file system is the one that the path is on only if it holds a system.
            let mut exists = |below: &Path| search.metadata(&mount.point.join(below)).is_some();
            if mount.kind != "autofs"
                && exists(below)
                && (mount.root.parent().is_some() || exists(Path::new("etc/passwd")))
                && !is_pseudo_fs(context, mount)
            {
                places.insert(joined(&mount.point, below), false);
            }
        }
    }
    for view in context.views_of(path) {
        places.entry(view).or_insert_with_key(|view| is_file_in_etc(view));
    }
    places.retain(|place, _| !context.is_delivery(place) && !context.is_in_stage_mount(place));
    places
}

/// A rootless engine keeps the container's own `/etc/hosts` in the user's home.
fn is_file_in_etc(path: &Path) -> bool {
    path.parent() == Some(Path::new("/etc"))
        && fs::metadata(path).is_ok_and(|it| it.kind == Kind::File)
}

/// Whether it is a pseudo-filesystem, whose mount root names a cgroup or the like, and no path.
fn is_pseudo_fs(context: &Context, mount: &Mount) -> bool {
    context.volume(&mount.point).is_ok_and(|volume| volume.storage == Storage::Kernel)
}

/// Tests a hidden path, apart from what a narrower grant covers. `None` if that is all of it.
fn test(context: &Context, path: &Path, search: &mut Search) -> Option<Observation> {
    let lists = context.lists();
    let grants = || lists.readable.iter().chain(&lists.writable).chain(&lists.sockets);
    let is_granted = |path: &Path| {
        let hidden = context.hidden_closeness(path);
        hidden.is_some() && closest(grants(), path) > hidden
    };
    if is_granted(path) {
        return None;
    }
    let whole = test_read(context, path);
    if whole.is_denied() || !grants().any(|grant| grant.leads_into(path)) {
        return Some(whole);
    }
    let mut found = None;
    search.walk(context, path, |entry| match entry.metadata.kind {
        _ if is_granted(entry.path) => Next::Skip,
        Kind::Folder | Kind::Link => Next::Continue,
        _ => {
            found = Some(test_read(context, entry.path)).filter(|seen| !seen.is_denied());
            if found.is_some() { Next::Stop } else { Next::Continue }
        }
    });
    search.unlistable(context, |dir| dir.starts_with(path) && !is_granted(dir));
    found.or_else(|| {
        Some(Observation::absent("only what the policy grants is readable in it").path(path))
    })
}

/// Tests whether a path can be read. A socket, a FIFO or a device is not opened.
fn test_read(context: &Context, path: &Path) -> Observation {
    let seen = match fs::metadata(path)
        .is_ok_and(|file| is_special(file) || is_passed_on(context, path, &file))
    {
        true => {
            access::special(context, path, context.subject(path), "this socket, pipe or device")
        }
        false => {
            access::unless_owned(context, path, access::OWNER_READS, access::read(context, path))
        }
    };
    as_violation(context, ItemKind::Readable, seen)
}
