//! Where the symlinks on this machine's `PATH`, and among its home directories' settings, lead.
//! The sandbox may see a target and not its link.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use sandaudit_launch::process::bounded::Resolver;
use sandaudit_model::{
    executed_names::{self, Scope},
    git_settings::normalized,
};

/// More are folded into their directories, so that the plan stays small.
const MAX_TARGETS: usize = 128;
/// The kernel's own limit.
const MAX_HOPS: usize = 40;
/// How many levels of a directory of settings are listed.
const SETTINGS_DEPTH: usize = 3;
/// These count whole, wherever they are writable.
const SYSTEM: [&str; 2] = ["/etc", "/usr"];

pub(crate) fn targets(
    resolver: &Resolver,
    search_path: &[PathBuf],
    homes: &[PathBuf],
) -> Vec<PathBuf> {
    let mut links = Links { resolver, real: BTreeMap::new(), found: BTreeSet::new() };
    for dir in BTreeSet::from_iter(search_path) {
        links.list(dir, Wanted::Programs);
    }
    for name in executed_names::all().filter(|name| name.scope == Scope::Home) {
        for home in homes {
            let wanted = match name.path.ends_with("bin") {
                true => Wanted::Programs,
                false => Wanted::Settings(SETTINGS_DEPTH),
            };
            let written = home.join(name.path);
            let end = links.follow(&written, Wanted::Settings(0));
            end.inspect(|end| links.list(end, wanted));
        }
    }
    folded(links.found)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Wanted {
    /// A link to a directory is none.
    Programs,
    /// With the number of levels that are still to be listed.
    Settings(usize),
}

struct Links<'a> {
    resolver: &'a Resolver<'a>,
    real: BTreeMap<PathBuf, Option<PathBuf>>,
    found: BTreeSet<PathBuf>,
}

impl Links<'_> {
    fn list(&mut self, dir: &Path, wanted: Wanted) {
        let Some(dir) = self.real_directory(dir) else { return };
        for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
            match (entry.file_type(), wanted) {
                (Ok(kind), _) if kind.is_symlink() => _ = self.follow(&entry.path(), wanted),
                (Ok(kind), Wanted::Settings(depth @ 2..)) if kind.is_dir() => {
                    self.real.insert(entry.path(), Some(entry.path()));
                    self.list(&entry.path(), Wanted::Settings(depth - 1));
                }
                _ => {}
            }
        }
    }

    /// Notes each step from a path to what it names. Gives the last, if that exists.
    fn follow(&mut self, start: &Path, wanted: Wanted) -> Option<PathBuf> {
        let (mut path, mut steps, mut end) = (start.to_owned(), Vec::new(), None);
        for _ in 0..MAX_HOPS {
            let Some(dir) = self.real_directory(path.parent()?) else {
                steps.push(path);
                break;
            };
            let real = dir.join(path.file_name()?);
            steps.push(real.clone());
            match fs::read_link(&real) {
                Ok(target) => path = normalized(&dir.join(target)),
                Err(error) => {
                    end = (error.kind() == std::io::ErrorKind::InvalidInput).then_some(real);
                    break;
                }
            }
        }
        steps.retain(|step| {
            step != start
                && step.to_str().is_some()
                && !SYSTEM.iter().any(|it| step.starts_with(it))
        });
        if !steps.is_empty()
            && (wanted != Wanted::Programs || !end.as_deref().is_some_and(Path::is_dir))
        {
            self.found.extend(steps);
        }
        end
    }

    fn real_directory(&mut self, dir: &Path) -> Option<PathBuf> {
        let resolve = || self.resolver.real_path(dir).ok();
        self.real.entry(dir.to_owned()).or_insert_with(resolve).clone()
    }
}

/// Replaces the deepest paths by their parents until few are left. That hides no finding.
fn folded(mut paths: BTreeSet<PathBuf>) -> Vec<PathBuf> {
    while paths.len() > MAX_TARGETS {
        let depth = paths.iter().map(|path| path.iter().count()).max().unwrap_or_default();
        paths = paths.iter().map(|path| path.iter().take(depth - 1).collect()).collect();
    }
    paths.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folding_keeps_every_target_covered() {
        let deep = (0..500).map(|number| PathBuf::from(format!("/a/store/{number}/bin/tool")));
        let all = BTreeSet::from_iter(deep.chain(["/w/tool".into()]));
        assert_eq!(folded(all), ["/a/store", "/w/tool"].map(PathBuf::from));
    }
}
