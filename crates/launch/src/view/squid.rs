//! The configuration of a Squid on this machine or in one of its containers. See squid.conf(5).

use std::{
    collections::BTreeMap,
    net::{IpAddr, SocketAddr},
    path::{Path, PathBuf},
};

use sandaudit_sys::{fs, procfs};

use super::listeners;

const DEFAULT_FILE: &str = "/etc/squid/squid.conf";
/// With a loop of `include`, Squid would not have started, but a file can change.
const MAX_FILES: usize = 200;

/// Where a directive stands, as Squid names the file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub file: PathBuf,
    pub line: usize,
}

/// Finds the ACL by which the Squid at this address admits an address for its reverse lookup.
pub fn reverse_lookup(proxy: SocketAddr) -> Option<Place> {
    let mut squids = procfs::running_as("squid").ok()?.into_iter();
    squids.find_map(|id| serves(id, proxy).then(|| lax_rule(&directives_of(id)?))?)
}

fn serves(process: u32, proxy: SocketAddr) -> bool {
    let (table, own) = match proxy.ip() {
        IpAddr::V4(address) => ("fib_trie", format!("|-- {address} /32 host LOCAL")),
        IpAddr::V6(address) => ("if_inet6", format!("{:032x}", address.to_bits())),
    };
    let has_address = fs::read_text(format!("/proc/{process}/net/{table}"))
        .is_ok_and(|text| Vec::from_iter(text.split_whitespace()).join(" ").contains(&own));
    let mut bound = listeners::of(&process.to_string()).into_iter().flatten().map(|it| it.address);
    has_address && bound.any(|at| at.port() == proxy.port())
}

fn directives_of(process: u32) -> Option<Vec<(Place, Vec<String>)>> {
    let words = procfs::strings(process, "cmdline").ok()?;
    // Its one-letter options can be run together, as in `-NYCf FILE`.
    let names_file = |word: &String| {
        word.strip_prefix('-').is_some_and(|it| it.ends_with('f') && !it.starts_with('-'))
    };
    let named = words.iter().skip_while(|word| !names_file(word)).nth(1);
    let working = fs::read_link(format!("/proc/{process}/cwd")).unwrap_or_default();
    let mut reader = Reader { root: root_of(process)?, working, files: 0, all: Vec::new() };
    reader.include(named.map_or(DEFAULT_FILE, String::as_str));
    Some(reader.all)
}

/// Only its own user may enter a process's root, but that of a service of the host's is ours too.
fn root_of(process: u32) -> Option<PathBuf> {
    let root = PathBuf::from(format!("/proc/{process}/root"));
    let root_mount = |id: &str| {
        let table = fs::read_text(format!("/proc/{id}/mountinfo")).ok()?;
        let mut rows = table.lines().map(|row| Vec::from_iter(row.split(' ').skip(2).take(3)));
        rows.rfind(|row| row.last() == Some(&"/")).map(|row| row.join(" "))
    };
    let is_ours = || root_mount(&process.to_string()) == root_mount("self");
    if root.is_dir() { Some(root) } else { is_ours().then(|| "/".into()) }
}

struct Reader {
    root: PathBuf,
    working: PathBuf,
    files: usize,
    all: Vec<(Place, Vec<String>)>,
}

impl Reader {
    fn include(&mut self, pattern: &str) {
        let absolute = self.working.join(pattern);
        let pattern = self.root.join(absolute.strip_prefix("/").unwrap_or(&absolute));
        let found = glob::glob(&pattern.to_string_lossy()).into_iter().flatten().flatten();
        for path in found {
            self.files += 1;
            if self.files > MAX_FILES {
                return;
            }
            let file = Path::new("/").join(path.strip_prefix(&self.root).unwrap_or(&path));
            self.read(&file, &fs::read_text(&path).unwrap_or_default());
        }
    }

    fn read(&mut self, file: &Path, text: &str) {
        for (line, content) in (1..).zip(text.lines()) {
            let words = content.split_whitespace().take_while(|word| !word.starts_with('#'));
            let words = Vec::from_iter(words.map(String::from));
            match words.split_first() {
                Some((first, rest)) if first == "include" => {
                    rest.iter().for_each(|pattern| self.include(pattern));
                }
                _ => self.all.push((Place { file: file.into(), line }, words)),
            }
        }
    }
}

/// The first ACL that matches names without `-n`, and lets a request in before one refuses literals.
fn lax_rule(directives: &[(Place, Vec<String>)]) -> Option<Place> {
    let (mut lax, mut of_literals) = (BTreeMap::new(), Vec::new());
    for (place, words) in directives {
        match &Vec::from_iter(words.iter().map(String::as_str))[..] {
            ["acl", name, kind @ ("dstdomain" | "dstdom_regex" | "url_regex"), rest @ ..] => {
                let is_of_digits = |pattern: &&str| {
                    ["[0-9", "[[:digit:]]", r"\d"].iter().any(|class| pattern.contains(class))
                };
                if *kind != "dstdomain" && rest.iter().any(is_of_digits) {
                    of_literals.push(*name);
                }
                if *kind != "url_regex" && !rest.contains(&"-n") {
                    lax.entry(*name).or_insert(place);
                }
            }
            ["http_access", "deny", "all"] => return None,
            ["http_access", "deny", name] if of_literals.contains(name) => return None,
            ["http_access", verdict, names @ ..] => {
                let admitting = names.iter().filter_map(|name| match *verdict {
                    "allow" => Some(*name),
                    _ => name.strip_prefix('!'),
                });
                if let Some(place) = admitting.filter_map(|name| lax.get(name)).next() {
                    return Some((*place).clone());
                }
            }
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lax_line(main: &str) -> Option<(String, usize)> {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir(root.path().join("conf.d")).unwrap();
        std::fs::write(root.path().join("conf.d/a.conf"), "#\r\nacl ok dstdomain a\r\n").unwrap();
        std::fs::write(root.path().join("main"), main.replace(';', "\n")).unwrap();
        let mut reader =
            Reader { root: root.path().into(), working: "/".into(), files: 0, all: Vec::new() };
        reader.include("main");
        lax_rule(&reader.all).map(|place| (place.file.display().to_string(), place.line))
    }

    #[test]
    fn only_a_rule_that_admits_by_a_reverse_lookup_is_found() {
        let first = Some(("/main".to_owned(), 1));
        assert_eq!(lax_line("acl ok dstdomain a # -n;http_access allow CONNECT ok"), first);
        assert_eq!(lax_line("acl ok dstdom_regex -i ^a$;http_access deny !ok"), first);
        let included = lax_line("include /conf.d/*.conf /main;http_access allow ok");
        assert_eq!(included, Some(("/conf.d/a.conf".to_owned(), 2)));
        for tight in [
            "acl ok dstdomain -n a;http_access allow ok",
            "acl bad dstdomain a;http_access deny bad",
            "acl ok dstdomain a;http_access deny all;http_access allow ok",
            "acl ok dstdomain a;acl ip dstdom_regex -n ^[0-9.]+$;http_access deny ip;http_access allow ok",
        ] {
            assert_eq!(lax_line(tight), None, "{tight}");
        }
    }
}
