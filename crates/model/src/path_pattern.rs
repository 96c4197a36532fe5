//! A policy's paths, in which `*` and `?` match within a name and `**` across directories.

use std::path::{Component, Path, PathBuf};

use wildmatch::WildMatch;

/// An absolute path or glob. It covers what it matches, and everything below that.
#[derive(Clone, Debug)]
pub struct PathPattern {
    path: PathBuf,
    parts: Vec<Part>,
}

#[derive(Clone, Debug)]
enum Part {
    Name(PathBuf),
    Glob(WildMatch),
    AnyDepth,
}

/// How closely a pattern names a path. Of two rules that cover it, the greater decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Closeness {
    /// That of the deepest directory on the way, or of the path itself, that matches. `/` has 0.
    pub depth: usize,
    is_by_name: bool,
}

impl Closeness {
    /// Just wider than a path of this depth.
    pub fn above(depth: usize) -> Self {
        Self { depth: depth.saturating_sub(1), is_by_name: true }
    }

    pub fn at(self, depth: usize) -> Self {
        Self { depth, ..self }
    }
}

pub fn is_glob(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().iter().any(|byte| b"*?".contains(byte))
}

/// Whether two paths are seen to part within a name, so that neither is the other or above it.
/// That is far quicker to tell than either, among thousands of mounts.
pub fn part_early(one: &Path, other: &Path) -> bool {
    let [one, other] = [one, other].map(|path| path.as_os_str().as_encoded_bytes());
    let first = one.iter().zip(other).find(|(a, b)| a != b);
    first.is_some_and(|(a, b)| !b"/.".contains(a) && !b"/.".contains(b))
}

/// Rewrites `/var/run` as `/run`: in most images it is a symlink, which an engine follows.
pub fn follow_var_run(path: &Path) -> PathBuf {
    path.strip_prefix("/var/run")
        .map_or_else(|_| path.to_owned(), |below| Path::new("/run").join(below))
}

/// Whether a path is in a package cache, or among the packages that are hard links to one.
pub fn is_installed(path: &Path) -> bool {
    const DIRS: &str = ".bun .cache/deno .cache/uv .conda .pnpm-store .venv .yarn anaconda3 \
        dist-packages miniconda3 miniforge3 node_modules pkgs pnpm site-packages venv";
    path.ancestors().any(|dir| DIRS.split(' ').any(|name| dir.ends_with(name)))
}

/// Splits a path into the directory before its first wildcard, and the rest.
pub fn split_glob(path: &Path) -> (PathBuf, PathBuf) {
    let is_plain = |part: &Component| !is_glob(part.as_ref());
    (
        path.components().take_while(is_plain).collect(),
        path.components().skip_while(is_plain).collect(),
    )
}

impl PathPattern {
    /// The pattern for `glob` below `base`, whose own name is taken as it is.
    pub fn new(base: &Path, glob: &Path) -> Self {
        let part = |name: &Path| match name.to_string_lossy() {
            text if text == "**" => Part::AnyDepth,
            text if is_glob(name) => Part::Glob(WildMatch::new(&text)),
            _ => Part::Name(name.into()),
        };
        let plain = names(base).map(|name| Part::Name(name.into()));
        let mut parts: Vec<Part> = plain.chain(names(glob).map(part)).collect();
        while let Some(Part::AnyDepth) = parts.last() {
            parts.pop();
        }
        Self { path: base.components().chain(glob.components()).collect(), parts }
    }

    pub fn as_path(&self) -> &Path {
        &self.path
    }

    /// The directory that holds all that it matches.
    pub fn base(&self) -> PathBuf {
        let plain = self.parts.iter().map_while(|part| match part {
            Part::Name(name) => Some(name.as_path()),
            _ => None,
        });
        [Path::new("/")].into_iter().chain(plain).collect()
    }

    pub fn has_wildcard(&self) -> bool {
        !self.parts.iter().all(|part| matches!(part, Part::Name(_)))
    }

    pub fn covers(&self, path: &Path) -> Option<Closeness> {
        let is_by_name = !matches!(self.parts.last(), Some(Part::Glob(_)));
        self.follow(path).0.map(|depth| Closeness { depth, is_by_name })
    }

    pub fn matches(&self, path: &Path) -> bool {
        self.follow(path).0 == Some(names(path).count())
    }

    /// Whether it could match something inside this directory.
    pub fn leads_into(&self, dir: &Path) -> bool {
        self.follow(dir).1
    }

    /// The depth of the deepest match along a path, and whether a longer path could match.
    fn follow(&self, path: &Path) -> (Option<usize>, bool) {
        let end = self.parts.len();
        // Which parts could come next.
        let mut states = vec![false; end + 1];
        states[0] = true;
        let (mut deepest, mut names, mut depth) = (None, names(path), 0);
        loop {
            for (at, part) in self.parts.iter().enumerate() {
                states[at + 1] |= states[at] && matches!(part, Part::AnyDepth);
            }
            deepest = states[end].then_some(depth).or(deepest);
            let is_open = states[..end].contains(&true);
            let Some(name) = names.next().filter(|_| is_open) else { return (deepest, is_open) };
            states[end] = false;
            for (at, part) in self.parts.iter().enumerate().rev() {
                let (steps, stays) = match part {
                    _ if !states[at] => (false, false),
                    Part::Name(own) => (own == name, false),
                    Part::Glob(glob) => (glob.matches(&name.to_string_lossy()), false),
                    Part::AnyDepth => (false, true),
                };
                states[at + 1] |= steps;
                states[at] = stays;
            }
            depth += 1;
        }
    }
}

fn names(path: &Path) -> impl Iterator<Item = &Path> {
    let named =
        path.components().filter(|part| !matches!(part, Component::RootDir | Component::CurDir));
    named.map(|part| Path::new(part.as_os_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(text: &str) -> PathPattern {
        let (base, glob) = split_glob(text.as_ref());
        PathPattern::new(&base, &glob)
    }

    #[test]
    fn a_pattern_covers_what_it_matches_and_all_below() {
        for (glob, path, depth) in [
            ("/", "/a", Some(0)),
            ("/a/b", "/a/b/c", Some(2)),
            ("/a/b", "/a/bc", None),
            ("/a/**", "/a/b/c", Some(1)),
            ("/a/*", "/a", None),
            ("/a/*.k?y", "/a/.x.key", Some(2)),
            ("/a/*.key", "/a/b/x.key", None),
            ("/**/.env*", "/.env", Some(1)),
            ("/**/.env*", "/a/.env/b/.env.local/c", Some(4)),
            ("/a/**/b/**/c", "/a/b/x/b/y/c", Some(6)),
            ("/app/[id]", "/app/i", None),
        ] {
            let found = pattern(glob).covers(path.as_ref()).map(|closeness| closeness.depth);
            assert_eq!(found, depth, "{glob} on {path}");
        }
    }

    #[test]
    fn a_name_is_closer_than_a_glob_and_a_deeper_match_closer_still() {
        let [dir, glob, name] = ["/w", "/**/.env*", "/w/.env.example"]
            .map(|text| pattern(text).covers("/w/.env.example".as_ref()).unwrap());
        assert!(dir < glob && glob < name);
    }

    #[test]
    fn only_a_directory_on_the_way_is_led_into() {
        let leads = |glob, dir: &str| pattern(glob).leads_into(dir.as_ref());
        assert!(leads("/a/b", "/a") && leads("/a/*/c", "/a/x") && leads("/**/c", "/x/y"));
        assert!(!leads("/a/b", "/a/b") && !leads("/a/b", "/x") && !leads("/a/*/c", "/a/x/y"));
    }

    #[test]
    fn a_star_in_the_base_is_a_name() {
        let literal = PathPattern::new("/a*".as_ref(), "".as_ref());
        assert!(literal.matches("/a*".as_ref()) && !literal.matches("/ab".as_ref()));
    }
}
