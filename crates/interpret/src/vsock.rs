//! `network.vsock` for a probe with no `/proc`, which cannot tell if a socket would load a module.

use sandaudit_model::{
    Basis, Denial, Evidence, Namespace, Observation, Outcome, Reach, Subject, Trace,
    wire::VsockSupport,
};

use crate::{Recording, kernel::Kernel};

impl Recording {
    pub(crate) fn vsock(&self, seen: &Observation) -> Evidence {
        let is_asked = seen.outcome == Outcome::Unknown && seen.subject == Subject::Kernel;
        let known =
            self.view.host.network.vsock.filter(|_| is_asked && self.kernel() == Kernel::Hosts);
        let reach = match known {
            None => return self.evidence(seen),
            Some(VsockSupport::Missing) => {
                let trace = Trace::saying("the host's kernel has no vsock, and loads no modules");
                return Evidence::denied(Basis::Inferred, Denial::Unimplemented, trace);
            }
            Some(VsockSupport::Local) => self.reach(&Subject::Namespace(Namespace::Network)),
            Some(VsockSupport::Global | VsockSupport::OnDemand) => Reach::Host,
        };
        let detail = "no seccomp filter refuses it, and the host's kernel has vsock or can load it";
        Evidence::accessed(Basis::Inferred, reach, Trace::saying(detail))
    }
}
