//! Where a repository keeps its objects, and which commit its HEAD is. See gitrepository-layout(5).

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use gix_hash::ObjectId;
use sandaudit_probe_kit::{Context, search::Search};
use sandaudit_sys::fs::{self, Kind};

use crate::files;

/// Git's own limit on a chain of symbolic refs.
const MAX_REFS: usize = 5;

pub struct Repository {
    /// This worktree's own directory.
    pub dir: PathBuf,
    /// The one that all worktrees share.
    pub common: PathBuf,
}

pub enum Head {
    At(ObjectId),
    /// It names a branch that has no commit.
    Unborn,
    Unread,
}

impl Repository {
    /// Finds the repository at a directory or above it, as git does.
    pub fn holding(context: &Context, search: &mut Search, start: &Path) -> Option<Self> {
        let dir = start.ancestors().find_map(|top| {
            let dot_git = top.join(".git");
            match search.metadata(&dot_git).map(|found| found.kind) {
                Some(Kind::Folder) => Some(dot_git),
                Some(_) => named_in(context, search, &dot_git, b"gitdir:"),
                None => ["HEAD", "objects"]
                    .iter()
                    .all(|name| search.metadata(&top.join(name)).is_some())
                    .then(|| top.to_owned()),
            }
        })?;
        Some(Self::at(context, search, dir))
    }

    pub fn at(context: &Context, search: &mut Search, dir: PathBuf) -> Self {
        let common = named_in(context, search, &dir.join("commondir"), b"");
        Self { common: common.unwrap_or_else(|| dir.clone()), dir }
    }

    pub fn head(&self, context: &Context, search: &mut Search) -> Head {
        let mut read = |path: PathBuf| files::map(context, search, &path);
        let Some(mut text) = read(self.dir.join("HEAD")) else { return Head::Unread };
        for _ in 0..MAX_REFS {
            let Some(name) = text.strip_prefix(b"ref:").map(<[u8]>::trim_ascii) else {
                return ObjectId::from_hex(text.trim_ascii()).map_or(Head::Unread, Head::At);
            };
            // A repository that keeps its refs in a reftable has this in HEAD.
            if name.ends_with(b"/.invalid") {
                break;
            }
            if let Some(next) = read(self.common.join(OsStr::from_bytes(name))) {
                text = next;
                continue;
            }
            let packed = read(self.common.join("packed-refs"));
            let mut lines = packed.iter().flat_map(|packed| lines(packed));
            let id = lines.find_map(|line| line.strip_suffix(name)?.strip_suffix(b" "));
            return id.and_then(|id| ObjectId::from_hex(id).ok()).map_or(Head::Unborn, Head::At);
        }
        Head::Unread
    }
}

/// The other directories of objects that this one borrows from.
pub fn alternates(context: &Context, search: &mut Search, objects: &Path) -> Vec<PathBuf> {
    let list = files::map(context, search, &objects.join("info/alternates"));
    let named = list.iter().flat_map(|list| lines(list));
    let paths = named.filter(|line| !line.is_empty() && !line.starts_with(b"#"));
    paths.map(|line| objects.join(OsStr::from_bytes(line))).collect()
}

pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii)
}

/// The directory that a file names after `label`, relative to the file's own.
fn named_in(context: &Context, search: &mut Search, file: &Path, label: &[u8]) -> Option<PathBuf> {
    let text = files::map(context, search, file)?;
    let named = file.parent()?.join(OsStr::from_bytes(text.strip_prefix(label)?.trim_ascii()));
    Some(fs::resolve(&named).unwrap_or(named))
}
