//! What the scan counts and remembers of each entry, so that no check has to walk the tree again.

use super::Right;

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
}
