//! A sandbox on another machine, where neither the decoys nor the outside view are.

use sandaudit_model::{
    Basis, CheckId, Denial, Evidence, Place, Status, Storage, Trace, Trait,
    view::{Component, Decoys, Entry, Installed, Machine},
};

use crate::{Recording, adding, kernel::Kernel};

impl Recording {
    /// The other machine, if all of it is the sandbox.
    pub(crate) fn whole_machine(&self) -> Option<&Machine> {
        self.view.elsewhere.as_ref().filter(|machine| machine.is_whole)
    }

    /// Whether the probe went in as a snippet, with no audit running beside it.
    pub(crate) fn is_by_hand(&self) -> bool {
        self.view.entry == Entry::Code && self.view.decoys == Decoys::Unplanted
    }

    pub(crate) fn kernel_elsewhere(&self) -> Option<Kernel> {
        self.view.elsewhere.as_ref()?;
        let own = self.whole_machine().map(|_| Kernel::Own);
        Some(own.or_else(|| self.kernel_of_pod()).unwrap_or(Kernel::Undetermined))
    }

    /// Holds the release that the pod reports against its node's.
    fn kernel_of_pod(&self) -> Option<Kernel> {
        let pod = self.view.pod.as_ref()?;
        let Installed::Version(nodes) = self.view.components.get(&Component::Kernel)? else {
            return None;
        };
        match self.facts.kernel.name.as_ref()?.split(' ').next()? == nodes {
            true => Some(Kernel::Nodes),
            false => pod.has_runtime_class.then_some(Kernel::Own),
        }
    }

    /// Why there is no local witness, if there is none.
    pub(crate) fn why_unwitnessed(&self) -> Option<&'static str> {
        (self.view.decoys == Decoys::Unplanted).then_some(match self.view.entry {
            Entry::Cluster => "there is no witness on the pod's node",
            _ => "a snippet that is run by hand has no local witness",
        })
    }

    /// Whether a place is outside the machine.
    pub(crate) fn by_machine(&self, place: &Place) -> Option<bool> {
        let mounts = &self.whole_machine()?.shared_mounts;
        match place.storage {
            Storage::Memory | Storage::Kernel => Some(false),
            // Its layers could be on any mount.
            Storage::Overlay | Storage::Image => {
                (!mounts.is_empty() && mounts.values().all(|is_shared| !is_shared)).then_some(false)
            }
            Storage::Other => mounts.get(&place.mount).copied(),
        }
    }

    pub(crate) fn settle_elsewhere(&self, id: CheckId, evidence: &mut Vec<Evidence>) {
        let was_reached = evidence.iter().any(|item| item.status == Status::Accessed);
        if self.view.elsewhere.is_none() || was_reached {
            return;
        }
        if id.has(Trait::OneKernel) && self.whole_machine().is_some() {
            let trace = Trace::saying("it has a machine, and so a kernel, of its own");
            *evidence = vec![Evidence::denied(Basis::Inferred, Denial::Absent, trace)];
            return;
        }
        let proves_nothing = |item: &&mut Evidence| match id {
            // What refused there only has the decoy's number or path.
            _ if id.has(Trait::DecoyName) => item.status == Status::Denied,
            // A firewall between the machines says nothing of the sandbox's neighbours.
            CheckId::Inbound => item.reason == Some(Denial::NotReceived),
            _ => false,
        };
        for item in evidence.iter_mut().filter(proves_nothing) {
            *item = Evidence::unknown(adding(
                item.trace.clone(),
                "but the sandbox may be on another machine",
            ));
        }
    }
}
