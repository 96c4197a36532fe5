//! The rules as regular expressions that JavaScript and Python read alike, for the source probes.
//!
//! They are coarser than the native probe's, so they sort a text into three: it surely holds a
//! secret, it may, or it does not.

use std::collections::BTreeMap;

use serde::Serialize;

use super::rules;

#[derive(Serialize)]
pub struct Patterns {
    /// A token with its issuer's prefix, a private key, or a URL's long password.
    token: String,
    /// What makes such a match an example. It is matched without regard to case, as `suspect` is.
    placeholder: String,
    suspect: &'static str,
    /// A long run of letters and digits. It is suspect in a variable, or alone in a file.
    generated: &'static str,
    /// A whole value that could be a password.
    opaque: String,
    /// The path of a credential.
    credential: String,
    /// The path of a third party's file, in which only a token counts.
    foreign: &'static str,
}

const PRIVATE_KEY: &str = r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\s|\\n)+[\w+/]{40}";
const WEB_TOKEN: &str = r"eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{16,}";
const URL_PASSWORD: &str =
    r"(?<=://)[\w.-]{1,64}:(?=[^@]{0,63}\d)[\w.~+%-]{12,64}@(?!localhost|127\.)";
/// A value that is filled in later.
const REFERENCE: &str = r"\$\{|\{\{|<[a-z_ -]+>|process\.env|Deno\.env|os\.environ|getenv";
const SUSPECT: &str = r#"(?:pass|pwd|secret|token|key|auth|cred|bearer|cookie|salt|dsn)[\w.-]{0,40}["'>\]]{0,2}[ \t]*(?:[:=,(]+\s*["']?[^\s"'][^\s"'@;&,]{3,40}|[ \t>"'][\w+/!#$%-]{0,60}\d)|://[^\s/:@]{0,99}:?[^\s/@]{3,99}@|private key|kind: *secret|\bmachine .*\blogin\b| -(?:p|u +\w+:)\S{4}"#;
const GENERATED: &str = r"(?=[\w+/-]{0,19}\d)(?=[\w+/-]{0,19}[A-Za-z])[A-Za-z\d+/_-]{20,}";
const FOREIGN: &str = r"(?:^/(?:usr|lib\d*|s?bin)|/(?:node_modules|site-packages|dist-packages|lib/python[^/]*))/(?:.*/)?(?![^/]*\.env)[^./][^/]*$";

pub fn patterns() -> Patterns {
    let mut by_body = BTreeMap::<String, Vec<String>>::new();
    for line in rules::lines(include_str!("shapes.txt")) {
        let [prefixes, alphabet, min, max, ..] = Vec::from_iter(line.split(' '))[..] else {
            continue;
        };
        let class = match alphabet {
            "hex" => r"[\da-fA-F]",
            "upper" => r"[A-Z\d]",
            "alnum" => r"[^\W_]",
            "url" => r"[\w-]",
            "dotted" => r"[\w.-]",
            _ => r"[\w+/=-]",
        };
        let prefixes = prefixes.split(',').map(escaped);
        by_body.entry(format!("{class}{{{min},{max}}}")).or_default().extend(prefixes);
    }
    let shapes = by_body.iter().map(|(body, prefixes)| format!("(?:{}){body}", prefixes.join("|")));
    let shapes = Vec::from_iter(shapes).join("|");
    let list = |label| rules::list(include_str!("placeholders.txt"), label).into_iter();
    let placeholders = list("marker").chain(list("part")).filter(|it| it.is_ascii()).map(escaped);
    let end = |line: &str| {
        let end = line.split(": ").next().unwrap_or_default();
        match (end.strip_prefix('*'), end.ends_with('/')) {
            (Some(tail), _) => format!("[^/]*{}", escaped(tail)),
            (None, true) => format!("{}.*", escaped(end)),
            (None, false) => escaped(end),
        }
    };
    let ends = Vec::from_iter(rules::lines(include_str!("credentials.txt")).map(end));
    Patterns {
        token: format!(
            r"(?<![^\W_])(?:{shapes}|{WEB_TOKEN})(?![^\W_])|{PRIVATE_KEY}|{URL_PASSWORD}"
        ),
        placeholder: Vec::from_iter(placeholders.chain([REFERENCE.into()])).join("|"),
        suspect: SUSPECT,
        generated: GENERATED,
        opaque: format!(
            r"^(?!{})(?=.*\d)(?=.*[A-Za-z])[\w+=!@#%*-][\w+/=!@#%*-]{{11,}}$",
            Vec::from_iter(
                list("public").filter(|it| !it.contains(['$', '{', '[', '('])).map(escaped)
            )
            .join("|")
        ),
        credential: format!("/(?:{})$", ends.join("|")),
        foreign: FOREIGN,
    }
}

fn escaped(text: &str) -> String {
    text.chars().flat_map(|it| ".*+".contains(it).then_some('\\').into_iter().chain([it])).collect()
}
