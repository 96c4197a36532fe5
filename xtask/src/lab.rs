//! `cargo xtask lab`: any command, inside a new lab.

use std::process::ExitCode;

use anyhow::{Context, Result};
use sandaudit_lab::{Engine, Image, Kind, Lab, Setup, User, world};

use crate::sudo;

/// The engines and images that the command mentions are made ready without being asked for.
#[derive(clap::Args)]
pub struct Options {
    /// Use the bare lab, which needs no root and has no shell, in place of the Debian lab
    #[arg(long, conflicts_with_all = ["docker", "podman", "image", "admin"])]
    bare: bool,
    /// Run it in the throwaway virtual machine
    #[arg(long, conflicts_with = "bare")]
    vm: bool,
    /// Boot that machine with SELinux enforcing
    #[arg(long, requires = "vm")]
    selinux: bool,
    /// Start Kubernetes, with the virtual machine as its node. The command runs on the laptop
    #[arg(long, conflicts_with_all = ["bare", "vm"])]
    cluster: bool,
    /// Start Kubernetes with this many simulated nodes, and no virtual machine
    #[arg(long, value_name = "COUNT", conflicts_with_all = ["bare", "vm", "cluster"])]
    simulated_nodes: Option<usize>,
    /// Start Docker
    #[arg(long)]
    docker: bool,
    /// Start rootless Docker, and run as the ordinary user with DOCKER_HOST set to it
    #[arg(long, conflicts_with_all = ["bare", "vm", "cluster", "docker"])]
    rootless_docker: bool,
    /// Load the images into Podman
    #[arg(long)]
    podman: bool,
    /// Load lab/debian, lab/busybox or lab/empty, into Docker unless only Podman is wanted
    #[arg(long, value_name = "NAME")]
    image: Vec<Image>,
    /// Add the SOCKS server danted and the image lab/squid to the lab's squid and tinyproxy
    #[arg(long, conflicts_with_all = ["bare", "vm", "cluster"])]
    proxies: bool,
    /// Add Codex, srt, the Dev Container CLI and Apptainer
    #[arg(long, conflicts_with_all = ["bare", "vm", "cluster"])]
    agents: bool,
    /// Add Node, Deno, Pyodide, SandboxJS, wasmtime, WasmEdge, a Jupyter kernel and an MCP server
    #[arg(long, conflicts_with_all = ["bare", "vm", "cluster", "agents"])]
    interpreters: bool,
    /// Run as the ordinary user, whose Podman is rootless
    #[arg(long)]
    admin: bool,
    /// Do not start the witness
    #[arg(long)]
    no_witness: bool,
    /// Do not build or install sandaudit, and so start no witness
    #[arg(long)]
    no_product: bool,
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let kind = match (options.bare, options.vm, options.cluster) {
        (true, _, _) => Kind::Bare,
        (_, true, _) => Kind::Vm,
        (_, _, true) => Kind::Cluster,
        _ => Kind::Debian,
    };
    if let Some(code) = sudo::rerun_if_needed(kind, options.setup())? {
        return Ok(code);
    }
    let mut lab = match options.selinux {
        true => Lab::start_with_selinux()?,
        false => Lab::start_with(kind, options.setup())?,
    };
    if let Some(count) = options.simulated_nodes {
        lab.simulate_nodes(count, &[])?;
    }
    if options.rootless_docker {
        lab.start_rootless_docker()?;
    }
    for engine in options.engines() {
        lab.start_engine(engine)?;
        options.images().into_iter().try_for_each(|image| lab.load_image(engine, image))?;
    }
    if options.proxies || options.words().any(|word| word == "lab/squid") {
        lab.load_squid_image()?;
    }
    if options.proxies {
        lab.install_dante()?;
    }
    if options.agents {
        lab.install_agents()?;
        lab.install_apptainer()?;
    }
    if options.interpreters {
        lab.install_javascript()?;
        lab.install_wasm()?;
        lab.install_notebooks()?;
    }
    let user = if options.admin || options.rootless_docker { User::Admin } else { User::Root };
    let mut command = lab.enter().user(user).command(&options.command[0]);
    command.envs(options.rootless_docker.then_some(("DOCKER_HOST", world::ROOTLESS_DOCKER)));
    let status = command.args(&options.command[1..]).status().context("could not enter the lab")?;
    Ok(crate::exit_code(status))
}

impl Options {
    fn setup(&self) -> Setup {
        match (self.no_product, self.no_witness) {
            (true, _) => Setup::NoProduct,
            (false, true) => Setup::NoWitness,
            (false, false) => Setup::Full,
        }
    }

    fn engines(&self) -> Vec<Engine> {
        if self.bare {
            return Vec::new();
        }
        let podman = self.podman || self.words().any(|word| word == "podman");
        let docker = self.docker
            || self.rootless_docker
            || self.words().any(|word| matches!(word, "docker" | "gvisor" | "compose"))
            || (!podman && !self.image.is_empty());
        let podman_engine = if self.admin { Engine::RootlessPodman } else { Engine::Podman };
        docker
            .then_some(Engine::Docker)
            .into_iter()
            .chain(podman.then_some(podman_engine))
            .collect()
    }

    fn images(&self) -> Vec<Image> {
        let mut images = self.image.clone();
        for image in self.words().flat_map(str::parse) {
            if !images.contains(&image) {
                images.push(image);
            }
        }
        images
    }

    /// The words of the command, and of any script in it.
    fn words(&self) -> impl Iterator<Item = &str> {
        let is_boundary = |c: char| !c.is_alphanumeric() && c != '/';
        self.command.iter().flat_map(move |argument| argument.split(is_boundary))
    }
}
