//! The kinds of thing that can cross the boundary, and the checks that speak for each.

use sandaudit_model::{CheckId, CheckId::*, ItemKind};

pub(super) struct Topic {
    pub id: &'static str,
    pub title: &'static str,
    pub kinds: &'static [ItemKind],
    pub checks: &'static [CheckId],
}

const fn topic(
    id: &'static str,
    title: &'static str,
    kinds: &'static [ItemKind],
    checks: &'static [CheckId],
) -> Topic {
    Topic { id, title, kinds, checks }
}

pub(super) const EGRESS: &str = "egress";

/// Every [`ItemKind`] is in exactly one.
pub(super) const TOPICS: [Topic; 14] = [
    topic("secrets", "Secret files", &[ItemKind::Secret], &[SecretFiles, ServiceAccount]),
    topic(
        "variables",
        "Secret variables",
        &[ItemKind::Variable],
        &[SecretEnvironment, OtherEnvironments],
    ),
    topic(
        "sockets",
        "Sockets and FIFOs",
        &[ItemKind::Socket, ItemKind::Fifo],
        &[UnixSocket, AbstractSocket, EngineSocket],
    ),
    topic("executed", "What the host runs", &[ItemKind::HostExecuted], &[HostExecuted]),
    topic(
        "writable",
        "Writable files",
        &[ItemKind::Writable],
        &[HostMounts, Create, Write, ReadOnlyPaths, Graders],
    ),
    topic(
        "readable",
        "Readable files",
        &[ItemKind::Readable],
        &[HostFiles, HostDecoy, Read, HiddenPaths, Answers, GitHistory],
    ),
    topic(
        "devices",
        "Devices",
        &[ItemKind::Device, ItemKind::Accelerator],
        &[Devices, Accelerators],
    ),
    topic("kernel", "Kernel settings", &[], &[KernelSettings, Cgroups]),
    topic("descriptors", "File descriptors", &[ItemKind::Descriptor], &[InheritedDescriptors]),
    topic("other", "Other items", &[ItemKind::Other], &[]),
    topic("processes", "Processes and IPC", &[], &[Processes, SignalHost, TraceHost, HostIpc]),
    topic("terminal", "Terminal", &[], &[Terminal]),
    topic(
        "ports",
        "Network: the host",
        &[ItemKind::Service],
        &[Peers, ForbiddenEndpoints, HostLoopback, HostGateway, Inbound, Vsock],
    ),
    topic(
        EGRESS,
        "Network: outbound",
        &[ItemKind::Proxy],
        &[
            Http,
            Tls,
            Dns,
            DnsDirect,
            Tcp4,
            Tcp6,
            Udp4,
            Udp6,
            Ping,
            Ftp,
            Ssh,
            Email,
            TextMessage,
            CloudStorage,
            Proxy,
            CloudMetadata,
            AllowedEndpoints,
            Allowlist,
        ],
    ),
];
