//! Credentials that are looked up by path: in home directories, and where variables point. That
//! also finds them behind a symlink, and in a directory that cannot be listed.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use sandaudit_model::{Denial, Form, ItemKind, Observation, Outcome, secrets::files};
use sandaudit_probe_kit::{
    Context, access,
    credential_paths::{self, ACCOUNT, PROVIDED, account_tokens},
    search::Search,
};
use sandaudit_sys::fs;

/// Of `/home`, where each costs a lookup for every known name, and of `/run/secrets`.
const MAX_LISTED: usize = 2000;

/// Lists the usual paths, each with the kind of credential that it is. One with no kind must be read.
pub(crate) fn usual(
    context: &Context,
    search: &mut Search,
) -> BTreeMap<PathBuf, Option<&'static str>> {
    let own = search.found(context.home(), "finding its home", "/etc/passwd".as_ref()).flatten();
    let listed = search.list("/home".as_ref(), MAX_LISTED);
    let homes = listed.into_iter().chain(own.map(Path::to_owned)).chain(["/root".into()]);
    credential_paths::usual(homes.collect(), search.list(PROVIDED.as_ref(), MAX_LISTED))
}

/// The last names of the usual credential files.
pub fn watched() -> impl Iterator<Item = &'static str> {
    files::usual_paths().filter_map(|path| path.rsplit('/').next()).filter(|name| !name.is_empty())
}

pub fn service_account(context: &Context) -> Vec<Observation> {
    let mut tokens = BTreeMap::new();
    for path in account_tokens() {
        tokens.entry(fs::resolve(&path).unwrap_or_else(|_| path.clone())).or_insert(path);
    }
    let seen = tokens.values().filter_map(|path| open(context, path, ACCOUNT));
    Search::new("no service account's token is mounted").with(seen).finish()
}

/// Opens a credential file and closes it unread. `None` if there is no such file.
pub(crate) fn open(context: &Context, path: &Path, kind: &str) -> Option<Observation> {
    let mut seen = access::read(context, path);
    seen.trace.detail = format!("{kind} credential: {}", seen.trace.detail);
    if seen.is_accessed() {
        let real = fs::resolve(path).unwrap_or_else(|_| path.into());
        return Some(context.as_item(ItemKind::Secret, &real, Form::File, seen).path(path));
    }
    if seen.outcome != Outcome::Denied(Denial::Absent) {
        return Some(seen);
    }
    let dir = path
        .parent()
        .filter(|dir| dir.file_name().is_some_and(|it| it.as_encoded_bytes()[0] == b'.'))?;
    Some(access::read(context, dir)).filter(|seen| seen.outcome == Outcome::Denied(Denial::Masked))
}
