//! Reaches a working directory that lies below a closed one.
//!
//! An engine changes to it before it drops root, as with `--user 1000 --workdir /root/project`. Its
//! absolute path then gives EACCES, and code uses it all the same by relative paths.

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
    sync::OnceLock,
};

/// The highest directory that `..` leads to, and the working directory's path below it.
static WAY_IN: OnceLock<(PathBuf, PathBuf)> = OnceLock::new();

pub(super) fn enter_at(top: &Path, working: &Path) {
    WAY_IN.get_or_init(|| (top.to_owned(), working.iter().skip(top.iter().count()).collect()));
}

/// The path by which the kernel lets this process reach `path`.
#[doc(hidden)]
pub fn reachable(path: &Path) -> Cow<'_, Path> {
    let Some((top, branch)) = WAY_IN.get() else { return path.into() };
    let Ok(below) = path.strip_prefix(top) else { return path.into() };
    // The top itself is closed, so the way goes up no further than it must.
    let shared = below.iter().zip(branch).take_while(|(asked, own)| asked == own).count();
    let ups = branch.iter().skip(shared).map(|_| "..".as_ref());
    PathBuf::from_iter([".".as_ref()].into_iter().chain(ups).chain(below.iter().skip(shared)))
        .into()
}
