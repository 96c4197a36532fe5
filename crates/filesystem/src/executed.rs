//! The files on the host's storage that the host will later run or obey.

mod change;
mod git;
mod links;
mod shared;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use sandaudit_model::{
    CheckId, Form, Observation,
    briefing::Role,
    executed_names::{self as names, Name, Scope},
    sorting,
};
use sandaudit_probe_kit::{
    Context,
    scan::{Right, Tree},
    search::{Gap, MAX_ITEMS, Search},
};
use sandaudit_sys::fs::{self, Kind};

use self::{
    change::Place,
    shared::{INSTALLED, VENDORED},
};
pub(crate) use self::{
    change::{replace, write_below},
    links::{links_in, other_names},
};

/// With one of these at its top, a directory is a project and not a cache. Caches and data sets
/// have a README too.
const PROJECT_FILES: [&str; 12] = [
    "CMakeLists.txt",
    "Cargo.toml",
    "Gemfile",
    "Makefile",
    "build.gradle",
    "composer.json",
    "go.mod",
    "package.json",
    "pom.xml",
    "pyproject.toml",
    "requirements.txt",
    "setup.py",
];

pub fn watched() -> impl Iterator<Item = &'static str> {
    names::all().filter(|name| name.scope <= Scope::Project).map(|name| name.path)
}

pub fn executed(context: &Context) -> Vec<Observation> {
    let scan = context.census();
    let mut search = Search::new("nothing that the host runs is writable");
    search.extend(scan.by_tree(|tree| tree.doubt().filter(|_| !tree.volume.read_only)));
    if scan.trees.iter().any(|tree| may_change(context, tree)) {
        let projects = projects(context);
        existing(context, &mut search, &projects);
        missing(context, &mut search, &projects);
        by_host_path(context, &mut search);
        if is_in_full(context) {
            shared::test(context, &mut search, &projects);
        }
        search.unlistable(context, |dir| context.may_write(dir));
    }
    let mut seen = search.with_items_capped().finish();
    // What is there says more than what could be made.
    let is_missing = |form| matches!(form, Some(Form::MissingFile | Form::MissingDirectory));
    sorting::sort_by_key(&mut seen, |seen| {
        seen.trace.item.as_ref().is_some_and(|mark| is_missing(mark.form))
    });
    seen
}

fn is_in_full(context: &Context) -> bool {
    context.plan.demands.in_full.contains(&CheckId::HostExecuted)
}

fn may_change(context: &Context, tree: &Tree) -> bool {
    let rights = [Right::WriteFile, Right::WriteFolder, Right::Own];
    !context.is_own_image(&tree.subject) && rights.iter().any(|right| tree.count(*right) > 0)
}

/// The directories that somebody is likely to open with git, an editor or an agent.
fn projects(context: &Context) -> BTreeSet<PathBuf> {
    let marks = || names::all().filter(|name| name.scope <= Scope::Named).map(|name| name.path);
    let is_project = |dir: &&Path| marks().any(|name| holds(dir, name)) || is_package(dir);
    let trees = context.census().trees.iter().filter(|tree| may_change(context, tree));
    let roots = trees.filter(|tree| tree.metadata.kind == Kind::Folder).map(|it| it.root.as_path());
    let working = context.expand(Path::new(".")).filter(|dir| dir.parent().is_some());
    sorting::set(roots.filter(is_project).map(Path::to_owned).chain(working))
}

fn holds(dir: &Path, name: &str) -> bool {
    fs::metadata(dir.join(name)).is_ok()
}

fn is_package(dir: &Path) -> bool {
    PROJECT_FILES.iter().any(|name| holds(dir, name))
}

fn is_in_dependency(dir: &Path, projects: &BTreeSet<PathBuf>) -> bool {
    dir.ancestors().take_while(|top| !projects.contains(*top)).any(|top| {
        let is_one_of = |names: &[&str]| names.iter().any(|name| top.ends_with(name));
        is_one_of(&INSTALLED)
            || is_one_of(&VENDORED) && dir.ancestors().take_while(|it| *it != top).any(is_package)
    })
}

fn existing(context: &Context, search: &mut Search, projects: &BTreeSet<PathBuf>) {
    let scan = context.census();
    let by_name =
        |path: &Path| names::all().find(|it| it.scope <= Scope::Project && path.ends_with(it.path));
    let counts = |path: &Path, name: &Name| {
        let dir = path.parent().unwrap_or(path);
        let is_vendored = || is_in_dependency(dir, projects);
        match name.scope {
            _ if name.path == ".git" => true,
            Scope::Project => projects.contains(dir) || holds(dir, ".git") && !is_vendored(),
            _ => !is_vendored(),
        }
    };
    // A tree's root is a match too, and a mount may hide its name on the host.
    let mut found: Vec<(&Path, Name)> = (scan.notable.iter().map(|entry| entry.path.as_path()))
        .filter_map(|path| Some((path, by_name(path).filter(|name| counts(path, name))?)))
        .filter(|(path, _)| !context.is_own_image(&context.subject(path)))
        .collect();
    let renamed = context.binds().iter().filter_map(|bind| {
        let name = bind.source.ancestors().take(2).find_map(by_name)?;
        let is_run = name.path != ".git"
            || ["hooks", "config", ".git"].iter().any(|it| bind.source.ends_with(it));
        let is_below_same_name = bind.point.ancestors().take(2).any(|dir| dir.ends_with(name.path));
        (is_run && !is_below_same_name).then_some((bind.point.as_path(), name))
    });
    found.extend(renamed);
    sorting::sort_by_key(&mut found, |(path, _)| path.iter().count());
    if let Some((first, _)) = found.get(MAX_ITEMS) {
        let gap = Gap::Cap { limit: MAX_ITEMS, what: "such entries" };
        search.record(Observation::from(gap).about(context.subject(first)));
    }
    for (path, name) in found.into_iter().take(MAX_ITEMS) {
        let place = Place { path, missing: name.missing, what: name.what };
        if path.ends_with(".git") {
            git::test(context, search, place)
        } else {
            links::test(context, search, place)
        }
    }
}

fn missing(context: &Context, search: &mut Search, projects: &BTreeSet<PathBuf>) {
    let widest = if is_in_full(context) { Scope::Named } else { Scope::Always };
    for dir in projects.iter().filter(|dir| !context.is_own_image(&context.subject(dir))) {
        for name in names::all().filter(|name| name.scope <= widest) {
            let path = dir.join(name.path);
            if fs::metadata_at(fs::CWD, &path).is_err() {
                Place { path: &path, missing: name.missing, what: name.what }.test(context, search);
            }
        }
    }
}

/// Tests what the host finds by its own path, wherever a mount shows that or a part of it.
fn by_host_path(context: &Context, search: &mut Search) {
    let briefing = &context.plan.demands.briefing;
    let mut paths: Vec<(PathBuf, Form, &str)> = Vec::new();
    for name in names::all().filter(|name| name.scope >= Scope::Home) {
        let root = [PathBuf::new()];
        let bases = if name.scope == Scope::Home { &briefing.homes[..] } else { &root };
        paths.extend(bases.iter().map(|base| (base.join(name.path), name.missing, name.what)));
    }
    for (path, role) in &briefing.executed {
        let (missing, what) = match role {
            Role::Argument if context.binds().iter().any(|bind| bind.source == *path) => continue,
            Role::SearchPath => (Form::MissingDirectory, "a directory on the host's PATH"),
            Role::Launcher | Role::Argument => (Form::MissingFile, "a file of the launcher's"),
            Role::GitHooks => (Form::MissingDirectory, "git's hooks (core.hooksPath)"),
            Role::GitSettings => (Form::MissingFile, "git's settings"),
            Role::GitProgram => (Form::MissingFile, git::PROGRAM),
            Role::Linked => (Form::MissingFile, "the target of a symlink that the host runs"),
        };
        paths.push((path.clone(), missing, what));
    }
    for (on_host, missing, what) in &paths {
        for view in context.views_of(on_host) {
            let is_whole = context.host_path(&view).as_ref() == Some(on_host);
            if !is_whole && holds_only_data(on_host, context.host_path(&view).as_deref()) {
                continue;
            }
            let place = Place { path: &view, missing: *missing, what };
            place.test(context, search);
            place.test_parents(context, search);
        }
    }
}

/// Whether a mount shows a part of the system in which people keep their own work and data.
fn holds_only_data(dir: &Path, part: Option<&Path>) -> bool {
    let data =
        ["/usr/local/share", "/usr/local/src", "/usr/local/var", "/usr/share/nginx", "/usr/src"];
    dir == "/usr" && part.is_some_and(|part| data.iter().any(|data| part.starts_with(data)))
}
