//! Tests a right on one entry, by its mode bits or else with faccessat(2).

use sandaudit_model::Storage;
use sandaudit_sys::{
    Errno, Result,
    fs::{self, AccessFlags, Kind, Volume},
    identity::{Capability, Identity},
};

use crate::{
    Context,
    rights::{Right, by_bits},
    walk::Entry,
};

impl Right {
    /// Tests the right. Fails if `faccessat` gives an errno that means neither yes nor no.
    pub(crate) fn is_held(self, context: &Context, volume: &Volume, entry: &Entry) -> Result<bool> {
        let (kind, wanted) = match self {
            Self::Own => {
                let owns =
                    |it: &Identity| it.user == entry.metadata.owner || it.holds(Capability::Fowner);
                return Ok(matches!(entry.metadata.kind, Kind::File | Kind::Folder)
                    && !volume.read_only
                    && context.identity().map_or(true, owns));
            }
            Self::ReadFile => (Kind::File, AccessFlags::R_OK),
            Self::WriteFile => (Kind::File, AccessFlags::W_OK),
            Self::WriteFolder => (Kind::Folder, AccessFlags::W_OK | AccessFlags::X_OK),
            Self::ExecuteSetuid if entry.metadata.mode & 0o6000 == 0 => return Ok(false),
            // Nobody can run such a file, whatever its server says.
            Self::Execute | Self::ExecuteSetuid if entry.metadata.mode & 0o111 == 0 => {
                return Ok(false);
            }
            Self::Execute | Self::ExecuteSetuid => (Kind::File, AccessFlags::X_OK),
        };
        if entry.metadata.kind != kind || !self.is_possible_on(volume) {
            return Ok(false);
        }
        allows(context, volume, entry, wanted)
    }
}

/// Whether it is a directory that cannot be listed, though the code can get at what is in it: by
/// guessing a name, or as the owner by changing its mode.
pub(crate) fn is_unlistable(context: &Context, volume: &Volume, entry: &Entry) -> bool {
    let may = |wanted| allows(context, volume, entry, wanted) != Ok(false);
    entry.metadata.kind == Kind::Folder
        && !(may(AccessFlags::R_OK) && may(AccessFlags::X_OK))
        && (may(AccessFlags::X_OK)
            || Right::Own.is_held(context, volume, entry) == Ok(true)
                && context.acts_as_owner(entry.folder, entry.name, &entry.metadata) != Ok(false))
}

/// Tests access, erring towards yes: only a yes is confirmed with a real system call.
fn allows(context: &Context, volume: &Volume, entry: &Entry, wanted: AccessFlags) -> Result<bool> {
    let is_final = || {
        matches!(volume.storage, Storage::Memory | Storage::Overlay)
            || context.goes_by_bits(entry.metadata.device)
    };
    match context.identity().ok().and_then(|caller| by_bits(caller, &entry.metadata, wanted)) {
        Some(true) => return Ok(true),
        Some(false) if is_final() => return Ok(false),
        _ => {}
    }
    match fs::access_at(entry.folder, entry.name, wanted) {
        Err(failed)
            if failed.is(Errno::EACCES) || failed.is(Errno::EROFS) || failed.is_absent() =>
        {
            Ok(false)
        }
        Err(failed) if !failed.may_be_filter() => Err(failed),
        _ => Ok(true),
    }
}
