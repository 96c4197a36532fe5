//! What the scan counts and remembers of each entry, so that no check has to walk the tree again.

use sandaudit_model::{CheckId, Step};
use sandaudit_sys::{
    fs::{self, Volume},
    identity,
};

use super::Right;
use crate::{Context, walk::Entry};

#[derive(Clone, Copy)]
pub(crate) enum Trait {
    Right(Right),
    /// A readable file that is not empty.
    Content,
    /// A program that is not known to be without file capabilities.
    Capabilities,
}

impl Trait {
    pub(super) const COUNT: usize = Right::ALL.len() + 2;

    pub(super) fn index(self) -> usize {
        match self {
            Self::Right(right) => right as usize,
            Self::Content => Right::ALL.len(),
            Self::Capabilities => Right::ALL.len() + 1,
        }
    }

    /// The right that each entry with the trait has.
    pub(super) fn right(self) -> Right {
        match self {
            Self::Right(right) => right,
            Self::Content => Right::ReadFile,
            Self::Capabilities => Right::Execute,
        }
    }

    /// Which traits an entry has, by their indexes.
    pub(super) fn of(
        context: &Context,
        volume: &Volume,
        entry: &Entry,
        rights: [bool; Right::ALL.len()],
    ) -> [bool; Self::COUNT] {
        let mut traits = [false; Self::COUNT];
        traits[..rights.len()].copy_from_slice(&rights);
        let has = |wanted: Self| rights[wanted.right() as usize];
        traits[Self::Content.index()] = has(Self::Content) && entry.metadata.size > 0;
        traits[Self::Capabilities.index()] = has(Self::Capabilities)
            && (volume.no_setuid
                || !seeks_capabilities(context)
                || fs::has_capabilities(entry.path) != Ok(false));
        traits
    }
}

pub(super) fn seeks_capabilities(context: &Context) -> bool {
    *context.cache.seeks_capabilities.get_or_init(|| {
        context.plan.steps.contains(&Step::Check(CheckId::Setuid))
            && identity::no_new_privileges() != Ok(true)
    })
}
