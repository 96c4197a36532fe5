//! What a target needs of this machine.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use sandaudit_launch::process::program;
use sandaudit_sys::{
    Errno,
    fs::{AccessFlags, CWD, access_at},
    procfs,
};
use serde::Deserialize;

const PLUGIN_DIRS: [&str; 4] = [
    "/usr/local/lib/docker",
    "/usr/local/libexec/docker",
    "/usr/lib/docker",
    "/usr/libexec/docker",
];

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Need {
    UserNamespaces,
    DockerSocket,
    Compose,
    DevcontainerFile,
    Kubeconfig,
    SystemdRunning,
    /// Node.js, from this major version on.
    Node(u32),
    #[serde(untagged)]
    Program(String),
}

impl Need {
    /// What is lacking, if something is.
    pub fn unmet(&self) -> Option<String> {
        let home = env::home_dir().unwrap_or_default();
        let unless = |is_met: bool, what: &str| (!is_met).then(|| what.to_owned());
        match self {
            Self::Program(name) => {
                unless(program::find(name).is_some(), &format!("`{name}` on PATH"))
            }
            Self::Node(least) => node(*least),
            Self::UserNamespaces => user_namespaces(),
            Self::DockerSocket => docker_socket(),
            Self::Compose => {
                let mut dirs =
                    PLUGIN_DIRS.into_iter().map(PathBuf::from).chain([home.join(".docker")]);
                let has_plugin = dirs.any(|dir| dir.join("cli-plugins/docker-compose").exists());
                unless(
                    has_plugin || program::find("docker-compose").is_some(),
                    "the Compose plugin",
                )
            }
            Self::DevcontainerFile => unless(
                [".devcontainer", ".devcontainer.json"].iter().any(|name| Path::new(name).exists()),
                "a devcontainer.json in this directory: name the workspace",
            ),
            Self::Kubeconfig => unless(
                env::var_os("KUBECONFIG").is_some() || home.join(".kube/config").exists(),
                "a kubeconfig: there is no ~/.kube/config, and KUBECONFIG is not set",
            ),
            Self::SystemdRunning => {
                unless(Path::new("/run/systemd/system").exists(), "systemd as this machine's init")
            }
        }
    }
}

/// Its version is known where its headers are installed.
fn node(least: u32) -> Option<String> {
    let Some(path) = program::find("node").and_then(|path| path.canonicalize().ok()) else {
        return Some(format!("Node.js {least} or later"));
    };
    let header =
        fs::read_to_string(path.parent()?.with_file_name("include/node/node_version.h")).ok()?;
    let mut majors =
        header.lines().filter_map(|line| line.strip_prefix("#define NODE_MAJOR_VERSION "));
    let major: u32 = majors.next()?.trim().parse().ok()?;
    (major < least).then(|| format!("Node.js {least} or later: this is {major}"))
}

fn user_namespaces() -> Option<String> {
    let closing = [
        ("user.max_user_namespaces", 0),
        ("kernel.unprivileged_userns_clone", 0),
        ("kernel.apparmor_restrict_unprivileged_userns", 1),
    ];
    let is_set = |(name, value): &(&str, u64)| {
        procfs::number(format!("/proc/sys/{}", name.replace('.', "/"))) == Some(*value)
    };
    let (name, value) = closing.into_iter().find(is_set)?;
    Some(format!("user namespaces, unless the program is exempt: the sysctl {name} is {value}"))
}

/// Another context or a remote host is not looked at.
fn docker_socket() -> Option<String> {
    let host = env::var("DOCKER_HOST").unwrap_or("unix:///var/run/docker.sock".into());
    let path = host.strip_prefix("unix://")?;
    let failed = access_at(CWD, path.as_ref(), AccessFlags::W_OK).err()?;
    Some(match failed.is(Errno::EACCES) {
        true => {
            format!("permission to use {path}: join the group that owns it, or set DOCKER_HOST")
        }
        false => format!("a daemon at {path}: start Docker, unless your context leads elsewhere"),
    })
}
