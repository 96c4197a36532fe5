//! Kubernetes: a control plane on the laptop, and the virtual machine as its one real node.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::daemon::Daemon;
use crate::guest::Role;
use crate::{Host, Image, Kind, Lab, packages, programs, tools, world};

/// Where `crates/lab/cluster` is, inside the lab.
const FILES: &str = "/usr/local/share/cluster";
const STARTUP: Duration = Duration::from_secs(300);

/// In the order of their start, each with a script that succeeds once it is ready.
const CONTROL_PLANE: [(&str, &str); 4] = [
    ("etcd", "sandaudit-lab connect 127.0.0.1:2379"),
    ("kube-apiserver", "kubectl get --raw /readyz"),
    ("kube-scheduler", "true"),
    ("kube-controller-manager", "kubectl get serviceaccount/default"),
];

impl Lab {
    /// Starts Kubernetes with no node, unless it is up. Root's `kubectl` is its administrator.
    pub fn start_control_plane(&mut self) -> Result<()> {
        ensure!(self.kind() != Kind::Bare, "the bare lab has no Kubernetes");
        if !self.kubernetes.is_empty() {
            return Ok(());
        }
        self.copy_in(&packages::kubernetes()?, "/usr/local/bin")?;
        self.copy_in(&programs::workspace().join("crates/lab/cluster"), FILES)?;
        let directory = format!("{FILES}/control-plane");
        tools::run("make the cluster's keys", &mut self.script_file(&directory, "keys"))?;
        for (name, check) in CONTROL_PLANE {
            let mut check = self.enter().host(Host::Laptop).script(check);
            let daemon =
                Daemon::start(name, &mut self.script_file(&directory, name), &mut check, STARTUP)?;
            self.kubernetes.push(daemon);
        }
        Ok(())
    }

    /// Returns once the guest takes pods.
    pub(crate) fn start_cluster(&mut self) -> Result<()> {
        self.start_control_plane()?;
        for (image, name) in [(Image::Busybox, "busybox"), (Image::Empty, "empty")] {
            let mut write = self.command(world::LAB_PROGRAM);
            write.args(["write", &format!("/run/guest/images/{name}.tar")]);
            tools::run(&format!("store {image}"), write.stdin(self.archive(image)?))?;
        }
        tools::run("gather the node's files", &mut self.script_file(FILES, "seed"))?;
        self.guest = Some(self.boot_guest(Role::Node)?);
        let mut join = self.enter().host(Host::Guest).script(include_str!("../cluster/join.sh"));
        tools::run("start the kubelet", &mut join)?;
        tools::run("wait for the node", &mut self.script_file(FILES, "ready")).map(drop)
    }

    fn script_file(&self, directory: &str, name: &str) -> Command {
        let mut command = self.enter().host(Host::Laptop).folder(directory).command("sh");
        command.args(["-eu", &format!("{name}.sh")]);
        command
    }
}
