//! System calls that widen the kernel's attack surface: whether each passes its permission check,
//! and if not, whether a seccomp filter, a missing capability or a missing feature stops it.

use sandaudit_model::{Denial, Namespace, Observation, Subject};
use sandaudit_probe_kit::{Context, failure, search::sockets_by_io_uring};
use sandaudit_sys::{
    Cause, Errno, Failed, Result,
    compat::{self, Family},
    gate::Gate,
    identity::{self, Capability},
    net::{self, SocketKind},
    surface,
};

pub fn user_namespace(_: &Context) -> Vec<Observation> {
    let tried = surface::user_namespace().map(|()| "unshare");
    vec![match tried {
        Err(failed) if failed.is(Errno::ENOSPC) => {
            denied(Denial::Unprivileged, "no more user namespaces are allowed", failed)
        }
        Err(failed) if failed.is(Errno::EINVAL) => {
            denied(Denial::Unimplemented, "the kernel has no user namespaces", failed)
        }
        tried => judge(tried, Some(surface::USER_NAMESPACE_CONTROL)),
    }]
}

pub fn mount(_: &Context) -> Vec<Observation> {
    vec![
        judge(surface::MOUNT.works(), Some(surface::MOUNT_CONTROL))
            .about(Subject::Namespace(Namespace::User)),
    ]
}

pub fn modules(_: &Context) -> Vec<Observation> {
    vec![judge(surface::MODULES.works(), None)]
}

pub fn bpf(_: &Context) -> Vec<Observation> {
    vec![judge(surface::BPF.works(), None)]
}

pub fn io_uring(_: &Context) -> Vec<Observation> {
    vec![judge(surface::IO_URING.works(), None)]
}

pub fn perf_events(_: &Context) -> Vec<Observation> {
    vec![judge(surface::perf_event().map(|()| "perf_event_open"), Some(surface::PERF_CONTROL))]
}

pub fn userfaultfd(_: &Context) -> Vec<Observation> {
    vec![judge(surface::USERFAULTFD.works(), Some(surface::USERFAULTFD_CONTROL))]
}

pub fn keyring(_: &Context) -> Vec<Observation> {
    vec![judge(surface::KEYRING.works(), Some(surface::KEYRING))]
}

/// Tests `AF_ALG`. Where a socket would load its module into the host's kernel, it is inferred.
pub fn crypto_sockets(context: &Context) -> Vec<Observation> {
    let control = surface::CRYPTO_CONTROL;
    let would_load = net::would_load_crypto().unwrap_or(context.plan.host.would_load_crypto);
    let open = || SocketKind::CRYPTO.open().map(|_| SocketKind::CRYPTO.name);
    let mut seen = vec![judge(if would_load { control.is_open() } else { open() }, Some(control))];
    // A seccomp filter on the address family in `socket`'s arguments misses the other ways.
    if surface::CRYPTO_CONTROL.is_open().is_err() {
        let by_compat = if would_load { compat::passes_filter } else { compat::open_socket };
        seen.extend(match by_compat(Family::Crypto) {
            Ok(Some(call)) => Some(judge(Ok(call), None)),
            Ok(None) => sockets_by_io_uring().map(Observation::from),
            Err(failed) => Some(failure::obstacle(failed, "the 32-bit system calls")),
        });
    }
    if would_load {
        for seen in seen.iter_mut().filter(|seen| seen.is_accessed()) {
            seen.trace.detail =
                "no seccomp filter blocks it, and the kernel loads af_alg on demand".into();
        }
        return seen.into_iter().map(Observation::inferred).collect();
    }
    seen
}

pub fn file_handles(_: &Context) -> Vec<Observation> {
    vec![judge(surface::file_handle().map(|()| "open_by_handle_at"), None)]
}

pub fn set_clock(context: &Context) -> Vec<Observation> {
    let seen = judge(surface::SET_CLOCK.works(), Some(surface::SET_CLOCK_CONTROL));
    let other_way = surface::SET_CLOCK_CONTROL.is_open().is_err()
        && identity::has_filter() != Ok(false)
        && surface::CLOCK_SETTIME_CONTROL.is_open().is_ok()
        && context.identity().map_or(true, |identity| identity.holds(Capability::SysTime));
    let doubt = other_way
        .then(|| Observation::unknown("clock_settime is allowed, and cannot be tried harmlessly"));
    [seen].into_iter().chain(doubt).collect()
}

fn judge(tried: Result<&'static str>, control: Option<Gate>) -> Observation {
    const MISSING: [Errno; 4] =
        [Errno::ENOSYS, Errno::EAFNOSUPPORT, Errno::ENODEV, Errno::EOPNOTSUPP];
    let failed = match tried {
        Ok(call) => {
            return Observation::accessed(Subject::Kernel, "passed the kernel's permission check")
                .call(call);
        }
        Err(failed) => failed,
    };
    let is_missing = MISSING.into_iter().any(|errno| failed.is(errno));
    if failed.cause == Cause::Killed
        || !is_missing && !failed.is(Errno::EPERM) && !failed.is(Errno::EACCES)
    {
        return failure::refusal(failed, &format!("calling {}", failed.call));
    }
    let reaches_kernel = match identity::has_filter() {
        Ok(false) => Some(true),
        _ => control.map(|control| control.is_open().is_ok()),
    };
    match (reaches_kernel, is_missing) {
        (Some(true), true) => {
            denied(Denial::Unimplemented, "not implemented by the kernel", failed)
        }
        (Some(true), false) => {
            denied(Denial::Unprivileged, "it needs a capability, or is disabled", failed)
        }
        (Some(false), false) => denied(Denial::Filtered, "blocked by a seccomp filter", failed),
        // Seccomp filters also answer ENOSYS, to make programs fall back on older calls.
        _ => denied(Denial::Refused, "refused by a seccomp filter or the kernel", failed),
    }
}

fn denied(reason: Denial, detail: &str, failed: Failed) -> Observation {
    failure::traced(Observation::denied(reason, detail), failed)
}
