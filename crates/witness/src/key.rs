//! The secret that a witness shares with its audits. Only proofs of it cross the wire.

use std::{
    fmt,
    fs::File,
    io::{self, Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
    str::FromStr,
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use hmac::{Hmac, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

/// Whoever sees one proof can try guesses against it at leisure, so a password will not do.
const MIN_LENGTH: usize = 32;
const MAX_LENGTH: usize = 1024;

/// Serialising it gives the secret itself. `Debug` does not.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Key(String);

/// None of these quotes the key.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BadKey {
    #[error("could not read the key: {0}")]
    Unreadable(#[from] io::Error),
    #[error(
        "a key is one word of {MIN_LENGTH} to {MAX_LENGTH} ASCII characters; \
         `sandaudit witness --new-key FILE` makes one"
    )]
    Malformed,
}

/// Why an audit and a witness do not trust each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum KeyFault {
    #[error("it needs a key, and none was given")]
    Missing,
    #[error("the key is wrong")]
    Wrong,
    #[error("a key was given, but it has none, so its answers cannot be trusted")]
    Unexpected,
    #[error("its answer was not made with the key")]
    Forged,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Proof(String);

impl Key {
    /// Writes a new key to a new file that only its owner can read.
    pub fn create(path: &Path) -> io::Result<Self> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
        let key = Self(URL_SAFE_NO_PAD.encode(bytes));
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
        writeln!(file, "{}", key.0)?;
        Ok(key)
    }

    pub fn read(path: &Path) -> Result<Self, BadKey> {
        let mut bytes = Vec::new();
        File::open(path)?.take(2 * MAX_LENGTH as u64).read_to_end(&mut bytes)?;
        sandaudit_model::text::decode(&bytes).map_err(|_| BadKey::Malformed)?.parse()
    }

    pub(crate) fn prove(&self, parts: &[&str]) -> Proof {
        Proof(URL_SAFE_NO_PAD.encode(self.digest(parts).finalize().into_bytes()))
    }

    pub(crate) fn accepts(&self, parts: &[&str], proof: &Proof) -> bool {
        let bytes = URL_SAFE_NO_PAD.decode(&proof.0);
        bytes.is_ok_and(|bytes| self.digest(parts).verify_slice(&bytes).is_ok())
    }

    fn digest(&self, parts: &[&str]) -> Hmac<Sha256> {
        let mut digest = Hmac::new_from_slice(self.0.as_bytes()).expect("HMAC takes any length");
        for part in parts {
            // With its length, no text can pass from one part to the next.
            digest.update(&(part.len() as u64).to_be_bytes());
            digest.update(part.as_bytes());
        }
        digest
    }
}

impl FromStr for Key {
    type Err = BadKey;

    fn from_str(text: &str) -> Result<Self, BadKey> {
        let word = text.trim();
        let is_valid = (MIN_LENGTH..=MAX_LENGTH).contains(&word.len())
            && word.bytes().all(|byte| byte.is_ascii_graphic());
        is_valid.then(|| Self(word.to_owned())).ok_or(BadKey::Malformed)
    }
}

impl TryFrom<String> for Key {
    type Error = BadKey;

    fn try_from(text: String) -> Result<Self, BadKey> {
        text.parse()
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Key(..)")
    }
}
