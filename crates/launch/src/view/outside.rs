//! All that the host knows of one sandbox.

use std::{collections::BTreeMap, net::IpAddr, path::PathBuf};

use sandaudit_model::{Token, view::Decoys};

use crate::{
    Cluster, Component, EngineView, Host, Installed, MachineView, PodView, ProcessView, Standing,
    TargetKind,
};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outside {
    pub target: TargetKind,
    pub host: Host,
    /// The host's process that the sandbox runs in, if there is one.
    pub process: Option<ProcessView>,
    pub engine: Option<EngineView>,
    /// The addresses at which the host tried to reach the probe, if it got to try.
    pub visited: Option<Vec<IpAddr>>,
    /// The host saw for itself that the listener outlasted that inbound connection.
    pub listener_outlasted_visit: bool,
    /// The machine that the sandbox is on, if the target may be on another.
    pub machine: Option<MachineView>,
    /// The software around the sandbox. Nothing is known of a component that is not listed.
    pub components: BTreeMap<Component, Installed>,
    /// Present if the sandbox is known to be a Kubernetes pod.
    pub cluster: Option<Cluster>,
    /// Present for a `k8s` target.
    pub pod: Option<PodView>,
    /// The runc that started a pod on this machine.
    pub(crate) runtime_program: Option<PathBuf>,
    /// Networks were made for this launch alone, where real runs would share them.
    pub has_throwaway_networks: bool,
    /// The same for volumes.
    pub has_throwaway_volumes: bool,
    /// It uses a network or volume that is named after its project, as every run of that project does.
    #[doc(hidden)]
    pub shares_project: bool,
    /// It is a new container that stands in for a running one.
    #[doc(hidden)]
    pub is_copy: bool,
    /// The name and version of the program that starts the sandbox, where the target has one.
    pub launcher: Option<String>,
    pub(crate) decoys: Decoys,
}

impl Outside {
    /// A view that has not seen the sandbox yet.
    pub fn new(target: TargetKind, host: Host) -> Self {
        Self {
            target,
            host,
            process: None,
            engine: None,
            visited: None,
            listener_outlasted_visit: false,
            components: BTreeMap::new(),
            cluster: None,
            pod: None,
            runtime_program: None,
            has_throwaway_networks: false,
            has_throwaway_volumes: false,
            shares_project: false,
            is_copy: false,
            machine: None,
            launcher: None,
            decoys: Default::default(),
        }
    }

    /// The machine that the sandbox is on, unless that is known to be this one.
    pub fn elsewhere(&self) -> Option<&MachineView> {
        self.machine.as_ref().filter(|it| it.standing != Standing::Here && self.process.is_none())
    }

    /// Looks at the probe's process, if this machine has it. Call it while the probe is held.
    #[doc(hidden)]
    pub fn look_at_probe(&mut self, run: &Token) {
        self.look_at(ProcessView::of_probe(run));
    }

    /// Without the probe's own process, that of the engine's container will do.
    pub(crate) fn look_at(&mut self, probe: Option<ProcessView>) {
        let process = probe.or_else(|| ProcessView::of_container(self.engine.as_ref()?));
        self.process = process.or(self.process.take());
        self.host.refresh();
    }

    /// Whether the NVIDIA Container Toolkit sets the container up.
    pub(crate) fn uses_nvidia(&self) -> bool {
        let is_mounted = self.process.as_ref().is_some_and(|process| process.has_nvidia_mount);
        self.engine.as_ref().is_some_and(|engine| engine.asks_for_nvidia || is_mounted)
    }
}
