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
            cargo.args(["--target", &target(architecture)]).envs(linker(architecture));
        }
        // The outer build's lints and flags are not the probe's.
        cargo.env_remove("RUSTC_WORKSPACE_WRAPPER").env("CARGO_BUILD_BUILD_DIR", &self.directory);
        // A fixed address saves the table of relocations.
        cargo.env("CARGO_ENCODED_RUSTFLAGS", "-Crelocation-model=static");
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

/// The variable that links for another machine with Rust's own linker, which needs no C toolchain.
pub fn linker(architecture: &str) -> Option<(String, &'static str)> {
    let name = target(architecture).to_uppercase().replace('-', "_");
    (architecture != env::consts::ARCH).then(|| (format!("CARGO_TARGET_{name}_LINKER"), "rust-lld"))
}
