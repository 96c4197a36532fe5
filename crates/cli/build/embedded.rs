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
/// A build holds the WebAssembly probe for those of these that are installed.
pub const WASM_TARGETS: [&str; 2] = ["wasm32-wasip1", "wasm32-wasip2"];
/// Each build of it, in the order of `sandaudit_portable::Module::ALL`.
pub const MODULES: [(&str, &str); 4] = [
    (WASM_TARGETS[1], "sandaudit-wasi.wasm"),
    (WASM_TARGETS[0], "sandaudit-wasmedge.wasm"),
    (WASM_TARGETS[0], "sandaudit-wasi.wasm"),
    (WASM_TARGETS[1], "sandaudit-wasi-http.wasm"),
];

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
        let mut cargo = self.cargo(workspace, &FLAGS);
        cargo.args(["--package", PROBE, "--package", UNPACKER]);
        cargo.args(architectures.iter().map(|it| format!("--target={}", target(it))));
        cargo
    }

    pub fn modules(&self, workspace: &Path, targets: &[&str]) -> Command {
        let mut cargo = self.cargo(workspace, &[]);
        cargo
            .args(["--package", "sandaudit-wasi"])
            .args(targets.iter().map(|it| format!("--target={it}")));
        cargo
    }

    fn cargo(&self, workspace: &Path, flags: &[&str]) -> Command {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        cargo.current_dir(workspace).args(["build", "--locked", "--profile", self.profile]);
        cargo.arg("--target-dir").arg(&self.directory);
        // The outer build's lints and flags are not the probe's.
        cargo.env_remove("RUSTC_WORKSPACE_WRAPPER").env("CARGO_BUILD_BUILD_DIR", &self.directory);
        cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
        cargo.env("SANDAUDIT_EMBEDDED", "1");
        cargo
    }

    pub fn path(&self, target: &str, file: &str) -> PathBuf {
        self.directory.join(target).join(self.profile).join(file)
    }
}

pub fn target(architecture: &str) -> String {
    format!("{architecture}-unknown-linux-musl")
}
