//! What an OpenSSH configuration says of a destination. `ssh -G` evaluates it, with its `Host`,
//! `Match` and `Include` lines, and logs in nowhere.

use std::{
    io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use crate::{Destination, Error};

/// The settings that are not part of a [`Destination`].
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Config {
    /// `IdentityFile`
    pub identities: Vec<PathBuf>,
    /// `IdentitiesOnly`
    pub identities_only: bool,
    /// `UserKnownHostsFile` and `GlobalKnownHostsFile`
    pub known_hosts: Vec<PathBuf>,
    /// `HostKeyAlias`
    pub host_key_alias: Option<String>,
}

impl Config {
    /// Reads `file`, and completes the destination from it. What the destination states stays.
    pub fn read(file: &Path, destination: &mut Destination) -> Result<Self, Error> {
        let fault = |why: String| Error::Config { path: file.to_owned(), why };
        std::fs::File::open(file)
            .map_err(|source| Error::File { path: file.to_owned(), source })?;
        let mut ssh = Command::new("ssh");
        ssh.arg("-G").arg("-F").arg(file).stdin(Stdio::null());
        ssh.args(destination.user.iter().flat_map(|user| ["-l", user]));
        ssh.args(destination.port.map(|port| format!("-p{port}")));
        match ssh.args(["--", &destination.host]).output() {
            Ok(output) if output.status.success() => {
                Self::parse(&String::from_utf8_lossy(&output.stdout), destination).map_err(fault)
            }
            // Its complaint may quote the file.
            Ok(_) => Err(fault(format!("`ssh -G {}` fails; run it to see why", destination.host))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Err(fault("reading it takes OpenSSH's `ssh`, which is not installed".into()))
            }
            Err(error) => Err(fault(format!("`ssh -G` could not be started: {error}"))),
        }
    }

    fn parse(printed: &str, destination: &mut Destination) -> Result<Self, String> {
        let (mut config, mut identities) = (Self::default(), Vec::new());
        for (key, value) in printed.lines().filter_map(|line| line.split_once(' ')) {
            match key {
                "hostname" => destination.host = value.to_owned(),
                "user" => destination.user = Some(value.to_owned()),
                "port" => destination.port = value.parse().ok().or(destination.port),
                "identityfile" => identities.push(value),
                "identitiesonly" => config.identities_only = value == "yes",
                "hostkeyalias" => config.host_key_alias = Some(value.to_ascii_lowercase()),
                "userknownhostsfile" | "globalknownhostsfile" if value != "none" => {
                    config.known_hosts.extend(value.split(' ').map(PathBuf::from));
                }
                // Without the proxy, the same name could lead to another machine.
                "proxyjump" | "proxycommand" if value != "none" => {
                    return Err("ProxyJump and ProxyCommand are not supported; forward a port \
                                with `ssh -L`, and log in to that"
                        .into());
                }
                _ => {}
            }
        }
        config.identities = identities.iter().map(|path| expand(path, destination)).collect();
        Ok(config)
    }
}

/// Expands the tilde and the `%` tokens of an `IdentityFile`, which `ssh -G` leaves as they are.
fn expand(path: &str, destination: &Destination) -> PathBuf {
    let home = std::env::home_dir().unwrap_or_default();
    let path = path
        .replace("%d", &home.to_string_lossy())
        .replace("%h", &destination.host)
        .replace("%p", &destination.port().to_string())
        .replace("%r", destination.user.as_deref().unwrap_or_default());
    path.strip_prefix("~/").map_or_else(|| PathBuf::from(&path), |rest| home.join(rest))
}
