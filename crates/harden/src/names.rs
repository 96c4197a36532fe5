//! Paths that come from the sandbox, which may have made them up.

use std::path::{Component, Path, PathBuf};

use sandaudit_model::secrets::HIDDEN;
use sandaudit_report::terminal::plain;

/// The probe cuts a text at 400 bytes, or up to three before, and ends it with dots.
const CUT_FROM: usize = 400;

/// Accepts an absolute path without `..`. It may be compared, but not yet put in a fix.
pub(crate) fn absolute(text: &str) -> Option<PathBuf> {
    let path = Path::new(text);
    let stays = path.components().all(|part| part != Component::ParentDir);
    (stays && path.is_absolute()).then(|| path.components().collect())
}

/// Whether a text is a path's real name, and survives both a terminal and a mount option.
pub(crate) fn is_mountable(text: &str) -> bool {
    let is_cut = text.len() >= CUT_FROM && text.ends_with("...");
    let is_altered = is_cut || text.contains(HIDDEN) || text.contains(char::REPLACEMENT_CHARACTER);
    // `--volume` ends a field at a colon, and `--mount` at a comma or a quote.
    let fits_neither = text.contains(':') && text.contains([',', '"']);
    !is_altered && !fits_neither && plain(text) == text
}

/// Accepts a path only if it needs no quoting in any option.
pub(crate) fn plain_path(text: &str) -> Option<PathBuf> {
    absolute(text).filter(|_| is_mountable(text) && !text.contains([',', ':', '"', '$']))
}

/// The socket that a variable's value names: a path, `unix://PATH`, or a D-Bus address.
pub(crate) fn socket_in(value: &str) -> Option<PathBuf> {
    match value.strip_prefix("unix:path=") {
        Some(address) => absolute(address.split([',', ';']).next()?),
        None => absolute(value.strip_prefix("unix:").unwrap_or(value)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_from_the_sandbox_cannot_name_a_source_or_an_option() {
        assert_eq!(plain_path("/work/./a b/"), Some("/work/a b".into()));
        for text in ["/etc:/x", "/x,source=/", "x", "/a/../b", "/a\n", "/${SECRET}"] {
            assert_eq!(plain_path(text), None, "{text}");
        }
    }

    #[test]
    fn a_name_that_was_altered_or_cannot_be_written_is_not_mounted() {
        let cut = format!("/{}...", "a".repeat(399));
        for text in [&cut, "/w/[hidden]", "/w/\u{fffd}", "/a\nb", "/a\u{202e}", "/a:b,source=/"] {
            assert!(!is_mountable(text), "{text}");
        }
        assert!(["/a,b", "/a:b", "/a\"b'", "/$a", "/a..."].into_iter().all(is_mountable));
    }

    #[test]
    fn a_socket_is_found_in_each_kind_of_address() {
        for value in ["/run/a", "unix:///run/a", "unix:path=/run/a,guid=1"] {
            assert_eq!(socket_in(value), Some("/run/a".into()), "{value}");
        }
        assert_eq!(socket_in("tcp://run/a"), None);
    }
}
