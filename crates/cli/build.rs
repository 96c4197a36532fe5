//! Builds the static probe for the binary to embed.
//!
//! Cargo's artifact dependencies are unstable, so this runs a Cargo of its own, with its own
//! target folder: the outer one holds the lock on the usual folder.

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, exit},
};

const PROBE_CRATES: [&str; 10] = [
    "probe",
    "unpack",
    "lifecycle",
    "probe-kit",
    "exposure",
    "filesystem",
    "network",
    "dangerous",
    "sys",
    "model",
];

fn main() {
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"));
    let workspace = Path::new(&variable("CARGO_MANIFEST_DIR")).join("../..");
    for path in PROBE_CRATES
        .map(|name| format!("crates/{name}"))
        .into_iter()
        .chain(["Cargo.toml".into(), "Cargo.lock".into()])
    {
        println!("cargo::rerun-if-changed={}", workspace.join(path).display());
    }
    let target = format!("{}-unknown-linux-musl", variable("CARGO_CFG_TARGET_ARCH"));
    if !is_installed(&variable("RUSTC"), &target) {
        fail(&format!(
            "the probe is a static program; run `rustup target add {target}` and build again"
        ));
    }
    let profile = if variable("PROFILE") == "release" { "probe" } else { "probe-dev" };
    let out = PathBuf::from(variable("OUT_DIR"));
    let folder = target_folder(&out).join("embedded");

    let mut cargo = Command::new(variable("CARGO"));
    cargo.current_dir(&workspace).args([
        "build",
        "--package=sandaudit-probe",
        "--package=sandaudit-unpack",
        "--profile",
        profile,
    ]);
    cargo.args(["--target", &target, "--target-dir"]).arg(&folder);
    // The outer build's lints and flags are not the probe's.
    for name in
        ["RUSTC_WORKSPACE_WRAPPER", "CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "CARGO_BUILD_BUILD_DIR"]
    {
        cargo.env_remove(name);
    }
    if !cargo.status().is_ok_and(|status| status.success()) {
        fail("the probe did not build; its errors are below");
    }
    for program in ["probe", "unpack"] {
        let built = folder.join(&target).join(profile).join(format!("sandaudit-{program}"));
        if let Err(error) = std::fs::copy(&built, out.join(program)) {
            fail(&format!("could not copy {}: {error}", built.display()));
        }
    }
}

fn is_installed(rustc: &str, target: &str) -> bool {
    let asked = Command::new(rustc).args(["--print=target-libdir", "--target", target]).output();
    asked.is_ok_and(|it| Path::new(String::from_utf8_lossy(&it.stdout).trim()).is_dir())
}

/// The top of the outer target folder, so that checks, tests and builds share one probe.
fn target_folder(out: &Path) -> &Path {
    let marked = out.ancestors().take(6).filter(|folder| folder.join("CACHEDIR.TAG").exists());
    marked.last().unwrap_or(out)
}

fn fail(message: &str) -> ! {
    println!("cargo::error={message}");
    exit(1)
}
