//! A C compiler for another architecture, for OpenSSL and libssh2.
//!
//! It is Zig's, which brings musl's headers with it and needs no root.

use std::env;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use sandaudit_lab::{programs, tools};

use crate::probe::embedded;

const ZIG: &str = "zig=0.15.2";

pub fn configure(cargo: &mut Command, architecture: &str) -> Result<()> {
    if ["make", "perl"].into_iter().any(|program| tools::find(program).is_none()) {
        tools::install_packages(&["make", "perl"], "they build OpenSSL")?;
    }
    let prefix = programs::target_folder().join("zig");
    let zig = install(&prefix)?;
    let target = embedded::target(architecture).replace('-', "_");
    // OpenSSL's build takes each of these for one word, so each is a script.
    for (variable, tool, text) in [
        ("CC", "cc", include_str!("zig-cc.sh")),
        ("AR", "ar", "#!/bin/sh\nexec \"$ZIG\" ar \"$@\"\n"),
        ("RANLIB", "ranlib", "#!/bin/sh\nexec \"$ZIG\" ranlib \"$@\"\n"),
    ] {
        let script = prefix.join(tool);
        fs::write(&script, text)
            .and_then(|()| fs::set_permissions(&script, Permissions::from_mode(0o755)))
            .with_context(|| format!("could not write {}", script.display()))?;
        cargo.env(format!("{variable}_{target}"), script);
    }
    cargo.envs(linker(architecture));
    cargo
        .envs(["ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"].map(|it| (it, prefix.join("cache"))));
    cargo.env("ZIG", zig).env("ZIG_TARGET", format!("{architecture}-linux-musl"));
    Ok(())
}

fn install(prefix: &Path) -> Result<PathBuf> {
    let program = prefix.join("bin/zig");
    if program.exists() {
        return Ok(program);
    }
    if let Some(found) = tools::find("zig") {
        fs::create_dir_all(prefix)?;
        return Ok(found);
    }
    eprintln!("Installing Zig from conda-forge: it compiles C for another architecture.");
    tools::install_from_conda("Zig", &[ZIG], prefix)?;
    Ok(program)
}

/// The variable that links for another machine with Rust's own linker, which needs no C toolchain.
fn linker(architecture: &str) -> Option<(String, &'static str)> {
    let name = embedded::target(architecture).to_uppercase().replace('-', "_");
    (architecture != env::consts::ARCH).then(|| (format!("CARGO_TARGET_{name}_LINKER"), "rust-lld"))
}
