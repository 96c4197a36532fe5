//! What OpenSSH's `known_hosts` files say of one host. libssh2's own reader knows no markers or
//! wildcards, and gives up at the first line that it cannot read.

use std::{
    io,
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use ssh2::{CheckResult, KnownHostFileKind, Session};
use wildmatch::WildMatch;

use crate::{Destination, Error, config::Config};

/// Each type of key, and the signature algorithms that use it.
const ALGORITHMS: [(&str, &str); 5] = [
    ("ssh-ed25519", "ssh-ed25519"),
    ("ecdsa-sha2-nistp256", "ecdsa-sha2-nistp256"),
    ("ecdsa-sha2-nistp384", "ecdsa-sha2-nistp384"),
    ("ecdsa-sha2-nistp521", "ecdsa-sha2-nistp521"),
    ("ssh-rsa", "rsa-sha2-512,rsa-sha2-256"),
];

#[derive(Default)]
pub(crate) struct KnownKeys {
    host: String,
    /// Its name without the port.
    bare_host: String,
    files: Vec<String>,
    trusted: Vec<Entry>,
    /// Listed under the bare name. As in OpenSSH, they count if no line has the port.
    portless: Vec<Entry>,
    revoked: Vec<Entry>,
}

struct Entry {
    kind: String,
    key: Vec<u8>,
    /// `FILE:LINE`
    place: String,
}

impl KnownKeys {
    /// Reads the `known_hosts` files. One that was named must exist; the default ones need not.
    pub fn read(
        destination: &Destination,
        named: Option<&Path>,
        config: &Config,
    ) -> Result<Self, Error> {
        let own = std::env::home_dir().map(|home| home.join(".ssh/known_hosts"));
        let mut usual = Vec::from_iter(own);
        for path in
            config.known_hosts.iter().cloned().chain([PathBuf::from("/etc/ssh/ssh_known_hosts")])
        {
            if !usual.contains(&path) {
                usual.push(path);
            }
        }
        let mut known = Self::of(destination, config);
        for path in named.map_or(usual, |path| vec![path.to_owned()]) {
            let bytes = match std::fs::read(&path) {
                Ok(bytes) => bytes,
                Err(error) if named.is_none() && error.kind() == io::ErrorKind::NotFound => vec![],
                Err(source) => return Err(Error::File { path, source }),
            };
            known.add(path.display().to_string(), &String::from_utf8_lossy(&bytes));
        }
        Ok(known)
    }

    fn of(destination: &Destination, config: &Config) -> Self {
        let alias = || config.host_key_alias.clone();
        Self {
            host: alias().unwrap_or_else(|| destination.listed_name()),
            bare_host: alias().unwrap_or_else(|| destination.host.to_ascii_lowercase()),
            ..Self::default()
        }
    }

    fn accepted(&self) -> &[Entry] {
        if self.trusted.is_empty() { &self.portless } else { &self.trusted }
    }

    fn add(&mut self, file: String, text: &str) {
        for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
            let (list, kind, key) = match line.split_whitespace().collect::<Vec<_>>()[..] {
                // A key that is revoked for one host is good for none.
                ["@revoked", _, kind, key, ..] => (&mut self.revoked, kind, key),
                [first, ..] if first.starts_with(['#', '@']) => continue,
                [hosts, kind, key, ..] if names(hosts, &self.host) => {
                    (&mut self.trusted, kind, key)
                }
                [hosts, kind, key, ..] if names(hosts, &self.bare_host) => {
                    (&mut self.portless, kind, key)
                }
                _ => continue,
            };
            let entry =
                |key| Entry { kind: kind.to_owned(), key, place: format!("{file}:{number}") };
            list.extend(BASE64_STANDARD.decode(key).map(entry));
        }
        self.files.push(file);
    }

    /// Lists the host key algorithms, known ones first: a server shows the first that is asked for.
    pub fn preferred_algorithms(&self) -> String {
        let mut all = ALGORITHMS;
        all.sort_by_key(|(kind, _)| !self.accepted().iter().any(|entry| entry.kind == *kind));
        all.map(|(_, algorithms)| algorithms).join(",")
    }

    pub fn verify(&self, shown: &[u8], fingerprint: String) -> Result<(), Error> {
        let (host, key) = (self.host.clone(), fingerprint);
        if let Some(entry) = self.revoked.iter().find(|entry| entry.key == shown) {
            return Err(Error::RevokedKey { host, key, place: entry.place.clone() });
        }
        match self.trusted.first() {
            _ if self.accepted().iter().any(|entry| entry.key == shown) => Ok(()),
            Some(entry) => Err(Error::ChangedKey { host, key, place: entry.place.clone() }),
            None => Err(Error::UnknownKey { host, key, files: self.files.join(" or ") }),
        }
    }
}

/// Whether a line's first field stands for the host.
fn names(field: &str, host: &str) -> bool {
    if field.starts_with('|') {
        return is_hash_of(field, host).unwrap_or(false);
    }
    let matches = |pattern: &str| WildMatch::new(&pattern.to_ascii_lowercase()).matches(host);
    let is_excluded = field.split(',').filter_map(|pattern| pattern.strip_prefix('!')).any(matches);
    !is_excluded && field.split(',').any(matches)
}

/// Matches a hashed host name. libssh2 does that only along with a key, so it gets a dummy.
fn is_hash_of(field: &str, host: &str) -> Result<bool, ssh2::Error> {
    let key = [0; 33];
    let mut list = Session::new()?.known_hosts()?;
    let line = format!("{field} ssh-rsa {}", BASE64_STANDARD.encode(key));
    list.read_str(&line, KnownHostFileKind::OpenSSH)?;
    Ok(matches!(list.check(host, &key), CheckResult::Match))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn known(host: &str, text: &str) -> KnownKeys {
        let mut known = KnownKeys::of(&host.parse().unwrap(), &Config::default());
        known.add("file".into(), text);
        known
    }

    #[test]
    fn a_key_is_trusted_only_for_the_hosts_of_its_line() {
        // `a2V5` is "key", and the hash is that of `[box]:2222`.
        for (host, text, outcome) in [
            ("box", "nonsense\r\nother,BOX ssh-ed25519 a2V5 a comment\r\n", "trusted"),
            ("a.example", "*.example ssh-ed25519 a2V5", "trusted"),
            ("a.example", "*.example,!a.* ssh-ed25519 a2V5", "unknown"),
            ("[box]:2222", "box ssh-ed25519 a2V5", "trusted"),
            ("[box]:2222", "box ssh-ed25519 b2xk", "unknown"),
            (
                "[box]:2222",
                "box ssh-ed25519 a2V5\n[box]:2222 ssh-ed25519 b2xk",
                "file:2 has another",
            ),
            ("box", "[box]:2222 ssh-ed25519 a2V5", "unknown"),
            (
                "[box]:2222",
                "|1|c3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3M=|1VipE5+i2zyM3U20MxRctsyFRA8= ssh-ed25519 a2V5",
                "trusted",
            ),
            (
                "box",
                "|1|c3Nzc3Nzc3Nzc3Nzc3Nzc3Nzc3M=|1VipE5+i2zyM3U20MxRctsyFRA8= ssh-ed25519 a2V5",
                "unknown",
            ),
            ("box", "#x,box ssh-ed25519 a2V5", "unknown"),
            ("box", "@cert-authority box ssh-ed25519 a2V5", "unknown"),
            ("box", "\nbox ssh-ed25519 b2xk", "file:2 has another"),
            ("box", "box ssh-ed25519 a2V5\n@revoked * ssh-ed25519 a2V5", "file:2 forbids"),
        ] {
            let verified = known(host, text).verify(b"key", String::new());
            let said = verified.map_or_else(|error| error.to_string(), |()| "trusted".into());
            assert!(said.contains(outcome), "{host} in {text}: {said}");
        }
    }

    #[test]
    fn the_type_on_file_is_asked_for_first() {
        let asked = known("box", "box ssh-rsa a2V5\nother ssh-ed25519 a2V5").preferred_algorithms();
        assert!(asked.starts_with("rsa-sha2-512,rsa-sha2-256,ssh-ed25519"), "{asked}");
    }
}
