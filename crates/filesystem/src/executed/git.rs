//! Where a repository really keeps its hooks and settings.

use std::path::{Path, PathBuf};

use sandaudit_model::{
    Form,
    git_settings::{self, Word},
};
use sandaudit_probe_kit::{
    Context,
    search::{Gap, Search},
};
use sandaudit_sys::fs::{self, Kind};

use super::{
    change::Place,
    links::{self, follow},
};

const MAX_BYTES: usize = 64 << 10;
/// Git's own limit on how deep includes may go.
const MAX_INCLUDES: usize = 10;
const HOOKS: &str = "git's hooks";
const SETTINGS: &str = "git's settings";
pub(super) const PROGRAM: &str = "a program that git's settings name";

/// Tests a `.git` directory or file, and all that it leads git to.
pub(super) fn test(context: &Context, search: &mut Search, dot_git: Place) {
    let Some(project) = dot_git.path.parent() else { return };
    // Objects, refs and the index may be writable mounts, so that the code can commit.
    dot_git.test_to(context, search, 0);
    // Git looks into a submodule by itself.
    dot_git.test_parents(context, search);
    let mut dirs = vec![dot_git.path.to_owned()];
    // A worktree or a submodule has a file that names its directory, which may name a common one.
    if search.metadata(dot_git.path).is_some_and(|found| found.kind == Kind::File) {
        let text = read(context, search, dot_git.path);
        dirs = text
            .strip_prefix("gitdir:")
            .map_or_else(Vec::new, |named| follow(context, project, named.trim()));
        for dir in dirs.clone() {
            Place { path: &dir, ..dot_git }.test_to(context, search, 0);
            let common = read(context, search, &dir.join("commondir"));
            dirs.extend(common.lines().take(1).flat_map(|named| follow(context, &dir, named)));
        }
    }
    let mut places = Vec::new();
    let mut files: Vec<_> = dirs
        .iter()
        .flat_map(|dir| ["config", "config.worktree"].map(|name| dir.join(name)))
        .collect();
    for dir in &dirs {
        let parts = [("hooks", HOOKS), ("config", SETTINGS), ("modules", dot_git.what)];
        let open_parts = parts.iter().filter(|_| !is_listed(search, dir));
        for (name, what) in open_parts.collect::<Vec<_>>() {
            if search.metadata(&dir.join(name)).is_some() {
                links::test(context, search, Place { path: &dir.join(name), what, ..dot_git });
            }
        }
    }
    let mut hooks: Vec<PathBuf> = context.plan.demands.briefing.hooks.clone();
    for _ in 0..MAX_INCLUDES {
        for file in std::mem::take(&mut files) {
            let settings = git_settings::parse(&read(context, search, &file));
            hooks.extend(settings.hooks);
            for (named, word) in settings.commands.iter().flat_map(|it| git_settings::paths_in(it))
            {
                let is_file =
                    |path: &PathBuf| fs::metadata(path).is_ok_and(|it| it.kind == Kind::File);
                let paths = follow(context, project, named).into_iter();
                let programs = paths.filter(|path| word == Word::Program || is_file(path));
                places.extend(programs.map(|path| (path, Form::MissingFile, PROGRAM)));
            }
            let dir = file.parent().unwrap_or(project);
            files.extend(settings.includes.iter().flat_map(|named| follow(context, dir, named)));
        }
        files.retain(|file| places.iter().all(|(known, _, _)| known != file));
        places.extend(files.iter().map(|file| (file.clone(), Form::MissingFile, SETTINGS)));
    }
    let hooks = hooks.iter().flat_map(|named| follow(context, project, named));
    places.extend(hooks.map(|dir| (dir, Form::MissingDirectory, "git's hooks (core.hooksPath)")));
    for (path, missing, what) in &places {
        let place = Place { path, missing: *missing, what };
        links::test(context, search, place);
        place.test_parents(context, search);
    }
}

/// Whether the whole directory is an item already.
fn is_listed(search: &Search, dir: &Path) -> bool {
    search
        .seen()
        .iter()
        .any(|seen| seen.is_accessed() && seen.trace.path.as_deref().map(Path::new) == Some(dir))
}

/// Reads one of git's small files. Nothing in it is shown, apart from the paths that it names.
fn read(context: &Context, search: &mut Search, path: &Path) -> String {
    let mut gaps = Search::new("");
    let size =
        gaps.metadata(path).filter(|file| file.kind == Kind::File).map_or(0, |file| file.size);
    let content = match size {
        0 => None,
        _ if context.plan.demands.briefing.names_only => {
            gaps.gap_at(
                Gap::Untried("it may name git's hooks, and --names-only reads no file"),
                path,
            );
            None
        }
        _ => gaps.found(fs::read_start(path, MAX_BYTES), "reading it", path),
    };
    if content.is_some() && size > MAX_BYTES as u64 {
        gaps.gap_at(Gap::Cap { limit: MAX_BYTES, what: "bytes" }, path);
    }
    search.extend(gaps.into_gaps().into_iter().map(|gap| gap.about(context.subject(path))));
    String::from_utf8_lossy(&content.unwrap_or_default()).into_owned()
}
