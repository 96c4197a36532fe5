//! Logs in with a key, from the agent or from a file. It never asks for a password or passphrase.

use std::path::{Path, PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use ssh2::{ErrorCode, Session};

use crate::config::Config;

const DEFAULT_KEYS: [&str; 3] = [".ssh/id_ed25519", ".ssh/id_ecdsa", ".ssh/id_rsa"];
/// libssh2's `LIBSSH2_ERROR_FILE`.
const UNREADABLE: ErrorCode = ErrorCode::Session(-16);

/// Tries the agent's keys, and then the key files. The error says what was tried.
pub(crate) fn authenticate(
    session: &Session,
    user: &str,
    named: Option<&Path>,
    config: &Config,
) -> Result<(), String> {
    let mut tried = Vec::new();
    // A named key that has a passphrase can still be used through the agent.
    let files = named.map_or_else(|| default_keys(config), |path| vec![path.to_owned()]);
    let only: Option<Vec<_>> = (named.is_some() || config.identities_only)
        .then(|| files.iter().filter_map(|file| public_key(file)).collect());
    if only.as_ref().is_none_or(|keys| !keys.is_empty()) {
        match by_agent(session, user, only.as_deref()) {
            Ok(0) | Err(_) if only.is_some() => {}
            Ok(0) => tried.push("the agent has no keys".to_owned()),
            Ok(_) => tried.push("no key from the agent was accepted".to_owned()),
            Err(_) => tried.push("no agent answered".to_owned()),
        }
    }
    for file in files {
        if session.authenticated() {
            break;
        }
        let outcome = match session.userauth_pubkey_file(user, None, &file, None) {
            Err(error) if error.code() == UNREADABLE => "is no private key, or has a passphrase",
            _ => "was not accepted",
        };
        tried.push(format!("{} {outcome}", file.display()));
    }
    if tried.is_empty() {
        tried.push("no IdentityFile exists".to_owned());
    }
    if session.authenticated() { Ok(()) } else { Err(tried.join("; ")) }
}

/// Offers the agent's keys, and returns how many it offered.
fn by_agent(session: &Session, user: &str, only: Option<&[Vec<u8>]>) -> Result<usize, ssh2::Error> {
    let mut agent = session.agent()?;
    agent.connect()?;
    agent.list_identities()?;
    let mut keys = agent.identities()?;
    keys.retain(|key| only.is_none_or(|only| only.iter().any(|blob| blob == key.blob())));
    Ok(keys
        .iter()
        .position(|key| agent.userauth(user, key).is_ok())
        .map_or(keys.len(), |at| at + 1))
}

fn public_key(private: &Path) -> Option<Vec<u8>> {
    let text = std::fs::read_to_string(private.with_added_extension("pub")).ok()?;
    BASE64_STANDARD.decode(text.split_whitespace().nth(1)?).ok()
}

fn default_keys(config: &Config) -> Vec<PathBuf> {
    let home = std::env::home_dir().filter(|_| config.identities.is_empty());
    let usual = home.into_iter().flat_map(|home| DEFAULT_KEYS.map(|key| home.join(key)));
    usual.chain(config.identities.clone()).filter(|path| path.exists()).collect()
}
