//! The outside view of a pod.

use std::path::{Path, PathBuf};

use sandaudit_model::{Ceiling, Limits, Namespace, Resource, view::MountSource};

use super::{
    api::{self, Medium, PodSpec, PodStatus, Projection, Resources, Volume, VolumeMount},
    nodes::Node,
    parse_quantity,
};
use crate::{Component, EngineMount, EngineView, Installed, MountKind};

const SHARED_MEMORY: &str = "/dev/shm";

/// One container of a pod.
#[derive(Clone, Copy)]
pub(super) struct Container<'a> {
    pub spec: &'a PodSpec,
    pub name: &'a str,
}

impl<'a> Container<'a> {
    fn own(&self) -> Option<&'a api::Container> {
        self.spec.containers.iter().find(|container| container.name == self.name)
    }

    /// Each mount, with its volume if the pod describes that.
    fn mounts(&self) -> impl Iterator<Item = (&'a VolumeMount, Option<&'a Volume>)> {
        let mounts = self.own().into_iter().flat_map(|own| &own.volume_mounts);
        mounts.map(|mount| (mount, self.spec.volumes.iter().find(|it| it.name == mount.name)))
    }

    fn projections(&self) -> impl Iterator<Item = &'a Projection> {
        self.mounts().filter_map(|(_, it)| it?.projected.as_ref()).flat_map(|it| &it.sources)
    }

    /// The node's directories that are mounted, each with its path inside.
    pub fn binds(&self) -> Vec<(PathBuf, PathBuf)> {
        let bind = |(mount, volume): (&VolumeMount, Option<&Volume>)| {
            let source = Path::new(volume?.host_path.path.as_ref()?).join(&mount.sub_path);
            Some((source.components().collect(), PathBuf::from(&mount.mount_path)))
        };
        self.mounts().filter_map(bind).collect()
    }

    /// A token for another audience does not open the API.
    pub fn has_token(&self) -> bool {
        let mut tokens = self.projections().flat_map(|source| &source.service_account_token);
        tokens.any(|token| token.audience.is_empty())
    }

    /// Any Secret may be a token, and the API may take another audience.
    pub fn may_hold_a_token(&self) -> bool {
        let sources =
            |own: &'a api::Container| own.env.iter().map(|it| &it.value_from).chain(&own.env_from);
        let mut variables = self.own().into_iter().flat_map(sources);
        variables.any(|it| it.secret_ref.is_some() || it.secret_key_ref.is_some())
            || self.mounts().any(|(_, volume)| volume.is_some_and(|it| it.secret.is_some()))
            || self
                .projections()
                .any(|it| it.secret.is_some() || it.service_account_token.is_some())
    }

    pub fn in_memory(&self) -> Vec<String> {
        let path = |mount: &VolumeMount| mount.mount_path.trim_end_matches('/').to_owned();
        let has_own = !self.spec.host_ipc && self.mounts().all(|it| path(it.0) != SHARED_MEMORY);
        let is_tmpfs =
            |it: &Volume| it.empty_dir.iter().any(|it| it.medium == Some(Medium::Memory));
        let volumes = self.mounts().filter(|(_, volume)| volume.is_some_and(is_tmpfs));
        volumes.map(|it| path(it.0)).chain(has_own.then(|| SHARED_MEMORY.into())).collect()
    }

    /// The pod's other containers.
    pub fn other_containers(&self) -> Vec<String> {
        let names = self.spec.containers.iter().map(|container| &container.name);
        names.filter(|name| *name != self.name).cloned().collect()
    }

    pub fn engine_view(&self, status: &PodStatus) -> EngineView {
        let (spec, own) = (self.spec, self.own());
        let (mut mounts, mut sources) = (Vec::new(), Vec::new());
        for (mount, volume) in self.mounts() {
            let source = volume.map_or("", |it| it.host_path.path.as_ref().unwrap_or(&it.name));
            sources.push(MountSource {
                source: Path::new(source).join(&mount.sub_path),
                destination: PathBuf::from(&mount.mount_path),
                is_writable: !mount.read_only,
            });
            // A volume that is not described is not known to be private.
            let kind = volume.map_or(MountKind::Shared, mount_kind);
            let destination = mount.mount_path.clone();
            mounts.push(EngineMount { source: source.into(), destination, kind });
        }
        if let Some(destination) = own.and_then(|own| own.termination_message_path.clone()) {
            mounts.push(EngineMount {
                source: String::new(),
                destination,
                kind: MountKind::Private,
            });
        }
        let namespaces = [
            (Namespace::Network, spec.host_network),
            (Namespace::Pid, spec.host_pid),
            (Namespace::Ipc, spec.host_ipc),
            (Namespace::User, spec.host_users != Some(false)),
        ];
        let mut resources = own.iter().flat_map(|own| own.resources.limits.keys());
        let id = status.container(self.name).and_then(|own| own.container_id.rsplit('/').next());
        EngineView {
            runtime: spec.runtime_class_name.clone(),
            mounts,
            sources,
            declared: Limits {
                memory: self.limit(Resource::Memory, "memory"),
                cpu: self.limit(Resource::Cpu, "cpu"),
                ..Limits::default()
            },
            host_namespaces: namespaces.iter().filter(|it| it.1).map(|it| it.0).collect(),
            untold_namespaces: namespaces.iter().filter(|_| own.is_none()).map(|it| it.0).collect(),
            omits_mounts: own.is_none(),
            omits_addresses: status.pod_ips.is_none(),
            asks_for_nvidia: spec.runtime_class_name.iter().any(|name| name.contains("nvidia"))
                || resources.any(|name| name.starts_with("nvidia.com/")),
            publishes_ports: own.iter().flat_map(|own| &own.ports).any(|port| port.host_port > 0),
            addresses: status.pod_ips.iter().flatten().flat_map(|it| it.ip.parse()).collect(),
            id: id.unwrap_or_default().to_owned(),
            image: status
                .container(self.name)
                .map(|own| own.image.clone())
                .filter(|it| !it.is_empty()),
            image_id: status.container(self.name).and_then(|own| digest_in(&own.image_id)),
            ..EngineView::default()
        }
    }

    fn limit(&self, resource: Resource, key: &str) -> Ceiling {
        let of = |resources: &Resources| {
            let amount = parse_quantity(resource, resources.limits.get(key)?)?;
            (amount > 0).then(|| Ceiling::at(amount, format!("resources.limits.{key}")))
        };
        let own = self.own().and_then(|own| of(&own.resources));
        own.unwrap_or_default().tighter(of(&self.spec.resources).unwrap_or_default())
    }
}

/// The digest in `REPOSITORY@DIGEST`, or in a runtime's bare image id.
pub(super) fn digest_in(reference: &str) -> Option<String> {
    reference.rfind("sha256:").map(|start| reference[start..].to_owned())
}

/// A private volume is made for one pod, and goes with it.
fn mount_kind(volume: &Volume) -> MountKind {
    let Volume { empty_dir, projected, config_map, secret, downward_api, ephemeral, image, .. } =
        volume;
    let others = [config_map, secret, downward_api, ephemeral, image];
    let is_private =
        empty_dir.is_some() || projected.is_some() || others.iter().any(|it| it.is_some());
    if is_private { MountKind::Private } else { MountKind::Shared }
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
        let spec = serde_json::from_value(spec).unwrap();
        let container = Container { spec: &spec, name: "app" };
        let view = container.engine_view(&PodStatus::default());
        assert!(!format!("{view:?}").contains("invented"));
        assert_eq!((view.declared.cpu.value(), view.declared.memory.value()), (Some(500), None));
        assert_eq!(view.host_namespaces, [Namespace::Pid]);
        let shared: Vec<bool> = view.mounts.iter().map(|it| it.kind == MountKind::Shared).collect();
        assert_eq!(shared, [false, true, true, false]);
        assert_eq!(container.binds(), [("/etc/a".into(), "/etc".into())]);
        assert!(!container.has_token() && container.may_hold_a_token());
        assert!(!Container { spec: &spec, name: "other" }.may_hold_a_token());
        assert_eq!(container.other_containers(), ["other"]);
        assert_eq!(container.in_memory(), ["/scratch", "/dev/shm"]);
        let unknown = Container { spec: &spec, name: "gone" }.engine_view(&PodStatus::default());
        assert!(unknown.omits_mounts && unknown.omits_addresses);
        assert_eq!(unknown.untold_namespaces.len(), 4);
    }
}
