//! Whether a variable's name says that it holds a secret, and whether its value could be one.

use std::sync::LazyLock;

use super::rules;

static SETTINGS: LazyLock<Vec<&str>> =
    LazyLock::new(|| rules::list(include_str!("keys.txt"), "about"));

const SECRET_WORDS: [&str; 13] = [
    "APIKEY",
    "AUTH",
    "AUTHORIZATION",
    "CREDENTIAL",
    "CREDENTIALS",
    "KEY",
    "PASS",
    "PASSPHRASE",
    "PASSWD",
    "PASSWORD",
    "PAT",
    "SECRET",
    "TOKEN",
];
/// A name that ends in one of these describes a secret, and does not hold it.
const ABOUT_WORDS: [&str; 27] = [
    "ALGORITHM",
    "BACKEND",
    "CHECKSUM",
    "COUNT",
    "DIGEST",
    "DIR",
    "ENABLED",
    "ENDPOINT",
    "FILE",
    "FINGERPRINT",
    "HELPER",
    "HOST",
    "ID",
    "LENGTH",
    "LIMIT",
    "MD5",
    "METHOD",
    "MODE",
    "NAME",
    "PATH",
    "SHA",
    "SHA256",
    "SHA512",
    "SOCK",
    "TYPE",
    "URL",
    "USER",
];
const PUBLIC_WORDS: [&str; 8] =
    ["CACHE", "GPG", "PARTITION", "PGP", "PUB", "PUBLIC", "PUBLISHABLE", "STARSHIP"];

pub(super) fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words: Vec<&str> = name.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    let has = |list: &[&str]| words.iter().any(|word| list.contains(word));
    let runs_together = ["PASSWORD", "SECRET", "TOKEN", "APIKEY", "ACCESSKEY", "_PWD", "_PW"];
    let only_a_key = !has(&["PRIVATE", "SECRET", "PASSWORD", "PASSPHRASE", "TOKEN"]);
    (has(&SECRET_WORDS) || runs_together.iter().any(|end| name.ends_with(end)))
        && !words.last().is_some_and(|last| ABOUT_WORDS.contains(last))
        && !(only_a_key && has(&PUBLIC_WORDS))
}

pub(super) fn could_be_secret(value: &str) -> bool {
    const SWITCHES: [&str; 9] =
        ["true", "false", "none", "null", "enabled", "disabled", "required", "auto", "unset"];
    // One key in 64 starts with a slash too, but soon has a capital that a path rarely does.
    let is_path = ["/", "./", "~/"].iter().any(|start| value.starts_with(start))
        && (value.contains('.') || value.matches(|c: char| c.is_ascii_uppercase()).count() < 4);
    let is_count = value.len() < 8 && value.bytes().all(|byte| byte.is_ascii_digit());
    value.len() >= 4 && !is_path && !is_count && !SWITCHES.contains(&&*value.to_ascii_lowercase())
}

/// Whether it names how secrets are handled, as `PASSWORD_HASHER` does. Redaction hides it anyway.
pub(super) fn is_about_secrets(name: &str) -> bool {
    let last = name.rsplit(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
    SETTINGS.iter().any(|word| word.eq_ignore_ascii_case(last))
}
