//! Changes as properties of a service that `systemd-run` starts. See systemd.exec(5).

use std::path::Path;

use sandaudit_catalogue::Dialect;
use sandaudit_launch::{setup::Revision, without_probe};
use sandaudit_model::Resource;

use super::{Revisable, Revised, shown};
use crate::{Change, Configuration, Fix, Ids, Mount, Rule};

const OPTION: &str = "--property=";

pub(super) struct Systemd(pub Vec<String>);

fn properties(change: &Change) -> Vec<String> {
    let all = |list: &str| list.split(' ').map(String::from).collect();
    let quoted =
        |text: String| if text.contains([' ', '\'']) { format!("\"{text}\"") } else { text };
    let with = |key: &str, path: &Path, more: &str| {
        vec![format!("{key}={}", quoted(format!("{}{more}", path.display())))]
    };
    match change {
        Change::Rule(Rule::SystemOnly) => all("ProtectSystem=strict ProtectHome=tmpfs"),
        Change::Rule(Rule::Hide { path, is_directory: true }) => {
            let is_scratch = path == Path::new("/tmp") || path == Path::new("/dev/shm");
            with(
                "TemporaryFileSystem",
                path,
                if is_scratch { ":mode=1777,size=256M" } else { ":ro" },
            )
        }
        Change::Rule(Rule::Hide { path, .. }) => with("InaccessiblePaths", path, ""),
        Change::Rule(Rule::Show { path, writable: true }) => with("BindPaths", path, ""),
        Change::Rule(Rule::Show { path, .. }) => with("BindReadOnlyPaths", path, ""),
        Change::Rule(Rule::Pin { path, .. }) => with("ReadOnlyPaths", path, ""),
        Change::Rule(Rule::HiddenProcesses) => all("PrivateIPC=yes ProtectProc=invisible"),
        Change::Rule(Rule::NoVsock) => {
            all("RestrictAddressFamilies=~AF_VSOCK SystemCallArchitectures=native")
        }
        Change::Rule(Rule::UsualCallsOnly) => all(
            "SystemCallFilter=@system-service SystemCallErrorNumber=EPERM RestrictNamespaces=yes",
        ),
        Change::NoNetwork => all("PrivateNetwork=yes"),
        Change::OwnProcesses => all("PrivatePIDs=yes PrivateIPC=yes"),
        Change::NoCapabilities => all("CapabilityBoundingSet= AmbientCapabilities="),
        Change::NoNewPrivileges => all("NoNewPrivileges=yes"),
        Change::NoDevices => all(
            "PrivateDevices=yes ProtectKernelTunables=yes ProtectKernelLogs=yes ProtectControlGroups=yes",
        ),
        Change::User(Ids { user, group }) => all(&format!("User={user} Group={group}")),
        Change::Unset(name) => vec![format!("UnsetEnvironment={name}")],
        Change::Limit(Resource::Memory | Resource::Swap, bytes) => {
            all(&format!("MemoryMax={}M MemorySwapMax=0", bytes >> 20))
        }
        Change::Limit(Resource::Cpu, millicores) => vec![format!("CPUQuota={}%", millicores / 10)],
        Change::Limit(Resource::Processes, count) => vec![format!("TasksMax={count}")],
        _ => Vec::new(),
    }
}

impl Systemd {
    /// Where its options end. Of two values for one property, the later holds.
    fn end(&self) -> usize {
        let words = &self.0;
        let end = words.len() - usize::from(words.last().is_some_and(|word| word == "{plan}"));
        let end = end - usize::from(words.iter().any(|word| word.contains("{probe}")));
        words.iter().position(|word| word == "--").unwrap_or(end)
    }
}

impl Configuration for Systemd {
    fn mounts(&self) -> Vec<Mount> {
        super::parts::same_paths()
    }

    fn limit(&self, resource: Resource) -> Option<u64> {
        let value = |key: &str| self.0.iter().rev().find_map(|word| Some(word.split_once(key)?.1));
        match resource {
            Resource::Memory | Resource::Swap => sandaudit_model::parse_bytes(value("MemoryMax=")?),
            Resource::Cpu => Some(value("CPUQuota=")?.strip_suffix('%')?.parse::<u64>().ok()? * 10),
            Resource::Processes => value("TasksMax=")?.parse().ok(),
        }
    }

    fn fix(&self, changes: &[Change], _: Option<Ids>) -> Fix {
        let (mut words, mut end) = (self.0.clone(), self.end());
        for property in changes.iter().flat_map(properties) {
            if !words.iter().any(|word| word.trim_start_matches(OPTION) == property) {
                words.insert(end, format!("{OPTION}{property}"));
                end += 1;
            }
        }
        super::parts::fix_of(String::new(), words)
    }

    fn revisable(&self) -> Option<&dyn Revisable> {
        Some(self)
    }
}

impl Revisable for Systemd {
    fn dialect(&self) -> Dialect {
        Dialect::Systemd
    }

    fn revised(&self, revision: &Revision) -> Revised {
        let added = revision.words.iter().filter(|word| !self.0.contains(word));
        let lines = added.map(|word| format!("{}\n", word.trim_start_matches(OPTION)));
        Revised {
            command: Some(shown::command(&without_probe(&revision.words))),
            drop_in: Some(format!("[Service]\n{}", String::from_iter(lines))),
            ..Revised::default()
        }
    }
}
