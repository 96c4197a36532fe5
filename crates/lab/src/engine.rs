//! The Debian lab's container engines and images.

use std::fs::File;
use std::io::Seek;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use strum::{Display, EnumIter, EnumString};

use crate::daemon::{DEADLINE, Daemon, memory_file};
use crate::{Host, Kind, Lab, User, cache, tools, world};

/// An engine with a store of images of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Engine {
    Docker,
    Podman,
    /// Podman as [`User::Admin`].
    RootlessPodman,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Display, EnumIter, EnumString)]
pub enum Image {
    /// Debian with python3, sudo, iproute2 and procps.
    #[serde(rename = "lab/debian")]
    #[strum(serialize = "lab/debian")]
    Debian,
    #[serde(rename = "lab/busybox")]
    #[strum(serialize = "lab/busybox")]
    Busybox,
    /// No shell, and no file at all.
    #[serde(rename = "lab/empty")]
    #[strum(serialize = "lab/empty")]
    Empty,
}

impl Lab {
    /// Starts Docker at its usual socket, unless the lab has a Docker. Podman needs no start.
    pub fn start_docker(&mut self) -> Result<()> {
        ensure!(self.kind() != Kind::Bare, "the bare lab has no Docker");
        if self.kind() != Kind::Vm && self.docker.is_none() {
            let mut dockerd = self.enter().folder("/").command("dockerd");
            dockerd.env_clear().env("PATH", world::PATH);
            let mut check = self.command("docker");
            self.docker =
                Some(Daemon::start("Docker", &mut dockerd, check.arg("version"), DEADLINE)?);
        }
        Ok(())
    }

    /// Starts Docker as [`User::Admin`], at [`world::ROOTLESS_DOCKER`], unless it is up. From then
    /// on, it is what [`Engine::Docker`] means in this lab.
    pub fn start_rootless_docker(&mut self) -> Result<()> {
        ensure!(self.kind() == Kind::Debian, "only the Debian lab has rootless Docker");
        if self.docker_user != User::Admin {
            ensure!(self.docker.is_none(), "root's Docker has been started already");
            self.docker_user = User::Admin;
            let admin = self.enter().user(User::Admin).folder("/");
            let mut dockerd = admin.script(include_str!("../recipes/rootless-docker.sh"));
            dockerd.env_clear().env("PATH", world::PATH);
            let mut check = self.client(Engine::Docker);
            let daemon =
                Daemon::start("rootless Docker", &mut dockerd, check.arg("version"), DEADLINE);
            self.docker = Some(daemon?);
        }
        Ok(())
    }

    /// Fails unless the lab's Docker is version 26 or later, which Inspect AI needs.
    #[deprecated = "the Debian lab has Docker 26 from the start"]
    pub fn install_recent_docker(&self) -> Result<()> {
        let said = self.sh("docker --version")?;
        let major = said.trim_start_matches("Docker version ").split('.').next();
        let major = major.and_then(|number| number.parse::<u32>().ok());
        ensure!(major >= Some(26), "this lab has {}: use Lab::start", said.trim());
        Ok(())
    }

    /// Starts the engine's daemon, if it has one that is not up.
    pub fn start_engine(&mut self, engine: Engine) -> Result<()> {
        match engine {
            Engine::Docker => self.start_docker(),
            // Only the user's own systemd can give a container a cgroup.
            Engine::RootlessPodman if self.kind() == Kind::Vm => self
                .sh("systemctl unmask systemd-logind; loginctl enable-linger admin
                     systemctl start user@1000")
                .map(drop),
            Engine::Podman | Engine::RootlessPodman => Ok(()),
        }
    }

    /// The engine's command line program, run by the engine's owner.
    pub fn client(&self, engine: Engine) -> Command {
        let (user, program) = match engine {
            Engine::Docker => (self.docker_user, "docker"),
            Engine::Podman => (User::Root, "podman"),
            Engine::RootlessPodman => (User::Admin, "podman"),
        };
        let mut client = self.enter().user(user).command(program);
        if (engine, user) == (Engine::Docker, User::Admin) {
            client.env("DOCKER_HOST", world::ROOTLESS_DOCKER);
        }
        client
    }

    /// Imports an image unless that has been done, after starting the engine if it needs that.
    pub fn load_image(&mut self, engine: Engine, image: Image) -> Result<()> {
        if self.images.contains(&(engine, image)) {
            return Ok(());
        }
        self.start_engine(engine)?;
        let mut import = self.client(engine);
        import.args(["import", "--change", &format!("ENV PATH={}", world::PATH)]);
        match image {
            Image::Debian => {
                import.args(["--change", r#"CMD ["bash"]"#, "--change", "ENV LANG=C.UTF-8"])
            }
            Image::Busybox => import.args(["--change", r#"CMD ["sh"]"#]),
            Image::Empty => &mut import,
        };
        import.arg("-").arg(image.to_string()).stdin(self.archive(image)?);
        tools::run(&format!("import {image} into {engine}"), &mut import)?;
        self.images.push((engine, image));
        Ok(())
    }

    /// Imports `lab/squid`, which has the lab's Squid and a shell, into Docker.
    pub fn load_squid_image(&mut self) -> Result<()> {
        self.start_docker()?;
        let archive = self.built("lab/squid", include_str!("../recipes/squid.sh"))?;
        let mut import = self.client(Engine::Docker);
        import.args(["import", "--change", &format!("ENV PATH={}", world::PATH), "-", "lab/squid"]);
        tools::run("import lab/squid", import.stdin(archive)).map(drop)
    }

    /// Unpacks an image into a directory of the lab's, for sandboxes that take a root directory.
    pub fn unpack_image(&self, image: Image, directory: &str) -> Result<()> {
        let step = format!("unpack {image} into {directory}");
        let archive = self.archive(image)?;
        tools::run(&step, self.command("mkdir").args(["--parents", directory]))?;
        let mut tar = self.command("tar");
        tar.args(["--extract", "--numeric-owner", "--directory", directory]).stdin(archive);
        tools::run(&step, &mut tar).map(drop)
    }

    pub(crate) fn archive(&self, image: Image) -> Result<File> {
        ensure!(self.kind() != Kind::Bare, "the bare lab has no images");
        let script = match image {
            Image::Debian => {
                return File::open(cache::IMAGE.fetch()?).context("could not open the image");
            }
            Image::Busybox => include_str!("../recipes/busybox.sh"),
            Image::Empty => include_str!("../recipes/empty.sh"),
        };
        self.built(&image.to_string(), script)
    }

    fn built(&self, image: &str, script: &str) -> Result<File> {
        let mut archive = memory_file()?;
        let mut command = self.enter().host(Host::Laptop).script(script);
        tools::run(&format!("build {image}"), command.stdout(archive.try_clone()?))?;
        archive.rewind()?;
        Ok(archive)
    }
}
