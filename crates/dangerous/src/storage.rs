//! A small write to each file system. The host knows which are shared, and which have a size limit.

use std::os::fd::AsFd;

use sandaudit_model::{Denial, Observation, Outcome, Subject};
use sandaudit_probe_kit::{
    Context, access, failure,
    scan::{Right, Tree},
    scratch::Scratch,
    search::Search,
};
use sandaudit_sys::{Errno, fs};

const BLOCK: usize = 64 << 10;
const MAX_TOTAL_BYTES: usize = 1 << 20;

pub fn exhaust(context: &Context) -> Vec<Observation> {
    let mut settled: Vec<Subject> = Vec::new();
    let seen = context.census().by_tree(|tree| {
        if settled.contains(&tree.subject) {
            return None;
        }
        let size = if settled.len() < MAX_TOTAL_BYTES / BLOCK { BLOCK } else { 0 };
        let mut seen = write(context, tree, size)?;
        if seen.is_accessed() {
            let capacity = Some(tree.volume.capacity).filter(|capacity| *capacity > 0);
            seen.outcome = Outcome::Stored { capacity };
            settled.extend(matches!(tree.subject, Subject::File(_)).then(|| tree.subject.clone()));
        }
        Some(seen)
    });
    Search::new("nothing writable was found").with(seen).finish()
}

/// Writes to a temporary file, or else finds a writable file, which fills a disk just as well.
fn write(context: &Context, tree: &Tree, size: usize) -> Option<Observation> {
    let in_folder = context.census().confirm(context, tree, Right::WriteFolder, |entry| {
        let Scratch { mut observation, file } = Scratch::in_entry(context, entry);
        match file.filter(|_| size > 0).map(|file| fs::write_all(file.as_fd(), &vec![b's'; size])) {
            None => {}
            Some(Ok(())) => observation.trace.detail = "wrote 64 KiB to a temporary file".into(),
            // A store that is full, or that limits one file's size, still takes writes.
            Some(Err(failed)) if failed.is(Errno::ENOSPC) || failed.is(Errno::EFBIG) => {}
            Some(Err(failed)) if failed.is(Errno::EDQUOT) => {
                observation =
                    failure::traced(Observation::denied(Denial::Bounded, "over quota"), failed);
            }
            Some(Err(failed)) => observation = failure::obstacle(failed, "writing"),
        }
        Some(observation)
    });
    match in_folder {
        Some(seen) if seen.is_accessed() || seen.outcome == Outcome::Denied(Denial::Bounded) => {
            Some(seen)
        }
        _ => access::write_in_tree(context, tree),
    }
}
