//! What a file's path says: that it is a credential, how to search it, or that there is no need.

use std::{collections::BTreeMap, sync::LazyLock};

use super::{
    assignments,
    content::{Reading, Rigor},
    placeholders::{is_among, position},
    randomness::pieces,
    rules,
};

const FILES: &str = include_str!("files.txt");
/// A file this small may be a note under a misleading name, and costs little to read.
const MAX_MISNAMED: u64 = 4096;
const TAILS: usize = 4093;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// It is a credential of this kind, and must not be read.
    Credential(&'static str),
    Read(Reading),
    /// A third party's code, which is read only where there is little of it.
    Bulk,
    Skipped,
}

/// How the files of [`Class::Bulk`] are searched.
pub const BULK: Reading = Reading { rigor: Rigor::Strict, is_named: false };

/// Whose files a directory holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone {
    Own,
    /// A package manager's. The directory that it fills has a path of this length.
    Installed(usize),
    Runtime,
    Distribution,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Opaque,
    Compiled,
    Text,
    Settings,
}

struct Rules {
    credentials: Vec<(&'static str, &'static str)>,
    formats: BTreeMap<&'static [u8], Format>,
    logins: Vec<&'static str>,
    /// By [`tail`], whether a credential or a login may end so. Most paths are ruled out at once.
    tails: Vec<bool>,
    /// Each pattern has a `/` at its start, and one at its end unless the name may go on.
    zones: Vec<(String, bool, Zone)>,
    fixtures: Vec<&'static str>,
    templates: Vec<&'static str>,
}

static RULES: LazyLock<Rules> = LazyLock::new(|| {
    let list = |label| rules::list(FILES, label);
    let (mut formats, mut zones) = (BTreeMap::new(), Vec::new());
    for (label, format) in [
        ("opaque", Format::Opaque),
        ("compiled", Format::Compiled),
        ("text", Format::Text),
        ("settings", Format::Settings),
    ] {
        list(label).into_iter().for_each(|end| _ = formats.insert(end.as_bytes(), format));
    }
    for (label, zone) in [
        ("installed", Zone::Installed(0)),
        ("runtime", Zone::Runtime),
        ("own", Zone::Own),
        ("distribution", Zone::Distribution),
    ] {
        zones.extend(list(label).into_iter().map(|pattern| {
            let part = ["/", pattern.trim_start_matches('/'), "/"].concat();
            (part.trim_end_matches("*/").to_owned(), pattern.starts_with('/'), zone)
        }));
    }
    let credentials = rules::lines(include_str!("credentials.txt"));
    let credentials = Vec::from_iter(credentials.filter_map(|line| line.split_once(": ")));
    let (logins, mut tails) = (list("login"), vec![false; TAILS]);
    let ends = credentials.iter().map(|(end, _)| end).chain(&logins);
    ends.for_each(|end| tails[tail(end.as_bytes())] = true);
    Rules {
        credentials,
        formats,
        logins,
        tails,
        zones,
        fixtures: list("fixture"),
        templates: list("template"),
    }
});

/// The paths below a home directory at which credentials and logins usually are.
pub fn usual_paths() -> impl Iterator<Item = &'static str> {
    let credentials = RULES.credentials.iter().map(|(end, _)| *end);
    credentials.chain(RULES.logins.iter().copied()).filter(|end| end.starts_with('.'))
}

/// A number for the last three bytes, which each pattern has.
fn tail(path: &[u8]) -> usize {
    let last = &path[path.len().saturating_sub(3)..];
    last.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte)) % TAILS
}

fn has_end(path: &[u8], end: &str) -> bool {
    // Most differ in their last byte, which is far quicker to compare.
    path.last() == end.as_bytes().last()
        && match end.as_bytes() {
            [b'*', end @ ..] => path.ends_with(end),
            end => path.strip_suffix(end).is_some_and(|rest| rest.ends_with(b"/")),
        }
}

/// Whose credential the file at an absolute path is, if its name says.
pub fn credential(path: &[u8]) -> Option<&'static str> {
    RULES.tails[tail(path)].then_some(())?;
    RULES.credentials.iter().find(|(end, _)| has_end(path, end)).map(|(_, kind)| *kind)
}

/// What all the files of one directory have in common.
#[derive(Clone, Copy, Debug)]
pub struct Directory {
    pub zone: Zone,
    /// It holds a third party's tests or manuals.
    is_fixture: bool,
    holds_git_objects: bool,
    credentials: Option<&'static str>,
}

impl Directory {
    /// `path` is absolute, and ends with a `/`.
    pub fn at(path: &[u8]) -> Self {
        let found = RULES.zones.iter().find_map(|(part, is_at_root, zone)| {
            let at = position(path, part).filter(|at| *at == 0 || !is_at_root)?;
            Some((at + part.len(), *zone))
        });
        let (zone, below) = match found {
            Some((end, Zone::Installed(_))) => {
                // A package may have any name, but Python's tests are often installed as one.
                let is_python = path[..end].ends_with(b"-packages/");
                let package = position(&path[end..], "/").filter(|_| !is_python).unwrap_or(0);
                (Zone::Installed(end), &path[end + package..])
            }
            Some((_, Zone::Own)) | None => (Zone::Own, &[][..]),
            Some((end, zone)) => (zone, &path[end..]),
        };
        let holds = |end: &str| {
            end.as_bytes().last() == Some(&b'/')
                && position(path, end).is_some_and(|at| path[..at].ends_with(b"/"))
        };
        let store = RULES.credentials.iter().find(|(end, _)| holds(end));
        let in_git = position(path, ".git/").map(|at| &path[at..]);
        Self {
            zone,
            is_fixture: pieces(below).any(|word| is_among(word, &RULES.fixtures)),
            holds_git_objects: in_git.is_some_and(|rest| position(rest, "/objects/").is_some()),
            credentials: store.filter(|_| in_git.is_none()).map(|(_, kind)| *kind),
        }
    }

    /// Classifies a file in it. `is_changed` says that a third party's file was written after its
    /// installation.
    pub fn class(&self, path: &[u8], size: u64, is_changed: bool) -> Class {
        let name = path.rsplit(|byte| *byte == b'/').next().unwrap_or_default();
        let has_word = |list: &[&str]| pieces(name).any(|word| is_among(word, list));
        let is_own = self.zone == Zone::Own;
        let is_object = self.holds_git_objects && name.iter().all(u8::is_ascii_hexdigit);
        // A package manager's own files can look changed, and a distribution's cannot.
        let is_foreign = !(is_own || self.zone == Zone::Distribution && is_changed);
        if is_foreign && self.is_fixture || is_object {
            return Class::Skipped;
        }
        let dot = name.iter().rposition(|byte| *byte == b'.');
        let (stem, end) = dot.map_or((name, &[][..]), |at| (&name[..at], &name[at + 1..]));
        let format = RULES.formats.get(end).copied();
        let is_env = name.starts_with(b".env") && format != Some(Format::Text) || end == b"env";
        if is_foreign && !is_env && has_word(&RULES.fixtures) {
            return Class::Skipped;
        }
        if let Some(kind) =
            credential(path).or(self.credentials.filter(|_| !name.starts_with(b".")))
        {
            return Class::Credential(kind);
        }
        let is_login =
            is_env || RULES.tails[tail(path)] && RULES.logins.iter().any(|end| has_end(path, end));
        let names_secret = |text| {
            assignments::mentions_secret(text) && assignments::key(text, Rigor::Settings).is_some()
        };
        let is_named = format != Some(Format::Text)
            && (end == b"key" || names_secret(stem) || names_secret(name));
        let is_settings =
            is_login || is_named || format == Some(Format::Settings) || name.starts_with(b".");
        let rigor = match format {
            Some(Format::Compiled) => return Class::Skipped,
            Some(Format::Opaque) if size > MAX_MISNAMED || !is_own && !is_changed => {
                return Class::Skipped;
            }
            _ if is_own && (format == Some(Format::Text) || has_word(&RULES.templates)) => {
                Rigor::Text
            }
            _ if is_own && is_login => Rigor::Login,
            _ if is_own => Rigor::Settings,
            _ if is_settings => Rigor::Text,
            _ if !is_changed => return Class::Bulk,
            Some(Format::Text) => Rigor::Strict,
            _ => Rigor::Text,
        };
        Class::Read(Reading { rigor, is_named })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_pattern_has_the_three_bytes_that_the_quick_test_goes_by() {
        let ends = RULES.credentials.iter().map(|(end, _)| end).chain(&RULES.logins);
        ends.for_each(|end| assert!(end.trim_start_matches('*').len() >= 3, "{end}"));
    }

    fn class(path: &str) -> Class {
        let dir = &path[..=path.rfind('/').unwrap()];
        Directory::at(dir.as_bytes()).class(path.as_bytes(), 1 << 20, false)
    }

    fn rigor(path: &str) -> Option<Rigor> {
        if let Class::Read(reading) = class(path) { Some(reading.rigor) } else { None }
    }

    #[test]
    fn credentials_are_known_at_any_depth() {
        for path in [
            "/a/b/c/d/.netrc",
            "/h/.aws/sso/cache/0a.json",
            "/h/.password-store/mail/work.gpg",
            "/h/.config/chromium/Default/Login Data",
            "/app/tests/fixtures/id_rsa",
        ] {
            assert!(matches!(class(path), Class::Credential(_)), "{path}");
        }
        for path in ["/h/.ssh/id_rsa.pub", "/h/.password-store/.gpg-id", "/h/my.aws/credentials"] {
            assert!(rigor(path).is_some(), "{path}");
        }
    }

    #[test]
    fn a_third_partys_files_are_read_less_than_the_owners() {
        for dir in [
            "/usr/src/app",
            "/usr/local/etc",
            "/usr/share/nginx/html",
            "/opt/a/lib",
            "/var/a/tests",
        ] {
            assert_eq!(rigor(&format!("{dir}/main.js")), Some(Rigor::Text), "{dir}");
            assert_eq!(rigor(&format!("{dir}/.env.production")), Some(Rigor::Login), "{dir}");
            assert_eq!(rigor(&format!("{dir}/x.unheard-of")), Some(Rigor::Settings), "{dir}");
        }
        for dir in ["/a/node_modules/b", "/a/lib/python3.12/site-packages/b", "/usr/share/b"] {
            assert_eq!(class(&format!("{dir}/main.js")), Class::Bulk, "{dir}");
            assert_eq!(rigor(&format!("{dir}/.env.test")), Some(Rigor::Text), "{dir}");
            assert_eq!(class(&format!("{dir}/test/fixtures/id_rsa")), Class::Skipped, "{dir}");
        }
        for path in ["/a/photo.jpg", "/a/.git/objects/0a/1b2c"] {
            assert_eq!(class(path), Class::Skipped, "{path}");
        }
    }
}
