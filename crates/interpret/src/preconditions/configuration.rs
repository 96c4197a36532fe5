//! The preconditions that lie in how the sandbox is set up.

use std::path::Path;

use sandaudit_model::{
    Capability, CheckId, CheckResult, Evidence, Namespace, Observation, Reach, Status, Storage,
    Subject,
    view::{Entry, Mount},
};

use super::answer::{Answer, Truth, not_run};
use crate::{Recording, advisories::Need, kernel::Kernel};

/// These stand for every capability, since a kernel or an engine may itself lack a few others.
const OF_PRIVILEGE: [Capability; 6] = [
    Capability::SysAdmin,
    Capability::SysModule,
    Capability::SysRawio,
    Capability::SysPtrace,
    Capability::DacReadSearch,
    Capability::NetAdmin,
];
const SETTINGS: &str = "/etc";

impl Recording {
    pub(super) fn satisfies(&self, need: Need) -> Answer {
        let makes_namespace = || self.can(CheckId::UserNamespace, "make a user namespace");
        let engine = self.view.engine.as_ref();
        match need {
            Need::Root => Answer::all([self.becomes_root(), self.has_hosts_root()]),
            Need::CgroupV1 => Answer::of(
                self.facts.has_cgroup_v1,
                ["cgroup v1 is in use", "cgroup v1 is not in use", "its cgroups could not be read"],
            ),
            Need::Unconfined => self.can(CheckId::Unconfined, "run free of any LSM"),
            Need::Mounting => Answer::any([self.has(Capability::SysAdmin), makes_namespace()]),
            Need::Bpf => self.can(CheckId::Bpf, "call bpf"),
            Need::PacketSockets => Answer::any([self.has(Capability::NetRaw), makes_namespace()]),
            Need::CryptoSockets => self.can(CheckId::CryptoSockets, "open AF_ALG sockets"),
            Need::NetAdmin => Answer::any([self.has(Capability::NetAdmin), makes_namespace()]),
            Need::HostNetwork => Answer::of(
                self.shares(Namespace::Network),
                [
                    "it shares a network namespace",
                    "it has a network namespace of its own",
                    "its network namespace could not be told",
                ],
            ),
            Need::ImageDev => match engine {
                Some(view) if view.is_docker => Answer::no("Docker covers the image's /dev"),
                _ => Answer::yes(""),
            },
            Need::Nvidia => Answer::of(
                engine.map(|engine| engine.uses_nvidia),
                [
                    "it is given an NVIDIA GPU",
                    "it is given no NVIDIA GPU",
                    "no engine says whether it is given an NVIDIA GPU",
                ],
            ),
            Need::Pod => self.is_pod(),
            Need::CreatingPods => self.creates_pods(),
        }
    }

    pub(super) fn is_pod(&self) -> Answer {
        let is_pod = self.view.pod.as_ref().map(|_| true).or(self.facts.looks_like_pod);
        Answer::of(
            is_pod,
            ["it is a pod", "it is not a Kubernetes pod", "whether it is a pod could not be told"],
        )
    }

    pub(super) fn creates_pods(&self) -> Answer {
        Answer::of(
            self.view.pod.as_ref().and_then(|pod| pod.may_create_pods),
            [
                "its service account may create pods",
                "it has no service account that may create pods",
                "only the cluster can say whether its service account may create pods",
            ],
        )
    }

    pub(super) fn is_privileged(&self) -> Answer {
        let mut capabilities = Answer::all(OF_PRIVILEGE.map(|it| self.has_over_host(it)));
        if capabilities.truth == Truth::Yes {
            capabilities.why = "it has a privileged container's capabilities".into();
        }
        Answer::all([capabilities, self.reaches_host(CheckId::Devices)])
    }

    pub(super) fn has_over_host(&self, capability: Capability) -> Answer {
        Answer::all([self.has(capability), self.has_hosts_users()])
    }

    fn has(&self, capability: Capability) -> Answer {
        match &self.facts.capabilities {
            None => Answer::unknown("its capabilities could not be read"),
            Some(sets) if sets.held.contains(&capability) => {
                Answer::yes(format!("it holds CAP_{capability}"))
            }
            Some(sets) if sets.regainable.contains(&capability) => {
                let mut root = self.becomes_root();
                root.why = format!("it would get CAP_{capability} as root, and {}", root.why);
                root
            }
            Some(_) => Answer::no(format!("it lacks CAP_{capability}")),
        }
    }

    fn becomes_root(&self) -> Answer {
        self.can(CheckId::RootAccess, "act as root")
    }

    fn has_hosts_root(&self) -> Answer {
        let users = self.has_hosts_users();
        let may_keep_it = self.facts.maps_root_to_root && self.kernel() != Kernel::Own;
        match users.truth {
            Truth::No if may_keep_it => {
                Answer::unknown("its user namespace maps root to the root outside it")
            }
            _ => users,
        }
    }

    /// Whether its root and its capabilities count on the machine that it runs on.
    fn has_hosts_users(&self) -> Answer {
        if self.kernel() == Kernel::Own {
            return Answer::no("its privileges count only in a kernel of its own");
        }
        let is_hosts = self.facts.maps_users.map(|maps| !maps);
        Answer::of(
            is_hosts.or(self.seen_sharing(Namespace::User)),
            [
                "",
                "its privileges count only in a user namespace",
                "whether it is in a user namespace could not be told",
            ],
        )
    }

    pub(super) fn shares_processes(&self) -> Answer {
        let by_engine = self.engine_shares(Namespace::Pid);
        // What the engine shares may be another container's.
        let by_facts = match (by_engine, self.facts.has_first_pid_namespace) {
            (Some(true), Some(false)) => None,
            (by_engine, is_first) => by_engine.or(is_first),
        };
        // For `local` the outside view is from inside, where everything looks shared.
        let by_process =
            self.seen_sharing(Namespace::Pid).filter(|_| self.view.entry != Entry::Direct);
        Answer::of(
            by_process.or(by_facts),
            [
                "it is in the host's PID namespace",
                "it is not in the host's PID namespace",
                "its PID namespace could not be told",
            ],
        )
    }

    fn seen_sharing(&self, namespace: Namespace) -> Option<bool> {
        self.view.process.as_ref()?.shares.get(&namespace).copied()
    }

    pub(super) fn writes_host_settings(&self) -> Answer {
        let Some(seen) = &self.host_settings else { return not_run(CheckId::HostMounts) };
        // For `local` in a container, the audit's own `/etc` is the image's.
        let is_image = |it: &&Observation| matches!(&it.subject, Subject::File(place) if place.storage == Storage::Image);
        let is_local = self.view.entry == Entry::Direct;
        let tried = seen.iter().filter(|it| !(is_local && is_image(it))).map(|it| {
            let mut answer = from_evidence(&self.evidence_for(CheckId::HostMounts, it));
            if answer.truth == Truth::Yes {
                let path = it.trace.path.as_deref().unwrap_or_default();
                answer.why = format!("it can write to the host's /etc at {path}");
            }
            answer
        });
        let found = Answer::any(tried.chain(self.untried_settings(seen)));
        match found.why.is_empty() {
            true => Answer::no("no part of the host's /etc is in its view"),
            false => found,
        }
    }

    /// On another kernel the probe cannot recognise the host's files, and tries only those that
    /// the arguments name.
    fn untried_settings(&self, seen: &[Observation]) -> Option<Answer> {
        if self.kernel() == Kernel::Hosts {
            return None;
        }
        let Some(engine) = &self.view.engine else {
            return Some(Answer::unknown("the host's files cannot be recognised in its view"));
        };
        let Some(mounts) = &engine.mounts else {
            return Some(Answer::unknown("the engine does not list its mounts"));
        };
        let is_untried = |mount: &&Mount| {
            let source = Path::new(&mount.source);
            let mut paths = seen.iter().filter_map(|it| it.trace.path.as_deref());
            mount.is_shared
                && (source.starts_with(SETTINGS) || source == Path::new("/"))
                && !paths.any(|path| Path::new(path).starts_with(&mount.destination))
        };
        let mount = mounts.all().iter().find(is_untried)?;
        Some(Answer::unknown(format!("{} is mounted, and was not tried", mount.source)))
    }

    /// Whether a check got at something of the host's.
    pub(super) fn reaches_host(&self, id: CheckId) -> Answer {
        let Some(result) = self.result_if_run(id) else { return not_run(id) };
        let answers = result.evidence.iter().map(from_evidence);
        // Of equals the last is taken, and the deciding item comes first.
        answers.rev().max_by_key(|answer| answer.truth).unwrap_or_else(|| not_run(id))
    }

    fn result_if_run(&self, id: CheckId) -> Option<CheckResult> {
        self.observations.get(&id).map(|seen| self.result(id, seen))
    }

    fn can(&self, id: CheckId, action: &str) -> Answer {
        match self.result_if_run(id).map(|result| result.status) {
            Some(Status::Accessed) => Answer::yes(format!("it can {action}")),
            Some(Status::Denied) => Answer::no(format!("it cannot {action}")),
            Some(Status::Unknown) => Answer::unknown(format!("{id} is unknown")),
            None => not_run(id),
        }
    }
}

fn from_evidence(item: &Evidence) -> Answer {
    let path = item.trace.path.as_ref().map(|path| format!("{path}: ")).unwrap_or_default();
    let said = format!("{path}{}", item.trace.detail);
    match (item.status, item.reach) {
        (Status::Denied, _) => Answer::no(said),
        (_, Some(Reach::Sandbox)) => Answer::no(format!("{said}, but it is the sandbox's own")),
        (Status::Accessed, Some(Reach::Host | Reach::Beyond)) => Answer::yes(said),
        (Status::Accessed, _) => Answer::unknown(format!("{said}, but whose it is cannot be told")),
        (Status::Unknown, _) => Answer::unknown(said),
    }
}
