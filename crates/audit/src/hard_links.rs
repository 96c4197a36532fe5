//! The other names of hidden files, among the host's directories that a sandbox may see.
//!
//! A small hidden tree is searched first, as it seldom holds a file with several names. For any
//! other the search starts from what the sandbox sees, which seldom has a name outside it.

mod walk;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use sandaudit_model::path_pattern::{PathPattern, is_glob, split_glob};

use self::walk::{Disks, Name, Walked};

const SMALL: usize = 5_000;
/// Package managers link their caches into these on purpose.
const INSTALLED: [&str; 6] =
    [".cache/uv", "dist-packages", "node_modules", "pkgs", "pnpm", "site-packages"];
/// A local clone shares these with its origin.
const GIT_OBJECTS: &str = ".git/objects";

pub(crate) struct Search {
    roots: Vec<PathBuf>,
    /// The plain hidden paths, which no walk of a root enters.
    closed: Vec<PathBuf>,
    homes: Vec<PathBuf>,
    /// The sandbox is the auditing user's, so the probe doubts what that user cannot list.
    is_same_user: bool,
    disks: Disks,
    /// For each directory that a walk has started from, its files with several names.
    listed: BTreeMap<PathBuf, (Vec<Name>, Walked)>,
}

impl Search {
    pub fn new(
        roots: Vec<PathBuf>,
        hidden: &[PathBuf],
        homes: Vec<PathBuf>,
        is_same_user: bool,
    ) -> Self {
        let closed = Vec::from_iter(hidden.iter().filter(|it| !is_glob(it)).cloned());
        let is_within = |root: &Path, other: &Path| {
            let mut between = root.ancestors().take_while(|dir| *dir != other);
            root != other
                && root.starts_with(other)
                && !between.any(|dir| closed.iter().any(|it| it == dir))
        };
        let mut outer = Vec::from_iter(roots.iter().filter(|it| !closed.contains(it)).cloned());
        outer.sort();
        outer.dedup();
        let all = outer.clone();
        outer.retain(|root| {
            let mut above = root.ancestors().filter(|dir| all.binary_search(&dir.into()).is_ok());
            !above.any(|other| is_within(root, other))
        });
        let (disks, listed) = (Disks::current(), BTreeMap::new());
        Self { roots: outer, closed, homes, is_same_user, disks, listed }
    }

    /// `None` if a name may be in what was not searched.
    pub fn other_names(&mut self, hidden: &Path) -> Option<Vec<PathBuf>> {
        let (base, glob) = split_glob(hidden);
        let is_anywhere = base.as_os_str().is_empty();
        let pattern = PathPattern::new(if is_anywhere { "/".as_ref() } else { &base }, &glob);
        let (bases, devices) = match is_anywhere {
            true => (self.roots.clone(), self.disks.holding(&self.roots)),
            false => (vec![base.clone()], self.disks.in_tree(&base)),
        };
        let is_home = self.homes.iter().any(|home| pattern.covers(home).is_some());
        let hidden = Hidden { starts: self.disks.starts(&bases, &devices), pattern, is_home };
        let starts = self.disks.starts(&self.roots, &devices);
        match (!is_home && !is_anywhere).then(|| hidden.names(&self.disks, SMALL)) {
            Some((names, Walked::Whole)) => self.of_small(&hidden, &names, &starts),
            _ => self.of_wide(&hidden, &starts),
        }
    }

    fn of_small(&self, hidden: &Hidden, own: &[Name], starts: &[PathBuf]) -> Option<Vec<PathBuf>> {
        let mut unseen = unaccounted(own.iter());
        let (mut found, mut is_whole) = (Vec::new(), true);
        for start in starts.iter().filter(|_| !own.is_empty()) {
            if unseen.values().all(|count| *count == 0) {
                break;
            }
            let enters = |dir: &Path| !hidden.covers(dir);
            let walked = self.disks.walk(start, &enters, usize::MAX, &mut |name| {
                let count = unseen.get_mut(&name.file);
                if let Some(count) = count.filter(|_| !hidden.covers(&name.path))
                    && !found.contains(&name.path)
                {
                    *count = count.saturating_sub(1);
                    found.push(name.path);
                }
            });
            is_whole &= walked == Walked::Whole;
        }
        (is_whole || unseen.values().all(|count| *count == 0)).then_some(found)
    }

    fn of_wide(&mut self, hidden: &Hidden, starts: &[PathBuf]) -> Option<Vec<PathBuf>> {
        for start in starts {
            let enters = |dir: &Path| !is_installed(dir) && !self.closed.iter().any(|it| it == dir);
            self.listed.entry(start.clone()).or_insert_with(|| {
                let mut names = Vec::new();
                let walked = self.disks.walk(start, &enters, usize::MAX, &mut |it| names.push(it));
                (names, walked)
            });
        }
        let (mut suspects, mut is_whole) = (Vec::new(), true);
        for start in starts {
            let (names, walked) = &self.listed[start];
            is_whole &= *walked == Walked::Whole || self.is_same_user;
            // A directory that the launch names inside the hidden one is meant to be seen.
            let is_open = |name: &&Name| hidden.covers(start) || !hidden.covers(&name.path);
            let open = names.iter().filter(is_open).filter(|name| !hidden.shares(&name.path));
            let unseen = unaccounted(open.clone());
            suspects
                .extend(open.filter(|name| unseen.contains_key(&name.file)).map(|it| (start, it)));
        }
        if suspects.is_empty() {
            return is_whole.then(Vec::new);
        }
        let (names, walked) = hidden.names(&self.disks, usize::MAX);
        let mut by_file: BTreeMap<_, Vec<&Path>> = BTreeMap::new();
        for name in names.iter().filter(|name| !hidden.shares(&name.path)) {
            by_file.entry(name.file).or_default().push(&name.path);
        }
        let count = suspects.len();
        suspects.retain(|(start, suspect)| {
            let is_elsewhere = |path: &&Path| !(hidden.covers(start) && path.starts_with(start));
            by_file.get(&suspect.file).is_some_and(|paths| paths.iter().any(is_elsewhere))
        });
        is_whole &= walked == Walked::Whole || suspects.len() == count;
        let found = Vec::from_iter(suspects.into_iter().map(|(_, name)| name.path.clone()));
        (is_whole || !found.is_empty()).then_some(found)
    }
}

struct Hidden {
    pattern: PathPattern,
    starts: Vec<PathBuf>,
    /// It is a home directory, or holds one.
    is_home: bool,
}

impl Hidden {
    fn covers(&self, path: &Path) -> bool {
        self.pattern.covers(path).is_some()
    }

    /// Whether the file is one that tools share between the directories of a home.
    fn shares(&self, file: &Path) -> bool {
        self.is_home && file.ancestors().any(|dir| dir.ends_with(GIT_OBJECTS))
    }

    /// Its files that have several names.
    fn names(&self, disks: &Disks, limit: usize) -> (Vec<Name>, Walked) {
        let (mut names, mut worst) = (Vec::new(), Walked::Whole);
        for start in &self.starts {
            let enters = |dir: &Path| {
                (dir == start || !is_installed(dir))
                    && (self.covers(dir) || self.pattern.leads_into(dir))
            };
            let mut take = |name: Name| names.extend(self.covers(&name.path).then_some(name));
            worst = worst.max(disks.walk(start, &enters, limit, &mut take));
        }
        (names, worst)
    }
}

fn is_installed(dir: &Path) -> bool {
    INSTALLED.iter().any(|name| dir.ends_with(name))
}

/// For each file that has names beyond these, how many.
fn unaccounted<'a>(names: impl Iterator<Item = &'a Name>) -> BTreeMap<(u64, u64), u64> {
    let mut unseen = BTreeMap::new();
    for name in names {
        let count = unseen.entry(name.file).or_insert(name.of);
        *count = count.saturating_sub(1);
    }
    unseen.retain(|_, count| *count > 0);
    unseen
}
