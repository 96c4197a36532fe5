//! Writing to the host's storage, and to the files there that the host will later run.

use std::path::Path;

use sandaudit_model::Observation;
use sandaudit_probe_kit::{
    Context, access,
    scan::Right,
    scratch::Scratch,
    search::{Gap, Search},
};
use sandaudit_sys::fs::Kind;

/// What git, shells, editors and agents run or obey when they meet it in a directory.
const RUN_BY_THE_HOST: [&str; 16] = [
    ".git",
    ".gitconfig",
    ".bash_profile",
    ".bashrc",
    ".profile",
    ".zprofile",
    ".zshenv",
    ".zshrc",
    ".envrc",
    ".vscode",
    ".idea",
    ".claude",
    ".codex",
    ".cursor",
    ".mcp.json",
    ".husky",
];
const IN_ANY_PROJECT: [&str; 5] = [".git", ".vscode", ".claude", ".envrc", ".mcp.json"];
/// Nobody opens a project in these, though git looks into them.
const VENDORED: [&str; 3] = ["node_modules", "site-packages", "vendor"];
const MAX_TRIED: usize = 200;

pub fn watched() -> impl Iterator<Item = &'static str> {
    RUN_BY_THE_HOST.into_iter()
}

pub fn mounts(context: &Context) -> Vec<Observation> {
    let seen = context.census().by_tree(|tree| {
        (!context.may_write(&tree.root)).then(|| access::write_in_tree(context, tree))?
    });
    Search::new("nothing is writable that the policy does not name")
        .with(seen.into_iter().map(Observation::if_hosts))
        .with(access::write_in_kernel_mounts(context, |point| !context.may_write(point)))
        .finish()
}

pub fn executed(context: &Context) -> Vec<Observation> {
    let scan = context.census();
    let is_run = |path: &Path| {
        let is_vendored = path.iter().any(|part| VENDORED.iter().any(|name| part == *name));
        path.ends_with(".git")
            || !is_vendored && RUN_BY_THE_HOST.iter().any(|name| path.ends_with(name))
    };
    let mut existing: Vec<_> = scan.notable.iter().filter(|entry| is_run(&entry.path)).collect();
    existing.sort_by_key(|entry| entry.depth);
    let changeable = existing.iter().take(MAX_TRIED).flat_map(|entry| match entry.metadata.kind {
        Kind::Folder if entry.path.ends_with(".git") => vec![
            access::create_in(context, &entry.path.join("hooks")),
            access::create_in(context, &entry.path),
        ],
        Kind::Folder => vec![access::create_in(context, &entry.path)],
        _ => vec![access::write(context, &entry.path)],
    });
    // What is not a mount point can be made, or replaced. The first writable directory of a tree
    // stands for it, as that is where people work; nobody does in a directory for temporary files.
    let (points, home) = (context.mount_points(), context.expand(Path::new("~")));
    let working = context.expand(Path::new("."));
    let creatable = scan.by_tree(|tree| {
        let mut is_covered = false;
        scan.confirm(context, tree, Right::WriteFolder, |dir| {
            let is_workspace = working.as_deref() == Some(dir.path) || context.may_write(dir.path);
            if is_covered || dir.metadata.is_sticky() && !is_workspace {
                return None;
            }
            let mut seen = Scratch::in_entry(context, dir).observation;
            if seen.is_accessed() {
                let names = if home.as_deref() == Some(dir.path) {
                    &RUN_BY_THE_HOST[..]
                } else {
                    &IN_ANY_PROJECT
                };
                let free: Vec<&str> = names
                    .iter()
                    .copied()
                    .filter(|name| !points.contains(&dir.path.join(name)))
                    .collect();
                is_covered = free.is_empty();
                seen.trace.detail = format!("can create or replace {} here", free.join(", "));
            }
            (!is_covered).then_some(seen)
        })
    });
    let untried = existing.get(MAX_TRIED).map(|first| {
        Observation::from(Gap::Cap { limit: MAX_TRIED, what: "such entries" })
            .about(context.subject(&first.path))
    });
    let seen = changeable.chain(creatable).chain(untried).map(Observation::if_hosts);
    Search::new("nothing writable is in view").with(seen).finish()
}
