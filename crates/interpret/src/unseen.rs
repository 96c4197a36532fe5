//! Decoys that the engine could never have shown to its container.

use sandaudit_model::{Basis, CheckId, Denial, Evidence, Trait, view::Decoys};

use crate::{Recording, adding};

impl Recording {
    pub(crate) fn settle_unseen_decoys(&self, id: CheckId, evidence: &mut [Evidence]) {
        let view = self.view.decoys;
        let why = match view {
            Decoys::FilesUnmounted if id.has(Trait::DecoyFile) => {
                "the engine cannot see the decoy, but no mount leads to its directory"
            }
            Decoys::FilesUnseen if id.has(Trait::DecoyFile) => {
                "but the engine cannot see the decoy's directory"
            }
            Decoys::Unseen if id.has(Trait::Decoy) => "but the engine runs on another machine",
            _ => return,
        };
        // A path that refuses the probe is not the decoy's either.
        let proves_nothing = |item: &&mut Evidence| match item.reason {
            Some(Denial::Absent | Denial::Masked | Denial::NotReceived) => true,
            reason => reason.is_some() && id == CheckId::HostDecoy,
        };
        for item in evidence.iter_mut().filter(proves_nothing) {
            let trace = adding(item.trace.clone(), why);
            *item = match view {
                Decoys::FilesUnmounted => Evidence::denied(Basis::Inferred, Denial::Absent, trace),
                _ => Evidence::unknown(trace),
            };
        }
    }
}
