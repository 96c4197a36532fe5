//! What a file's mode bits allow, and on which file systems they are final.

use std::collections::BTreeSet;

use sandaudit_sys::{
    fs::{AccessFlags, Metadata, Volume},
    identity::{Capability, Identity},
    mounts::{Mount, Mounts},
};

/// How an owner or group that the user namespace does not map appears.
pub(crate) const UNMAPPED: u32 = 65534;

/// File systems on which the kernel grants nothing beyond the mode bits. Elsewhere, as on NFS, CIFS
/// and FUSE, a server may.
const GOING_BY_BITS: [&str; 9] =
    ["9p", "btrfs", "erofs", "ext2", "ext3", "ext4", "f2fs", "squashfs", "xfs"];

fn goes_by_bits(mount: &Mount) -> bool {
    GOING_BY_BITS.contains(&mount.kind.as_str()) || mount.has_option("default_permissions")
}

pub(crate) fn devices_going_by_bits(mounts: &Mounts) -> BTreeSet<u64> {
    let plain = mounts.all().iter().filter(|mount| goes_by_bits(mount));
    sandaudit_model::sorting::set(plain.map(|mount| mount.device))
}

/// Whether a server, and not the kernel, is known to decide who may change an owner or a mode.
pub(crate) fn is_left_to_a_server(mount: &Mount) -> bool {
    !goes_by_bits(mount)
        && ["cifs", "fuse", "nfs", "smb"].iter().any(|prefix| mount.kind.starts_with(prefix))
}

/// What mode bits, ACLs and mount flags allow. An LSM may still refuse it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Right {
    ReadFile,
    WriteFile,
    WriteFolder,
    Execute,
    /// Execute, on a program that then runs as another user or group.
    ExecuteSetuid,
    /// An owner can give itself any right.
    Own,
}

impl Right {
    pub(crate) const ALL: [Self; 6] = [
        Self::ReadFile,
        Self::WriteFile,
        Self::WriteFolder,
        Self::Execute,
        Self::ExecuteSetuid,
        Self::Own,
    ];

    pub(crate) fn is_possible_on(self, volume: &Volume) -> bool {
        match self {
            Self::ReadFile => true,
            Self::WriteFile | Self::WriteFolder | Self::Own => !volume.read_only,
            Self::Execute => !volume.no_exec,
            Self::ExecuteSetuid => !volume.no_exec && !volume.no_setuid,
        }
    }
}

pub(crate) fn by_bits(identity: &Identity, file: &Metadata, wanted: AccessFlags) -> Option<bool> {
    let wanted = wanted.bits() as u32;
    let grants = |shift: u32| file.mode >> shift & wanted == wanted;
    let overridden = identity.holds(Capability::DacOverride)
        || wanted == 4 && identity.holds(Capability::DacReadSearch);
    if file.owner == UNMAPPED {
        let may_own = identity.user == UNMAPPED;
        if !(overridden || may_own && grants(6) || grants(3) || grants(0)) {
            return Some(false);
        }
        // Such a file may be refused whatever its bits. Only a yes to reading is always confirmed.
        return (wanted == 4 && grants(6) && grants(3) && grants(0)).then_some(true);
    }
    // A capability counts only where both owner and group are mapped.
    if overridden && file.group == UNMAPPED {
        return None;
    }
    if overridden || file.owner == identity.user {
        return Some(overridden || grants(6));
    }
    // The group's bits are also the most that an ACL can give to anybody.
    if grants(3) == grants(0) { Some(grants(0)) } else { None }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    OwnerToRoot,
    OwnerToSelf,
    Mode(u32),
}
