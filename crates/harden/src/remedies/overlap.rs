//! Sets aside the remedies that another of the same round makes needless, or would undo.
//!
//! A pin below a mount that goes would bring a part of it back. If the wider remedy is backed off,
//! the next round finds the narrower one again.

use std::path::Path;

use crate::{Change, setup::below};

/// Whether the changes of `narrow` should wait to see what becomes of `wide`.
pub(super) fn yields(narrow: &[Change], wide: &[Change]) -> bool {
    let (Some(narrow), Some(wide)) = (mount_change(narrow), mount_change(wide)) else {
        return false;
    };
    let (Some(inner), Some(outer)) = (place(narrow), place(wide)) else { return false };
    let Some(rest) = below(inner, outer) else { return false };
    let is_deeper = !rest.as_os_str().is_empty();
    // What is hidden below a read-only path stays so, and each mount below it needs its own flag.
    match (strength(narrow), strength(wide)) {
        (narrow, wide) if !is_deeper => narrow < wide,
        (_, Strength::Removes | Strength::Covers) => true,
        (Strength::Fixes, Strength::Protects) => true,
        (Strength::Protects, Strength::Protects) => !matches!(narrow, Change::Protect(_)),
        _ => false,
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    /// It stays writable, and can no longer be renamed.
    Fixes,
    Protects,
    Covers,
    Removes,
}

/// A way ends its changes to mounts with the one that it is about.
fn mount_change(way: &[Change]) -> Option<&Change> {
    way.iter().rfind(|change| place(change).is_some())
}

fn place(change: &Change) -> Option<&Path> {
    match change {
        Change::Protect(target)
        | Change::ProtectPart { target, .. }
        | Change::MountPart { target, .. } => Some(target),
        _ => change.hides(),
    }
}

fn strength(change: &Change) -> Strength {
    match change {
        Change::Unmount(_) => Strength::Removes,
        Change::CoverFile(_) | Change::CoverFolder(_) => Strength::Covers,
        Change::MountPart { writable: true, .. } => Strength::Fixes,
        _ => Strength::Protects,
    }
}
