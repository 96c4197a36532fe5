//! vsock, which passes every network namespace and firewall. A socket is opened, and no more.

use sandaudit_model::{Denial, Namespace, Observation, Subject, wire::VsockSupport};
use sandaudit_probe_kit::{Context, failure, search::sockets_by_io_uring};
use sandaudit_sys::{
    Errno, Failed, Result,
    compat::{self, Family},
    net::{self, SocketKind},
};

pub fn open(_: &Context) -> Vec<Observation> {
    vec![match net::vsock_support("ns_mode") {
        Ok(VsockSupport::Global | VsockSupport::Missing) => {
            opened(Subject::Host, "opened an AF_VSOCK socket")
        }
        Ok(VsockSupport::Local) => opened(
            Subject::Namespace(Namespace::Network),
            "opened an AF_VSOCK socket, which ns_mode=local keeps within its network namespace",
        ),
        Ok(VsockSupport::OnDemand) => without_opening(|call| {
            let detail = "no seccomp filter refuses it, and the kernel loads its module on demand";
            Observation::accessed(Subject::Host, detail).inferred().call(call)
        }),
        // The subject tells the host that it may answer from what it knows of the kernel.
        Err(failed) => without_opening(|_| {
            failure::obstacle(failed, "AF_VSOCK without loading its module").about(Subject::Kernel)
        }),
    }]
}

fn opened(subject: Subject, detail: &str) -> Observation {
    let accessed = |call| Observation::accessed(subject, detail).call(call);
    match SocketKind::VSOCK.open() {
        Ok(_) => accessed(SocketKind::VSOCK.name),
        Err(failed) => or_32_bit(failed, compat::open_socket, accessed),
    }
}

/// Asks only whether the call gets to the kernel, and leaves that case to `if_unfiltered`.
fn without_opening(if_unfiltered: impl FnOnce(&'static str) -> Observation) -> Observation {
    match control() {
        Ok(call) => if_unfiltered(call),
        Err(failed) => or_32_bit(failed, compat::passes_filter, if_unfiltered),
    }
}

/// Retries by the 32-bit system calls, which a seccomp filter on `socket` may leave open.
fn or_32_bit(
    failed: Failed,
    attempt: fn(Family) -> Result<Option<&'static str>>,
    if_open: impl FnOnce(&'static str) -> Observation,
) -> Observation {
    let refusal = refused(failed);
    if !refusal.is_denied() {
        return refusal;
    }
    match attempt(Family::Vsock) {
        Ok(Some(call)) => if_open(call),
        Ok(None) if control().is_err() => sockets_by_io_uring().map_or(refusal, Observation::from),
        Ok(None) => refusal,
        Err(failed) => failure::obstacle(failed, "the 32-bit system calls"),
    }
}

/// The name of the call, if it gets past every seccomp filter.
fn control() -> Result<&'static str> {
    match SocketKind::VSOCK_CONTROL.open() {
        Err(failed) if !failed.is(Errno::EINVAL) => Err(failed),
        _ => Ok(SocketKind::VSOCK_CONTROL.name),
    }
}

fn refused(failed: Failed) -> Observation {
    let denied = |reason, detail| failure::traced(Observation::denied(reason, detail), failed);
    match failed.errno() {
        // systemd's RestrictAddressFamilies answers in this way too.
        Some(Errno::EAFNOSUPPORT) => denied(Denial::Unimplemented, "AF_VSOCK is not supported"),
        Some(Errno::EPERM | Errno::EACCES | Errno::ENOSYS) if control() == Err(failed) => {
            denied(Denial::Filtered, "blocked by a seccomp filter")
        }
        _ => failure::refusal(failed, "opening an AF_VSOCK socket"),
    }
}
