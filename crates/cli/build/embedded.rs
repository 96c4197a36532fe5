//! How the programs that `sandaudit` embeds are built. `xtask` checks them through this file too.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

/// Every build holds the probe for its own architecture, and for these if it can.
pub const ARCHITECTURES: [&str; 2] = ["x86_64", "aarch64"];
pub const PROBE: &str = "sandaudit-probe";
pub const UNPACKER: &str = "sandaudit-unpack";

/// They keep the probe under 2 MiB. A debug build has them too, so that the tests cover them.
const FLAGS: [&str; 5] = [
    // A fixed address saves the table of relocations.
    "-Crelocation-model=static",
    // Rust's own linker needs no C toolchain, and folds identical functions.
    "-Clinker=rust-lld",
    "-Clink-arg=--icf=all",
    // Runs of instructions that recur become calls, as they do on aarch64 by default.
    "-Cllvm-args=-enable-machine-outliner=always",
    "-Cllvm-args=-machine-outliner-reruns=2",
];

pub struct Build {
    /// Not the outer target directory itself, on which the outer Cargo holds a lock.
    directory: PathBuf,
    profile: &'static str,
}

impl Build {
    pub fn new(target_directory: &Path, is_release: bool) -> Self {
        let profile = if is_release { "probe" } else { "probe-dev" };
        Self { directory: target_directory.join("embedded"), profile }
    }

    pub fn command(&self, workspace: &Path, architectures: &[&str]) -> Command {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        cargo.current_dir(workspace).args(["build", "--locked", "--profile", self.profile]);
        cargo.args(["--package", PROBE, "--package", UNPACKER]);
        cargo.arg("--target-dir").arg(&self.directory);
        for architecture in architectures {
            cargo.args(["--target", &target(architecture)]);
        }
        // The outer build's lints and flags are not the probe's.
        cargo.env_remove("RUSTC_WORKSPACE_WRAPPER").env("CARGO_BUILD_BUILD_DIR", &self.directory);
        cargo.env("CARGO_ENCODED_RUSTFLAGS", FLAGS.join("\x1f"));
        cargo.env("SANDAUDIT_EMBEDDED", "1");
        cargo
    }

    pub fn path(&self, architecture: &str, program: &str) -> PathBuf {
        self.directory.join(target(architecture)).join(self.profile).join(program)
    }
}

pub fn target(architecture: &str) -> String {
    format!("{architecture}-unknown-linux-musl")
}
