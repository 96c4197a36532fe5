//! Text that stands where a name belongs, and may be a value that was put there by mistake.

use super::{HIDDEN, by_shape, naming::is_secret_name, words};

const MAX_VARIABLE_NAME: usize = 80;
/// A product's name, as in `CLOUDFLARE_API_TOKEN`.
const MAX_UNKNOWN_PART: usize = 14;
const ENDINGS: &str = "cfg com conf dev env example html internal io json local md net org pem pub py \
    sarif sh sock test toml txt xml yaml yml";
/// The last words of the names of variables that hold a setting.
const SETTING_WORDS: &str = "ALL CI COLOR DEBUG DIR ENV FRONTEND HOME HOST LANG LEVEL MODE PATH PORT \
    PYTHONDONTWRITEBYTECODE PYTHONPATH PYTHONUNBUFFERED TERM THREADS TMPDIR TZ WORKERS";

/// Whether a variable's name is known to be one. An env file turns each line of a value that was
/// wrapped into a variable of its own, and base64's padding into the `=` after its name.
pub fn is_variable_name(name: &str, value: Option<&str>) -> bool {
    let is_spelt_as_one = name.len() <= MAX_VARIABLE_NAME
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-*".contains(&byte));
    // The value may have been in quotes, which an env file keeps.
    let value = value.map(|value| value.trim_end_matches(['"', '\'', ',', ' ', '\r']));
    if !is_spelt_as_one || value.is_some_and(is_padding) || by_shape(name).is_some() {
        return false;
    }
    let is_listed =
        |word: &str| words::VARIABLE_WORDS.split_ascii_whitespace().any(|known| known == word);
    let is_known = |part: &str| words::is_made_of(part, &is_listed);
    let parts: Vec<&str> = words::split(name).collect();
    if let ([only], Some("")) = (parts.as_slice(), value) {
        return is_known(only) || is_secret_name(only) && is_product(only);
    }
    let is_conventional = is_secret_name(name)
        || !name.contains(|c: char| c.is_ascii_lowercase())
            && (value.is_some_and(|value| !value.is_empty())
                || parts.iter().any(|part| part.len() >= 3 && is_known(part)));
    let is_safe = |part: &&str| {
        words::is_short(part) || is_known(part) || is_conventional && is_product(part)
    };
    parts.iter().all(is_safe) && !words::is_scrambled(name, &is_known)
}

fn is_padding(value: &str) -> bool {
    !value.is_empty() && value.bytes().all(|byte| byte == b'=')
}

fn is_product(part: &str) -> bool {
    let is_one_case = part.bytes().all(|byte| byte.is_ascii_uppercase())
        || part.bytes().all(|byte| byte.is_ascii_lowercase());
    part.len() <= MAX_UNKNOWN_PART && is_one_case && words::has_vowels(part, 4)
}

/// Hides all but a name's known, misspelt and short words. A path or a host name is shown whole.
pub fn shown_name(name: &str) -> String {
    match name {
        _ if by_shape(name).is_some() || has_password(name) => HIDDEN.to_owned(),
        _ if is_path(name) || is_file_or_host(name) => name.to_owned(),
        _ if name.contains(|c: char| c.is_whitespace() || c.is_control()) => HIDDEN.to_owned(),
        _ if let Some((variable, _)) = name.split_once('=') => {
            format!("{}={HIDDEN}", shown_name(variable))
        }
        _ => words::masked(name, &words::is_name),
    }
}

pub(super) fn is_setting(variable: &str) -> bool {
    !is_secret_name(variable)
        && variable
            .rsplit('_')
            .next()
            .is_some_and(|last| SETTING_WORDS.split(' ').any(|known| known == last))
}

/// Whether it is a path. Base64 can start with a slash too, but has `+`, `=` or many capitals.
pub(super) fn is_path(text: &str) -> bool {
    let could_be_base64 = text.len() >= 16
        && !text.contains(['.', '-', '_', ' '])
        && text.matches(|c: char| c.is_ascii_uppercase()).count() * 5 > text.len()
        && !words::split(text).all(words::is_name);
    ["/", "./", "../", "~/"].iter().any(|start| text.starts_with(start))
        && !text.contains(|c: char| c == '=' || c.is_control())
        && !text.starts_with("//")
        && !could_be_base64
}

/// Whether it ends as the name of a file or of a host does.
pub(super) fn is_file_or_host(text: &str) -> bool {
    text.chars().all(|c| c.is_alphanumeric() || "._-/".contains(c))
        && text.rsplit_once('.').is_some_and(|(_, end)| ENDINGS.split(' ').any(|it| it == end))
}

/// Whether it has the form `USER:PASSWORD@HOST` or `SCHEME://TOKEN@HOST`.
pub(super) fn has_password(text: &str) -> bool {
    text.rsplit_once('@').is_some_and(|(user, host)| {
        let is_mount = user.starts_with('/') || user.contains(":/") && !user.contains("://");
        user.contains(':') && !is_mount && !host.starts_with("sha256:")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_names_of_variables_are_shown() {
        let names = "_ PW GREETING PATH LC_ALL http_proxy PGPASSWORD PYTHONDONTWRITEBYTECODE PYTHON_SHA256 \
                     CLOUDFLARE_API_TOKEN AWS_* npm_config_authToken KUBERNETES_PORT_443_TCP_ADDR";
        for name in names.split(' ') {
            assert!(is_variable_name(name, Some("a")), "{name}");
        }
    }

    #[test]
    fn the_last_line_of_a_wrapped_value_is_no_name() {
        for (name, value) in [("QQ", "="), ("Zm8", ""), ("dGhlIGVuZA", "="), ("JBSWYDPEHPKPXP", "")]
        {
            assert!(!is_variable_name(name, Some(value)), "{name}");
        }
    }
}
