//! Leaves the unwinding tables out of the probe that `sandaudit` embeds. Its tests need theirs.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=no-unwinding.ld");
    println!("cargo::rerun-if-env-changed=SANDAUDIT_EMBEDDED");
    if env::var_os("SANDAUDIT_EMBEDDED").is_some() {
        let dir = env::var("CARGO_MANIFEST_DIR").expect("Cargo sets it");
        println!("cargo::rustc-link-arg-bins=-T{dir}/no-unwinding.ld");
    }
}
