//! Installs the linters, the test tools and the browser that the machine lacks.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sandaudit_lab::{cache, programs, testbed::Need, tools};
use xshell::{Shell, cmd};

use crate::sudo;

const ACTIONLINT_MODULE: &str = "github.com/rhysd/actionlint/cmd/actionlint@v1.7.7";
const RUFF: &str = "ruff==0.17.8";
const MYPY: &str = "mypy==2.5.0";
const MATURIN: &str = "maturin==1.17.3";
const JAVASCRIPT_TOOLS: [&str; 3] = ["typescript@7.1.2", "oxlint@1.100.0", "@types/node@26.6.12"];
/// `.config/nextest.toml` names it too, as the minimum.
const NEXTEST_VERSION: &str = "0.9.143";
const SEMVER_CHECKS_VERSION: &str = "0.51.0";

/// Gets what the tests will ask for. A failure is left for whatever needs the thing to report.
pub fn fetch_ahead(is_full: bool) {
    // Through sudo, a password would be asked for in the middle of the compiler's output.
    if sudo::is_needed() {
        return;
    }
    let _ = cache::HOST.fetch();
    let _ = cache::IMAGE.fetch();
    let _ = Need::Amd64.check().and_then(|()| cache::GUEST.fetch());
    let _ = Need::Compose.check();
    let _ = Need::Kubernetes.check();
    let _ = Need::Agents.check();
    let _ = Need::Apptainer.check();
    for need in [Need::Javascript, Need::Wasm, Need::Notebooks] {
        let _ = need.check();
    }
    if is_full {
        let _ = cache::PREVIOUS_HOST.fetch();
        let _ = Need::Frameworks.check();
        let _ = programs::install_manual_readers();
    }
    if let Ok(shell) = Shell::new() {
        let _ = chromium(&shell);
        let _ = actionlint(&shell);
        let _ = ruff(&shell);
        let _ = mypy(&shell);
        let _ = javascript_tools(&shell);
        let _ = is_full.then(|| maturin(&shell));
    }
}

/// Adds a toolchain component if its Cargo subcommand does not answer.
pub fn component(shell: &Shell, name: &str, subcommand: &str, reason: &str) -> Result<()> {
    if cmd!(shell, "cargo {subcommand} --version").quiet().ignore_stderr().read().is_err() {
        eprintln!("Installing {name} with rustup: {reason}.");
        let added = cmd!(shell, "rustup component add {name}").run();
        added.with_context(|| format!("could not install {name}"))?;
    }
    Ok(())
}

/// Finds a cargo-nextest that is recent enough for its configuration, or builds one.
pub fn nextest(shell: &Shell) -> Result<PathBuf> {
    cargo_tool(shell, "cargo-nextest", NEXTEST_VERSION, |program| {
        cmd!(shell, "{program} nextest show-config version").ignore_stderr().read().is_ok()
    })
}

/// Finds the pinned cargo-semver-checks, or builds it. Another version would have other lints.
pub fn semver_checks(shell: &Shell) -> Result<PathBuf> {
    cargo_tool(shell, "cargo-semver-checks", SEMVER_CHECKS_VERSION, |program| {
        let said = cmd!(shell, "{program} semver-checks --version").read().unwrap_or_default();
        said.split_whitespace().any(|word| word == SEMVER_CHECKS_VERSION)
    })
}

/// Looks on the `PATH` and in `target/tools`, where it installs the crate if need be.
fn cargo_tool(
    shell: &Shell,
    name: &str,
    version: &str,
    is_usable: impl Fn(&Path) -> bool,
) -> Result<PathBuf> {
    let root = programs::target_folder().join("tools");
    let installed = root.join("bin").join(name);
    let mut candidates = tools::find(name).into_iter().chain([installed.clone()]);
    if let Some(found) = candidates.find(|program| program.exists() && is_usable(program)) {
        return Ok(found);
    }
    eprintln!("Installing {name} {version} with Cargo. This takes some minutes, once.");
    cmd!(shell, "cargo install --locked --root {root} {name}@{version}")
        // Light optimisation builds much sooner, and is fast enough.
        .envs([("CARGO_PROFILE_RELEASE_OPT_LEVEL", "1"), ("CARGO_PROFILE_RELEASE_LTO", "off")])
        .run()
        .with_context(|| format!("could not install {name}"))?;
    Ok(installed)
}

/// Finds actionlint, or installs it under Cargo's target directory.
pub fn actionlint(shell: &Shell) -> Result<PathBuf> {
    let prefix = programs::target_folder().join("actionlint");
    let program = prefix.join("bin/actionlint");
    if let Some(found) = tools::find("actionlint").or(program.exists().then(|| program.clone())) {
        return Ok(found);
    }
    let (installer, command) = if tools::find("micromamba").is_some() {
        let options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"];
        ("micromamba", cmd!(shell, "micromamba create {options...} --prefix {prefix} actionlint"))
    } else if tools::find("go").is_some() {
        ("go", cmd!(shell, "go install {ACTIONLINT_MODULE}").env("GOBIN", prefix.join("bin")))
    } else {
        bail!("needs actionlint, or micromamba or go to install it with");
    };
    eprintln!("Installing actionlint with {installer}: it checks the GitHub workflow.");
    command.run().context("could not install actionlint")?;
    Ok(program)
}

pub fn ruff(shell: &Shell) -> Result<PathBuf> {
    Ok(from_pip(shell, RUFF, "it lints the Python files")?.join("bin/ruff"))
}

pub fn maturin(shell: &Shell) -> Result<PathBuf> {
    Ok(from_pip(shell, MATURIN, "it packs the wheel")?.join("bin/maturin"))
}

/// Installs mypy, and returns the directory to put on `PYTHONPATH`.
pub fn mypy(shell: &Shell) -> Result<PathBuf> {
    from_pip(shell, MYPY, "it checks the Python package's types")
}

/// Installs the linter and the type checker for JavaScript, and returns their `node_modules`.
pub fn javascript_tools(shell: &Shell) -> Result<PathBuf> {
    let prefix = programs::target_folder().join(JAVASCRIPT_TOOLS[..2].join("-"));
    if !prefix.join("node_modules/.bin/tsc").exists() {
        eprintln!("Installing TypeScript and oxlint with npm: they check the JavaScript probe.");
        let install =
            cmd!(shell, "npm install --silent --ignore-scripts --no-audit --prefix {prefix}");
        install.args(JAVASCRIPT_TOOLS).quiet().run().context("could not install them with npm")?;
    }
    Ok(prefix.join("node_modules"))
}

/// Installs `NAME==VERSION` under Cargo's target directory, unless it is there, and returns where.
fn from_pip(shell: &Shell, requirement: &str, reason: &str) -> Result<PathBuf> {
    let (name, version) = requirement.split_once("==").context("the version is not pinned")?;
    let prefix = programs::target_folder().join(format!("{name}-{version}"));
    if !prefix.join("bin").join(name).exists() {
        eprintln!("Installing {name} with pip: {reason}.");
        let install = cmd!(shell, "python3 -m pip install --quiet --no-compile --target {prefix}");
        let installed = install.arg(requirement).quiet().run();
        installed.with_context(|| format!("could not install {name}"))?;
    }
    Ok(prefix)
}

/// Finds Chromium, or installs Debian's.
pub fn chromium(shell: &Shell) -> Result<()> {
    if tools::find("chromium").is_some() {
        return Ok(());
    }
    // Ubuntu's package of that name is only a way to a snap.
    let system = shell.read_file("/etc/os-release").unwrap_or_default();
    let is_debian = system.lines().any(|line| line == "ID=debian");
    ensure!(is_debian, "needs chromium on PATH, which is installed for you only on Debian");
    eprintln!("Installing chromium with apt-get, as root: it tests the HTML report.");
    for step in [&["update"][..], &["install", "--yes", "--no-install-recommends", "chromium"]] {
        let command = match (sudo::is_needed(), io::stdin().is_terminal()) {
            (false, _) => cmd!(shell, "env"),
            (true, true) => cmd!(shell, "sudo env"),
            (true, false) => cmd!(shell, "sudo --non-interactive env"),
        };
        let command =
            command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet"]).args(step);
        command.run().context("could not install chromium")?;
    }
    Ok(())
}
