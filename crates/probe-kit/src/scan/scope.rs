//! What the scan of one tree is given.

use std::{collections::BTreeSet, ffi::OsString, path::Path};

use super::contents::Reader;
use crate::{Context, places::MountTraits, walk::Allowance};

pub(super) struct Scope<'a> {
    pub context: &'a Context<'a>,
    pub root: &'a Path,
    pub traits: &'a MountTraits,
    /// The roots of the trees inside this one.
    pub others: &'a BTreeSet<OsString>,
    pub allowance: Allowance,
    pub reader: Option<&'a Reader<'a>>,
}
