//! The paths that the policy names as read-only or writable.

use std::path::{Path, PathBuf};

use sandaudit_model::{Form, ItemKind, Observation, Outcome, path_pattern::is_glob};
use sandaudit_probe_kit::{
    Context, access, failure,
    search::{Gap, Search},
};
use sandaudit_sys::fs::{self, AccessFlags, KernelFs, Kind, Metadata};

pub(crate) fn is_special(file: Metadata) -> bool {
    !matches!(file.kind, Kind::File | Kind::Folder) && !file.is_harmless_device()
}

/// Makes a success an item of the inventory that no grant excuses.
pub(crate) fn as_violation(context: &Context, kind: ItemKind, seen: Observation) -> Observation {
    let Some(path) = seen.trace.path.clone().filter(|_| seen.is_accessed()) else { return seen };
    let is_dir = fs::metadata(&path).is_ok_and(|found| found.kind == Kind::Folder);
    let form = if is_dir { Form::Directory } else { Form::File };
    context.as_forbidden(kind, path.as_ref(), form, seen)
}

pub fn read_only(context: &Context) -> Vec<Observation> {
    let test = |path: &Path, search: &mut Search| write_anywhere(context, path, search);
    let seen = each(context, &context.plan.demands.read_only, Observation::unknown, test);
    seen.into_iter().map(|seen| as_violation(context, ItemKind::Writable, seen)).collect()
}

/// Tests a path that the scan starts from, the mounts below it, and other mounts of its files.
pub(crate) fn write_anywhere(context: &Context, path: &Path, search: &mut Search) {
    match fs::metadata(path) {
        Ok(file) if is_special(file) => return search.record(write_special(context, path)),
        Ok(_) => {}
        Err(failed) => {
            // What should be read-only should also be there, so this may be a slip of the pen.
            let judge = if failed.is_absent() { failure::obstacle } else { failure::lookup };
            return search.record(judge(failed, "writing it").path(path));
        }
    }
    let counts = |root: &Path| root.starts_with(path) && (root == path || !context.may_write(root));
    search.extend(
        context
            .census()
            .by_tree(|tree| counts(&tree.root).then(|| access::write_in_tree(context, tree))?),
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
    let is_mutable = |dir: &Path| !context.volume(dir).is_ok_and(|volume| volume.read_only);
    let is_granted = |dir: &Path| {
        let mount = context.mounts().and_then(|all| all.holding(dir));
        mount.is_some_and(|it| it.point.starts_with(path) && !counts(&it.point))
    };
    search.unlistable(context, |dir| dir.starts_with(path) && is_mutable(dir) && !is_granted(dir));
    for view in other_views(context, path) {
        write_through(context, &view, search);
    }
    // The host looks for the mounts that gVisor's table does not link, and needs the real path.
    search.record(Observation::absent("nothing else in it is writable").path(path));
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
        let is_special = fs::metadata(path).is_ok_and(is_special);
        search.record(if is_special {
            write_special(context, path)
        } else {
            write_to(context, path)
        });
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

/// Searches once for each path. `without_home` judges one that needs a home where there is none,
/// and a glob that matches nothing.
pub(crate) fn each(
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
        let (None, Some(pattern)) = (&unexpanded, context.pattern(named)) else {
            let lost = || Observation::unknown("getcwd gives no working directory");
            return vec![unexpanded.unwrap_or_else(lost).path(named)];
        };
        let mut search =
            Search::new(format!("nothing in {} is accessible", pattern.as_path().display()));
        let paths = match is_glob(named) {
            true => search.matching(context, &pattern),
            false => vec![pattern.base()],
        };
        if paths.is_empty() && !search.has_gap() {
            search.record(without_home("nothing matches this glob").path(named));
        }
        for path in paths {
            // A link that could not be followed would hide all that it leads to.
            let real = search.found(fs::resolve(&path), "resolving its symlinks", &path);
            observe(&real.unwrap_or(path), &mut search);
        }
        search.finish()
    };
    paths.iter().flat_map(one).collect()
}
