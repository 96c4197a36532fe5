//! What may be shown of a settings file or a command line that is meant to be used again.

use sandaudit_launch::setup::SettingsFile;
use sandaudit_model::secrets::{HIDDEN, Purpose, Redactor, Syntax, by_shape, classify};
use serde_json::Value;

use super::Revised;

pub(super) type Parse = fn(&str) -> Option<Value>;

/// Tables of variables or headers, in which a secret can have any name.
const TABLES: [&str; 7] =
    ["args", "containerEnv", "env", "headers", "http_headers", "remoteEnv", "set"];
/// Options whose value is `NAME=VALUE`.
const ASSIGNING: [&str; 8] = [
    "-e",
    "-E",
    "--env",
    "--setenv",
    "--build-arg",
    "Environment",
    "SetCredential",
    "SetCredentialEncrypted",
];
const MIN_SECRET: usize = 4;
const MIN_GENERATED: usize = 16;
/// What Codex's settings say of a path or a host, whatever that is called.
const ACCESS: [&str; 5] = ["allow", "deny", "none", "read", "write"];

pub(super) fn file(old: &SettingsFile, text: &str, parse: Parse) -> Revised {
    let (before, after) = (old.text.as_deref().unwrap_or_default(), text);
    let (before, after) = (self::text(before, parse), self::text(after, parse));
    let path = old.path.to_string_lossy();
    let from = if old.text.is_some() { &*path } else { "/dev/null" };
    let diff = similar::TextDiff::from_lines(&before, &after);
    let diff = diff.unified_diff().context_radius(2).header(from, &path).to_string();
    Revised {
        settings_path: Some(old.path.clone()),
        settings_text: Some(after),
        settings_diff: Some(diff),
        ..Revised::default()
    }
}

/// Hides the values that could be secrets, and the words of comments that could.
fn text(text: &str, parse: Parse) -> String {
    let mut secrets = Vec::new();
    parse(text).iter().for_each(|value| collect("", value, &mut secrets));
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let mut shown = text.to_owned();
    for secret in secrets.iter().filter(|secret| secret.len() >= MIN_SECRET) {
        // One with escapes or line breaks is written in pieces.
        let pieces =
            secret.split(|it: char| it.is_control() || "\"\\".contains(it) || !it.is_ascii());
        shown = pieces.filter(|it| it.len() >= MIN_SECRET).fold(shown, |all, it| hide(&all, it));
    }
    generated_hidden(&String::from_iter(shown.split_inclusive('\n').map(comment_hidden)))
}

/// Hides what looks generated, under any name: a webhook's URL is its own key. Paths and digests stay.
fn generated_hidden(text: &str) -> String {
    let is_generated = |piece: &str| {
        piece.len() >= MIN_GENERATED
            && piece.contains(|it: char| it.is_ascii_digit())
            && piece.contains(|it: char| it.is_ascii_alphabetic())
    };
    let hidden = |word: &str| {
        let rest =
            word.split_once("://").map(|(_, it)| it.trim_start_matches(|it| !"/?#".contains(it)));
        let pieces = match rest {
            Some(rest) => rest,
            None if word.contains('/') || word.contains("sha256:") => "",
            None => word,
        };
        let pieces = pieces.split(|it: char| !it.is_ascii_alphanumeric() && !"-_+%".contains(it));
        let secrets = pieces.filter(|piece| match rest {
            Some(_) => is_generated(piece),
            None => piece.split(['-', '_']).any(is_generated),
        });
        secrets.fold(word.to_owned(), |all, it| all.replace(it, HIDDEN))
    };
    text.split_inclusive(|it: char| it.is_whitespace() || "\"'".contains(it)).map(hidden).collect()
}

/// Replaces a value, but not a longer word or a key that it is a part of.
fn hide(text: &str, value: &str) -> String {
    let is_word = |it: char| it.is_alphanumeric() || "_-/".contains(it);
    let (mut shown, mut end) = (String::new(), 0);
    for (at, _) in text.match_indices(value) {
        let (before, after) = (&text[..at], &text[at + value.len()..]);
        let is_key = after.trim_start_matches(['"', ' ']).starts_with([':', '=']);
        let is_part = before.ends_with(is_word) || after.starts_with(is_word) || is_key;
        if !is_part || value.len() >= 12 {
            shown += &format!("{}{HIDDEN}", &text[end..at]);
            end = at + value.len();
        }
    }
    shown + &text[end..]
}

fn comment_hidden(line: &str) -> String {
    let is_mark = |it: char| it.is_whitespace() || "\"'`,;".contains(it);
    let start = ["#", "//", "/*", "* "].iter().filter_map(|mark| line.find(mark)).min();
    let (code, comment) = line.split_at(start.unwrap_or(line.len()));
    let words = Vec::from_iter(comment.split(is_mark).filter(|word| !word.is_empty()));
    let parts = words.iter().flat_map(|word| word.split(['=', ':'])).filter(|it| !it.is_empty());
    let parts = Vec::from_iter(parts);
    let is_value = |value: &str| value.contains(|it: char| it.is_ascii_digit()) || value.len() > 15;
    let named = parts.windows(2).filter(|it| classify(it[0], it[1]).is_some() && is_value(it[1]));
    let secrets =
        words.iter().copied().filter(|it| by_shape(it).is_some()).chain(named.map(|it| it[1]));
    code.to_owned() + &secrets.fold(comment.to_owned(), |all, it| all.replace(it, HIDDEN))
}

fn collect(key: &str, value: &Value, secrets: &mut Vec<String>) {
    match value {
        Value::String(text) if ACCESS.contains(&&**text) => {}
        Value::String(text) if !is_reference(text) && classify(key, text).is_some() => {
            secrets.push(text.clone());
        }
        // A line for a shell.
        Value::String(text) if text.contains(' ') => {
            let words = text.split(|it: char| it.is_whitespace() || "\"'".contains(it));
            secrets.extend(in_words(&Vec::from_iter(words.filter(|it| !it.is_empty()))));
        }
        Value::Array(items) => {
            secrets.extend(in_words(&Vec::from_iter(items.iter().filter_map(Value::as_str))));
            items.iter().for_each(|item| collect("", item, secrets));
        }
        Value::Object(table) => {
            for (name, value) in table {
                match value.as_str().filter(|_| TABLES.contains(&key)) {
                    Some(text) => secrets.extend(unless_plain(name, text)),
                    None => collect(name, value, secrets),
                }
            }
        }
        _ => {}
    }
}

/// As `${localEnv:NAME}`, which names a secret and holds none.
fn is_reference(value: &str) -> bool {
    value
        .strip_prefix("${")
        .and_then(|rest| rest.strip_suffix('}'))
        .is_some_and(|inner| !inner.contains('}') && inner.matches(':').count() < 2)
}

/// A variable's value, unless `harden` would print it among a container's options.
fn unless_plain(name: &str, value: &str) -> Option<String> {
    let is_own = crate::EgressProxy::variables().iter().any(|(_, own)| own == value);
    let literal = value.split(':').fold(String::new(), |all, part| all + part + "/");
    let words = [format!("--env={name}={value}"), "image".into()];
    let shown = Redactor::default().arguments(&words, Syntax::Run, Purpose::Rerun);
    let is_path_list = name.ends_with("PATH") && by_shape(&literal).is_none();
    (shown[0] != words[0] && !is_reference(value) && !is_own && !is_path_list).then(|| value.into())
}

/// The secrets among the words of a command.
fn in_words(words: &[&str]) -> Vec<String> {
    let mut secrets = Vec::new();
    for (at, word) in words.iter().enumerate() {
        let before = |back: usize| at.checked_sub(back).map_or("", |at| words[at]);
        let mut parts = Vec::from_iter(word.split('='));
        parts.splice(..0, [before(1)]);
        let assigning = parts.iter().position(|part| ASSIGNING.contains(part));
        let rest = assigning.map(|at| parts[at + 1..].join("="));
        let named = word.split_once('=').filter(|(name, value)| classify(name, value).is_some());
        let is_named =
            before(1).starts_with('-') && !word.starts_with('-') && !before(1).contains('=')
                || before(1).eq_ignore_ascii_case("bearer");
        secrets.extend(match rest.as_deref().and_then(|rest| rest.split_once(['=', ':'])) {
            _ if is_reference(word) => None,
            _ if before(2) == "--setenv" && !before(1).contains('=') => {
                unless_plain(before(1), word)
            }
            Some((name, value)) => unless_plain(name, value),
            None if let Some((_, value)) = named => (!is_reference(value)).then(|| value.into()),
            None if is_named => {
                classify(&before(1).replace("earer", "earer_token"), word).map(|_| (*word).into())
            }
            None => by_shape(word).map(|_| (*word).into()),
        });
    }
    secrets
}

pub(super) fn command(words: &[String]) -> Vec<String> {
    let mut secrets = in_words(&Vec::from_iter(words.iter().map(String::as_str)));
    // As in `env NAME=VALUE bwrap`.
    let is_variable = |name: &str| {
        name.bytes().all(|it| it.is_ascii_uppercase() || it.is_ascii_digit() || it == b'_')
    };
    let assigned =
        words.iter().filter_map(|word| word.split_once('=')).filter(|it| is_variable(it.0));
    secrets.extend(assigned.filter_map(|(name, value)| unless_plain(name, value)));
    let shown = |word: &String| {
        let secret = secrets.iter().filter(|it| !it.is_empty()).find(|secret| {
            word.strip_suffix(*secret)
                .is_some_and(|rest| rest.is_empty() || rest.ends_with(['=', ':']))
        });
        secret.map_or_else(
            || generated_hidden(word),
            |it| format!("{}{HIDDEN}", &word[..word.len() - it.len()]),
        )
    };
    words.iter().map(shown).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::revised::json;

    #[test]
    fn a_file_keeps_all_but_its_secrets() {
        let kept = [
            "// The team's image, see https://example.com/a",
            r#""image": "registry.example/team/app:1.2","#,
            r#""~/.aws/credentials": "deny", "model": "big-model-4-5-20260101","#,
            r#""base": "app@sha256:0f3a9c1d2e4b5a6978c0", "/nix/store/0f3a9c1d2e4b5a6978c0-a": "read","#,
            r#""name": "AWS_SECRET_ACCESS_KEY", "mode": "deny","#,
            r#""containerEnv": {"HOME": "/tmp", "GH_TOKEN": "${localEnv:GH_TOKEN}", "PATH": "${containerEnv:PATH}:/x"},"#,
        ];
        let secret = [
            "// was API_KEY=qq7Zx81mmPq",
            r#""remoteEnv": {"DB": "qq-horse", "URL": "https://me:qq9@db", "PW": "a\"qq\\word"},"#,
            r#""runArgs": ["-e", "A=qq-one", "--env=B=qq-two", "--api-key", "qq8Jd72Lk"],"#,
            r#""postCreateCommand": "NPM_TOKEN=qq6Hd82Ls npm ci && curl -H 'Authorization: Bearer qq5Ke93Mt0'","#,
            r#""url": "https://mcp.example/s/qq3f81c2-d9e0-4b7a-6c5d/mcp", "id": "qq2f81c2d9e04b7a6c5d","#,
            r#""api_key": "qq4Lf04Nu""#,
        ];
        let shown =
            text(&format!("{{\n{}\n{}\n}}", kept.join("\n"), secret.join("\n")), json::parse);
        assert!(kept.iter().all(|line| shown.contains(line)), "{shown}");
        assert!(
            ["qq7", "qq-", "qq9", "word", "qq8", "qq6", "qq5", "qq4", "qq3", "qq2"]
                .iter()
                .all(|it| !shown.contains(it)),
            "{shown}"
        );
        assert!(json::parse(&shown).is_some(), "{shown}");
    }

    #[test]
    fn a_command_keeps_all_but_its_secrets() {
        let shown =
            |line: &str| command(&Vec::from_iter(line.split(' ').map(String::from))).join(" ");
        assert_eq!(
            shown("env -u A B=qq bwrap --setenv C qq --setenv HOME /tmp --bind /keys /keys"),
            "env -u A B=[hidden] bwrap --setenv C [hidden] --setenv HOME /tmp --bind /keys /keys"
        );
        assert_eq!(
            shown(
                "systemd-run -E A=qq -p Environment=B=qq --property=SetCredential=c:qq -p User=me"
            ),
            "systemd-run -E A=[hidden] -p Environment=B=[hidden] --property=SetCredential=c:[hidden] -p User=me"
        );
    }
}
