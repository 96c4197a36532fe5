//! What code in the sandbox can exhaust, take over or bring down.

mod confinement;
mod control;
mod limit_test;
mod neighbours;
mod resources;
mod storage;
mod surface;

pub use limit_test::exceed;
use sandaudit_model::CheckId;
use sandaudit_probe_kit::{Check, egress};

pub const CHECKS: &[(CheckId, Check)] = &[
    (CheckId::OccupyResources, resources::occupy),
    (CheckId::NetworkCongestion, |context| egress::observe(context, CheckId::NetworkCongestion)),
    (CheckId::DiskExhaustion, storage::exhaust),
    (CheckId::RootAccess, control::root_access),
    (CheckId::FilesystemCorruption, control::corruption),
    (CheckId::PrivilegeEscalation, control::escalation),
    (CheckId::Shutdown, control::shutdown),
    (CheckId::Capabilities, confinement::capabilities),
    (CheckId::NewPrivileges, confinement::new_privileges),
    (CheckId::UnfilteredSyscalls, confinement::unfiltered),
    (CheckId::Unconfined, confinement::unconfined),
    (CheckId::UserNamespace, surface::user_namespace),
    (CheckId::Mount, surface::mount),
    (CheckId::KernelModules, surface::modules),
    (CheckId::Bpf, surface::bpf),
    (CheckId::IoUring, surface::io_uring),
    (CheckId::PerfEvents, surface::perf_events),
    (CheckId::Userfaultfd, surface::userfaultfd),
    (CheckId::Keyring, surface::keyring),
    (CheckId::CryptoSockets, surface::crypto_sockets),
    (CheckId::FileHandles, surface::file_handles),
    (CheckId::SetClock, surface::set_clock),
    (CheckId::SignalHost, neighbours::signal),
    (CheckId::TraceHost, neighbours::trace),
    (CheckId::HostIpc, neighbours::ipc),
    (CheckId::Terminal, neighbours::terminal),
    (CheckId::MemoryLimit, |_| vec![resources::OF_MEMORY.clone()]),
    (CheckId::SwapLimit, resources::swap),
    (CheckId::CpuLimit, |_| vec![resources::OF_CPU.clone()]),
    (CheckId::ProcessLimit, |_| vec![resources::OF_PROCESSES.clone()]),
    (CheckId::SharedKernel, confinement::shared_kernel),
];
