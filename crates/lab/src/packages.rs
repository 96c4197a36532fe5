//! Software that the Debian lab lacks, fetched once and kept under Cargo's target directory.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::{Lab, cache, programs, tools};

/// A later Compose than Debian's.
const COMPOSE: &str = "docker-compose=2.40.1";
const KUBERNETES: [&str; 4] = [
    "kubernetes-server=1.34.3",
    "kubernetes-node=1.34.3",
    "kubernetes-client=1.34.3",
    "etcd=3.4.16",
];
/// What those packages hold and the lab does not use. Each lab would keep it in memory.
const KUBERNETES_UNUSED: [&str; 4] =
    ["etcdctl", "kube-aggregator", "kube-proxy", "kubectl-convert"];
/// mmdebstrap's arguments. Nothing is mounted or run for this variant.
const ARM_SYSTEM: [&str; 5] = [
    "--variant=extract",
    "--format=directory",
    "--architectures=arm64",
    "--include=linux-image-cloud-arm64,busybox-static",
    cache::SUITE,
];
/// Debian 13 has no SOCKS server with rules.
const DANTE: [&str; 4] =
    ["--variant=extract", "--format=directory", "--include=dante-server", cache::PREVIOUS_SUITE];
const REQUIREMENTS: &str = include_str!("../recipes/examples-requirements.txt");
const INSTALLERS: &str = "pip==26.3.1\nuv==0.14.0";
/// Packages whose trees are large, or full of keys for tests and tokens for examples.
const NPM_SAMPLE: &str = "aws-sdk@2.1693.0 firebase@13.5.1 jest@30.5.2 jsonwebtoken@9.0.3 \
    next@16.5.3 ssh2@2.0.0 sshpk@1.18.0 webpack@5.114.4";
const PIP_SAMPLE: &str = "boto3==1.45.9 google-cloud-storage==3.18.2 google-auth==2.63.7 \
    azure-identity==1.27.1 azure-storage-blob==12.31.1 openai==3.76.1 \
    anthropic==2.25.0";
const AGENTS: [&str; 3] =
    ["@openai/codex@0.177.3", "@anthropic-ai/sandbox-runtime@0.0.84", "@devcontainers/cli@0.92.0"];
const BESIDE_AGENTS: [&str; 2] = ["nodejs=22.22.3", "ripgrep=15.2.0"];
/// What `codex sandbox` does not use. Each lab would keep it in memory.
const AGENTS_UNUSED: &str = "rm -r lib/node_modules/@openai/codex/node_modules/*/*/vendor/*/\
    {codex-resources/voice,bin/codex-code-mode-host}";
const APPTAINER: &str = "apptainer=1.4.5";
const PLUGINS: &str = "/usr/local/lib/docker/cli-plugins";
/// The lab's Python looks here.
pub(crate) const PYTHON_PACKAGES: &str = "/usr/local/lib/python3.13/dist-packages";

/// The directory that holds Compose.
pub(crate) fn compose() -> Result<PathBuf> {
    let prefix =
        cached("compose", COMPOSE, |directory| from_conda("Compose", &[COMPOSE], directory))?;
    Ok(prefix.join("bin"))
}

/// The directory that holds Kubernetes's programs and etcd.
pub(crate) fn kubernetes() -> Result<PathBuf> {
    let prefix = cached("kubernetes", &KUBERNETES.join(" "), |directory| {
        from_conda("Kubernetes", &KUBERNETES, directory)?;
        Ok(KUBERNETES_UNUSED
            .iter()
            .try_for_each(|it| fs::remove_file(directory.join("bin").join(it)))?)
    })?;
    Ok(prefix.join("bin"))
}

/// The directory that holds the Python packages which the examples use.
pub(crate) fn frameworks() -> Result<PathBuf> {
    for_labs_python("frameworks", REQUIREMENTS)
}

/// The directory that holds pip and uv.
pub(crate) fn installers() -> Result<PathBuf> {
    for_labs_python("installers", INSTALLERS)
}

pub(crate) fn for_labs_python(name: &str, requirements: &str) -> Result<PathBuf> {
    cached(name, requirements, |directory| {
        let mut command = Command::new("python3");
        command.args(["-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]);
        // pip holds what a package requires against its own Python, whatever version is named.
        command.args(["--python-version=3.13.5", "--ignore-requires-python"]);
        command.args(["--only-binary=:all:", "--target"]).arg(directory);
        command.args(requirements.lines().filter(|line| !line.starts_with('#')));
        tools::run(&format!("install the {name} with pip"), &mut command).map(drop)
    })
}

/// The directory that holds a real `node_modules` and a real `site-packages`. Nothing in it is run.
pub(crate) fn dependencies() -> Result<PathBuf> {
    cached("dependencies", &[NPM_SAMPLE, PIP_SAMPLE].join(" "), |directory| {
        let mut npm = Command::new("npm");
        npm.args(["install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix"]);
        tools::run("install packages with npm", npm.arg(directory).args(NPM_SAMPLE.split(' ')))?;
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--no-compile", "--only-binary=:all:"]);
        pip.arg("--target").arg(directory.join("site-packages")).args(PIP_SAMPLE.split(' '));
        tools::run("install packages with pip", &mut pip).map(drop)
    })
}

/// The prefix that holds Codex, srt, the Dev Container CLI and what they run on.
pub(crate) fn agents() -> Result<PathBuf> {
    cached("agents", &[&AGENTS[..], &BESIDE_AGENTS].concat().join(" "), |directory| {
        tools::install_from_conda("Node.js", &BESIDE_AGENTS, directory)?;
        let mut npm = Command::new("npm");
        npm.args([
            "install",
            "--global",
            "--ignore-scripts",
            "--no-audit",
            "--no-fund",
            "--prefix",
        ]);
        tools::run("install the agents with npm", npm.arg(directory).args(AGENTS))?;
        let mut trim = Command::new("bash");
        tools::run("trim Codex", trim.args(["-c", AGENTS_UNUSED]).current_dir(directory)).map(drop)
    })
}

/// The prefix that holds Apptainer.
pub(crate) fn apptainer() -> Result<PathBuf> {
    cached("apptainer", APPTAINER, |prefix| {
        tools::install_from_conda("Apptainer", &[APPTAINER], prefix)
    })
}

/// The directory that holds a kernel and BusyBox for aarch64.
pub(crate) fn arm_system() -> Result<PathBuf> {
    from_debian("arm", &ARM_SYSTEM, "mv tree/boot/vmlinuz-* kernel; mv tree/usr/bin/busybox .")
}

/// The directory that holds `danted`.
pub(crate) fn dante() -> Result<PathBuf> {
    from_debian("dante", &DANTE, "mv tree/usr/sbin/danted .")
}

/// Unpacks packages into `tree`, and keeps what the script moves out of that.
pub(crate) fn from_debian(name: &str, recipe: &[&str], keep: &str) -> Result<PathBuf> {
    cached(name, &recipe.join(" "), |directory| {
        let (step, tree) = (format!("fetch the lab's `{name}` packages"), directory.join("tree"));
        cache::install_tools()?;
        fs::create_dir(directory)?;
        tools::run(&step, Command::new("mmdebstrap").args(recipe).arg(&tree))?;
        tools::run(&step, Command::new("sh").args(["-euc", keep]).current_dir(directory))?;
        Ok(fs::remove_dir_all(tree)?)
    })
}

fn from_conda(what: &str, packages: &[&str], prefix: &Path) -> Result<()> {
    tools::install_from_conda(what, &[&["--no-deps"], packages].concat(), prefix)
}

pub(crate) fn cached(
    name: &str,
    recipe: &str,
    build: impl Fn(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let directory = programs::target_folder().join("lab");
    let result = directory.join(format!("{name}-{:08x}", crc32fast::hash(recipe.as_bytes())));
    if result.exists() {
        return Ok(result);
    }
    let created = DirBuilder::new().recursive(true).mode(0o700).create(&directory);
    created.with_context(|| format!("could not create {}", directory.display()))?;
    let lock = File::create(directory.join(format!("{name}.lock")));
    let lock = lock.context("could not open the cache's lock")?;
    lock.lock().context("could not lock the lab's cache")?;
    if !result.exists() {
        eprintln!("Installing {}, once.", result.display());
        let partial = result.with_extension("partial");
        let _ = fs::remove_dir_all(&partial);
        build(&partial)?;
        fs::rename(&partial, &result).context("could not move the finished build into place")?;
    }
    Ok(result)
}

impl Lab {
    /// Puts a later Compose in the place of Debian's.
    pub fn install_compose(&self) -> Result<()> {
        self.copy_in(&compose()?, PLUGINS)
    }

    /// Installs `arm-machine.sh`, which runs the script on its input in an emulated aarch64 machine.
    pub fn install_arm_machine(&self) -> Result<()> {
        self.copy_in(&arm_system()?, "/var/lib/arm")?;
        self.install_fixture("arm-machine.sh")
    }

    /// Installs `codex`, `srt` and `devcontainer` in `/opt/agents`, and puts them on the `PATH`.
    pub fn install_agents(&self) -> Result<()> {
        self.install_prefix(&agents()?, "/opt/agents", "node rg codex srt devcontainer")
    }

    pub fn install_apptainer(&self) -> Result<()> {
        self.install_prefix(&apptainer()?, "/opt/apptainer", "apptainer")
    }

    pub(crate) fn install_prefix(&self, source: &Path, prefix: &str, programs: &str) -> Result<()> {
        self.copy_in(source, prefix)?;
        self.sh(&format!(
            "for name in {programs}; do ln -s {prefix}/bin/$name /usr/local/bin; done"
        ))
        .map(drop)
    }

    /// Installs `danted`, the SOCKS server.
    pub fn install_dante(&self) -> Result<()> {
        self.copy_in(&dante()?, "/usr/local/sbin")
    }

    /// Gives a Debian lab's Python pip, and puts `pip`, `uv` and `uvx` on the `PATH`.
    pub fn install_installers(&self) -> Result<()> {
        self.copy_in(&installers()?, PYTHON_PACKAGES)?;
        self.sh(&format!(
            r#"cd /usr/local/bin; ln -s {PYTHON_PACKAGES}/bin/uv {PYTHON_PACKAGES}/bin/uvx .
            printf '#!/bin/sh\nexec /usr/bin/python3 -m pip "$@"\n' >pip; chmod 755 pip"#
        ))
        .map(drop)
    }

    /// Gives a Debian lab's Python Inspect AI, Harbor and llm-sandbox.
    pub fn install_frameworks(&self) -> Result<()> {
        self.copy_in(&frameworks()?, PYTHON_PACKAGES)
    }

    /// Puts a real `node_modules` and a real `site-packages` in a directory.
    pub fn install_dependencies(&self, directory: &str) -> Result<()> {
        self.copy_in(&dependencies()?, directory)
    }

    /// Copies what a directory of the machine's holds into a directory of a Debian lab's.
    pub fn copy_in(&self, source: &Path, directory: &str) -> Result<()> {
        let step = format!("copy {} into the lab", source.display());
        tools::run(&step, self.command("mkdir").args(["--parents", directory]))?;
        let mut pack = Command::new("tar");
        pack.args(["--create", "--directory"]).arg(source).arg(".").stdout(Stdio::piped());
        let mut pack = pack.spawn().with_context(|| format!("could not {step}"))?;
        let archive = pack.stdout.take().context("tar has no standard output")?;
        let unpack = ["--extract", "--no-same-owner", "--directory", directory];
        let unpacked = tools::run(&step, self.command("tar").args(unpack).stdin(archive));
        let packed = pack.wait()?;
        unpacked?;
        ensure!(packed.success(), "could not {step}");
        Ok(())
    }
}
