//! The outside view of a pod. Only the fields named here are read: the rest includes its variables.

use std::path::{Path, PathBuf};

use sandaudit_model::{Ceiling, Limits, Namespace, Resource, view::MountSource};
use serde_json::Value;

use super::{items, nodes::Node, parse_quantity, status::own_status, text};
use crate::{Component, EngineMount, EngineView, Installed, MountKind};

/// These are made for one pod, and go with it.
const PRIVATE_VOLUMES: [&str; 7] =
    ["emptyDir", "configMap", "secret", "projected", "downwardAPI", "ephemeral", "image"];

const SHARED_MEMORY: &str = "/dev/shm";

/// One container of a pod.
#[derive(Clone, Copy)]
pub(super) struct Container<'a> {
    pub spec: &'a Value,
    pub name: &'a str,
}

impl<'a> Container<'a> {
    fn own(&self) -> &'a Value {
        items(&self.spec["containers"]).find(|it| it["name"] == self.name).unwrap_or(&Value::Null)
    }

    /// Each mount, with its volume.
    fn mounts(&self) -> impl Iterator<Item = (&'a Value, &'a Value)> {
        let volumes = items(&self.spec["volumes"]);
        items(&self.own()["volumeMounts"]).map(move |mount| {
            // A volume that is not described is not known to be private.
            (
                mount,
                volumes
                    .clone()
                    .find(|volume| volume["name"] == mount["name"])
                    .unwrap_or(&Value::Null),
            )
        })
    }

    /// The node's folders that are mounted, each with its path inside.
    pub fn binds(&self) -> Vec<(PathBuf, PathBuf)> {
        let bind = |(mount, volume): (&Value, &Value)| {
            let source =
                PathBuf::from(volume["hostPath"]["path"].as_str()?).join(text(&mount["subPath"]));
            Some((source.components().collect(), text(&mount["mountPath"]).into()))
        };
        self.mounts().filter_map(bind).collect()
    }

    /// A token for another audience does not open the API.
    pub fn has_token(&self) -> bool {
        let mut sources =
            self.mounts().flat_map(|(_, volume)| items(&volume["projected"]["sources"]));
        sources.any(|it| {
            it.get("serviceAccountToken").is_some_and(|token| text(&token["audience"]).is_empty())
        })
    }

    /// Any Secret may be a token, and the API may take another audience.
    pub fn may_hold_a_token(&self) -> bool {
        let is_secret = |it: &Value| {
            ["secret", "serviceAccountToken", "secretRef", "secretKeyRef"]
                .iter()
                .any(|key| it.get(key).is_some())
        };
        let volumes =
            self.mounts().flat_map(|(_, it)| items(&it["projected"]["sources"]).chain([it]));
        let variables = items(&self.own()["env"]).map(|it| &it["valueFrom"]);
        volumes.chain(variables).chain(items(&self.own()["envFrom"])).any(is_secret)
    }

    pub fn in_memory(&self) -> Vec<String> {
        let path = |mount: &Value| text(&mount["mountPath"]).trim_end_matches('/').to_owned();
        let has_own =
            self.spec["hostIPC"] != true && self.mounts().all(|it| path(it.0) != SHARED_MEMORY);
        let volumes = self.mounts().filter(|it| it.1["emptyDir"]["medium"] == "Memory");
        volumes.map(|it| path(it.0)).chain(has_own.then(|| SHARED_MEMORY.into())).collect()
    }

    /// The pod's other containers.
    pub fn neighbours(&self) -> Vec<String> {
        let names = items(&self.spec["containers"]).map(|it| text(&it["name"]));
        names.filter(|name| *name != self.name).map(str::to_owned).collect()
    }

    pub fn engine_view(&self, status: &Value) -> EngineView {
        let mount = |(mount, volume): (&Value, &Value)| {
            let is_private = PRIVATE_VOLUMES.iter().any(|kind| volume.get(kind).is_some());
            EngineMount {
                source: volume["hostPath"]["path"]
                    .as_str()
                    .unwrap_or(text(&volume["name"]))
                    .to_owned(),
                destination: text(&mount["mountPath"]).to_owned(),
                kind: if is_private { MountKind::Private } else { MountKind::Shared },
            }
        };
        let source = |pair @ (entry, _): (&Value, &Value)| {
            let EngineMount { source, destination, .. } = mount(pair);
            MountSource {
                source: Path::new(&source).join(text(&entry["subPath"])),
                destination: destination.into(),
                is_writable: entry["readOnly"] != true,
            }
        };
        let last_words = self.own()["terminationMessagePath"].as_str().map(|path| EngineMount {
            source: String::new(),
            destination: path.to_owned(),
            kind: MountKind::Private,
        });
        let namespaces = [
            (Namespace::Network, self.spec["hostNetwork"] == true),
            (Namespace::Pid, self.spec["hostPID"] == true),
            (Namespace::Ipc, self.spec["hostIPC"] == true),
            (Namespace::User, self.spec["hostUsers"] != false),
        ];
        let mut resources = self.own()["resources"]["limits"].as_object().into_iter().flatten();
        let id = own_status(status, self.name).map(|own| text(&own["containerID"]));
        EngineView {
            runtime: self.spec["runtimeClassName"].as_str().map(str::to_owned),
            mounts: self.mounts().map(mount).chain(last_words).collect(),
            sources: self.mounts().map(source).collect(),
            declared: Limits {
                memory: self.limit(Resource::Memory, "memory"),
                cpu: self.limit(Resource::Cpu, "cpu"),
                ..Limits::default()
            },
            host_namespaces: namespaces.iter().filter(|it| it.1).map(|it| it.0).collect(),
            untold_namespaces: namespaces
                .iter()
                .filter(|_| self.own().is_null())
                .map(|it| it.0)
                .collect(),
            omits_mounts: self.own().is_null(),
            omits_addresses: status["podIPs"].is_null(),
            asks_for_nvidia: text(&self.spec["runtimeClassName"]).contains("nvidia")
                || resources.any(|(name, _)| name.starts_with("nvidia.com/")),
            publishes_ports: items(&self.own()["ports"])
                .any(|port| port["hostPort"].as_u64() > Some(0)),
            addresses: items(&status["podIPs"])
                .filter_map(|it| text(&it["ip"]).parse().ok())
                .collect(),
            id: id.and_then(|id| id.rsplit('/').next()).unwrap_or_default().to_owned(),
            ..EngineView::default()
        }
    }

    fn limit(&self, resource: Resource, key: &str) -> Ceiling {
        let of = |owner: &Value| {
            let amount =
                parse_quantity(resource, &owner["resources"]["limits"][key]).filter(|it| *it > 0);
            amount.map(|it| Ceiling::at(it, format!("resources.limits.{key}"))).unwrap_or_default()
        };
        of(self.own()).tighter(of(self.spec))
    }
}

pub(super) fn components(node: &Node) -> impl Iterator<Item = (Component, Installed)> {
    let runtime = node.runtime.as_ref().and_then(|it| it.split_once("://"));
    let runtime = runtime.map(|(name, version)| match name {
        "containerd" => (Component::Containerd, Installed::Version(version.to_owned())),
        "cri-o" => (Component::CriO, Installed::Version(version.to_owned())),
        other => (Component::CriO, Installed::ReplacedBy(other.to_owned())),
    });
    let versions = [
        (Component::Kernel, &node.kernel),
        (Component::Kubelet, &node.kubelet),
        (Component::KubeProxy, &node.kube_proxy),
    ];
    let known = |(component, version): (_, &Option<String>)| {
        Some((component, Installed::Version(version.clone()?)))
    };
    versions.into_iter().filter_map(known).chain(runtime)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_view_holds_limits_and_mounts_but_no_variables() {
        let mounts = ["scratch", "etc", "claim", "vault"]
            .map(|it| json!({"name": it, "mountPath": format!("/{it}"), "subPath": "a"}));
        let spec = json!({
            "hostPID": true, "hostUsers": false,
            "containers": [{"name": "other"}, {
                "name": "app", "env": [{"name": "TOKEN", "value": "invented"}], "volumeMounts": mounts,
                "resources": {"limits": {"cpu": "500m"}},
            }],
            "volumes": [
                {"name": "scratch", "emptyDir": {"medium": "Memory"}},
                {"name": "etc", "hostPath": {"path": "/etc"}},
                {"name": "claim", "persistentVolumeClaim": {}},
                {"name": "vault", "projected": {"sources": [{"serviceAccountToken": {"audience": "vault"}}]}},
            ],
        });
        let container = Container { spec: &spec, name: "app" };
        let view = container.engine_view(&Value::Null);
        assert!(!format!("{view:?}").contains("invented"));
        assert_eq!((view.declared.cpu.value(), view.declared.memory.value()), (Some(500), None));
        assert_eq!(view.host_namespaces, [Namespace::Pid]);
        let shared: Vec<bool> = view.mounts.iter().map(|it| it.kind == MountKind::Shared).collect();
        assert_eq!(shared, [false, true, true, false]);
        assert_eq!(container.binds(), [("/etc/a".into(), "/etc".into())]);
        assert!(!container.has_token() && container.may_hold_a_token());
        assert!(!Container { spec: &spec, name: "other" }.may_hold_a_token());
        assert_eq!(container.neighbours(), ["other"]);
        assert_eq!(container.in_memory(), ["/scratch", "/dev/shm"]);
    }
}
