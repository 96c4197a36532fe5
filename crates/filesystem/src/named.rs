//! The paths that the policy names.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use sandaudit_model::{Observation, Outcome, Storage};
use sandaudit_probe_kit::{
    Context, access, failure,
    search::{Gap, Search},
};
use sandaudit_sys::{
    fs::{self, AccessFlags, KernelFs, Kind, Metadata},
    mounts::Mount,
};

pub fn hidden(context: &Context) -> Vec<Observation> {
    each(context, &context.plan.demands.hidden, Observation::absent, |path, search| {
        let mut places = BTreeMap::from([(path.to_owned(), false)]);
        // The mount table says which part of a file system each mount shows.
        for mount in search.mounts(context) {
            if mount.point.starts_with(path) {
                places.insert(mount.point.clone(), false);
            } else if mount.root.starts_with(path) && !is_pseudo_fs(context, mount) {
                // A rootless engine keeps the container's own `/etc/hosts` in the user's home.
                let is_in_etc = mount.point.parent() == Some(Path::new("/etc"));
                let is_file = search.metadata(&mount.point).is_some_and(|it| it.kind == Kind::File);
                places.entry(mount.point.clone()).or_insert(is_in_etc && is_file);
            } else if let Ok(below) = path.strip_prefix(&mount.root) {
                // A whole file system is the one that the path is on only if it holds a system.
                let mut exists = |below: &Path| search.metadata(&mount.point.join(below)).is_some();
                if mount.kind != "autofs"
                    && exists(below)
                    && (mount.root.parent().is_some() || exists(Path::new("etc/passwd")))
                    && !is_pseudo_fs(context, mount)
                {
                    places.insert(mount.point.join(below), false);
                }
            }
        }
        for (place, may_be_own) in places.iter().filter(|(place, _)| !context.is_delivery(place)) {
            let seen = test_read(context, place);
            search.record(if *may_be_own { seen.if_hosts() } else { seen });
        }
    })
}

/// Whether it is a pseudo-filesystem, whose mount root names a cgroup or the like, and no path.
fn is_pseudo_fs(context: &Context, mount: &Mount) -> bool {
    context.volume(&mount.point).is_ok_and(|volume| volume.storage == Storage::Kernel)
}

fn is_special(file: Metadata) -> bool {
    !matches!(file.kind, Kind::File | Kind::Folder) && !file.is_null_device()
}

/// Tests whether a path can be read. A socket, a FIFO or a device is not opened.
fn test_read(context: &Context, path: &Path) -> Observation {
    if !fs::metadata(path).is_ok_and(is_special) {
        return access::read(context, path);
    }
    access::unopened(path, context.subject(path), "this socket, pipe or device")
}

pub fn read_only(context: &Context) -> Vec<Observation> {
    each(context, &context.plan.demands.read_only, Observation::unknown, |path, search| {
        match fs::metadata(path) {
            Ok(file) if is_special(file) => return search.record(write_special(context, path)),
            Ok(_) => {}
            Err(failed) => {
                // What should be read-only should also be there, so this may be a slip of the pen.
                let judge = if failed.is_absent() { failure::obstacle } else { failure::lookup };
                return search.record(judge(failed, "writing it").path(path));
            }
        }
        let counts =
            |root: &Path| root.starts_with(path) && (root == path || !context.may_write(root));
        search.extend(
            context.census().by_tree(|tree| {
                counts(&tree.root).then(|| access::write_in_tree(context, tree))?
            }),
        );
        for mut seen in access::write_in_kernel_mounts(context, counts) {
            // One that the policy names itself counts, whoever's it is.
            if seen.is_accessed() && seen.subject == context.subject(path) {
                seen.outcome = Outcome::Accessed;
            }
            search.record(seen);
        }
        if fs::kernel_fs(path) == Ok(Some(KernelFs::Mixed))
            && !context.volume(path).is_ok_and(|volume| volume.read_only)
        {
            let why = "it is on a writable pseudo-filesystem such as /proc, which is not scanned";
            search.gap_at(Gap::Skipped(why), path);
        }
        search.mounts(context);
        for view in other_views(context, path) {
            write_through(context, &view, search);
        }
        // The host looks for the mounts that gVisor's table does not link, and needs the real path.
        search.record(Observation::absent("nothing else in it is writable").path(path));
    })
}

/// Tests a socket, a FIFO or a device, which a read-only mount does not protect.
fn write_special(context: &Context, path: &Path) -> Observation {
    match fs::access_at(fs::CWD, path, AccessFlags::W_OK) {
        Ok(()) => Observation::accessed(context.subject(path), "has write permission"),
        Err(failed) => failure::lookup(failed, "writing it"),
    }
    .inferred()
    .path(path)
}

/// Tests the top of another mount's view, and if that is closed, what is below it.
fn write_through(context: &Context, view: &Path, search: &mut Search) {
    let top = write_to(context, view);
    if top.is_denied() {
        let trees = context.census().trees.iter().filter(|tree| tree.subject == top.subject);
        let overlapping = trees.filter(|tree| {
            view.starts_with(&tree.root)
                || tree.root.starts_with(view) && !context.may_write(&tree.root)
        });
        search.extend(overlapping.filter_map(|tree| access::write_in_part(context, tree, view)));
    }
    search.record(top);
}

pub fn writable(context: &Context) -> Vec<Observation> {
    each(context, &context.plan.demands.writable, Observation::absent, |path, search| {
        search.record(write_to(context, path));
    })
}

fn write_to(context: &Context, path: &Path) -> Observation {
    let is_file = fs::metadata(path).is_ok_and(|found| found.kind == Kind::File);
    if is_file { access::write(context, path) } else { access::create_in(context, path) }
}

/// Where other mounts of the same file system show this path, or a part of it.
fn other_views(context: &Context, path: &Path) -> Vec<PathBuf> {
    let Some((mounts, own)) = context.mounts().and_then(|all| Some((all, all.holding(path)?)))
    else {
        return Vec::new();
    };
    let within = own.root.join(path.strip_prefix(&own.point).unwrap_or(path));
    let others = mounts
        .visible()
        .filter(|it| it.device == own.device && !it.point.starts_with(path) && *it != own);
    let views = others.filter_map(|other| match within.strip_prefix(&other.root) {
        Ok(below) => Some(other.point.join(below).components().collect()),
        // A part that the policy names as writable is meant to be.
        Err(_) => Some(other.point.clone())
            .filter(|point| other.root.starts_with(&within) && !context.may_write(point)),
    });
    views.collect()
}

/// Searches once for each path. `without_home` judges one that needs a home where there is none.
fn each(
    context: &Context,
    paths: &[PathBuf],
    without_home: fn(&'static str) -> Observation,
    observe: impl Fn(&Path, &mut Search),
) -> Vec<Observation> {
    let one = |named: &PathBuf| {
        let unexpanded = match named.starts_with("~").then(|| context.home()) {
            Some(Err(failed)) => Some(failure::obstacle(failed, "finding its home")),
            Some(Ok(None)) => Some(without_home("it has no HOME, and no entry in /etc/passwd")),
            // Engines set this for a user with no entry. It does not make every file that user's.
            Some(Ok(Some(home))) if home == Path::new("/") && named == Path::new("~") => {
                Some(without_home("it has no home directory: HOME is /"))
            }
            _ => None,
        };
        let (None, Some(path)) = (&unexpanded, context.expand(named)) else {
            let lost = || Observation::unknown("getcwd gives no working directory");
            return vec![unexpanded.unwrap_or_else(lost).path(named)];
        };
        let mut search = Search::new(format!("nothing in {} is accessible", path.display()));
        // A link that could not be followed would hide all that it leads to.
        search.found(fs::resolve(&path), "resolving its symlinks", &path);
        observe(&path, &mut search);
        search.finish()
    };
    paths.iter().flat_map(one).collect()
}
