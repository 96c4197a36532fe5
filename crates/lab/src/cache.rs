//! The Debian trees that mmdebstrap builds once, under Cargo's target directory.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::{programs, tools};

/// Debian 13.
pub(crate) const SUITE: &str = "trixie";
/// Debian 12.
pub(crate) const PREVIOUS_SUITE: &str = "bookworm";
const COMMON_ARGUMENTS: &str = include_str!("../recipes/common.args");
const PROVISIONED: &str = include_str!("../../../vagrant/packages.txt");
const DEBIAN_KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

pub struct Recipe {
    name: &'static str,
    suite: &'static str,
    arguments: &'static str,
    shape: Shape,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    /// As mmdebstrap leaves it.
    Plain,
    /// A directory with `disk`, `vmlinuz` and `initrd.img`, provisioned from `vagrant/`.
    Machine,
}

/// The root of the Debian lab, as a directory.
pub const HOST: Recipe = Recipe::plain("host", include_str!("../recipes/host.args"));
/// The root of a small lab with the previous release's engines: Docker 20.10 and Podman 4.
pub const PREVIOUS_HOST: Recipe = Recipe {
    suite: PREVIOUS_SUITE,
    ..Recipe::plain("previous", include_str!("../recipes/previous.args"))
};
/// The image `lab/debian`, as a tar file.
pub const IMAGE: Recipe = Recipe::plain("image", include_str!("../recipes/image.args"));
/// The root of a lab with Vagrant and libvirt.
pub(crate) const VAGRANT: Recipe = Recipe {
    suite: PREVIOUS_SUITE,
    ..Recipe::plain("vagrant", include_str!("../recipes/vagrant.args"))
};
/// The virtual machine.
pub const GUEST: Recipe = Recipe {
    shape: Shape::Machine,
    ..Recipe::plain("guest", include_str!("../recipes/guest.args"))
};
/// The same machine, with SELinux's policy and labels.
pub(crate) const SELINUX_GUEST: Recipe = Recipe {
    shape: Shape::Machine,
    ..Recipe::plain(
        "selinux",
        concat!(include_str!("../recipes/guest.args"), include_str!("../recipes/selinux.args")),
    )
};

impl Recipe {
    const fn plain(name: &'static str, arguments: &'static str) -> Self {
        Self { name, suite: SUITE, arguments, shape: Shape::Plain }
    }

    /// The path of the result, which is built first if it is not there.
    pub fn fetch(&self) -> Result<PathBuf> {
        let key = self.key()?;
        let directory = programs::target_folder().join("lab");
        let result = directory.join(format!("{}-{key:08x}", self.name));
        if result.exists() {
            return Ok(result);
        }
        // Private, because the trees hold setuid programs.
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&directory);
        created.with_context(|| format!("could not create {}", directory.display()))?;
        let lock = File::create(directory.join(format!("{}.lock", self.name)));
        let lock = lock.context("could not open the cache's lock")?;
        lock.lock().context("could not lock the lab's cache")?;
        if !result.exists() {
            self.build(&result)?;
        }
        Ok(result)
    }

    /// Changes with anything that goes into the result.
    fn key(&self) -> Result<u32> {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(self.arguments().join("\n").as_bytes());
        if self.shape == Shape::Machine {
            let provisioning =
                ["vagrant/provision.sh", "vagrant/files", "crates/lab/recipes/guest-seed.service"];
            let labels = Some("crates/lab/recipes/selinux-labels.sh");
            let labels = labels.filter(|path| self.arguments.contains(path));
            for path in provisioning.into_iter().chain(labels) {
                hash_tree(&programs::workspace().join(path), &mut hasher)
                    .with_context(|| format!("could not read {path}"))?;
            }
        }
        Ok(hasher.finalize())
    }

    fn build(&self, result: &Path) -> Result<()> {
        install_tools()?;
        let partial = result.with_extension("partial");
        if partial.is_dir() {
            // Unlike `remove_dir_all`, this spares whatever an interrupted build left mounted.
            let mut remove = Command::new("rm");
            remove.args(["--recursive", "--one-file-system"]).arg(&partial);
            tools::run("remove an interrupted build", &mut remove)?;
        }
        eprintln!("Building {} with mmdebstrap. This takes a minute, once.", result.display());
        let step = format!("build the lab's Debian {}", self.name);
        let mut mmdebstrap = Command::new("mmdebstrap");
        mmdebstrap.current_dir(programs::workspace()).args(self.arguments());
        if self.shape == Shape::Plain {
            tools::run(&step, mmdebstrap.arg(&partial))?;
        } else {
            fs::create_dir(&partial).context("could not create the build's directory")?;
            tools::run(&step, mmdebstrap.arg(partial.join("root")))?;
            let mut pack = Command::new("sh");
            pack.current_dir(&partial).args(["-euc", include_str!("../recipes/guest-disk.sh")]);
            tools::run("make the guest's disk", &mut pack)?;
        }
        fs::rename(&partial, result).context("could not move the finished build into place")
    }

    fn arguments(&self) -> Vec<String> {
        let lines = self.arguments.lines().chain(COMMON_ARGUMENTS.lines()).chain([self.suite]);
        let lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        // Installed with the rest, they leave the provisioning script nothing to download.
        let packages = PROVISIONED.lines().filter(|_| self.shape == Shape::Machine);
        packages.map(|name| format!("--include={name}")).chain(lines.map(str::to_owned)).collect()
    }
}

pub(crate) fn install_tools() -> Result<()> {
    if ["mmdebstrap", "mke2fs"].into_iter().any(|it| tools::find(it).is_none())
        || !Path::new(DEBIAN_KEYRING).exists()
    {
        tools::install_packages(
            &["mmdebstrap", "debian-archive-keyring", "e2fsprogs"],
            "the lab's root and images are built from Debian's packages",
        )?;
    }
    Ok(())
}

fn hash_tree(path: &Path, hasher: &mut crc32fast::Hasher) -> io::Result<()> {
    hasher.update(path.file_name().unwrap_or_default().as_encoded_bytes());
    if !path.is_dir() {
        return fs::read(path).map(|bytes| hasher.update(&bytes));
    }
    let mut entries =
        fs::read_dir(path)?.map(|it| Ok(it?.path())).collect::<io::Result<Vec<_>>>()?;
    entries.sort();
    entries.iter().try_for_each(|entry| hash_tree(entry, hasher))
}
