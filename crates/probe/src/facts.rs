//! Gathers the facts that the host needs in order to interpret the checks.

use sandaudit_model::{CapabilitySets, Ceiling, Facts, Limits};
use sandaudit_probe_kit::{Context, search::is_answer};
use sandaudit_sys::{
    Errno, cgroup, child, fs, gate,
    identity::{self, Capabilities, Capability},
    mounts::Mounts,
    process::{self, Limit},
    procfs, system,
};

/// The kernel gives its first PID namespace a fixed number.
const FIRST_PID_NAMESPACE: &str = "pid:[4026531836]";
const IDENTITY_MAP: [&str; 3] = ["0", "0", "4294967295"];

pub fn gather(context: &Context) -> Facts {
    let memory_total = system::memory()
        .ok()
        .map(|memory| memory.total)
        .or_else(|| Some(procfs::Fields::read("/proc/meminfo").ok()?.number("MemTotal")? << 10));
    // With no `/proc`, a container's own group is still at the top of `/sys/fs/cgroup`.
    let groups = fs::read_text("/proc/self/cgroup").ok();
    let membership = groups.as_deref().unwrap_or("0::/");
    let users = fs::read_text("/proc/self/uid_map").ok();
    Facts {
        kernel: system::kernel(),
        memory_total,
        cgroup: cgroup::limits(membership, context.mounts().unwrap_or(&Mounts::default())),
        enforced: enforced(context, memory_total),
        user: context.identity().ok().map(|identity| identity.user),
        capabilities: capabilities(context),
        maps_root_to_root: users
            .iter()
            .flat_map(|map| map.lines())
            .any(|line| line.split_whitespace().take(2).eq(["0", "0"])),
        maps_users: users.map(|map| map.split_whitespace().ne(IDENTITY_MAP)),
        has_first_pid_namespace: fs::read_link("/proc/self/ns/pid")
            .ok()
            .map(|link| link.as_os_str() == FIRST_PID_NAMESPACE),
        has_cgroup_v1: groups.map(|groups| groups.lines().any(|line| !line.starts_with("0::"))),
        looks_like_pod: looks_like_pod(context),
    }
}

fn capabilities(context: &Context) -> Option<CapabilitySets> {
    let held = context.identity().ok()?.capabilities;
    let regainable = match identity::no_new_privileges() {
        Ok(true) => Default::default(),
        _ => Capabilities::bounding().ok()?.iter().filter(|cap| !held.has(*cap)).collect(),
    };
    Some(CapabilitySets { held: held.iter().collect(), regainable })
}

/// Looks for the variable and the mounts that Kubernetes adds. A pod may lack any one of them.
fn looks_like_pod(context: &Context) -> Option<bool> {
    let mut mounts = context.mounts().into_iter().flat_map(Mounts::all);
    if std::env::var_os("KUBERNETES_SERVICE_HOST").is_some()
        || mounts.any(|mount| mount.point.ends_with("dev/termination-log"))
    {
        return Some(true);
    }
    match fs::metadata("/var/run/secrets/kubernetes.io") {
        Ok(_) => Some(true),
        Err(failed) => is_answer(&failed).then_some(false),
    }
}

fn enforced(context: &Context, memory_total: Option<u64>) -> Limits {
    let can_raise = context.identity().map_or(true, |caller| caller.holds(Capability::SysResource));
    let hard = |limit| process::hard_limit(limit).ok().flatten().filter(|_| !can_raise);
    let refuses = |size: &u64| {
        process::reserve_addresses(size.saturating_add(1)).is_err_and(|it| it.is(Errno::ENOMEM))
    };
    let memory = hard(Limit::RLIMIT_AS)
        .filter(|size| memory_total.is_none_or(|total| *size < total))
        .filter(refuses)
        .map(|size| Ceiling::at(size, "RLIMIT_AS, for each process"));

    // The kernel's default is half of all that it can run, which protects nobody.
    let max = procfs::number("/proc/sys/kernel/threads-max").or(memory_total.map(|it| it >> 17));
    let by_limit = hard(Limit::RLIMIT_NPROC)
        .filter(|count| *count <= max.map_or(1024, |max| max / 4))
        .filter(|_| {
            child::available().is_err_and(|failed| failed.is(Errno::EAGAIN))
                || process::process_limit_is_enforced()
        })
        .map(|count| Ceiling::at(count, "RLIMIT_NPROC"));
    let processes =
        child::forbidden().map(|_| Ceiling::at(1, "a seccomp filter on fork")).or(by_limit);

    let pinned = gate::SET_AFFINITY.is_open().is_err().then(process::processors);
    let cpu =
        pinned.and_then(Result::ok).map(|count| Ceiling::at(count * 1000, "a fixed CPU affinity"));
    Limits {
        memory: memory.unwrap_or_default(),
        swap: Ceiling::Unread,
        cpu: cpu.unwrap_or_default(),
        processes: processes.unwrap_or_default(),
    }
}
