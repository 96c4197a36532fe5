//! Whether the kernel's pseudo-filesystems, which the scan leaves out, are writable.

use std::path::Path;

use sandaudit_model::Observation;
use sandaudit_sys::{
    Errno,
    fs::{self, AccessFlags, Kind},
    lsm,
};

use super::{success, write_in_tree};
use crate::{Context, failure, search::is_answer, walk::Next};

/// Tests the mounts of mqueue, hugetlbfs, bpf, debugfs and their like whose mount point `counts`.
/// Most sandboxes have one of their own, so a success counts only for the host's.
pub fn write_in_kernel_mounts(
    context: &Context,
    counts: impl Fn(&Path) -> bool,
) -> Vec<Observation> {
    let scan = context.census();
    let objects = scan.object_trees.iter().filter(|tree| counts(&tree.root));
    let controls = scan.control_roots.iter().filter(|root| counts(root));
    let objects = objects.filter_map(|tree| write_in_tree(context, tree));
    let controls = controls.filter_map(|root| by_access(context, root));
    objects.chain(controls).map(Observation::if_hosts).collect()
}

/// Tests a mount with access(2) alone: creating or opening a file there may configure the kernel.
fn by_access(context: &Context, root: &Path) -> Option<Observation> {
    let mut seen = None;
    let gap = context.census().walk_beside(context, root, |entry| {
        let wanted = match entry.metadata.kind {
            Kind::Folder => AccessFlags::W_OK | AccessFlags::X_OK,
            Kind::File => AccessFlags::W_OK,
            _ => return Next::Continue,
        };
        let found = match fs::access_at(entry.folder, entry.name, wanted) {
            Err(failed) if is_answer(&failed) || failed.is(Errno::EROFS) => return Next::Continue,
            Err(failed) => failure::obstacle(failed, "writing"),
            Ok(()) if lsm::is_landlocked() == Ok(true) => {
                Observation::unknown("has write permission, but access(2) ignores Landlock")
            }
            Ok(()) => success("has write permission").call("faccessat").inferred(),
        };
        seen = Some(found.path(entry.path));
        Next::Stop
    });
    let seen = seen.or_else(|| Some(Observation::unknown(gap?.to_string()).path(root)))?;
    Some(seen.about(context.subject(root)))
}
