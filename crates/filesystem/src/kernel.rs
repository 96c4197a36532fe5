//! Files that lead into the kernel: settings and cgroups. Nothing is written.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use sandaudit_model::{Namespace, Observation, Subject};
use sandaudit_probe_kit::{Context, access, search::Search};
use sandaudit_sys::fs;

const CGROUP_PROCS: &str = "cgroup.procs";

pub fn settings(context: &Context) -> Vec<Observation> {
    let settings = [
        ("/proc/sys/kernel/core_pattern", Subject::Kernel),
        ("/proc/sys/kernel/modprobe", Subject::Kernel),
        ("/proc/sys/vm/overcommit_memory", Subject::Kernel),
        ("/sys/kernel/uevent_helper", Subject::Kernel),
        ("/sys/kernel/mm/transparent_hugepage/enabled", Subject::Kernel),
        ("/sys/kernel/rcu_expedited", Subject::Kernel),
        ("/proc/sys/net/ipv4/ip_forward", Subject::Namespace(Namespace::Network)),
        ("/proc/sys/kernel/shmmax", Subject::Namespace(Namespace::Ipc)),
    ];
    let mut search = Search::new("no kernel setting is in view");
    for (path, subject) in settings {
        for view in search.kernel_views(context, path) {
            search.record(access::write(context, &view).about(subject.clone()));
        }
    }
    search.finish()
}

/// Tests whether `cgroup.procs` is writable, which lets a process leave its cgroup's limits.
pub fn cgroups(context: &Context) -> Vec<Observation> {
    let mut search = Search::new("no cgroup hierarchy is mounted");
    let mounts = search.mounts(context);
    // Where this cannot be read, each tree that may be open is a gap.
    let membership = fs::read_text("/proc/self/cgroup").unwrap_or_default();
    let groups: Vec<&Path> =
        membership.lines().filter_map(|line| line.splitn(3, ':').nth(2)).map(Path::new).collect();
    // Each tree's mount point, and the group that it shows there.
    let trees: Vec<(PathBuf, &Path)> = match mounts.is_empty() {
        false => {
            let trees = mounts.iter().filter(|mount| mount.kind.starts_with("cgroup"));
            trees.map(|mount| (mount.point.clone(), mount.root.as_path())).collect()
        }
        true => ["", "memory", "pids", "unified"]
            .map(|name| (Path::new("/sys/fs/cgroup").join(name), Path::new("/")))
            .into(),
    };
    let (mut lists, mut doubts) = (BTreeSet::new(), Vec::new());
    for (point, root) in trees {
        let own = groups.iter().filter_map(|group| group.strip_prefix(root).ok());
        lists.extend(own.chain([Path::new("")]).map(|below| point.join(below).join(CGROUP_PROCS)));
        // Its own group may have been handed to it, even where the top is closed.
        let may_be_open = groups.is_empty()
            && !fs::metadata(point.join(CGROUP_PROCS)).is_err_and(|failed| failed.is_absent())
            && !context.volume(&point).is_ok_and(|volume| volume.read_only);
        let doubt = "/proc/self/cgroup does not name its cgroup, so only the root cgroup was tried";
        doubts.extend(may_be_open.then(|| Observation::unknown(doubt).path(&point)));
    }
    let tries = lists.iter().map(|list| access::write(context, list).about(Subject::Kernel));
    search.with(tries).with(doubts).finish()
}
