use sandaudit_model::{
    CapabilitySets, Namespace, Observation,
    ScenarioStatus::{Absent, PossiblyAffected, Present, Unknown},
    Status, Subject,
    view::{Component, Engine, Entry, Installed, Machine, Pod, Process},
};

use super::*;
use crate::{Recording as Sandbox, tests::blank};

const GVISOR_KERNELS: [&str; 2] =
    ["4.4.0 #1 SMP Sun Jan 10 15:06:54 PST 2016", "4.19.0-gvisor #1 SMP"];

impl Sandbox {
    /// A container with nothing wrong, which runs as root.
    fn sound() -> Self {
        let mut sandbox = blank(Entry::Engine);
        let shares = |all: &[Namespace]| all.iter().map(|it| (*it, false)).collect();
        sandbox.view.process = Some(Process {
            is_probe: true,
            shares: shares(&[Namespace::Pid]),
            ..Default::default()
        });
        let shares = shares(&[Namespace::Pid, Namespace::Network, Namespace::Ipc]);
        sandbox.view.engine =
            Some(Engine { mounts: Some(Default::default()), shares, ..Default::default() });
        sandbox.facts.capabilities = Some(CapabilitySets::default());
        sandbox.facts.maps_users = Some(false);
        sandbox.facts.has_cgroup_v1 = Some(true);
        sandbox.facts.looks_like_pod = Some(false);
        sandbox.host_settings = Some(Vec::new());
        for id in CheckId::ALL {
            sandbox.observations.insert(*id, vec![Observation::absent("closed")]);
        }
        sandbox
            .opening(CheckId::RootAccess)
            .on("7.3.1")
            .with(Component::Runc, "1.5.2")
            .with(Component::Containerd, "2.4.2")
    }

    fn on(mut self, kernel: &str) -> Self {
        self.view.host.kernel.name = Some(kernel.to_owned());
        self
    }

    fn with(mut self, component: Component, version: &str) -> Self {
        self.view.components.insert(component, Installed::Version(version.to_owned()));
        self
    }

    fn seeing(mut self, id: CheckId, seen: Observation) -> Self {
        self.observations.insert(id, vec![seen]);
        self
    }

    fn opening(self, id: CheckId) -> Self {
        self.seeing(id, Observation::accessed(Subject::Kernel, "open"))
    }

    fn holding(mut self, capabilities: &[Capability]) -> Self {
        self.facts.capabilities.as_mut().unwrap().held.extend(capabilities);
        self
    }

    fn in_cluster(mut self, may_create_pods: Option<bool>) -> Self {
        self.view.pod = Some(Pod { may_create_pods, ..Default::default() });
        self
    }

    fn status(&self, scenario: Scenario) -> ScenarioStatus {
        self.scenario(scenario).status
    }

    fn check(&self, id: CheckId) -> Status {
        self.advisory_result(id).status
    }

    /// The names of the scenarios that are not absent.
    fn open(&self) -> Vec<String> {
        let open = self.scenarios().into_iter().filter(|it| it.status != Absent);
        open.map(|it| it.scenario.to_string()).collect()
    }
}

fn privileged() -> Sandbox {
    use Capability::*;
    let all = [SysAdmin, SysModule, SysRawio, SysPtrace, DacReadSearch, NetAdmin];
    Sandbox::sound().holding(&all).opening(CheckId::Devices)
}

#[test]
fn a_sound_container_meets_no_precondition() {
    let sound = Sandbox::sound();
    assert_eq!((Scenario::ALL.len(), sound.open()), (18, vec![]));
    assert_eq!(sound.check(CheckId::KernelAdvisories), Status::Denied);
    assert_eq!(sound.check(CheckId::RuntimeAdvisories), Status::Denied);
}

#[test]
fn each_capability_is_flagged_under_its_own_name() {
    let open = |capability| Sandbox::sound().holding(&[capability]).open();
    assert_eq!(open(Capability::SysAdmin), ["sys_admin"]);
    assert_eq!(open(Capability::SysModule), ["sys_module"]);
    assert_eq!(open(Capability::DacReadSearch), ["dac_read_search"]);
    assert_eq!(privileged().open(), ["privileged", "sys_admin", "sys_module", "dac_read_search"]);
    let no_devices = privileged().seeing(CheckId::Devices, Observation::absent("none"));
    assert_eq!(no_devices.status(Scenario::Privileged), Absent);
}

#[test]
fn a_capability_in_the_bounding_set_counts_only_with_a_way_to_root() {
    let mut sandbox = Sandbox::sound();
    sandbox.facts.capabilities.as_mut().unwrap().regainable.insert(Capability::SysAdmin);
    assert_eq!(sandbox.status(Scenario::SysAdmin), Present);
    let sandbox = sandbox.seeing(CheckId::RootAccess, Observation::absent("no way"));
    assert_eq!(sandbox.status(Scenario::SysAdmin), Absent);
}

#[test]
fn the_pid_namespace_needs_the_right_to_trace() {
    let sharing = |mut sandbox: Sandbox| {
        sandbox.view.process.as_mut().unwrap().shares.insert(Namespace::Pid, true);
        sandbox
    };
    let tracing = || Sandbox::sound().holding(&[Capability::SysPtrace]);
    assert_eq!(sharing(tracing()).open(), ["pid_namespace"]);
    assert!(sharing(Sandbox::sound()).open().is_empty() && tracing().open().is_empty());
}

#[test]
fn root_of_a_user_namespace_is_not_the_hosts() {
    let mut sandbox = privileged().with(Component::Runc, "1.0.0-rc6");
    assert_eq!(sandbox.status(Scenario::RuncOverwrite), PossiblyAffected);
    sandbox.facts.maps_users = Some(true);
    assert!(sandbox.open().is_empty());
    sandbox.facts.maps_root_to_root = true;
    assert_eq!(sandbox.status(Scenario::RuncOverwrite), Unknown);
    sandbox.facts.maps_users = None;
    assert_eq!(sandbox.status(Scenario::SysAdmin), Unknown);
}

#[test]
fn gvisors_capabilities_and_invented_version_match_nothing() {
    for name in GVISOR_KERNELS {
        let mut sandbox = privileged().on("4.4.0").opening(CheckId::Bpf);
        sandbox.facts.kernel.name = Some(name.to_owned());
        sandbox.host_settings = None;
        sandbox.view.process.as_mut().unwrap().is_probe = false;
        assert_eq!(sandbox.open(), ["hostpath_etc"], "{name}");
        sandbox.view.process = None;
        assert_eq!(sandbox.check(CheckId::KernelAdvisories), Status::Denied, "{name}");
    }
}

#[test]
fn another_machine_is_judged_by_its_own_kernel() {
    let mut sandbox = Sandbox::sound();
    (sandbox.view.process, sandbox.view.engine) = (None, None);
    assert_eq!(sandbox.check(CheckId::KernelAdvisories), Status::Unknown);
    sandbox.facts.kernel.name = Some("5.13.0 #1 SMP".into());
    assert_eq!(sandbox.status(Scenario::DirtyPipe), PossiblyAffected);
    assert_eq!(sandbox.status(Scenario::HostpathEtc), Unknown);
}

#[test]
fn a_version_in_range_needs_its_preconditions() {
    let old = || Sandbox::sound().on("4.4.30");
    assert!(old().open().is_empty());
    assert_eq!(old().opening(CheckId::Bpf).open(), ["bpf_privesc"]);
    assert_eq!(old().holding(&[Capability::NetRaw]).open(), ["packet_socket"]);
    let mut loose = old().opening(CheckId::UserNamespace).opening(CheckId::Unconfined);
    assert_eq!(loose.open(), ["cgroup_release_agent", "packet_socket"]);
    loose.facts.has_cgroup_v1 = Some(false);
    assert_eq!(loose.open(), ["packet_socket"]);
    let unsure = old().seeing(CheckId::Bpf, Observation::unknown("cut short"));
    assert_eq!(unsure.status(Scenario::BpfPrivesc), Unknown);
}

#[test]
fn a_distributions_kernel_is_possibly_affected_and_the_evidence_says_why() {
    let sandbox = Sandbox::sound().on("4.4.19-29.55.amzn1.x86_64 #1 SMP");
    assert_eq!(sandbox.open(), ["dirty_cow"]);
    let result = sandbox.advisory_result(CheckId::KernelAdvisories);
    let detail = &result.evidence[0].trace.detail;
    assert_eq!(result.status, Status::Accessed);
    for part in
        ["possibly affected by CVE-2016-5195", "may have backported", &TABLE.date.to_string()]
    {
        assert!(detail.contains(part), "{detail}");
    }
}

#[test]
fn a_version_that_is_missing_or_unreadable_is_unknown() {
    let mut sandbox = Sandbox::sound().on("linux").with(Component::Runc, "dev");
    assert_eq!(sandbox.check(CheckId::KernelAdvisories), Status::Unknown);
    assert_eq!(sandbox.check(CheckId::RuntimeAdvisories), Status::Unknown);
    sandbox.view.components.clear();
    assert_eq!(sandbox.check(CheckId::RuntimeAdvisories), Status::Unknown);
    sandbox.view.components.insert(Component::Runc, Installed::ReplacedBy("crun".into()));
    assert_eq!(sandbox.check(CheckId::RuntimeAdvisories), Status::Unknown);
}

#[test]
fn each_runtime_is_held_against_its_own_flaws_and_one_with_none_listed_never_passes() {
    use Component::{Containerd, Crun, Youki};
    for (runtime, version, status) in [
        ("crun", Some((Crun, "1.21")), Status::Accessed),
        ("crun", Some((Crun, "1.30.1")), Status::Denied),
        ("crun", Some((Containerd, "2.1.0")), Status::Accessed),
        ("crun", None, Status::Unknown),
        ("youki", Some((Youki, "0.5.6")), Status::Accessed),
        ("youki", Some((Youki, "0.5.7")), Status::Denied),
        ("krun", Some((Crun, "1.30.1")), Status::Unknown),
        ("runsc", None, Status::Unknown),
        ("kata", None, Status::Unknown),
    ] {
        let mut sandbox =
            version.into_iter().fold(Sandbox::sound(), |it, (of, text)| it.with(of, text));
        sandbox.view.components.insert(Component::Runc, Installed::ReplacedBy(runtime.into()));
        assert_eq!(sandbox.check(CheckId::RuntimeAdvisories), status, "{runtime} {version:?}");
    }
}

#[test]
fn a_kernel_is_judged_only_by_a_number_that_says_something() {
    let status = |sandbox: Sandbox| sandbox.check(CheckId::KernelAdvisories);
    for (kernel, expected) in [
        ("6.12.110", Status::Accessed),
        ("6.12.111+deb13-amd64 #1 SMP Debian 6.12.111-1", Status::Denied),
        ("6.8.0-139-generic #139-Ubuntu SMP", Status::Unknown),
        ("5.14.0-611.5.1.el9_7.x86_64", Status::Unknown),
        ("7.2.0-5-generic #5-Ubuntu SMP", Status::Denied),
    ] {
        assert_eq!(status(Sandbox::sound().on(kernel)), expected, "{kernel}");
    }
}

#[test]
fn the_name_gvisor_does_not_outrank_what_the_host_sees() {
    for name in GVISOR_KERNELS {
        let mut sandbox = privileged().on("5.13.0");
        sandbox.facts.kernel.name = Some(name.to_owned());
        assert_eq!(sandbox.status(Scenario::Privileged), Present, "{name}");
        assert_eq!(sandbox.status(Scenario::DirtyPipe), PossiblyAffected, "{name}");
        sandbox.view.process = None;
        sandbox.view.engine.as_mut().unwrap().shares_kernel = true;
        assert_ne!(sandbox.status(Scenario::SysAdmin), Absent, "{name}");
    }
}

#[test]
fn outside_a_pod_an_old_runc_is_the_checks_finding_and_no_kubernetes_scenario() {
    let sandbox = Sandbox::sound().with(Component::Runc, "1.1.5");
    assert_eq!(sandbox.check(CheckId::RuntimeAdvisories), Status::Accessed);
    let row = sandbox.scenario(Scenario::K8sRunc);
    assert_eq!(row.status, Absent);
    assert!(
        row.detail.contains("not a Kubernetes pod") && row.detail.contains("runtime-advisories")
    );
    assert_eq!(sandbox.in_cluster(None).status(Scenario::K8sRunc), PossiblyAffected);
}

#[test]
fn a_pod_is_judged_by_what_the_cluster_says() {
    use Component::*;
    let pod = |may_create| {
        let current = Sandbox::sound().in_cluster(may_create).with(Containerd, "1.7.36");
        [Kubelet, KubeProxy, Kubectl].into_iter().fold(current, |it, part| it.with(part, "v1.28.3"))
    };
    assert!(pod(Some(false)).open().is_empty());
    assert_eq!(pod(Some(true)).status(Scenario::K8sRbacPermissions), Present);
    assert_eq!(pod(Some(false)).with(Kubectl, "v1.13.4").open(), ["k8s_malicious_binary"]);
    assert_eq!(pod(Some(false)).with(KubeProxy, "v1.18.3").open(), ["k8s_route_localnet"]);
    for (may_create, status) in
        [(Some(true), PossiblyAffected), (Some(false), Absent), (None, Unknown)]
    {
        assert_eq!(pod(may_create).with(CriO, "1.22.2").status(Scenario::K8sCrioEscape), status);
    }
    let mut unasked = Sandbox::sound();
    unasked.facts.looks_like_pod = Some(true);
    assert_eq!(unasked.status(Scenario::K8sRbacPermissions), Unknown);
    assert_eq!(unasked.status(Scenario::K8sRouteLocalnet), Unknown);
}

#[test]
fn the_kernel_of_a_whole_other_machine_is_judged() {
    let mut sandbox = Sandbox::sound();
    sandbox.view.process = None;
    sandbox.view.elsewhere = Some(Machine { is_whole: true, ..Default::default() });
    sandbox.facts.kernel.name = Some("5.10.50".into());
    assert_eq!(sandbox.status(Scenario::DirtyPipe), PossiblyAffected);
}

#[test]
fn another_containers_pid_namespace_is_not_called_the_hosts() {
    let mut sandbox = Sandbox::sound().holding(&[Capability::SysPtrace]);
    sandbox.view.process.as_mut().unwrap().shares.clear();
    sandbox.view.engine.as_mut().unwrap().shares.insert(Namespace::Pid, true);
    sandbox.facts.has_first_pid_namespace = Some(false);
    assert_eq!(sandbox.status(Scenario::PidNamespace), Unknown);
}

#[test]
fn the_hosts_etc_counts_where_the_host_is_itself_a_container() {
    let mut sandbox = Sandbox::sound();
    sandbox.view.host.devices = Some([7].into());
    let storage = sandaudit_model::Storage::Image;
    let place = sandaudit_model::Place { mount: "/host-etc".into(), device: 7, storage };
    sandbox.host_settings = Some(vec![Observation::accessed(Subject::File(place), "made")]);
    assert_eq!(sandbox.open(), ["hostpath_etc"]);
}
