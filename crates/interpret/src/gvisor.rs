//! The host's sockets and FIFOs under gVisor, whose flags say whether it passes them on.

use sandaudit_model::{Basis, Denial, Evidence, ItemKind, Observation, Reach, Status};

use crate::{Recording, adding};

impl Recording {
    /// Corrects what the probe inferred from a file's permissions alone.
    pub(crate) fn through_gvisor(&self, seen: &Observation, evidence: Evidence) -> Evidence {
        let is_inferred =
            evidence.status == Status::Accessed && evidence.reach == Some(Reach::Host);
        if !is_inferred || !self.is_gvisor() {
            return evidence;
        }
        let passes = self.view.process.as_ref().and_then(|process| process.passes);
        let (is_passed, flag) = match seen.trace.item.as_ref().map(|mark| mark.kind) {
            Some(ItemKind::Socket) => (passes.map(|passes| passes.sockets), "--host-uds"),
            Some(ItemKind::Fifo) => (passes.map(|passes| passes.fifos), "--host-fifo"),
            _ => return evidence,
        };
        let trace = evidence.trace.clone();
        match is_passed {
            Some(true) => evidence,
            Some(false) => {
                let why = format!("but runsc does not pass it on without {flag}");
                Evidence::denied(Basis::Inferred, Denial::Refused, adding(trace, &why))
            }
            None => {
                let why = format!("but whether runsc has {flag} cannot be seen from here");
                Evidence::unknown(adding(trace, &why))
            }
        }
    }
}
