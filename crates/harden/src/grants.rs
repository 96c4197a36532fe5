//! What must stay in the sandbox's reach, whatever else is taken away.

use std::path::{Path, PathBuf};

use sandaudit_model::{
    CheckId, Demands, ItemKind,
    path_pattern::{PathPattern, split_glob},
};
use sandaudit_report::Report;

use crate::names::absolute;

pub(crate) struct Grants {
    pub working_dir: Option<PathBuf>,
    /// The policy's `read_only`.
    pub read_only: Vec<PathPattern>,
    all: Vec<Granted>,
}

struct Granted {
    pattern: PathPattern,
    writable: bool,
    /// The sandbox showed that it exists.
    is_seen: bool,
}

/// A granted path inside a mount.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Part {
    pub path: PathBuf,
    pub writable: bool,
    pub is_seen: bool,
}

impl Grants {
    /// Takes the policy's own paths, and from the inventory those that `~` or a glob stands for.
    pub fn new(report: &Report, demands: &Demands) -> Self {
        let row = report.row(CheckId::WorkingDir.as_str());
        let working_dir = row.and_then(|row| absolute(row.evidence.first()?.path.as_deref()?));
        let patterns = |paths: &[PathBuf]| -> Vec<PathPattern> {
            paths.iter().filter_map(|path| pattern(path, working_dir.as_deref())).collect()
        };
        let mut all = Vec::new();
        let Demands { writable, readable, read_only, sockets, .. } = demands;
        for (list, writable) in
            [(writable, true), (readable, false), (read_only, false), (sockets, false)]
        {
            let listed = patterns(list).into_iter();
            all.extend(listed.map(|pattern| Granted { pattern, writable, is_seen: false }));
        }
        let items = report.inventory.iter().flatten().filter(|item| item.granted);
        let items =
            items.filter_map(|item| Some((absolute(&item.name)?, item.kind == ItemKind::Writable)));
        for (path, writable) in items.chain(working_dir.clone().map(|dir| (dir, false))) {
            let pattern = PathPattern::new(&path, "".as_ref());
            all.push(Granted { pattern, writable, is_seen: true });
        }
        // As a working directory or a writable path, `/` means the sandbox's own root.
        all.retain(|granted| !granted.pattern.matches("/".as_ref()));
        Self { read_only: patterns(read_only), working_dir, all }
    }

    pub fn may_read(&self, path: &Path) -> bool {
        self.all.iter().any(|granted| granted.pattern.covers(path).is_some())
    }

    pub fn may_write(&self, path: &Path) -> bool {
        self.all.iter().any(|granted| granted.writable && granted.pattern.covers(path).is_some())
    }

    /// The granted paths strictly below `dir`, without those that a wider one brings along.
    pub fn parts_below(&self, dir: &Path) -> Vec<Part> {
        let named = self.all.iter().filter(|granted| !granted.pattern.has_wildcard());
        let paths = named.map(|granted| granted.pattern.base());
        let mut paths: Vec<PathBuf> = paths.filter(|it| it.starts_with(dir) && it != dir).collect();
        paths.sort();
        let mut parts: Vec<Part> = Vec::new();
        for path in paths {
            let writable = self.may_write(&path);
            if !parts
                .iter()
                .any(|wider| path.starts_with(&wider.path) && wider.writable >= writable)
            {
                let is_seen =
                    self.all.iter().any(|it| it.is_seen && it.pattern.base().starts_with(&path));
                parts.push(Part { path, writable, is_seen });
            }
        }
        parts
    }
}

/// `None` for a path that needs the sandbox's home, and for an abstract socket's name.
fn pattern(path: &Path, working_dir: Option<&Path>) -> Option<PathPattern> {
    let (base, glob) = split_glob(path);
    let base = match base {
        _ if path.starts_with("**") => "/".into(),
        _ if path.starts_with("~") || path.to_str()?.starts_with('@') => return None,
        base if base.is_absolute() => base,
        base => working_dir?.join(base),
    };
    Some(PathPattern::new(&absolute(base.to_str()?)?, &glob))
}
