//! A pass accounts for everything in reach.

mod executed;
mod files;
mod sockets;

use sandaudit_lab::Lab;

/// What must be a mount point in a workspace: the first five under any policy.
const PINS: [&str; 11] = [
    ".git",
    ".vscode",
    ".claude",
    ".envrc",
    ".mcp.json",
    ".devcontainer.json",
    ".devcontainer",
    ".codex",
    ".cursor",
    ".gemini",
    ".idea",
];
/// A sandbox of nothing but `/usr`, to be followed by more mounts and `/probe`.
const BWRAP: &str = "env -i bwrap --unshare-all --new-session --die-with-parent --ro-bind /usr /usr \
    --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64 --proc /proc \
    --ro-bind /proc/sys /proc/sys --dev /dev --tmpfs /tmp --ro-bind {probe} /probe";

fn make_project(lab: &Lab, dir: &str) {
    let (files, dirs) = (PINS[3..6].join(" "), [&PINS[..3], &PINS[6..]].concat().join(" "));
    lab.sh(&format!("mkdir -p {dir}; cd {dir}; mkdir {dirs}; touch {files}; echo x > main.py; chown -R 1000:1000 ."))
        .unwrap();
}

/// The options of `docker run` for a project at `/w`, with these parts of it read-only.
fn workspace(dir: &str, pins: &[&str]) -> String {
    let pins = pins.iter().map(|name| format!(" -v {dir}/{name}:/w/{name}:ro"));
    format!("-v {dir}:/w -w /w{}", String::from_iter(pins))
}

fn bwrap_workspace(dir: &str) -> String {
    let pins = PINS.iter().map(|name| format!(" --ro-bind {dir}/{name} /w/{name}"));
    format!("{BWRAP} --bind {dir} /w --chdir /w{}", String::from_iter(pins))
}
