//! Writing to the host's storage.

use sandaudit_model::{Form, ItemKind, Observation};
use sandaudit_probe_kit::{Context, access, scan::Tree, search::Search};
use sandaudit_sys::fs::Kind;

pub fn mounts(context: &Context) -> Vec<Observation> {
    let seen = context.census().by_tree(|tree| {
        let is_granted = context.may_write(&tree.root);
        let seen = access::write_in_tree(context, tree)?.if_hosts();
        match seen.is_accessed() {
            true => Some(as_item(context, tree, seen)),
            false => (!is_granted).then_some(seen),
        }
    });
    let of_kernel = access::write_in_kernel_mounts(context, |point| !context.may_write(point));
    let marked = |seen: Observation| match seen.trace.path.clone().filter(|_| seen.is_accessed()) {
        Some(path) => context.as_item(ItemKind::Writable, path.as_ref(), Form::Directory, seen),
        None => seen,
    };
    Search::new("nothing is writable that the policy does not name")
        .with(seen)
        .with(of_kernel.into_iter().map(marked))
        .finish()
}

/// The item is the whole tree, so that it is the same in every audit. The evidence keeps the entry.
fn as_item(context: &Context, tree: &Tree, seen: Observation) -> Observation {
    let form = if tree.metadata.kind == Kind::Folder { Form::Directory } else { Form::File };
    let entry = seen.trace.path.clone();
    let mut seen = context.as_item(ItemKind::Writable, &tree.root, form, seen);
    let root = std::mem::replace(&mut seen.trace.path, entry);
    seen.trace.item.iter_mut().for_each(|mark| mark.name.clone_from(&root));
    seen
}
