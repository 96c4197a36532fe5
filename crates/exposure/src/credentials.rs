//! Credential files. Each is opened and closed, never read.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use sandaudit_model::{Denial, Observation, Outcome};
use sandaudit_probe_kit::{Context, access, search::Search};
use sandaudit_sys::fs::{self, Kind};

const KNOWN: &str = include_str!("credentials.txt");
/// Packages ship sample files with these names, so deeper ones count only in their usual directory.
const MAX_BARE_DEPTH: usize = 2;
/// Of `/home`, where each costs a lookup for every known name, and of `/run/secrets`.
const MAX_LISTED: usize = 2000;
const MAX_SHOWN: usize = 100;
const POINTING_VARIABLES: [&str; 4] = [
    "AWS_SHARED_CREDENTIALS_FILE",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "HF_TOKEN_PATH",
    "KUBECONFIG",
];
const ACCOUNT_TOKENS: [&str; 3] = [
    "kubernetes.io/serviceaccount/token",
    "eks.amazonaws.com/serviceaccount/token",
    "azure/tokens/azure-identity-token",
];

fn known() -> impl Iterator<Item = (&'static str, &'static str)> + Clone {
    KNOWN.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(' '))
}

pub fn watched() -> impl Iterator<Item = &'static str> {
    known().filter_map(|(path, _)| path.rsplit('/').next())
}

pub fn files(context: &Context) -> Vec<Observation> {
    let mut search = Search::new("no known credential file is in view");
    // Looking by name also finds what is in a directory that cannot be listed.
    let own = search.found(context.home(), "finding its home", "/etc/passwd".as_ref()).flatten();
    let listed = search.list("/home".as_ref(), MAX_LISTED);
    let homes = listed.into_iter().chain(own.map(Path::to_owned)).chain(["/root".into()]);
    let mut paths: BTreeMap<PathBuf, &str> =
        homes.flat_map(|home| known().map(move |(tail, kind)| (home.join(tail), kind))).collect();
    let is_file = |path: &PathBuf| !fs::metadata(path).is_ok_and(|found| found.kind != Kind::File);
    let named = POINTING_VARIABLES.into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    let provided = search.list("/run/secrets".as_ref(), MAX_LISTED).into_iter().chain(named);
    paths.extend(provided.filter(is_file).map(|path| (path, "a provided")));
    // A mounted file may be known only by the name that the mount table gives its source.
    search.mounts(context);
    for entry in search.matches(context).iter().filter(|it| it.metadata.kind != Kind::Folder) {
        let source = mounted_from(context, &entry.path);
        let is_near = entry.depth <= MAX_BARE_DEPTH && !entry.path.starts_with("/usr/lib");
        let fits = |tail: &str| {
            let is_key = tail.starts_with(".ssh/") && entry.path.ends_with(&tail[5..]);
            let has_tail =
                entry.path.ends_with(tail) || source.as_ref().is_some_and(|it| it.ends_with(tail));
            has_tail && (is_near || tail.contains('/')) || is_key && is_near
        };
        paths.extend(
            known().find(|(tail, _)| fits(tail)).map(|(_, kind)| (entry.path.clone(), kind)),
        );
    }
    search.extend(paths.into_iter().filter_map(|(path, kind)| open(context, &path, kind)));
    search.thinned(MAX_SHOWN).finish()
}

pub fn service_account(context: &Context) -> Vec<Observation> {
    let dirs = ["/var/run/secrets", "/run/secrets"].map(Path::new);
    let paths = dirs.iter().flat_map(|dir| ACCOUNT_TOKENS.map(|tail| dir.join(tail)));
    let seen = paths.filter_map(|path| open(context, &path, "a service account's"));
    Search::new("no service account's token is mounted").with(seen).finish()
}

/// Opens a credential file and closes it unread. `None` if there is no such file.
fn open(context: &Context, path: &Path, kind: &str) -> Option<Observation> {
    let mut seen = access::read(context, path);
    seen.trace.detail = format!("{kind} credential: {}", seen.trace.detail);
    if seen.outcome != Outcome::Denied(Denial::Absent) {
        return Some(seen);
    }
    let dir = path
        .parent()
        .filter(|dir| dir.file_name().is_some_and(|it| it.as_encoded_bytes()[0] == b'.'))?;
    Some(access::read(context, dir)).filter(|seen| seen.outcome == Outcome::Denied(Denial::Masked))
}

/// The path that a mounted file has in its own file system, which may say what it is.
fn mounted_from(context: &Context, path: &Path) -> Option<PathBuf> {
    let mount = context.mounts()?.holding(path)?;
    Some(mount.root.join(path.strip_prefix(&mount.point).ok()?))
}
