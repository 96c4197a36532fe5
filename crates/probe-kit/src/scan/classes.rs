//! Classifies the files of one tree: by their paths, their times and the package database.

use std::{
    cell::RefCell,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use sandaudit_model::{
    Stamp,
    path_pattern::follow_var_run,
    secrets::files::{Class, Directory, Zone},
};
use sandaudit_sys::fs::{self, Metadata};

use super::packages::Packages;
use crate::{
    Context,
    credential_paths::{self, ACCOUNT, PROVIDED},
    walk::Entry,
};

/// How far below a mount the name of its source can still be part of a credential's.
const MAX_SOURCE_DEPTH: usize = 3;

/// Who put a file there, if it has not been changed since.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Author {
    Owner,
    ThirdParty,
    /// The database of dpkg or apk lists it.
    Distribution,
}

pub struct Classifier<'a> {
    context: &'a Context<'a>,
    root: &'a Path,
    /// The root's path outside, which may say what a mount holds when its own name does not.
    source: Option<PathBuf>,
    /// The last name of `source`, if that is `node_modules` or the like and the root's is not.
    alias: Option<Vec<u8>>,
    /// Credentials that a variable or a symlink leads to, and that have no telling name of their own.
    pub(super) pointed: Vec<(Metadata, &'static str)>,
    last: RefCell<Option<Parent>>,
}

struct Parent {
    path: Vec<u8>,
    directory: Directory,
    /// When a package manager last changed the directory that it fills.
    installed: Option<Stamp>,
}

impl<'a> Classifier<'a> {
    pub fn new(context: &'a Context, root: &'a Path) -> Self {
        let in_table = || {
            let mount = context.mounts()?.holding(root)?;
            Some(mount.root.join(root.strip_prefix(&mount.point).ok()?).components().collect())
        };
        let source = context.host_path(root).or_else(in_table).filter(|source| source != root);
        let zone = |path: &[u8]| Directory::at(&[path, b"/"].concat()).zone;
        let alias = source
            .as_ref()
            .and_then(|it| it.file_name())
            .map(|name| [b"/", name.as_bytes()].concat());
        let alias = alias.filter(|alias| {
            matches!(zone(alias), Zone::Installed(_)) && zone(bytes(root)) == Zone::Own
        });
        Self {
            context,
            root,
            source,
            alias,
            pointed: pointed_at(context, root),
            last: RefCell::default(),
        }
    }

    pub fn class(&self, entry: &Entry) -> Class {
        if let Some((_, kind)) =
            self.pointed.iter().find(|(file, _)| file.is_same_file(&entry.metadata))
        {
            return Class::Credential(kind);
        }
        if let Some(class @ Class::Credential(_)) = self.by_source(entry) {
            return class;
        }
        self.standing(entry).map_or(Class::Skipped, |(directory, is_changed)| {
            directory.class(bytes(entry.path), entry.metadata.size, is_changed)
        })
    }

    pub fn is_credential(&self, entry: &Entry) -> bool {
        matches!(self.class(entry), Class::Credential(_))
    }

    pub fn author(&self, entry: &Entry) -> Author {
        match self.standing(entry) {
            None => Author::Distribution,
            Some((directory, false)) if directory.zone != Zone::Own => Author::ThirdParty,
            Some(_) => Author::Owner,
        }
    }

    /// A file's directory, and whether the file is newer than its installation. `None` if it is as
    /// the distribution's package had it.
    fn standing(&self, entry: &Entry) -> Option<(Directory, bool)> {
        let (path, file) = (bytes(entry.path), &entry.metadata);
        let (mut directory, installed) = self.parent(path);
        let is_public = file.mode & 0o004 != 0;
        // A file that is mounted over one of a package's is not the package's.
        let packaged =
            (entry.depth > 0 && is_public).then(|| self.packages().installed_at(path)).flatten();
        let is_systems = [b"/usr/", b"/lib/", b"/bin/"].iter().any(|top| path.starts_with(*top));
        match packaged {
            // Settings are often replaced by a copy that keeps an earlier time.
            Some(time) if file.modified.seconds < time && !path.starts_with(b"/etc/") => {
                return None;
            }
            Some(time) if file.modified.seconds <= time && directory.zone == Zone::Own => {
                directory.zone = Zone::Runtime;
            }
            None if directory.zone == Zone::Distribution
                && (!is_public
                    || entry.depth == 0
                    || is_systems && self.packages().is_in_view()) =>
            {
                directory.zone = Zone::Own;
            }
            _ => {}
        }
        let is_changed = match (installed, packaged) {
            (_, Some(time)) => file.modified.seconds > time || path.starts_with(b"/etc/"),
            (Some(end), _) => file.modified > end,
            // A distribution's archives keep whole seconds, and a file that is written here has more.
            _ => directory.zone == Zone::Distribution && file.modified.nanoseconds != 0,
        };
        Some((directory, is_changed || entry.depth == 0))
    }

    fn packages(&self) -> &Packages {
        let names_only = self.context.plan.demands.briefing.names_only;
        self.context.cache.packages.get_or_init(if names_only {
            Packages::default
        } else {
            Packages::load
        })
    }

    fn by_source(&self, entry: &Entry) -> Option<Class> {
        let source = self.source.as_ref().filter(|_| entry.depth <= MAX_SOURCE_DEPTH)?;
        let path = [bytes(source), bytes(entry.path).strip_prefix(bytes(self.root))?].concat();
        let is_plain = self.parent(bytes(entry.path)).0.zone == Zone::Own;
        is_plain.then(|| Directory::at(parent_of(&path)).class(&path, entry.metadata.size, false))
    }

    fn parent(&self, file: &[u8]) -> (Directory, Option<Stamp>) {
        let (path, mut last) = (parent_of(file), self.last.borrow_mut());
        if let Some(parent) = last.as_ref().filter(|parent| parent.path == path) {
            return (parent.directory, parent.installed);
        }
        let aliased = self.alias.as_ref().zip(path.strip_prefix(bytes(self.root)));
        let directory = match aliased {
            Some((alias, below)) => Directory::at(&[alias, below].concat()),
            None => Directory::at(path),
        };
        let installed = match directory.zone {
            Zone::Installed(length) => {
                let top = if aliased.is_some() { bytes(self.root) } else { &path[..length] };
                let known = last
                    .as_ref()
                    .filter(|it| it.directory.zone == directory.zone && it.path.starts_with(top));
                let ask = || Some(fs::metadata(OsStr::from_bytes(top)).ok()?.modified);
                known.map_or_else(ask, |parent| parent.installed)
            }
            _ => None,
        };
        *last = Some(Parent { path: path.into(), directory, installed });
        (directory, installed)
    }
}

/// Follows the usual paths that are on the same mount as `root`. Another mount might hang.
fn pointed_at(context: &Context, root: &Path) -> Vec<(Metadata, &'static str)> {
    let mount = |path: &Path| Some(context.mounts()?.holding(path)?.id);
    let is_here = |path: &Path| {
        let path = follow_var_run(path);
        path.starts_with(root) && mount(&path) == mount(root)
    };
    let home = context.home().ok().flatten().map(Path::to_owned);
    let names = is_here(PROVIDED.as_ref()).then(|| fs::list(PROVIDED).ok()).flatten();
    let provided = names.iter().flatten().map(|name| Path::new(PROVIDED).join(name));
    let mut paths = credential_paths::usual(Vec::from_iter(home), provided.collect());
    paths.extend(credential_paths::account_tokens().map(|path| (path, Some(ACCOUNT))));
    let here = paths.into_iter().filter(|(path, kind)| kind.is_some() && is_here(path));
    here.filter_map(|(path, kind)| fs::metadata(path).ok().zip(kind)).collect()
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

/// With its last `/`.
fn parent_of(path: &[u8]) -> &[u8] {
    &path[..path.iter().rposition(|byte| *byte == b'/').map_or(0, |at| at + 1)]
}
