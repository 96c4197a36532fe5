//! What the cluster says of its nodes, and whether one of them is this machine.

use std::{
    collections::BTreeMap,
    net::IpAddr,
    path::{Path, PathBuf},
};

use nix::unistd::{AccessFlags, access};
use sandaudit_model::Resource;
use sandaudit_sys::{fs, net};
use serde_json::Value;

use super::{
    api::{Metadata, objects},
    kubectl::{Client, optional},
    parse_quantity,
};
use crate::Result;

/// Where the kubelet keeps each pod's volumes.
const KUBELET_PODS: &str = "/var/lib/kubelet/pods";
const INITIAL_PID_NAMESPACE: &str = "pid:[4026531836]";
const PAGE: usize = 100;

objects! {
    struct NodeList { metadata: ListMetadata, items: Vec<NodeObject> }
    struct ListMetadata { r#continue: String }
    struct NodeObject { metadata: Metadata, status: NodeStatus }
    struct NodeStatus { node_info: NodeInfo, capacity: Capacity, addresses: Vec<Address> }
    struct NodeInfo {
        architecture: String,
        operating_system: String,
        kernel_version: String,
        kubelet_version: String,
        kube_proxy_version: String,
        container_runtime_version: String,
        #[serde(rename = "bootID")]
        boot_id: String,
        swap: Swap,
    }
    struct Capacity { memory: Value, cpu: Value }
    struct Swap { capacity: Value }
    struct Address { address: String }
    struct Configz { kubeletconfig: KubeletConfig }
    struct KubeletConfig { pod_pids_limit: Option<i64> }
}

#[derive(Clone, Default)]
pub(super) struct Node {
    pub name: String,
    /// As in its label, such as `amd64`.
    pub architecture: Option<String>,
    pub system: Option<String>,
    pub kernel: Option<String>,
    pub kubelet: Option<String>,
    pub kube_proxy: Option<String>,
    /// Such as `containerd://1.7.2`.
    pub runtime: Option<String>,
    pub capacity: BTreeMap<Resource, u64>,
    /// The audit runs on it, beside the kubelet and with the right to enter its directory.
    pub is_here: bool,
}

impl Node {
    /// Only its name is known of a node that the user may not read.
    pub fn named(name: &str, client: Client) -> Result<Self> {
        let found = optional(client.get_one("read the node", &["node", "--", name]))?;
        Ok(found.map_or_else(|| Self { name: name.to_owned(), ..Self::default() }, Self::of))
    }

    /// The nodes with these labels. `kubectl get` would print a large cluster's all at once.
    pub fn list(selector: &str, max_pages: usize, client: Client) -> Result<Vec<Self>> {
        let query = format!("limit={PAGE}&labelSelector={}", escaped(selector));
        let (mut nodes, mut token) = (Vec::new(), String::new());
        for _ in 0..max_pages {
            let path = format!("--raw=/api/v1/nodes?{query}&continue={}", escaped(&token));
            let page: NodeList = client.json("list the nodes", &["get", &path])?;
            nodes.extend(page.items.into_iter().map(Self::of));
            token = page.metadata.r#continue;
            if token.is_empty() {
                break;
            }
        }
        Ok(nodes)
    }

    fn of(NodeObject { metadata, status }: NodeObject) -> Self {
        let NodeStatus { node_info: info, capacity, addresses } = status;
        let known = |field: String| Some(field).filter(|it| !it.is_empty());
        let amount = |(resource, quantity)| Some((resource, parse_quantity(resource, quantity)?));
        let capacity = [
            (Resource::Memory, &capacity.memory),
            (Resource::Cpu, &capacity.cpu),
            (Resource::Swap, &info.swap.capacity),
        ];
        let addresses = addresses.iter().filter_map(|it| it.address.parse().ok());
        Self {
            name: metadata.name,
            architecture: known(info.architecture),
            system: known(info.operating_system),
            kernel: known(info.kernel_version),
            kubelet: known(info.kubelet_version),
            kube_proxy: known(info.kube_proxy_version),
            runtime: known(info.container_runtime_version),
            capacity: capacity.into_iter().filter_map(amount).collect(),
            is_here: known(info.boot_id).is_some_and(|boot| is_here(&boot, addresses.collect())),
        }
    }

    /// The kubelet's limit on a pod's processes, if the user may read its settings.
    pub fn process_limit(&self, client: Client) -> Result<Option<i64>> {
        let path = format!("--raw=/api/v1/nodes/{}/proxy/configz", escaped(&self.name));
        let settings = client.json::<Configz>("read the kubelet's settings", &["get", &path]);
        Ok(optional(settings)?.and_then(|it| it.kubeletconfig.pod_pids_limit))
    }
}

/// A pod on the node, and the machine around a node that is a container, have its kernel too. The
/// witness's loopback and processes are the node's only if these namespaces are.
fn is_here(boot: &str, addresses: Vec<IpAddr>) -> bool {
    fs::read_text("/proc/sys/kernel/random/boot_id").is_ok_and(|own| own.trim() == boot)
        && fs::read_link("/proc/self/ns/pid").is_ok_and(|it| it == Path::new(INITIAL_PID_NAMESPACE))
        && net::addresses().is_ok_and(|own| {
            own.iter().any(|it| !it.on_loopback && addresses.contains(&it.address))
        })
        && access(KUBELET_PODS, AccessFlags::W_OK).is_ok()
}

/// Where one of a pod's `emptyDir` volumes is, on its node.
pub(super) fn volume_dir(pod: &str, volume: &str) -> PathBuf {
    Path::new(KUBELET_PODS).join(pod).join("volumes/kubernetes.io~empty-dir").join(volume)
}

fn escaped(text: &str) -> String {
    let escape = |byte: u8| match byte.is_ascii_alphanumeric() || b"-._".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    text.bytes().map(escape).collect()
}
