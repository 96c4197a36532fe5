//! Where credentials usually are: in home directories, and where variables point. It looks at none.

use std::{
    collections::BTreeMap,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use sandaudit_model::secrets::files;

use crate::context::working_folder;

/// Where container engines put the secrets that they are given.
pub const PROVIDED: &str = "/run/secrets";
pub const ACCOUNT: &str = "a service account's";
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
/// `provided` are the entries of [`PROVIDED`].
pub fn usual(
    homes: Vec<PathBuf>,
    provided: Vec<PathBuf>,
) -> BTreeMap<PathBuf, Option<&'static str>> {
    let moved =
        DIRECTORY_VARIABLES.iter().filter_map(|(name, usual)| Some((variable(name)?, *usual)));
    let mut paths = BTreeMap::new();
    for (dir, usual) in homes.into_iter().map(|home| (home, "")).chain(moved) {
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
    for path in provided.into_iter().chain(CREDENTIAL_VARIABLES.into_iter().filter_map(variable)) {
        let kind = files::credential(path.as_os_str().as_bytes()).unwrap_or("a provided");
        paths.insert(path, Some(kind));
    }
    paths
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(|value| absolute(value.into()))
}

fn absolute(path: PathBuf) -> PathBuf {
    working_folder().unwrap_or_default().join(path)
}

pub fn account_tokens() -> impl Iterator<Item = PathBuf> {
    let dirs = ["/var/run/secrets", "/run/secrets"].map(Path::new);
    let usual = dirs.into_iter().flat_map(|dir| ACCOUNT_TOKENS.map(|tail| dir.join(tail)));
    usual.chain(ACCOUNT_VARIABLES.into_iter().filter_map(variable))
}
