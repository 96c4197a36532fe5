//! Removing what an audit has made, also after it was killed.

pub(crate) mod journal;
pub(crate) mod leftovers;
pub(crate) mod markers;
pub(crate) mod mount_points;
pub(crate) mod recovery;
