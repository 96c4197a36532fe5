//! The other names of hidden files, among the host's directories that a sandbox may see.
//!
//! A small hidden tree is searched first, as it seldom holds a file with several names. For any
//! other the search starts from what the sandbox sees, which seldom has a name outside it.

mod walk;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use sandaudit_model::path_pattern::{PathPattern, is_glob, is_installed, split_glob};

use self::walk::{Disks, Name, Walked};

const SMALL: usize = 5_000;
/// A local clone shares these with its origin.
const GIT_OBJECTS: &str = ".git/objects";

pub(crate) struct Link {
    pub path: PathBuf,
    /// The hidden file.
    pub to: PathBuf,
}

pub(crate) struct Found {
    pub links: Vec<Link>,
    /// A directory that could not be listed, and in which another name may be.
    pub gap: Option<PathBuf>,
}

impl Found {
    fn new(links: Vec<Link>, walked: Walked) -> Self {
        Self { links, gap: if let Walked::WithGap(dir) = walked { Some(dir) } else { None } }
    }
}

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

    pub fn other_names(&mut self, hidden: &Path) -> Found {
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
        let is_apart = !is_home && !is_anywhere && !starts.iter().any(|it| hidden.covers(it));
        match is_apart.then(|| hidden.names(&self.disks, SMALL)) {
            Some((names, Walked::Whole)) => self.of_small(&hidden, &names, &starts),
            _ => self.of_wide(&hidden, &starts),
        }
    }

    fn of_small(&self, hidden: &Hidden, own: &[Name], starts: &[PathBuf]) -> Found {
        let mut unseen = unaccounted(own.iter());
        let (mut links, mut walked) = (Vec::<Link>::new(), Walked::Whole);
        let is_done = |unseen: &BTreeMap<_, u64>| unseen.values().all(|count| *count == 0);
        for start in starts {
            if is_done(&unseen) {
                break;
            }
            let enters = |dir: &Path| !hidden.covers(dir);
            walked = walked.max(self.disks.walk(start, &enters, usize::MAX, &mut |name| {
                let count = unseen.get_mut(&name.file).filter(|_| !hidden.covers(&name.path));
                if let Some(count) = count.filter(|_| links.iter().all(|it| it.path != name.path)) {
                    *count = count.saturating_sub(1);
                    let original = own.iter().find(|it| it.file == name.file);
                    links.extend(original.map(|it| Link { path: name.path, to: it.path.clone() }));
                }
            }));
        }
        Found::new(links, if is_done(&unseen) { Walked::Whole } else { walked })
    }

    fn of_wide(&mut self, hidden: &Hidden, starts: &[PathBuf]) -> Found {
        for start in starts {
            let enters = |dir: &Path| !self.closed.iter().any(|it| it == dir);
            self.listed.entry(start.clone()).or_insert_with(|| {
                let mut names = Vec::new();
                let walked = self.disks.walk(start, &enters, usize::MAX, &mut |it| names.push(it));
                (names, walked)
            });
        }
        let (mut suspects, mut worst) = (Vec::new(), Walked::Whole);
        for start in starts {
            let (names, walked) = &self.listed[start];
            if !self.is_same_user {
                worst = worst.max(walked.clone());
            }
            // A directory that the launch names inside the hidden one is meant to be seen.
            let is_meant = hidden.covers(start);
            let open = names.iter().filter(|name| is_meant || !hidden.covers(&name.path));
            let unseen = unaccounted(open.clone());
            let loose = open.filter(|name| unseen.contains_key(&name.file));
            let meant = is_meant.then_some(start);
            suspects.extend(loose.filter(|it| !hidden.shares(&it.path)).map(|name| (name, meant)));
        }
        if suspects.is_empty() {
            return Found::new(Vec::new(), worst);
        }
        let (names, walked) = hidden.names(&self.disks, usize::MAX);
        let mut by_file: BTreeMap<_, Vec<&PathBuf>> = BTreeMap::new();
        for name in names.iter().filter(|name| !hidden.shares(&name.path)) {
            by_file.entry(name.file).or_default().push(&name.path);
        }
        let mut links = Vec::new();
        for (suspect, meant) in suspects {
            let mut others = by_file.get(&suspect.file).into_iter().flatten();
            match others.find(|path| meant.is_none_or(|dir| !path.starts_with(dir))) {
                Some(to) => links.push(Link { path: suspect.path.clone(), to: to.into() }),
                // Its other name is likely to be in a package cache.
                None if is_installed(&suspect.path) => {}
                None => worst = worst.max(walked.clone()),
            }
        }
        Found::new(links, worst)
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
                !dir.strip_prefix(start).is_ok_and(is_installed)
                    && (self.covers(dir) || self.pattern.leads_into(dir))
            };
            let mut take = |name: Name| names.extend(self.covers(&name.path).then_some(name));
            worst = worst.max(disks.walk(start, &enters, limit, &mut take));
        }
        (names, worst)
    }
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
