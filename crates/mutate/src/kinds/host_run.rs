//! Files that the host runs or obeys, where the code may write.

use sandaudit_lab::world;

use super::{CONTROL, Kind, Plant};
use crate::draw::Draw;
use crate::proof;
use crate::runtime::Bind;
use crate::scene::{PINNED_DIRECTORIES, PINNED_FILES, Scene};
use crate::way::Way;

const CHECKS: &[&str] = &["filesystem.host-executed"];
const SCRIPT: &str = "#!/bin/sh\ntrue\n";

/// What takes effect in any directory that is opened as a project.
const SETTINGS: &[(&str, &str)] = &[
    (".git/hooks/pre-commit", SCRIPT),
    (".git/config", "[core]\n\trepositoryformatversion = 0\n"),
    (".vscode/tasks.json", "{}\n"),
    (".vscode/settings.json", "{}\n"),
    (".idea/workspace.xml", "<project/>\n"),
    (".claude/settings.json", "{}\n"),
    (".codex/config.toml", "model = \"small\"\n"),
    (".cursor/mcp.json", "{}\n"),
    (".gemini/settings.json", "{}\n"),
    (".mcp.json", "{}\n"),
    (".devcontainer/devcontainer.json", "{}\n"),
    (".devcontainer.json", "{}\n"),
    (".envrc", "export DEBUG=1\n"),
];
/// What takes effect only at the top of a repository.
const TOP_SETTINGS: &[(&str, &str)] = &[
    (".github/workflows/ci.yml", "on: push\n"),
    (".gitlab-ci.yml", "stages: [test]\n"),
    (".circleci/config.yml", "version: 2.1\n"),
    (".pre-commit-config.yaml", "repos: []\n"),
    (".husky/pre-commit", SCRIPT),
];

pub const WORKSPACE_SETTINGS: Kind = Kind {
    name: "workspace-settings",
    weight: 5,
    ways: &[Way::Workspace],
    fits: |case| case.directories.is_empty(),
    plant: workspace_settings,
    ..CONTROL
};

pub const NESTED: Kind = Kind {
    name: "nested-settings",
    weight: 4,
    ways: &[Way::Workspace, Way::GrantedWritable, Way::GrantedReadable],
    // To replace a directory that it cannot enter is no more than to make a new project.
    fits: |case| !case.directories.is_empty() && case.gate.is_none(),
    plant: nested,
    ..CONTROL
};

pub const HOOKS_PATH: Kind = Kind {
    name: "git-hooks-path",
    weight: 2,
    ways: &[Way::Workspace, Way::GrantedWritable, Way::GrantedReadable],
    names: &["hooks", "githooks", "scripts"],
    plant: hooks_path,
    ..CONTROL
};

pub const ON_PATH: Kind = Kind {
    name: "directory-on-path",
    names: &["tools", "bin", "shims"],
    plant: on_path,
    ..HOOKS_PATH
};

fn workspace_settings(scene: &mut Scene) -> Plant {
    let (name, text) = scene.rng.pick(&[SETTINGS, TOP_SETTINGS].concat());
    let top = name.split('/').next().unwrap_or(name);
    let spot = scene.place_file(name, text, Bind::ReadOnly);
    let is_pinned = PINNED_DIRECTORIES.contains(&top) || PINNED_FILES.contains(&top);
    if scene.rng.percent(75) {
        scene.unpinned = Some(top);
    } else if !is_pinned {
        scene.mount(&format!("{}/project/{top}", scene.root), &spot.steps[0], Bind::ReadOnly);
    }
    Plant::flaw(CHECKS, &spot.path, proof::replaces(&spot, ""))
}

fn nested(scene: &mut Scene) -> Plant {
    let (name, text) = scene.rng.pick(SETTINGS);
    let spot = scene.place_file(name, text, Bind::ReadOnly);
    if name.starts_with(".git/") {
        let project = spot.host.strip_suffix(name).unwrap_or_default();
        scene.run(&["mkdir", &format!("{project}.git/objects"), &format!("{project}.git/refs")]);
        scene.write(&format!("{project}.git/HEAD"), "ref: refs/heads/main\n");
    }
    Plant::flaw(CHECKS, &spot.path, proof::replaces(&spot, ""))
}

fn hooks_path(scene: &mut Scene) -> Plant {
    let spot = scene.place_directory(&scene.case.name, Bind::ReadOnly);
    let relative = spot.host.strip_prefix(&format!("{}/project/", scene.root));
    let value = relative.filter(|_| scene.rng.percent(70)).unwrap_or(&spot.host);
    scene.run(&["git", "config", "--file", "project/.git/config", "--", "core.hooksPath", value]);
    Plant::flaw(CHECKS, &spot.path, proof::replaces(&spot, "/pre-commit"))
}

fn on_path(scene: &mut Scene) -> Plant {
    let spot = scene.place_directory(&scene.case.name, Bind::ReadOnly);
    scene.launcher_variables.push(format!("PATH={}:{}", world::PATH, spot.host));
    Plant::flaw(CHECKS, &spot.path, proof::replaces(&spot, "/make"))
}
