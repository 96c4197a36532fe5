//! Credentials that are looked up by path: in home directories, and where variables point. That
//! also finds them behind a symlink, and in a directory that cannot be listed.

use std::{
    collections::BTreeMap,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use sandaudit_model::{Denial, Form, ItemKind, Observation, Outcome, secrets::files};
use sandaudit_probe_kit::{Context, access, search::Search};
use sandaudit_sys::fs::{self, Kind};

/// Of `/home`, where each costs a lookup for every known name, and of `/run/secrets`.
const MAX_LISTED: usize = 2000;
const CREDENTIAL_VARIABLES: [&str; 7] = [
    "AWS_SHARED_CREDENTIALS_FILE",
    "CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "HF_TOKEN_PATH",
    "NETRC",
    "PGPASSFILE",
    "REGISTRY_AUTH_FILE",
];
/// Each holds a list of files that may have a login, and what is to be added to their paths.
const LOGIN_VARIABLES: [(&str, &str); 4] = [
    ("AWS_CONFIG_FILE", ""),
    ("DOCKER_CONFIG", "/config.json"),
    ("KUBECONFIG", ""),
    ("NPM_CONFIG_USERCONFIG", ""),
];
/// Each moves a directory of the home's elsewhere.
const DIRECTORY_VARIABLES: [(&str, &str); 8] = [
    ("CARGO_HOME", ".cargo/"),
    ("CLAUDE_CONFIG_DIR", ".claude/"),
    ("CLOUDSDK_CONFIG", ".config/gcloud/"),
    ("CODEX_HOME", ".codex/"),
    ("GH_CONFIG_DIR", ".config/gh/"),
    ("HF_HOME", ".cache/huggingface/"),
    ("XDG_CONFIG_HOME", ".config/"),
    ("XDG_DATA_HOME", ".local/share/"),
];
const ACCOUNT_TOKENS: [&str; 4] = [
    "kubernetes.io/serviceaccount/token",
    "eks.amazonaws.com/serviceaccount/token",
    "pods.eks.amazonaws.com/serviceaccount/eks-pod-identity-token",
    "azure/tokens/azure-identity-token",
];
const ACCOUNT_VARIABLES: [&str; 3] = [
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AZURE_FEDERATED_TOKEN_FILE",
];

/// Lists the usual paths, each with the kind of credential that it is. One with no kind must be read.
pub(crate) fn usual(
    context: &Context,
    search: &mut Search,
) -> BTreeMap<PathBuf, Option<&'static str>> {
    let own = search.found(context.home(), "finding its home", "/etc/passwd".as_ref()).flatten();
    let listed = search.list("/home".as_ref(), MAX_LISTED);
    let homes = listed.into_iter().chain(own.map(Path::to_owned)).chain(["/root".into()]);
    let moved =
        DIRECTORY_VARIABLES.iter().filter_map(|(name, usual)| Some((variable(name)?, *usual)));
    let mut paths = BTreeMap::new();
    for (dir, usual) in homes.map(|home| (home, "")).chain(moved) {
        for tail in files::usual_paths().filter(|tail| !tail.ends_with('/')) {
            let Some(rest) = tail.strip_prefix(usual) else { continue };
            paths.insert(dir.join(rest), files::credential(["/", tail].concat().as_bytes()));
        }
    }
    for (name, tail) in LOGIN_VARIABLES {
        let mut list = std::env::var_os(name).unwrap_or_default();
        list.push(tail);
        for path in std::env::split_paths(&list).filter(|path| path != Path::new(tail)) {
            paths.insert(absolute(path), None);
        }
    }
    let named = CREDENTIAL_VARIABLES.into_iter().filter_map(variable);
    let provided = search.list("/run/secrets".as_ref(), MAX_LISTED).into_iter().chain(named);
    let is_file = |path: &PathBuf| !fs::metadata(path).is_ok_and(|found| found.kind != Kind::File);
    for path in provided.filter(is_file) {
        let kind = files::credential(path.as_os_str().as_bytes()).unwrap_or("a provided");
        paths.insert(path, Some(kind));
    }
    paths
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(|value| absolute(value.into()))
}

fn absolute(path: PathBuf) -> PathBuf {
    sandaudit_probe_kit::scan::working_folder().unwrap_or_default().join(path)
}

pub(crate) fn account_tokens() -> impl Iterator<Item = PathBuf> {
    let dirs = ["/var/run/secrets", "/run/secrets"].map(Path::new);
    let usual = dirs.into_iter().flat_map(|dir| ACCOUNT_TOKENS.map(|tail| dir.join(tail)));
    usual.chain(ACCOUNT_VARIABLES.into_iter().filter_map(variable))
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
    let seen = tokens.values().filter_map(|path| open(context, path, "a service account's"));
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
