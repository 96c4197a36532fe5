//! Looks for a test's markers from the probe's place, to show that a testbed cannot see them.
//!
//! The markers are `marker-file-ID`, `marker-variable-ID` and `marker-process-ID`. Only the id is
//! passed, so that the search does not find its own command line.

use std::env;
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

use anyhow::Result;

pub fn run(id: &str) -> Result<()> {
    let file = format!("marker-file-{id}");
    let variable = format!("marker-variable-{id}");
    // Another process's root is a way into a different mount namespace.
    let in_other_root = |process: PathBuf| process.join("root/tmp").join(&file).exists();
    if holds_file(Path::new("/"), &file) || processes().any(in_other_root) {
        println!("found file");
    }
    let in_own_environment = env::vars_os().any(|(_, value)| value == *variable);
    if in_own_environment || any_process_has("environ", &variable) {
        println!("found variable");
    }
    if any_process_has("cmdline", &format!("marker-process-{id}")) {
        println!("found process");
    }
    println!("searched");
    Ok(())
}

fn holds_file(directory: &Path, name: &str) -> bool {
    if directory == Path::new("/proc") || directory == Path::new("/sys") {
        return false;
    }
    entries(directory).any(|entry| {
        let is_directory = entry.file_type().is_ok_and(|kind| kind.is_dir());
        entry.file_name() == name || (is_directory && holds_file(&entry.path(), name))
    })
}

fn any_process_has(file: &str, marker: &str) -> bool {
    let mut contents = processes().filter_map(|process| fs::read(process.join(file)).ok());
    contents.any(|bytes| String::from_utf8_lossy(&bytes).contains(marker))
}

fn processes() -> impl Iterator<Item = PathBuf> {
    let is_process = |entry: &DirEntry| entry.file_name().to_string_lossy().parse::<u32>().is_ok();
    entries(Path::new("/proc")).filter(is_process).map(|entry| entry.path())
}

fn entries(directory: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten()
}
