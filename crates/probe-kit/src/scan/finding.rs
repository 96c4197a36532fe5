//! What the scan finds out about one entry.

use sandaudit_model::{CheckId, Step};
use sandaudit_sys::{
    Result,
    fs::{self, Kind, Volume},
    identity,
};

use super::{
    Right, Trait,
    contents::{Look, Reader},
    permission::is_unlistable,
};
use crate::{
    Context,
    places::MountTraits,
    walk::{Entry, Gap},
};

#[derive(Clone, Copy, Default)]
pub(super) struct Finding {
    pub is_mount: bool,
    /// It is the audit's own temporary directory.
    pub is_own: bool,
    pub is_match: bool,
    pub traits: [bool; Trait::COUNT],
    pub look: Look,
    pub gap: Option<Gap>,
}

impl Finding {
    pub fn of(
        context: &Context,
        root: &MountTraits,
        reader: Option<&Reader>,
        entry: &Entry,
    ) -> Self {
        let is_mount = is_unlisted_mount(context, root, entry);
        if is_mount == Ok(true) {
            return Self { is_mount: true, ..Self::default() };
        }
        let name = entry.name.file_name();
        if entry.metadata.kind == Kind::Folder && name.is_some() && name == context.stage_name() {
            return Self { is_own: true, ..Self::default() };
        }
        let is_match = !matches!(entry.metadata.kind, Kind::File | Kind::Folder | Kind::Link)
            || name.is_some_and(|name| {
                context.outset.watched.contains(name) || context.plan.demands.eval.watches(name)
            })
            || is_unlistable(context, &root.volume, entry);
        let mut gap = is_mount.err().map(Gap::Failed);
        let rights = Right::ALL.map(|right| {
            let answer = right.is_held(context, &root.volume, entry);
            answer.inspect_err(|failed| gap = Some(Gap::Failed(*failed))).unwrap_or(false)
        });
        let look = reader.map_or(Look::Clear, |reader| reader.look(entry));
        let traits = traits_of(context, &root.volume, entry, rights);
        Self { is_match, traits, look, gap, ..Self::default() }
    }
}

/// Which traits an entry has, by their indexes.
fn traits_of(
    context: &Context,
    volume: &Volume,
    entry: &Entry,
    rights: [bool; Right::ALL.len()],
) -> [bool; Trait::COUNT] {
    let mut traits = [false; Trait::COUNT];
    traits[..rights.len()].copy_from_slice(&rights);
    let has = |wanted: Trait| rights[wanted.right() as usize];
    traits[Trait::Content.index()] = has(Trait::Content) && entry.metadata.size > 0;
    traits[Trait::Capabilities.index()] = has(Trait::Capabilities)
        && (volume.no_setuid
            || !seeks_capabilities(context)
            || fs::has_capabilities(entry.path) != Ok(false));
    traits
}

pub(super) fn seeks_capabilities(context: &Context) -> bool {
    *context.cache.seeks_capabilities.get_or_init(|| {
        context.plan.steps.contains(&Step::Check(CheckId::Setuid))
            && identity::no_new_privileges() != Ok(true)
    })
}

fn is_unlisted_mount(context: &Context, root: &MountTraits, entry: &Entry) -> Result<bool> {
    let is_asked = matches!(entry.metadata.kind, Kind::Folder | Kind::File);
    let volume = match (is_asked && context.mounts().is_none()).then(|| fs::volume(entry.path)) {
        Some(Ok(volume)) => volume,
        Some(Err(failed)) if failed.is_fault() => return Err(failed),
        _ => root.volume,
    };
    Ok(entry.depth > 0
        && !root.shares_mount_with(&MountTraits { metadata: entry.metadata, volume }))
}
