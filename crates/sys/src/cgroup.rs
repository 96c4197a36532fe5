//! A process's cgroup limits, in either version's layout, with those of the groups above it.

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use sandaudit_model::{Ceiling, Limits};

use crate::{fs, mounts::Mounts};

/// Version 1 writes "no limit" as the largest multiple of a page.
const NO_LIMIT: u64 = 1 << 62;
const DEFAULT_MOUNT: &str = "/sys/fs/cgroup";

/// Reads the tightest limits of a process. `membership` is the text of `/proc/PID/cgroup`.
pub fn limits(membership: &str, mounts: &Mounts) -> Limits {
    Hierarchies { membership, mounts, fallback: Path::new(DEFAULT_MOUNT), scope: Scope::All }
        .limits()
}

/// Reads the limits of the cgroups above the process's sandbox, which others share.
#[doc(hidden)]
pub fn shared_limits(membership: &str, mounts: &Mounts) -> Limits {
    Hierarchies { membership, mounts, fallback: Path::new(DEFAULT_MOUNT), scope: Scope::Shared }
        .limits()
}

#[derive(Clone, Copy)]
enum Scope {
    All,
    Shared,
}

struct Hierarchies<'a> {
    membership: &'a str,
    mounts: &'a Mounts,
    fallback: &'a Path,
    scope: Scope,
}

impl Hierarchies<'_> {
    fn limits(&self) -> Limits {
        let memory = self.tightest("memory", &["memory.max", "memory.limit_in_bytes"], amount);
        let with_swap = self.tightest("memory", &["memory.memsw.limit_in_bytes"], amount);
        let swap = match (with_swap, memory.value()) {
            (Ceiling::At { value, source }, Some(memory)) => {
                Ceiling::At { value: value.saturating_sub(memory), source }
            }
            (other, _) => other.tighter(self.tightest("memory", &["memory.swap.max"], amount)),
        };
        let quota = self.tightest("cpu", &["cpu.max", "cpu.cfs_quota_us"], quota);
        let processes = self.tightest("pids", &["pids.max"], amount);
        Limits { memory, swap, cpu: quota.tighter(self.cpuset()), processes }
    }

    /// Reads the cpuset, which is a limit only if it leaves out some online CPU.
    fn cpuset(&self) -> Ceiling {
        let Some(Some(online)) = processors(Path::new("/sys/devices/system/cpu/online")) else {
            return Ceiling::Unread;
        };
        let files = ["cpuset.cpus.effective", "cpuset.effective_cpus"];
        let set = self.tightest("cpuset", &files, processors);
        if set.value().is_some_and(|value| value < online) { set } else { Ceiling::Unread }
    }

    fn tightest(&self, controller: &str, files: &[&str], parse: Parser) -> Ceiling {
        let dirs = self.dirs(controller);
        let paths = dirs.iter().flat_map(|dir| files.iter().map(|file| dir.join(file)));
        let readings = paths.filter_map(|path| {
            let source = format!("cgroup file {}", path.file_name()?.display());
            Some(match parse(&path)? {
                Some(value) => Ceiling::At { value, source },
                None => Ceiling::Unlimited { source },
            })
        });
        readings.fold(Ceiling::Unread, Ceiling::tighter)
    }

    /// Lists the directories of the process's cgroup and its ancestors, as far as they are mounted.
    fn dirs(&self, controller: &str) -> Vec<PathBuf> {
        let entries = self.membership.lines().filter_map(|line| {
            let (_, rest) = line.split_once(':')?;
            rest.split_once(':')
        });
        let first = entries.clone().find(|(names, _)| names.split(',').any(|n| n == controller));
        let Some((_, group)) =
            first.or_else(|| entries.clone().find(|(names, _)| names.is_empty()))
        else {
            return Vec::new();
        };
        let of_hierarchy = self.mounts.all().iter().filter(|mount| match first {
            Some(_) => mount.kind == "cgroup" && mount.has_option(controller),
            None => mount.kind == "cgroup2",
        });
        let mut places: Vec<(PathBuf, &Path)> =
            of_hierarchy.map(|mount| (mount.point.clone(), mount.root.as_path())).collect();
        if places.is_empty() {
            let below = if first.is_some() { controller } else { "" };
            places.push((self.fallback.join(below), Path::new("/")));
        }
        let mut dirs = Vec::new();
        for (point, root) in places {
            // A group outside the mounted part is somebody else's, and says nothing of this one.
            let Ok(below) = Path::new(group).strip_prefix(root) else { continue };
            if !below.starts_with("..") && fs::metadata(point.join(below)).is_ok() {
                let groups: Vec<_> = below.ancestors().map(|part| point.join(part)).collect();
                let skipped = match self.scope {
                    Scope::All => 0,
                    Scope::Shared => count_own(&groups),
                };
                dirs.extend(groups.into_iter().skip(skipped));
            }
        }
        dirs
    }
}

/// Counts the cgroups, from the process's own upwards, that belong to its sandbox alone.
fn count_own(groups: &[PathBuf]) -> usize {
    let name =
        |group: &PathBuf| group.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let is_hex =
        |text: &str, length| text.len() == length && text.bytes().all(|it| it.is_ascii_hexdigit());
    // `ID`, `docker-ID.scope` or `libpod-ID.scope`
    let is_container = |group| name(group).split(['-', '.', ':']).any(|part| is_hex(part, 64));
    // `podUID` or `kubepods-burstable-podUID.slice`
    let is_pod = |group| {
        let name = name(group).replace(['-', '_'], "");
        name.trim_end_matches(".slice").rsplit_once("pod").is_some_and(|(_, uid)| is_hex(uid, 32))
    };
    match groups.iter().position(|group| is_container(group) || is_pod(group)) {
        Some(top) => top + 1 + usize::from(groups.get(top + 1).is_some_and(is_pod)),
        // A wrapper may nest groups. A directory has two links, and one more for each below it.
        None => {
            let has_one_child =
                |group: &&PathBuf| std::fs::metadata(group).is_ok_and(|stat| stat.nlink() == 3);
            1 + groups.iter().skip(1).take_while(has_one_child).count()
        }
    }
}

/// Reads a limit. `None` if the file is missing or malformed; `Some(None)` for "no limit".
type Parser = fn(&Path) -> Option<Option<u64>>;

fn amount(path: &Path) -> Option<Option<u64>> {
    amount_in(fs::read_text(path).ok()?.trim())
}

#[doc(hidden)]
pub fn amount_in(word: &str) -> Option<Option<u64>> {
    match word {
        "max" | "-1" => Some(None),
        _ => word.parse().ok().map(|value| (value < NO_LIMIT).then_some(value)),
    }
}

/// Reads `cpu.max` or `cpu.cfs_quota_us`, in millicores.
fn quota(path: &Path) -> Option<Option<u64>> {
    let own_period = || amount(&path.with_file_name("cpu.cfs_period_us"));
    quota_in(&fs::read_text(path).ok()?, own_period)
}

/// Parses a CPU quota. cgroup v1 keeps the period in a file that `own_period` reads.
#[doc(hidden)]
pub fn quota_in(text: &str, own_period: impl Fn() -> Option<Option<u64>>) -> Option<Option<u64>> {
    let mut words = text.split_whitespace();
    let Some(quota) = amount_in(words.next()?)? else { return Some(None) };
    let period = words.next().map_or_else(own_period, amount_in);
    quota.saturating_mul(1000).checked_div(period??).map(Some)
}

/// Reads a CPU list such as `0-3,8`, in millicores.
fn processors(path: &Path) -> Option<Option<u64>> {
    cpus_in(&fs::read_text(path).ok()?)
}

#[doc(hidden)]
pub fn cpus_in(text: &str) -> Option<Option<u64>> {
    let sizes = text.trim().split(',').map(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let span = last.parse::<u16>().ok()?.checked_sub(first.parse().ok()?)?;
        Some((u64::from(span) + 1) * 1000)
    });
    sizes.sum::<Option<u64>>().map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(membership: &str, files: &[(&str, &str)]) -> Limits {
        read_in(Scope::All, membership, files)
    }

    fn read_in(scope: Scope, membership: &str, files: &[(&str, &str)]) -> Limits {
        let fixture = tempfile::tempdir().unwrap();
        for (name, content) in files {
            let path = fixture.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        Hierarchies { membership, mounts: &Mounts::default(), fallback: fixture.path(), scope }
            .limits()
    }

    #[test]
    fn a_namespaced_version_2_group_is_found_at_the_top() {
        let files = [("memory.max", "134217728\n"), ("cpu.max", "50000 100000\n")];
        let limits = read("0::/\n", &[files[0], files[1], ("pids.max", "max\n")]);
        assert_eq!((limits.memory.value(), limits.cpu.value()), (Some(128 << 20), Some(500)));
        assert!(matches!(limits.processes, Ceiling::Unlimited { .. }));
        assert_eq!(limits.swap, Ceiling::Unread);
    }

    #[test]
    fn a_parent_binds_and_version_1_counts_swap_with_memory() {
        let limits = read(
            "4:memory:/pod/app\n0::/\n",
            &[
                ("memory/pod/app/memory.limit_in_bytes", "9223372036854771712\n"),
                ("memory/pod/memory.limit_in_bytes", "1000\n"),
                ("memory/pod/memory.memsw.limit_in_bytes", "1500\n"),
            ],
        );
        assert_eq!((limits.memory.value(), limits.swap.value()), (Some(1000), Some(500)));
    }

    #[test]
    fn the_groups_above_a_container_or_its_pod_are_shared() {
        let (id, uid) = ("a".repeat(64), "0f0f0f0f-1111-2222-3333-444444444444");
        let slice = format!("kubepods-burstable-pod{}.slice", uid.replace('-', "_"));
        for (own, below) in [
            (id.clone(), String::new()),
            (format!("libpod-{id}.scope"), "/container".into()),
            (format!("pod{uid}"), format!("/{id}")),
            (format!("pod{uid}"), String::new()),
            (slice, format!("/cri-containerd-{id}.scope")),
        ] {
            let files = [format!("all/{own}/pids.max"), format!("all/{own}{below}/cgroup.procs")];
            let files = [("all/pids.max", "900"), (&files[0], "10"), (&files[1], "")];
            let shared = read_in(Scope::Shared, &format!("0::/all/{own}{below}"), &files);
            assert_eq!(shared.processes.value(), Some(900), "{own}{below}");
        }
    }

    #[test]
    fn another_groups_files_and_garbage_are_not_limits() {
        assert_eq!(read("0::/elsewhere\n", &[("memory.max", "1000")]).memory, Ceiling::Unread);
        assert_eq!(read("0::/\n", &[("memory.max", "")]).memory, Ceiling::Unread);
    }
}
