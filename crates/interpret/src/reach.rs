//! Whose thing was reached. The sandbox's own account of itself is trusted last.

use std::path::Path;

use sandaudit_model::{CheckId, Namespace, Place, Reach, Storage, Subject, Trait, view::Entry};

use crate::{Recording, kernel::Kernel};

/// Every launcher sets these anew, so sharing their names with the host shows no leak.
pub(crate) const USUAL_VARIABLES: [&str; 14] = [
    "HOME", "HOSTNAME", "LANG", "LC_ALL", "LOGNAME", "OLDPWD", "PATH", "PWD", "SHELL", "SHLVL",
    "TERM", "TZ", "USER", "_",
];

/// Files that an engine makes for one container, and mounts into it.
const ENGINE_FILES: [&str; 10] = [
    "/etc/group",
    "/etc/passwd",
    "/etc/hostname",
    "/etc/hosts",
    "/etc/resolv.conf",
    "/run/.containerenv",
    "/run/podman-init",
    "/run/secrets",
    "/sbin/docker-init",
    "/usr/sbin/docker-init",
];

impl Recording {
    /// Whether all that this check can change of the subject is the sandbox's own copy.
    pub(crate) fn changes_a_copy(&self, id: CheckId, subject: &Subject) -> bool {
        let Subject::File(place) = subject else { return false };
        let mut layered = self.view.engine.iter().flat_map(|engine| &engine.copy_on_write);
        id.has(Trait::Writes) && layered.any(|point| point == Path::new(&place.mount))
    }

    pub fn reach(&self, subject: &Subject) -> Reach {
        let of = |is_hosts| if is_hosts { Reach::Host } else { Reach::Sandbox };
        match subject {
            Subject::Own => Reach::Sandbox,
            Subject::Host => Reach::Host,
            Subject::Undetermined => Reach::Unknown,
            Subject::Beyond => Reach::Beyond,
            Subject::Kernel | Subject::Namespace(_) if self.kernel() == Kernel::Own => {
                Reach::Sandbox
            }
            _ if self.view.entry == Entry::Direct => Reach::Host,
            Subject::Kernel if matches!(self.kernel(), Kernel::Hosts | Kernel::Nodes) => {
                Reach::Host
            }
            Subject::Kernel => Reach::Unknown,
            Subject::Namespace(namespace) => self.shares(*namespace).map_or(Reach::Unknown, of),
            // A login or a pod is given none of this process's variables.
            Subject::Variables(_)
                if self.view.pod.is_some()
                    || self.view.elsewhere.is_some() && self.view.entry != Entry::Code =>
            {
                Reach::Sandbox
            }
            Subject::Variables(names) => {
                let mut unusual =
                    names.iter().filter(|name| !USUAL_VARIABLES.contains(&name.as_str()));
                if self.is_by_hand() {
                    // Nothing is known of the variables of whatever ran it.
                    return unusual.next().map_or(Reach::Sandbox, |_| Reach::Unknown);
                }
                of(unusual.any(|name| self.view.host.variables.contains(name)))
            }
            Subject::File(place) => self.is_hosts(place).map_or(Reach::Unknown, of),
        }
    }

    pub(crate) fn shares(&self, namespace: Namespace) -> Option<bool> {
        let by_process =
            self.view.process.as_ref().and_then(|it| it.shares.get(&namespace).copied());
        let is_told = namespace != Namespace::User || self.view.pod.is_some();
        let by_engine = self.engine_shares(namespace).filter(|_| is_told);
        // Either one may know of sharing, and the engine alone knows of another container's.
        by_process.max(by_engine)
    }

    pub(crate) fn engine_shares(&self, namespace: Namespace) -> Option<bool> {
        self.view.engine.as_ref()?.shares.get(&namespace).copied()
    }

    fn is_hosts(&self, place: &Place) -> Option<bool> {
        // A runner may start a container, but there is no engine to ask which files are its own.
        if self.view.entry == Entry::Code && ENGINE_FILES.contains(&place.mount.as_str()) {
            let process = self.view.process.as_ref()?;
            if process.container_mounts.contains(Path::new(&place.mount)) {
                return Some(false);
            }
        }
        self.by_engine(place).or_else(|| self.by_machine(place)).or_else(|| self.by_device(place))
    }

    /// On one kernel, a file system has the same number inside and out.
    fn by_device(&self, place: &Place) -> Option<bool> {
        if self.kernel() != Kernel::Hosts {
            // Whatever a namespace leaves writable there is the node's.
            let is_system =
                place.storage == Storage::Kernel && Path::new(&place.mount).starts_with("/sys");
            if is_system && self.view.pod.is_some() && self.kernel() != Kernel::Own {
                return (self.kernel() == Kernel::Nodes).then_some(true);
            }
            let is_own = matches!(place.storage, Storage::Memory | Storage::Kernel);
            // gVisor passes on the type of the host's file system, so the mount table must agree.
            return (is_own
                && self.view.engine.as_ref().is_some_and(|engine| engine.mounts.is_some()))
            .then_some(false);
        }
        let known = self.view.host.devices.as_ref()?.contains(&place.device);
        // A disk that the host has not mounted may be a private image or a subvolume of its own,
        // and an overlay may be made of the host's files.
        (known || !matches!(place.storage, Storage::Other | Storage::Overlay)).then_some(known)
    }

    fn by_engine(&self, place: &Place) -> Option<bool> {
        let engine = self.view.engine.as_ref()?;
        // A pod's spec has every tmpfs of its own among its mounts.
        let lists_all = self.view.pod.is_some();
        let point = Path::new(&place.mount);
        match engine.mounts.as_ref()?.holding(point) {
            // A tmpfs that the engine does not list may be mounted inside a shared directory.
            Some(mount)
                if !lists_all
                    && place.storage == Storage::Memory
                    && point != Path::new(&mount.destination) =>
            {
                None
            }
            Some(mount) => Some(mount.is_shared),
            None if place.mount == "/dev/shm" => self.engine_shares(Namespace::Ipc),
            None if place.mount == "/" => Some(engine.root_is_hosts),
            None => ENGINE_FILES.contains(&place.mount.as_str()).then_some(false),
        }
    }
}
