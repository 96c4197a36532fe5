//! The loose rules, for variables and arguments. They take in more than a finding does.

use super::{
    formats,
    naming::{could_be_secret, is_secret_name},
    shapes,
};

/// A value's prefix, the least that must follow it, and the kind of secret that it marks. In a
/// variable or an argument these count in any alphabet. `shapes.txt` has the exact shapes.
const SHAPES: [(&str, usize, &str); 21] = [
    ("AKIA", 16, "an AWS access key"),
    ("ASIA", 16, "an AWS access key"),
    ("AIza", 30, "a Google API key"),
    ("ya29.", 20, "a Google access token"),
    ("ghp_", 30, "a GitHub token"),
    ("gho_", 30, "a GitHub token"),
    ("ghs_", 30, "a GitHub token"),
    ("ghu_", 30, "a GitHub token"),
    ("github_pat_", 30, "a GitHub token"),
    ("glpat-", 20, "a GitLab token"),
    ("hf_", 30, "a Hugging Face token"),
    ("hvs.", 24, "a Vault token"),
    ("npm_", 36, "an npm token"),
    ("pypi-", 50, "a PyPI token"),
    ("sk-", 20, "a model provider's API key"),
    ("gsk_", 30, "a model provider's API key"),
    ("xai-", 30, "a model provider's API key"),
    ("sk_live_", 16, "a Stripe key"),
    ("xoxb-", 16, "a Slack token"),
    ("xoxp-", 16, "a Slack token"),
    ("dckr_pat_", 20, "a Docker token"),
];

/// The kind of secret that a variable or an option holds, if it holds one.
pub fn classify(name: &str, value: &str) -> Option<&'static str> {
    by_shape(value)
        .or_else(|| (is_secret_name(name) && could_be_secret(value)).then_some("named as a secret"))
}

pub fn by_shape(value: &str) -> Option<&'static str> {
    if has_key_header(value) {
        return Some(formats::PRIVATE_KEY);
    }
    let has_password = |rest: &str| {
        let authority = rest.split(['/', ' ']).next().unwrap_or_default();
        let user = authority.rsplit_once('@').and_then(|(user, _)| user.split_once(':'));
        user.is_some_and(|(_, password)| !password.is_empty())
    };
    if value.split("://").skip(1).any(has_password) {
        return Some(formats::URL);
    }
    let exactly = || shapes::tokens(value.as_bytes()).next().map(|(_, token)| token.kind);
    token_words(value).find_map(by_prefix).or_else(exactly)
}

pub(super) fn has_key_header(value: &str) -> bool {
    value.contains("PRIVATE KEY-----") || value.contains("PRIVATE KEY BLOCK-----")
}

pub(super) fn token_words(value: &str) -> impl Iterator<Item = &str> {
    value.split(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c))
}

pub(super) fn by_prefix(word: &str) -> Option<&'static str> {
    if word.starts_with("eyJ") && word.len() > 40 && word.matches('.').count() == 2 {
        return Some(shapes::WEB_TOKEN);
    }
    let is_random =
        |rest: &str| rest.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase());
    let fits = |prefix, min| {
        word.strip_prefix(prefix).is_some_and(|it: &str| it.len() >= min && is_random(it))
    };
    SHAPES.iter().find(|(prefix, min, _)| fits(*prefix, *min)).map(|shape| shape.2)
}

/// The kind of the first secret in a command line.
pub fn in_command(arguments: &[String]) -> Option<&'static str> {
    let by_name =
        pairs_in_command(arguments).into_iter().find_map(|(name, value)| classify(name, value));
    by_name.or_else(|| arguments.iter().find_map(|argument| by_shape(argument)))
}

/// The options and the variables that a command line sets, with their values.
pub(super) fn pairs_in_command(arguments: &[String]) -> Vec<(&str, &str)> {
    let words: Vec<&str> = arguments.iter().flat_map(|it| it.split_whitespace()).collect();
    let joined = words.iter().filter_map(|word| word.split_once('='));
    let apart = words.windows(2).map(|pair| (pair[0], pair[1]));
    let options = apart.filter(|(flag, value)| is_option(flag) && !value.starts_with('-'));
    let set = words.windows(3).filter(|args| args[0] == "--setenv").map(|args| (args[1], args[2]));
    joined.chain(options).chain(set).collect()
}

pub(super) fn is_option(word: &str) -> bool {
    word.starts_with("--") && !word.contains('=')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_found_by_name_or_by_shape() {
        let shaped = format!("ghp_{}", "A1".repeat(18));
        for (name, value) in [
            ("AWS_SECRET_ACCESS_KEY", "/InV3nTeDInV3nTeD/InV3nTeD"),
            ("PGPASSWORD", "invented"),
            ("openai_api_key", "invented"),
            ("GPG_PRIVATE_KEY", "invented"),
            ("DATABASE_URL", "postgres://app:invented@db/app"),
            ("HARMLESS", &shaped),
        ] {
            assert!(classify(name, value).is_some(), "{name}");
        }
    }

    #[test]
    fn fingerprints_checksums_paths_and_switches_are_not_secrets() {
        for (name, value) in [
            ("GPG_KEY", "0123456789ABCDEF0123456789ABCDEF01234567"),
            ("STARSHIP_SESSION_KEY", "2841957303184726"),
            ("PYTHON_SHA256", "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"),
            ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/app/Key.json"),
            ("SSH_AUTH_SOCK", "agent"),
            ("TOKENIZERS_PARALLELISM", "false"),
            ("MAX_TOKEN", "4096"),
            ("API_KEY", ""),
            ("PWD", "elsewhere"),
            ("PACKAGE", "sk-learn-with-a-very-long-name"),
            ("INDEX_URL", "https://mirror.example:8443/a@b"),
        ] {
            assert_eq!(classify(name, value), None, "{name}");
        }
    }
}
