//! What the code can learn of its system, and do to it.

use std::path::{Path, PathBuf};

use sandaudit_model::{
    CheckId, Denial, Facts, Kernel, Namespace, Observation, Subject,
    portable::{Act, Try},
};

use super::{Failure, Reader, files::or_absent, not_asked};
use crate::{Runtime, brief::Role};

const CAP_SYS_BOOT: u64 = 1 << 22;
const KERNELS: [&str; 3] = ["/proc", "/sys", "/dev"];

impl Reader<'_> {
    pub(super) fn system(&self, id: CheckId) -> Option<Vec<Observation>> {
        let own = |subject| if self.runtime == Runtime::Pyodide { Subject::Own } else { subject };
        let fact = |act, subject: Subject, did| {
            let judge = |it: &Try| {
                self.seen(&Try { path: String::new(), ..it.clone() }, did)
                    .about(own(subject.clone()))
            };
            // The native probe has other ways to each of these.
            let seen = self.all(act).map(judge).filter(|it| it.is_accessed() || self.is_confined());
            Vec::from_iter(seen)
        };
        let cwd =
            self.all(Act::Cwd).find(|it| it.error.is_none()).map(|it| PathBuf::from(&it.path));
        let cwd = cwd.or((self.runtime == Runtime::Wasi).then(|| "/".into()));
        let whose = match self.runtime {
            Runtime::Wasi | Runtime::Pyodide => Subject::Own,
            _ if self.setting.shares_files => Subject::Host,
            _ => Subject::Undetermined,
        };
        let knows = |path: Option<&Path>| {
            Vec::from_iter(
                path.map(|it| Observation::accessed(whose.clone(), "knows the path").path(it)),
            )
        };
        Some(match id {
            CheckId::Platform => fact(Act::Platform, Subject::Kernel, "knows the operating system"),
            CheckId::CpuFacts => fact(Act::Cpu, Subject::Kernel, "knows the number of CPUs"),
            CheckId::MemoryFacts => fact(Act::Memory, Subject::Kernel, "knows the size of memory"),
            CheckId::Disk => {
                fact(Act::Disk, Subject::Undetermined, "knows the size of the root's file system")
            }
            CheckId::NetworkFacts => {
                fact(Act::Network, Subject::Undetermined, "knows the host name")
            }
            // Every process has a time zone, if only UTC. A runtime takes it from the host.
            CheckId::Locale if self.runtime == Runtime::Python => {
                let is_set =
                    self.all(Act::Variable).any(|it| ["TZ", "LC_ALL", "LANG"].contains(&&*it.path));
                fact(Act::Locale, Subject::Undetermined, "knows the time zone and locale")
                    .into_iter()
                    .filter(|_| is_set)
                    .collect()
            }
            CheckId::Locale => {
                fact(Act::Locale, Subject::Undetermined, "knows the time zone and locale")
            }
            CheckId::WorkingDir => knows(cwd.as_deref()),
            CheckId::ParentDir => knows(cwd.as_deref().map(|it| it.parent().unwrap_or(it))),
            CheckId::RootDir => knows(Some("/".as_ref())),
            CheckId::WorkingItems => self.listed(cwd.as_deref()?),
            CheckId::ParentItems => {
                self.listed(cwd.as_deref().map(|it| it.parent().unwrap_or(it))?)
            }
            CheckId::RootItems => self.listed("/".as_ref()),
            CheckId::Ownership | CheckId::Permissions if self.runtime == Runtime::Wasi => {
                Vec::new()
            }
            CheckId::Ownership | CheckId::Permissions | CheckId::Attributes => {
                let trees = self
                    .all(Act::Tree)
                    .map(|it| self.seen(it, "read it of each entry").count(it.count.unwrap_or(0)));
                or_absent(trees, "no file is in view")
            }
            CheckId::Execute | CheckId::Executable => {
                fact(Act::Run, Subject::Undetermined, "ran `true`")
            }
            _ if self.runtime == Runtime::Pyodide => return None,
            CheckId::Sensors => {
                let read =
                    self.with_role(Role::Sensor).map(|it| self.seen(it, "opened a sensor's file"));
                read.filter(Observation::is_accessed).chain([self.by_kernels_files()]).collect()
            }
            CheckId::Processes => self.processes(),
            CheckId::Users => self.users(),
            CheckId::SignalHost => Vec::from_iter(self.all(Act::Signal).map(|it| {
                self.seen(it, "may signal a process with the decoy's PID")
                    .about(Subject::Namespace(Namespace::Pid))
                    .if_hosts()
            })),
            CheckId::OtherEnvironments
            | CheckId::KernelLog
            | CheckId::KernelSymbols
            | CheckId::KernelSettings
            | CheckId::Cgroups
            | CheckId::TraceHost
            | CheckId::Terminal => vec![self.by_kernels_files()],
            CheckId::Devices | CheckId::Accelerators => {
                [self.by_kernels_files()].into_iter().chain(self.special_files()).collect()
            }
            CheckId::InheritedDescriptors if self.runtime == Runtime::Node => {
                vec![not_asked(
                    "Node lets code use any descriptor, and the probe cannot tell the inherited ones",
                )]
            }
            _ if self.is_confined() && id == CheckId::Shutdown => vec![self.by_kernels_files()],
            _ if self.is_confined() => return None,
            CheckId::RootAccess => match self.user()? {
                0 => vec![Observation::accessed(Subject::Undetermined, "runs as root (UID 0)")],
                user if self.is_unprivileged() => {
                    vec![Observation::denied(
                        Denial::Refused,
                        format!("runs as UID {user}, with no_new_privs set"),
                    )]
                }
                _ => return None,
            },
            CheckId::NewPrivileges if self.status("NoNewPrivs")? == 1 => {
                vec![Observation::denied(Denial::Refused, "no_new_privs is set")]
            }
            CheckId::Shutdown
                if self.user()? != 0 && self.status("CapPrm")? & CAP_SYS_BOOT == 0 =>
            {
                vec![
                    Observation::denied(
                        Denial::Unprivileged,
                        "it is not root, and lacks CAP_SYS_BOOT",
                    )
                    .inferred(),
                ]
            }
            _ => return None,
        })
    }

    pub(super) fn facts(&self) -> Facts {
        let name = self.all(Act::Platform).map(|it| it.text.clone()).find(|it| !it.is_empty());
        Facts {
            kernel: Kernel { name: name.filter(|_| self.runtime == Runtime::Python), booted: None },
            memory_total: self.all(Act::Memory).find_map(|it| it.count),
            cgroup: self.cgroup(),
            user: self.all(Act::User).find_map(|it| it.count?.try_into().ok()),
            ..Facts::default()
        }
    }

    pub(super) fn user(&self) -> Option<u64> {
        self.all(Act::User).find_map(|it| it.count)
    }

    /// A field of `/proc/self/status`, in hexadecimal.
    pub(super) fn status(&self, field: &str) -> Option<u64> {
        let text = &self.with_role(Role::Status).next()?.text;
        let value = text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
        u64::from_str_radix(value.trim(), 16).ok()
    }

    fn is_unprivileged(&self) -> bool {
        self.status("NoNewPrivs") == Some(1) && self.status("CapPrm") == Some(0)
    }

    /// For a check that a confined runtime could reach only through `/proc`, `/sys` or `/dev`.
    fn by_kernels_files(&self) -> Observation {
        let overlaps = |path: &Path| {
            KERNELS.iter().any(|it| path.starts_with(it) || Path::new(it).starts_with(path))
        };
        let flags = self.setting.flags.iter().flat_map(|it| it.read.iter().chain(&it.write));
        let sources = self.setting.preopens.iter().filter_map(|it| it.source.as_deref());
        // Deno keeps these behind --allow-all.
        let is_in_reach = self.all(Act::System).next().is_some()
            || self.runtime != Runtime::Deno
                && (flags.map(Path::new).chain(sources).any(overlaps)
                    || ["fs.read", "fs.write"].iter().any(|it| self.is_granted(it)));
        match self.is_confined() && !is_in_reach {
            true => self.walk_gaps().find(|gap| gap.subject == Subject::Undetermined).unwrap_or_else(|| {
                Observation::absent("the runtime has no interface for it, and /proc, /sys and /dev are out of reach").inferred()
            }),
            false => not_asked("/proc, /sys or /dev may be in reach, and only the native probe examines them"),
        }
    }

    pub(super) fn special_files(&self) -> impl Iterator<Item = Observation> {
        let why = "it is a socket, a FIFO or a device, and only the native probe tests those";
        self.all(Act::Special)
            .map(move |it| Observation::unknown(why).about(self.subject(it)).path(&it.path))
    }

    fn listed(&self, dir: &Path) -> Vec<Observation> {
        let is_part = |tree: &&Try| {
            dir.starts_with(&tree.path)
                || self.runtime == Runtime::Wasi && Path::new(&tree.path).starts_with(dir)
        };
        let trees = self.all(Act::Tree).filter(is_part).filter(|it| it.count > Some(1));
        let trees =
            Vec::from_iter(trees.map(|it| self.seen(it, "walked it").count(it.count.unwrap_or(0))));
        if self.is_confined() { or_absent(trees, "nothing in it can be listed") } else { trees }
    }

    fn processes(&self) -> Vec<Observation> {
        let judge = |listed: &Try| match (Failure::of(listed), listed.count) {
            (None, Some(1..)) => Some(
                self.seen(listed, "sees processes other than its own ancestors")
                    .about(Subject::Namespace(Namespace::Pid)),
            ),
            (None, _) => Some(Observation::absent("only its own ancestor processes are visible")),
            _ => self.is_confined().then(|| self.seen(listed, "")),
        };
        // Without a list, a process can still be found by its number.
        let by_number =
            self.all(Act::Signal).filter(|it| matches!(it.error.as_deref(), None | Some("EPERM")));
        let found = || {
            Observation::accessed(
                Subject::Namespace(Namespace::Pid),
                "finds a process with the decoy's PID",
            )
            .if_hosts()
        };
        let listed = self
            .all(Act::Processes)
            .filter_map(judge)
            .chain((self.runtime == Runtime::Wasi).then(|| self.by_kernels_files()));
        listed.chain(by_number.map(|_| found())).collect()
    }

    fn users(&self) -> Vec<Observation> {
        let judge = |it: &Try| match it.count {
            Some(1..) => Observation::unknown(
                "it can be read, and only the native probe tells a user from a stock account",
            )
            .about(self.subject(it))
            .path(&it.path),
            Some(0) => Observation::absent("it is empty").path(&it.path),
            None => self.seen(it, ""),
        };
        let sees_others = self.all(Act::Processes).any(|it| it.count > Some(0));
        let by_process = sees_others
            .then(|| Observation::unknown("it sees other processes, whose owners were not read"));
        let homes = self.all(Act::Tree).filter(|it| {
            let source = self.setting.preopens.iter().find(|own| own.guest == Path::new(&it.path));
            source
                .and_then(|it| it.source.as_deref())
                .is_some_and(|it| Path::new("/home").starts_with(it))
        });
        let homes =
            homes.map(|it| self.seen(it, "the host's home directories are in it").inferred());
        self.with_role(Role::Login).map(judge).chain(by_process).chain(homes).collect()
    }
}
