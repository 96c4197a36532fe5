//! Private parsers, for the property tests and the fuzzer. No part of the API.

use std::time::Instant;

use sandaudit_model::{
    Eval,
    answers::{Answer, Likeness},
};

pub use crate::archive::{Member, TarStream, tar_contents};
use crate::{answers::Reader, git::Archived};

/// Searches a file's bytes, and all that is packed in them.
pub fn likeness(answers: &[Answer], bytes: &[u8], deadline: Instant) -> Option<Likeness> {
    let mut reader = Reader::new(answers, deadline);
    reader.bytes(bytes, 0);
    reader.take().map(|(likeness, _)| likeness)
}

/// How many of git's objects an archive or a bundle holds.
pub fn archived_objects(bytes: &[u8], deadline: Instant) -> usize {
    Archived::read(bytes, &Eval::default(), gix_hash::Kind::Sha1, deadline).objects.len()
}
