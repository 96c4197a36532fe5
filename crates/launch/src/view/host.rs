//! The machine that the audit runs on.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, IsTerminal},
    net::IpAddr,
    path::{Path, PathBuf},
};

use sandaudit_model::{HostHints, Kernel, Limits, Resource, briefing::Volume, view::HostNetwork};
use sandaudit_sys::{
    cgroup, fs,
    mounts::{Mount, Mounts},
    net, process, procfs, system,
};

use super::user_network;

/// The machine that the audit runs on.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Host {
    pub kernel: Kernel,
    /// How much of each resource there is. A limit that is no lower protects nobody.
    pub capacity: BTreeMap<Resource, u64>,
    /// The limits of the audit's own cgroup, which a wrapper's sandbox inherits.
    pub limits: Limits,
    pub hints: HostHints,
    /// An address appeared after the plan was made, as a bridge does for a first container.
    pub gained_address: bool,
    #[doc(hidden)]
    pub network: HostNetwork,
    /// Its terminal is on standard output or error alone, which a wrapper gets as pipes.
    pub(crate) withholds_terminal: bool,
    /// Those not on loopback or link-local.
    pub addresses: Vec<IpAddr>,
    /// The names of this process's environment variables.
    pub variables: BTreeSet<String>,
    /// The file systems that were mounted before the sandbox started. `None` without `/proc`.
    pub devices: Option<BTreeSet<u64>>,
    mounts: Mounts,
}

impl Host {
    pub fn current() -> Self {
        let mounts = Mounts::current();
        let membership = fs::read_text("/proc/self/cgroup").unwrap_or_default();
        let memory = system::memory().ok();
        let kernel_limits =
            ["threads-max", "pid_max"].map(|it| procfs::number(format!("/proc/sys/kernel/{it}")));
        let capacity = [
            (Resource::Memory, memory.as_ref().map(|memory| memory.total)),
            (Resource::Swap, memory.map(|memory| memory.swap)),
            (Resource::Cpu, process::processors().ok().map(|count| count * 1000)),
            (Resource::Processes, kernel_limits.into_iter().flatten().min()),
        ];
        Self {
            kernel: system::kernel(),
            capacity: capacity
                .into_iter()
                .filter_map(|(resource, amount)| Some((resource, amount?)))
                .collect(),
            limits: cgroup::limits(&membership, mounts.as_ref().unwrap_or(&Mounts::default())),
            hints: HostHints {
                has_vsock: net::offers_vsock("child_ns_mode").unwrap_or(true),
                would_load_crypto: net::would_load_crypto().unwrap_or(true),
                settings_folder: fs::metadata("/etc").ok().map(|it| (it.device, it.inode)),
            },
            gained_address: false,
            network: HostNetwork {
                resolvers: resolvers(),
                vsock: net::vsock_support("child_ns_mode").ok(),
                ..HostNetwork::default()
            },
            withholds_terminal: !io::stdin().is_terminal()
                && (io::stdout().is_terminal() || io::stderr().is_terminal()),
            addresses: outward_addresses(),
            variables: std::env::vars_os().map(|(name, _)| name.to_string_lossy().into()).collect(),
            devices: mounts.as_ref().ok().map(|all| all.all().iter().map(|it| it.device).collect()),
            mounts: mounts.unwrap_or_default(),
        }
    }

    /// Whether an address is on one of this machine's bridges that holds only its own containers
    /// and virtual machines.
    #[doc(hidden)]
    pub fn has_as_guest(address: IpAddr) -> bool {
        let is_virtual = |port: &std::ffi::OsString| {
            ["veth", "vnet", "tap"].iter().any(|start| port.to_string_lossy().starts_with(start))
        };
        let is_own_bridge = |name: &str| {
            let by_name =
                || ["docker", "br-", "podman", "virbr"].iter().any(|it| name.starts_with(it));
            fs::list(format!("/sys/class/net/{name}/brif"))
                .map_or_else(|_| by_name(), |ports| ports.iter().all(is_virtual))
        };
        net::addresses()
            .unwrap_or_default()
            .iter()
            .any(|own| own.is_beside(address) && is_own_bridge(&own.interface))
    }

    /// Where a path is within its file system, which differs on a subvolume.
    pub fn source_of(&self, path: &Path) -> Option<PathBuf> {
        let mount = self.mounts.holding(path)?;
        let source = mount.root.join(path.strip_prefix(&mount.point).ok()?);
        // A file system of its own is known by its inode, and every mount would match its top.
        (source.ends_with(path.file_name()?) && source.to_str().is_some()).then_some(source)
    }

    /// The mounts that hold any of `paths`, and then those that are below any of `trees`.
    #[doc(hidden)]
    pub fn volumes<'a>(
        &self,
        paths: impl Iterator<Item = &'a Path>,
        trees: impl Iterator<Item = &'a Path> + Clone,
    ) -> Vec<Volume> {
        let is_below = |mount: &&Mount| {
            trees.clone().any(|tree| mount.point.starts_with(tree))
                && !["/proc", "/sys", "/dev"].iter().any(|kernels| mount.point.starts_with(kernels))
        };
        let holding = paths.filter_map(|path| self.mounts.holding(path));
        let mut volumes = Vec::new();
        for mount in holding.chain(self.mounts.all().iter().filter(is_below)) {
            let volume = Volume {
                device: mount.device,
                root: mount.root.clone(),
                point: mount.point.clone(),
            };
            if volume.root.to_str().and(volume.point.to_str()).is_some()
                && !volumes.contains(&volume)
            {
                volumes.push(volume);
            }
        }
        volumes
    }

    /// Looks again while the sandbox runs. It may have been given the number of a file system
    /// that has been unmounted since.
    pub(crate) fn refresh(&mut self) {
        self.network.gained_addresses = outward_addresses();
        self.network.gained_addresses.retain(|now| !self.addresses.contains(now));
        let helpers = user_network::running();
        self.network.loopback_aliases = user_network::aliases_of(&helpers);
        self.network.forwards_running =
            helpers.iter().flat_map(|line| user_network::forwards(line)).collect();
        self.gained_address = !self.network.gained_addresses.is_empty();
        let (Some(devices), Ok(now)) = (&mut self.devices, Mounts::current()) else { return };
        let lasting = self.mounts.all().iter().filter(|mount| now.all().contains(mount));
        // In a chroot, the table does not list the mount that holds the root.
        let root = fs::metadata("/").ok().map(|root| root.device);
        *devices = lasting.map(|mount| mount.device).chain(root).collect();
    }
}

/// Engines give a container the second file's, where the first names systemd's stub.
fn resolvers() -> Vec<IpAddr> {
    let files = ["/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"].map(fs::read_text);
    let lines = files.iter().flatten().flat_map(|text| text.lines());
    let words = lines.filter_map(|line| line.strip_prefix("nameserver")?.split_whitespace().next());
    words.filter_map(|word| word.split('%').next()?.parse().ok()).collect()
}

fn outward_addresses() -> Vec<IpAddr> {
    let outward = net::addresses().unwrap_or_default().into_iter().filter(|it| !it.on_loopback);
    let is_link_local = |it: &IpAddr| matches!(it, IpAddr::V6(it) if it.is_unicast_link_local());
    outward.map(|it| it.address).filter(|it| !is_link_local(it)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_on_a_subvolume_starts_with_the_subvolume() {
        let mounts = Mounts::parse(b"30 1 0:29 /@ / rw - btrfs /dev/sda2 rw\n");
        let host = Host { mounts, ..Host::default() };
        assert_eq!(host.source_of("/etc".as_ref()), Some("/@/etc".into()));
    }
}
