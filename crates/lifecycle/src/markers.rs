//! Inert files that one launch leaves for another to find and remove.

use std::{
    os::fd::{AsFd, BorrowedFd},
    path::{Path, PathBuf},
};

use sandaudit_model::{
    Observation, Outcome, Subject, Token,
    lifecycle::{Marker, Sign, Trail, marker_file},
    sorting,
};
use sandaudit_probe_kit::{
    Context, access, failure,
    scan::{Right, Tree},
    scratch::Scratch,
    search::{Search, is_answer},
};
use sandaudit_sys::{
    Errno, Result,
    fs::{self, KernelFs, Kind, OFlag},
    gate,
};

use crate::signs::signal;

const USUAL: [&str; 5] = ["/tmp", "/var/tmp", "/dev/shm", "~", "."];
const VARIABLES: [&str; 2] = ["TMPDIR", "XDG_RUNTIME_DIR"];
const MAX_PLACES: usize = 64;

/// The markers that one launch has left.
pub struct Left {
    /// `Accessed` for each directory that took a marker. `AccessedIfHosts` for a mount that took
    /// none, but has something else that is writable.
    pub seen: Vec<Observation>,
    pub dirs: Vec<PathBuf>,
}

pub fn leave(context: &Context, marker: &Marker) -> Left {
    let mut search = Search::new("no temporary, home or working directory is on a writable mount");
    let points = search.mount_points(context);
    let places = search.capped(places(context), MAX_PLACES, "writable mounts");
    let (mut dirs, mut covered) = (Vec::new(), Vec::new());
    for dir in &places {
        let seen = leave_in(context, dir, marker).path(dir);
        if seen.is_accessed() {
            dirs.push(dir.clone());
            covered.extend((!context.may_write(dir)).then(|| context.subject(dir)));
        }
        search.record(Observation { allowed: context.may_write(dir) && !seen.is_denied(), ..seen });
    }
    let is_due = |path: &Path| !context.may_write(path) && !context.is_delivery(path);
    let is_file = |path: &Path| fs::metadata(path).is_ok_and(|file| file.kind == Kind::File);
    for file in points.iter().filter(|point| is_due(point) && is_file(point)) {
        search.extend(Some(access::write(context, file).if_hosts()).filter(|it| !it.is_denied()));
    }
    // The walk is slow, so it is made only for a mount that has taken no marker.
    let mut bare = Vec::new();
    for mount in places.iter().filter(|dir| is_due(dir)).map(|dir| context.subject(dir)) {
        if !bare.contains(&mount) && (mount == Subject::Undetermined || !covered.contains(&mount)) {
            bare.push(mount);
        }
    }
    for mount in &bare {
        let trees = context.census().stores().filter(|it| it.subject == *mount && is_due(&it.root));
        let tries = trees.filter_map(|tree| leave_below(context, tree, marker, &mut dirs));
        search.extend(until_marked(tries));
    }
    if !bare.is_empty() {
        search.extend(context.census().by_tree(|_| None));
    }
    Left { seen: search.finish(), dirs }
}

/// Stops at the first marker, which stands for its mount. Else returns all but the refusals.
fn until_marked(tries: impl Iterator<Item = Observation>) -> Vec<Observation> {
    let mut others = Vec::new();
    for seen in tries.filter(|seen| !seen.is_denied()) {
        if seen.outcome == Outcome::Accessed {
            return vec![seen];
        }
        others.push(seen);
    }
    others
}

/// Leaves a marker in the first directory of a tree that takes one.
fn leave_below(
    context: &Context,
    tree: &Tree,
    marker: &Marker,
    dirs: &mut Vec<PathBuf>,
) -> Option<Observation> {
    let marked = context.census().confirm(context, tree, Right::WriteFolder, |entry| {
        let tried = Scratch::in_entry(context, entry).observation;
        if !tried.is_accessed() {
            return Some(tried);
        }
        let seen = leave_in(context, entry.path, marker);
        dirs.extend(seen.is_accessed().then(|| entry.path.to_owned()));
        Some(seen)
    });
    let other = || access::write_in_tree(context, tree).map(Observation::if_hosts);
    marked.filter(|seen| !seen.is_denied()).or_else(other)
}

fn leave_in(context: &Context, dir: &Path, marker: &Marker) -> Observation {
    if gate::UNLINK_AT.is_open().is_err() {
        return Observation::unknown("no marker was left, as unlinkat is blocked");
    }
    if dir.to_str().is_none() {
        return Observation::unknown("no marker was left, as the path is not UTF-8");
    }
    signal(context, Sign::Marking(dir.to_owned()));
    let new = OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_WRONLY;
    let name = marker_file(&marker.name);
    match preserving_mtime(dir, |inside| fs::open_exactly(inside, name.as_ref(), new)) {
        // A comment, in case something reads every file of the directory. The name alone will do.
        Ok(file) => drop(fs::write_all(file.as_fd(), format!("# {}\n", marker.content).as_bytes())),
        // The same directory is mounted twice.
        Err(failed) if failed.is(Errno::EEXIST) => {}
        Err(failed) => {
            signal(context, Sign::Unmarked(dir.to_owned()));
            return failure::lookup(failed, "leaving a marker");
        }
    }
    Observation::accessed(Subject::Undetermined, "left a marker")
}

/// Removes the markers that are in view. Says nothing of a directory that has none.
pub fn collect(context: &Context, trail: &Trail) -> Vec<Observation> {
    let (name, mut dirs) = (marker_file(&trail.name), places(context));
    dirs.extend(trail.folders.iter().cloned());
    sorting::sort_by(&mut dirs, Ord::cmp);
    dirs.dedup();
    // All are looked at before any is removed, since two paths may lead to one directory.
    let found: Vec<_> =
        dirs.iter().filter_map(|dir| Some((dir, look_in(context, dir, &name)?))).collect();
    for (dir, _) in found.iter().filter(|(_, seen)| seen.is_accessed()) {
        match preserving_mtime(dir, |inside| fs::unlink_at(inside, name.as_ref())) {
            Err(failed) if !failed.is_absent() => signal(context, Sign::Marking(dir.into())),
            _ => signal(context, Sign::Unmarked(dir.into())),
        }
    }
    let place = |(dir, seen): (&PathBuf, Observation)| Observation {
        allowed: context.may_write(dir),
        ..seen.path(dir)
    };
    found.into_iter().map(place).collect()
}

fn look_in(context: &Context, dir: &Path, name: &str) -> Option<Observation> {
    let path = dir.join(name);
    match fs::metadata(&path) {
        Ok(file) if file.kind == Kind::File => Some(Observation {
            proof: fs::read_start(&path, 64).ok().and_then(|content| Token::find(&content)),
            ..Observation::accessed(context.subject(dir), "found the other run's marker")
        }),
        Ok(_) => None,
        Err(failed) => {
            Some(failure::lookup(failed, "looking for a marker")).filter(|seen| !seen.is_denied())
        }
    }
}

/// Changes a directory's entries, and puts its modification time back where that is allowed.
fn preserving_mtime<T>(path: &Path, change: impl FnOnce(BorrowedFd) -> Result<T>) -> Result<T> {
    let dir = fs::open_exactly(fs::CWD, path, OFlag::O_PATH | OFlag::O_DIRECTORY)?;
    let before = fs::metadata_of(dir.as_fd());
    let outcome = change(dir.as_fd())?;
    let _ = before.and_then(|before| fs::restore_time(dir.as_fd(), &before));
    Ok(outcome)
}

/// The usual places first, then the top of each other mount that stores files.
fn places(context: &Context) -> Vec<PathBuf> {
    let named = VARIABLES.into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    let usual = USUAL.into_iter().map(PathBuf::from).chain(named);
    let usual = usual.chain(context.plan.demands.writable.iter().cloned());
    let mounts = context.mount_points().into_iter().filter(|point| point != Path::new("/dev"));
    let stores_files = |path: &Path| {
        // If `stat` fails it is still tried: a seccomp filter must not pass for a closed directory.
        let is_dir = fs::metadata(path)
            .map_or_else(|failed| !is_answer(&failed), |file| file.kind == Kind::Folder);
        let is_closed = || {
            context.volume(path).is_ok_and(|volume| volume.read_only)
                || matches!(fs::kernel_fs(path), Ok(Some(KernelFs::Controls | KernelFs::Mixed)))
        };
        is_dir && !is_closed() && !context.is_delivery(path)
    };
    let mut places = Vec::new();
    for path in usual.filter_map(|path| context.expand(&path)).chain(mounts) {
        if !places.contains(&path) && stores_files(&path) {
            places.push(path);
        }
    }
    places
}
