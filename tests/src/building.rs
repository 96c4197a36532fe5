//! Running the project's own build tools from a test. Nothing here audits this machine.

use std::{
    env,
    os::unix::{fs::MetadataExt, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
};

use sandaudit_lab::programs;

use crate::Run;

/// A script in the checkout. It runs as the target directory's owner, since a test may be under sudo.
pub fn script(text: &str) -> Command {
    let owner = programs::target_folder().metadata().unwrap();
    // sudo replaces the PATH.
    let proxies = option_env!("CARGO_HOME").map(|home| Path::new(home).join("bin"));
    let toolchain = Path::new(env!("CARGO")).parent().map(Path::to_owned);
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(env::split_paths(&path).chain(proxies).chain(toolchain)).unwrap();
    let mut command = Command::new("sh");
    command.args(["-euc", text]).env("PATH", path).current_dir(programs::workspace());
    command.uid(owner.uid()).gid(owner.gid());
    command
}

/// This machine's archive, made from the program that the other tests use.
pub fn archive() -> &'static Path {
    packed("gz")
}

/// This machine's wheel, made from the same program.
pub fn wheel() -> &'static Path {
    packed("whl")
}

fn packed(extension: &str) -> &'static Path {
    static FILES: OnceLock<Vec<PathBuf>> = OnceLock::new();
    let files = FILES.get_or_init(|| {
        programs::build(&[programs::Program::Product]).unwrap();
        let mut dist = script(&format!("cargo xtask dist --debug --target {}", env::consts::ARCH));
        let run = Run::of(dist.env(programs::PREBUILT_VARIABLE, "1"));
        assert_eq!(run.exit, Some(0), "{run:#?}");
        run.stdout.lines().map(PathBuf::from).collect()
    });
    files.iter().find(|file| file.extension().is_some_and(|it| it == extension)).unwrap()
}

/// The directory that holds the archives of a release.
pub fn release_archives() -> PathBuf {
    let run = Run::of(&mut script("cargo xtask dist"));
    assert_eq!(run.exit, Some(0), "{run:#?}");
    Path::new(run.stdout.lines().last().unwrap()).parent().unwrap().to_owned()
}
