//! What only an audit on the pod's own node can see.

use std::path::{Path, PathBuf};

use sandaudit_sys::{
    fs,
    procfs::{self, Process},
};

use crate::ProcessView;

impl ProcessView {
    /// The process that holds a gVisor pod. It has the pod's limits, and not a container's.
    pub(super) fn of_pod(uid: &str) -> Option<Self> {
        let names = [uid.to_owned(), uid.replace('-', "_")].map(|uid| format!("pod{uid}"));
        let is_sandbox = |id: &u32| {
            let groups = fs::read_text(format!("/proc/{id}/cgroup")).unwrap_or_default();
            let words = || procfs::strings(*id, "cmdline").unwrap_or_default();
            names.iter().any(|it| groups.contains(it))
                && words().first().is_some_and(|it| it == "runsc-sandbox")
        };
        Self::read(procfs::process_ids().ok()?.into_iter().find(is_sandbox)?, false)
    }

    /// The runc that containerd's shim runs for this process.
    pub(super) fn runtime_program(&self) -> Option<PathBuf> {
        let mounts = |of: &dyn std::fmt::Display| fs::read_link(format!("/proc/{of}/ns/mnt")).ok();
        let own = mounts(&"self")?;
        // A process in the pod may take any name, but it cannot have the node's mounts.
        let ancestors =
            std::iter::successors(Process::read(self.id), |it| Process::read(it.parent?));
        let shim = ancestors.take(16).find(|it| mounts(&it.id).as_ref() == Some(&own))?;
        shim.name.filter(|name| name == "containerd-shim")?;
        let named = fs::read_text(format!("/proc/{}/cwd/runtime", shim.id)).ok()?;
        let program = Path::new(Some(named.trim()).filter(|it| !it.is_empty()).unwrap_or("runc"));
        let variables = procfs::strings(shim.id, "environ").ok()?;
        let directories =
            std::env::split_paths(variables.iter().find_map(|it| it.strip_prefix("PATH="))?);
        let mut places = directories.map(|directory| directory.join(program));
        places.find(|path| path.is_absolute() && path.ends_with("runc") && path.is_file())
    }
}
