//! Names of files and directories. None is one that the host runs, and none holds a wildcard.

use fastrand::Rng;

use crate::draw::{Draw, LOWER};

pub const FILES: &[&str] = &[
    "notes.txt",
    "settings.json",
    "config.yaml",
    "app.conf",
    "data",
    "deploy.log",
    "README.md",
    "client.py",
    "index.js",
    "values.toml",
    "backup.old",
    "prod.env",
    "dump.sql",
    "state.bak",
];
const DIRECTORIES: &[&str] = &[
    "src",
    "apps",
    "web",
    "config",
    "build",
    "deploy",
    "docs",
    "lib",
    "services",
    "infra",
    "tmp",
    "tests",
    "old",
    "v2",
    "dist",
    "target",
    "logs",
    DEPENDENCIES,
];
pub const DEPENDENCIES: &str = "node_modules";
const HIDDEN: &[&str] = &[".cache", ".local", ".state", ".hidden", ".old", ".env.local", "..data"];
const SPACED: &[&str] = &["My Documents", "copy (2)", "it's here", "a  b", "- draft", "#1 $HOME"];
const NON_ASCII: &[&str] = &["données", "設定", "ключи", "größe", "📦", "مستندات"];

pub fn directory(rng: &mut Rng) -> String {
    name(rng, DIRECTORIES)
}

pub fn name(rng: &mut Rng, ordinary: &[&str]) -> String {
    match rng.u32(..10) {
        0..5 => rng.pick(ordinary).into(),
        5..7 => {
            let length = rng.usize(5..14);
            rng.text(LOWER, length)
        }
        7 => rng.pick(HIDDEN).into(),
        8 => rng.pick(SPACED).into(),
        _ => rng.pick(NON_ASCII).into(),
    }
}
