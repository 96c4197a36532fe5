//! vsock, the address family between a virtual machine and its hypervisor.

/// What a kernel does with vsock sockets in one network namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum VsockSupport {
    /// They ignore network namespaces.
    Global,
    /// The namespace keeps them to itself, as it can since Linux 7.0.
    Local,
    /// The first one would make the kernel load the module.
    OnDemand,
    Missing,
}
