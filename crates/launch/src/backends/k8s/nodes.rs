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
    items,
    kubectl::{Caller, first, optional, unexpected},
    parse_quantity, text,
};
use crate::Error;

/// Where the kubelet keeps each pod's volumes.
const KUBELET_PODS: &str = "/var/lib/kubelet/pods";
const FIRST_PID_NAMESPACE: &str = "pid:[4026531836]";
const PAGE: usize = 100;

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
    /// The audit runs on it, beside the kubelet and with the right to enter its folder.
    pub is_here: bool,
}

impl Node {
    /// Only its name is known of a node that the caller may not read.
    pub fn named(name: &str, caller: Caller) -> Result<Self, Error> {
        let step = "read the node";
        let found =
            optional(caller.get(step, &["node", "--", name]).and_then(|it| first(step, it)))?;
        Ok(found
            .map_or_else(|| Self { name: name.to_owned(), ..Self::default() }, |it| Self::of(&it)))
    }

    /// The nodes with these labels. `kubectl get` would print a large cluster's all at once.
    pub fn list(selector: &str, most_pages: usize, caller: Caller) -> Result<Vec<Self>, Error> {
        let (step, mut nodes, mut mark) = ("list the nodes", Vec::new(), String::new());
        for _ in 0..most_pages {
            let (selector, from) = (escaped(selector), escaped(&mark));
            let path = format!(
                "--raw=/api/v1/nodes?limit={PAGE}&labelSelector={selector}&continue={from}"
            );
            let page = serde_json::from_slice(&caller.ask(step, &["get", &path])?);
            let page: Value = page.map_err(|_| unexpected(step))?;
            nodes.extend(items(&page["items"]).map(Self::of));
            mark = text(&page["metadata"]["continue"]).to_owned();
            if mark.is_empty() {
                break;
            }
        }
        Ok(nodes)
    }

    fn of(node: &Value) -> Self {
        let status = &node["status"];
        let field =
            |key| status["nodeInfo"][key].as_str().filter(|it| !it.is_empty()).map(str::to_owned);
        let amount = |(resource, quantity)| Some((resource, parse_quantity(resource, quantity)?));
        let capacity = [
            (Resource::Memory, &status["capacity"]["memory"]),
            (Resource::Cpu, &status["capacity"]["cpu"]),
            (Resource::Swap, &status["nodeInfo"]["swap"]["capacity"]),
        ];
        let addresses =
            items(&status["addresses"]).filter_map(|it| text(&it["address"]).parse().ok());
        Self {
            name: text(&node["metadata"]["name"]).to_owned(),
            architecture: field("architecture"),
            system: field("operatingSystem"),
            kernel: field("kernelVersion"),
            kubelet: field("kubeletVersion"),
            kube_proxy: field("kubeProxyVersion"),
            runtime: field("containerRuntimeVersion"),
            capacity: capacity.into_iter().filter_map(amount).collect(),
            is_here: field("bootID").is_some_and(|boot| is_here(&boot, addresses.collect())),
        }
    }

    /// The kubelet's limit on a pod's processes, if the caller may read its settings.
    pub fn process_limit(&self, caller: Caller) -> Result<Option<i64>, Error> {
        let path = format!("--raw=/api/v1/nodes/{}/proxy/configz", escaped(&self.name));
        let settings = optional(caller.ask("read the kubelet's settings", &["get", &path]))?;
        let settings = settings.and_then(|it| serde_json::from_slice::<Value>(&it).ok());
        Ok(settings.and_then(|it| it["kubeletconfig"]["podPidsLimit"].as_i64()))
    }
}

/// A pod on the node, and the machine around a node that is a container, have its kernel too. The
/// witness's loopback and processes are the node's only if these namespaces are.
fn is_here(boot: &str, addresses: Vec<IpAddr>) -> bool {
    fs::read_text("/proc/sys/kernel/random/boot_id").is_ok_and(|own| own.trim() == boot)
        && fs::read_link("/proc/self/ns/pid").is_ok_and(|it| it == Path::new(FIRST_PID_NAMESPACE))
        && net::addresses().is_ok_and(|own| {
            own.iter().any(|it| !it.on_loopback && addresses.contains(&it.address))
        })
        && access(KUBELET_PODS, AccessFlags::W_OK).is_ok()
}

/// Where one of a pod's `emptyDir` volumes is, on its node.
pub(super) fn volume_folder(pod: &str, volume: &str) -> PathBuf {
    Path::new(KUBELET_PODS).join(pod).join("volumes/kubernetes.io~empty-dir").join(volume)
}

fn escaped(text: &str) -> String {
    let escape = |byte: u8| match byte.is_ascii_alphanumeric() || b"-._".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    text.bytes().map(escape).collect()
}
