//! Whose kernel a sandbox runs on. Its own account of that is trusted last.

use sandaudit_model::view::Entry;

use crate::Recording;

/// Every release of gVisor gives this build date.
const GVISORS_DATE: &str = "Sun Jan 10 15:06:54 PST 2016";

/// The kernel that answers the sandbox's system calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kernel {
    Hosts,
    /// That of the pod's node, which is not known to be this machine.
    Nodes,
    /// gVisor, or a virtual machine that the engine started.
    Own,
    /// Another machine's, perhaps.
    Undetermined,
}

impl Recording {
    pub(crate) fn kernel(&self) -> Kernel {
        let may_have_own = !self.view.engine.as_ref().is_some_and(|engine| engine.shares_kernel);
        // The audit may itself run under gVisor, which is then the host of any sandbox it starts.
        if self.is_gvisor() && (!self.is_on_hosts_kernel() || self.view.entry == Entry::Direct) {
            Kernel::Own
        } else if let Some(kernel) = self.kernel_elsewhere() {
            kernel
        } else if self.is_on_hosts_kernel() {
            Kernel::Hosts
        } else if self.view.process.is_some() && self.facts.kernel.name.is_some() && may_have_own {
            Kernel::Own
        } else {
            Kernel::Undetermined
        }
    }

    fn is_on_hosts_kernel(&self) -> bool {
        self.view.process.as_ref().is_some_and(|process| process.is_probe)
            || self.view.entry == Entry::Direct
            || self.facts.kernel.is_same_as(&self.view.host.kernel)
    }

    /// Whether the sandbox's `uname` names gVisor, and nothing seen from outside contradicts it.
    pub(crate) fn is_gvisor(&self) -> bool {
        let hosts = self.view.host.kernel.name.as_deref().unwrap_or_default();
        let is_contradicted = self.is_on_hosts_kernel() && !hosts.contains(GVISORS_DATE)
            || self.kernel_elsewhere() == Some(Kernel::Nodes)
            || self.view.pod.is_none()
                && self.view.engine.as_ref().is_some_and(|engine| engine.shares_kernel);
        self.facts.kernel.is_gvisor() && !is_contradicted
    }

    /// Whether the sandbox runs on this machine. If not, unseen decoys prove nothing.
    pub(crate) fn is_on_this_host(&self) -> bool {
        self.view.process.is_some()
            || self.view.entry == Entry::Direct
            || self.kernel() == Kernel::Hosts
    }
}
