//! The formatter and the linters.

use sandaudit_lab::programs;
use xshell::{Shell, cmd};

use super::summary::Summary;
use crate::{probe::embedded::WASM_TARGETS, setup};

const PROBES: &str = "crates/portable/probes";

/// `target` is the one that is tested, so that OpenSSL is built once.
pub fn rust(shell: &Shell, target: &str, summary: &mut Summary) {
    summary.step("rustfmt", |_| {
        setup::component(shell, "rustfmt", "fmt", "it checks the formatting")?;
        Ok(cmd!(shell, "cargo fmt --all --check").run()?)
    });
    summary.step("clippy", |_| {
        setup::component(shell, "clippy", "clippy", "it lints the code")?;
        let clippy = cmd!(shell, "cargo clippy --workspace --all-targets --target {target}");
        Ok(clippy.args(["--", "-D", "warnings"]).run()?)
    });
    summary.step("clippy for WebAssembly", |_| {
        let targets = WASM_TARGETS.map(|it| format!("--target={it}"));
        Ok(cmd!(shell, "cargo clippy --package sandaudit-wasi {targets...} -- -D warnings")
            .run()?)
    });
}

/// Lints the GitHub workflows, and the Python and JavaScript files.
pub fn others(shell: &Shell, summary: &mut Summary) {
    for (name, program, arguments) in [
        ("actionlint", setup::actionlint(shell), &[][..]),
        ("ruff", setup::ruff(shell), &["check", "--no-cache"]),
    ] {
        match program {
            Ok(program) => {
                summary.step(name, |_| Ok(cmd!(shell, "{program} {arguments...}").run()?));
            }
            Err(reason) => summary.not_run.push(format!("{name}: {reason:#}")),
        }
    }
    match setup::javascript_tools(shell) {
        Ok(modules) => {
            let (bin, types) = (modules.join(".bin"), modules.join("@types"));
            summary.step("oxlint", |_| {
                Ok(cmd!(shell, "{bin}/oxlint --deny-warnings {PROBES} tests/fixtures").run()?)
            });
            summary.step("tsc", |_| {
                Ok(cmd!(shell, "{bin}/tsc --project {PROBES} --typeRoots {types}").run()?)
            });
        }
        Err(reason) => summary.not_run.push(format!("oxlint and tsc: {reason:#}")),
    }
    match setup::mypy(shell) {
        Ok(prefix) => {
            let _inside = shell.push_dir("python");
            let cache = programs::target_folder().join("mypy-cache");
            let mypy = cmd!(shell, "python3 -m mypy --cache-dir {cache}").env("PYTHONPATH", prefix);
            summary.step("mypy", |_| {
                Ok(mypy.args(["src", &format!("../{PROBES}/probe.py")]).run()?)
            });
        }
        Err(reason) => summary.not_run.push(format!("mypy: {reason:#}")),
    }
}
