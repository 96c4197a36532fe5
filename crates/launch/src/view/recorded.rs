//! From the live view, with its process ids and mount tables, to what a recording keeps of it.

use sandaudit_model::{Namespace, view};

use super::engine::is_layer_of;
use crate::{Component, EngineView, Installed, MountKind, Outside, Ownership, Standing};

impl Outside {
    #[doc(hidden)]
    pub fn recorded(&self, entry: view::Entry) -> view::View {
        let (host, cluster) = (self.host.clone(), self.cluster.unwrap_or_default());
        view::View {
            entry,
            host: view::Host {
                kernel: host.kernel,
                capacity: host.capacity,
                limits: host.limits,
                addresses: host.addresses,
                variables: host.variables,
                devices: host.devices,
                network: host.network,
                withholds_terminal: host.withholds_terminal,
            },
            process: self.process.clone().map(|process| view::Process {
                is_probe: process.is_probe,
                limits: process.limits,
                shared_limits: process.shared_limits,
                shares: process.shares,
                is_confined: process.is_confined,
                has_terminal: process.has_terminal,
                ignores_setuid: process.ignores_setuid,
                container_mounts: process.container_mounts,
                has_mount_table: process.has_mount_table,
                passes: process.passes,
            }),
            engine: self.engine.clone().map(|engine| self.recorded_engine(engine)),
            elsewhere: self.elsewhere().map(|machine| view::Machine {
                is_whole: machine.standing == Standing::Whole,
                shared_mounts: (machine.mounts.iter())
                    .map(|(point, owner)| (point.clone(), *owner == Ownership::Shared))
                    .collect(),
            }),
            pod: self.pod.clone().map(|pod| view::Pod {
                has_runtime_class: pod.runtime_class.is_some(),
                denying_egress: pod.denying_egress,
                injected: pod.injected,
                in_memory: pod.in_memory,
                may_create_pods: cluster.may_create_pods,
                limits_processes: cluster.limits_processes,
            }),
            components: self.components.clone().into_iter().map(recorded_component).collect(),
            inbound: self.visited.clone(),
            listener_outlasted_inbound: self.listener_outlasted_visit,
            decoys: self.decoys,
        }
    }

    fn recorded_engine(&self, engine: EngineView) -> view::Engine {
        // Podman describes `--rootfs DIR:O` just as it does `--rootfs DIR`.
        let root_layer = self.process.as_ref().and_then(|process| process.root_layer.as_deref());
        let layered_root =
            root_layer.filter(|upper| is_layer_of(upper, &engine.id)).map(|_| "/".into());
        let namespaces = [Namespace::Pid, Namespace::Network, Namespace::Ipc, Namespace::User];
        let mounts = engine.mounts.iter().cloned().map(|mount| view::Mount {
            source: mount.source,
            destination: mount.destination,
            is_shared: mount.kind == MountKind::Shared,
        });
        view::Engine {
            is_docker: engine.is_docker,
            shares_kernel: engine.shares_kernel(),
            mounts: (!engine.omits_mounts).then(|| Vec::from_iter(mounts).into()),
            shares: namespaces
                .into_iter()
                .filter_map(|it| Some((it, engine.shares(it)?)))
                .collect(),
            sources: engine.sources,
            copy_on_write: engine
                .copy_on_write
                .into_iter()
                .chain(layered_root)
                .map(Into::into)
                .collect(),
            root_is_hosts: engine.rootfs.is_some(),
            root_is_bounded: engine.root_is_bounded,
            root_size: engine.root_size,
            declared: engine.declared,
            publishes_ports: engine.publishes_ports,
            resolvers: engine.resolvers,
            uses_pasta: engine.uses_pasta,
            internal: engine.internal,
            log: engine.log,
            uses_nvidia: self.uses_nvidia(),
        }
    }
}

fn recorded_component(
    (component, installed): (Component, Installed),
) -> (view::Component, view::Installed) {
    let component = match component {
        Component::Kernel => view::Component::Kernel,
        Component::Runc => view::Component::Runc,
        Component::Containerd => view::Component::Containerd,
        Component::CriO => view::Component::CriO,
        Component::Kubelet => view::Component::Kubelet,
        Component::KubeProxy => view::Component::KubeProxy,
        Component::Kubectl => view::Component::Kubectl,
        Component::Crun => view::Component::Crun,
        Component::Youki => view::Component::Youki,
        Component::NvidiaToolkit => view::Component::NvidiaToolkit,
    };
    match installed {
        Installed::Version(version) => (component, view::Installed::Version(version)),
        Installed::ReplacedBy(other) => (component, view::Installed::ReplacedBy(other)),
    }
}
