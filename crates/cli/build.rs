//! Builds the static probes for the binary to embed.
//!
//! Cargo's artifact dependencies are unstable, so this runs a Cargo of its own.

#[path = "build/embedded.rs"]
mod embedded;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, exit},
};

use embedded::{ARCHITECTURES, Build, MODULES, PROBE, UNPACKER, target};

const PROBE_CRATES: [&str; 12] = [
    "wasi",
    "probe",
    "unpack",
    "lifecycle",
    "probe-kit",
    "eval",
    "exposure",
    "filesystem",
    "network",
    "dangerous",
    "sys",
    "model",
];

fn main() {
    let workspace = Path::new(&variable("CARGO_MANIFEST_DIR")).join("../..");
    watch(&workspace);
    let own = variable("CARGO_CFG_TARGET_ARCH");
    if !is_installed(&target(&own)) {
        fail(&format!(
            "the probe is a static program; run `rustup target add {}` and build again",
            target(&own)
        ));
    }
    let others: Vec<_> =
        ARCHITECTURES.into_iter().filter(|it| *it != own && is_installed(&target(it))).collect();
    let all = [&[own.as_str()], others.as_slice()].concat();

    let out = PathBuf::from(variable("OUT_DIR"));
    let build = Build::new(target_directory(&out), variable("PROFILE") == "release");
    if !build.command(&workspace, &all).status().is_ok_and(|status| status.success()) {
        fail("the probe did not build; its errors are below");
    }
    let wasm = Vec::from_iter(embedded::WASM_TARGETS.into_iter().filter(|it| is_installed(it)));
    if !wasm.is_empty() && !build.modules(&workspace, &wasm).status().is_ok_and(|it| it.success()) {
        fail("the WebAssembly probe did not build; its errors are below");
    }
    // An expression for the bytes of a copy, which no other build can replace meanwhile.
    let embed = |target: &str, program: &str| {
        let built = build.path(target, program);
        let copy = out.join(format!("{target}-{program}"));
        if let Err(error) = fs::copy(&built, &copy) {
            fail(&format!("could not copy {}: {error}", built.display()));
        }
        format!("include_bytes!({copy:?})")
    };
    let list = |architectures: &[&str], program| {
        let items: Vec<_> = architectures.iter().map(|it| embed(&target(it), program)).collect();
        format!("&[{}]", items.join(", "))
    };
    let module =
        |(target, file)| if wasm.contains(&target) { embed(target, file) } else { "&[]".into() };
    for (name, expression) in [
        ("modules.rs", format!("[{}]", MODULES.map(module).join(", "))),
        ("probe.rs", embed(&target(&own), PROBE)),
        ("other_probes.rs", list(&others, PROBE)),
        ("unpackers.rs", list(&all, UNPACKER)),
    ] {
        if let Err(error) = fs::write(out.join(name), expression) {
            fail(&format!("could not write {name} in {}: {error}", out.display()));
        }
    }
}

fn watch(workspace: &Path) {
    println!("cargo::rerun-if-env-changed=RUSTC");
    let crates = PROBE_CRATES.map(|name| workspace.join("crates").join(name));
    let manifests = ["Cargo.toml", "Cargo.lock"].map(|name| workspace.join(name));
    // `rustup target add` rewrites this file.
    let targets = rustc_path(&["--print=sysroot"]).map(|it| it.join("lib/rustlib/components"));
    for path in crates.into_iter().chain(manifests).chain(targets.filter(|it| it.exists())) {
        println!("cargo::rerun-if-changed={}", path.display());
    }
}

fn is_installed(target: &str) -> bool {
    let libraries = rustc_path(&["--print=target-libdir", "--target", target]);
    libraries.is_some_and(|directory| directory.is_dir())
}

fn rustc_path(arguments: &[&str]) -> Option<PathBuf> {
    let output = Command::new(variable("RUSTC")).args(arguments).output().ok()?;
    Some(String::from_utf8_lossy(&output.stdout).trim().into())
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"))
}

/// The top of the outer target directory, so that checks, tests and builds share one probe.
fn target_directory(out: &Path) -> &Path {
    let marked =
        out.ancestors().take(6).filter(|directory| directory.join("CACHEDIR.TAG").exists());
    marked.last().unwrap_or(out)
}

fn fail(message: &str) -> ! {
    println!("cargo::error={message}");
    exit(1)
}
