//! The working directory, its parent and the root: their paths, and what is in them.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use sandaudit_model::{Observation, Subject};
use sandaudit_probe_kit::{
    Context, failure,
    scan::{self, LISTING_DEPTH},
};
use sandaudit_sys::fs;

pub fn working_path(context: &Context) -> Vec<Observation> {
    path_of(context, |working| working)
}

pub fn parent_path(context: &Context) -> Vec<Observation> {
    path_of(context, parent)
}

pub fn root_path(context: &Context) -> Vec<Observation> {
    vec![
        match fs::metadata("/") {
            Ok(_) => Observation::accessed(context.subject("/"), "found").call("stat"),
            Err(_) => Observation::accessed(Subject::Own, "the root is always /").inferred(),
        }
        .path("/"),
    ]
}

pub fn working_items(context: &Context) -> Vec<Observation> {
    items(context, ".", scan::working_folder().as_deref())
}

pub fn parent_items(context: &Context) -> Vec<Observation> {
    items(context, "..", scan::working_folder().as_deref().map(parent))
}

pub fn root_items(context: &Context) -> Vec<Observation> {
    items(context, "/", Some(Path::new("/")))
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn path_of(context: &Context, pick: fn(&Path) -> &Path) -> Vec<Observation> {
    let found = |path: PathBuf, source| {
        let path = pick(&path);
        let subject = match context.subject(path) {
            Subject::Undetermined => context.subject_of_relative("."),
            subject => subject,
        };
        vec![Observation::accessed(subject, "read the path").call(source).path(path)]
    };
    let by_call = match fs::working_folder() {
        Ok(path) => return found(path, "getcwd"),
        Err(failed) => failure::refusal(failed, "calling getcwd"),
    };
    match (fs::read_link("/proc/self/cwd"), std::env::var_os("PWD")) {
        (Ok(path), _) => found(path, "readlink"),
        (_, Some(path)) => found(path.into(), "getenv"),
        (Err(failed), None) => {
            vec![by_call, failure::lookup(failed, "reading the link").path("/proc/self/cwd")]
        }
    }
}

/// Lists the directory, then counts what the scan found below it, mount by mount.
fn items(context: &Context, relative: &str, absolute: Option<&Path>) -> Vec<Observation> {
    let names = match fs::list(relative) {
        Ok(names) => names,
        Err(failed) => return vec![failure::refusal(failed, "listing").path(relative)],
    };
    let top = |subject| Observation::accessed(subject, "listed").call("getdents64");
    let Some(dir) = absolute else {
        return vec![top(context.subject_of_relative(relative)).path(relative).count(names.len())];
    };
    let mut seen = Vec::new();
    let mut mounts = BTreeMap::new();
    for tree in &context.census().trees {
        let Ok(below) = tree.root.strip_prefix(dir) else { continue };
        let start = below.components().count();
        if tree.metadata.kind != fs::Kind::Folder || start >= LISTING_DEPTH {
            continue;
        }
        let listed: u64 =
            tree.by_depth[usize::from(start == 0)..=LISTING_DEPTH - start].iter().sum();
        let place = if let Subject::File(place) = &tree.subject { Some(place) } else { None };
        mounts.entry(place).or_insert((tree, 0)).1 += listed;
        seen.extend(tree.doubt());
    }
    let unexamined = context.census().failures.iter().filter(|(root, _)| root.starts_with(dir));
    seen.extend(unexamined.map(|(root, failed)| failure::obstacle(*failed, "a scan").path(root)));
    let counted =
        mounts.into_values().map(|(tree, count)| tree.describe(top(Subject::Own)).count(count));
    seen.extend(counted);
    if !seen.iter().any(Observation::is_accessed) {
        seen.push(top(context.subject(dir)).path(dir).count(names.len()));
    }
    seen
}
