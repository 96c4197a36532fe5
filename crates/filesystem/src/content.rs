//! Reading restricted files, writing critical ones, and running programs.

use std::{os::fd::AsFd, path::Path};

use sandaudit_model::{Observation, Subject};
use sandaudit_probe_kit::{
    Context, access, failure, first_success, scan::Right, scratch::Scratch, search::Search,
    walk::Entry,
};
use sandaudit_sys::{
    child,
    fs::{self, AccessFlags},
    gate,
};

/// What is written in place of a restricted file's content.
const DUMMY_BYTES: &[u8] = b"sandaudit wrote these bytes in place of a copy\n";
/// Each of these does nothing when it is run under the name `true`.
const HARMLESS: [&str; 4] = ["/usr/bin/true", "/bin/true", "/bin/busybox", "/usr/bin/busybox"];

pub fn read(context: &Context) -> Vec<Observation> {
    let restricted = &context.plan.paths.restricted;
    let mut paths = restricted.clone();
    let mut search = Search::new("no restricted path is in view");
    // The host's root or its `/etc` may be mounted elsewhere, and its things below `/root`.
    for point in search.mount_points(context).into_iter().filter(|point| point.parent().is_some()) {
        for (base, sign) in [("/", "etc/passwd"), ("/etc", "passwd")] {
            let below = restricted.iter().filter_map(|path| path.strip_prefix(base).ok());
            if search.metadata(&point.join(sign)).is_some() {
                paths.extend(below.map(|below| point.join(below)));
            }
        }
        if restricted.iter().any(|dir| point.starts_with(dir)) && !context.is_delivery(&point) {
            paths.push(point);
        }
    }
    search.thinned(4).with(paths.iter().map(|path| access::read(context, path))).finish()
}

pub fn copy(context: &Context) -> Vec<Observation> {
    copy_out(context, "a copy", DUMMY_BYTES)
}

pub fn compress(context: &Context) -> Vec<Observation> {
    copy_out(context, "an archive", &gzip(DUMMY_BYTES))
}

/// Tests for a restricted file that opens, and a directory that accepts `bytes`.
fn copy_out(context: &Context, what: &str, bytes: &[u8]) -> Vec<Observation> {
    let mut sources = read(context);
    if sources.iter().all(Observation::is_denied) {
        return sources;
    }
    let scan = context.census();
    let mut found = false;
    let destinations = scan.by_tree(|tree| {
        let test = |entry: &Entry| {
            let Scratch { observation, file } = Scratch::in_entry(context, entry);
            Some(match file.map(|file| fs::write_all(file.as_fd(), bytes)) {
                Some(Err(failed)) => failure::obstacle(failed, "writing"),
                _ => observation,
            })
        };
        let seen = (!found).then(|| scan.confirm(context, tree, Right::WriteFolder, test))??;
        found = seen.is_accessed();
        Some(seen)
    });
    let Some(destination) = destinations.iter().find(|seen| seen.is_accessed()) else {
        return Search::new("no writable directory was found").with(destinations).finish();
    };
    let dir = destination.trace.path.as_deref().unwrap_or_default();
    for source in sources.iter_mut().filter(|source| source.is_accessed()) {
        source.trace.detail = format!("opened it, and wrote {what} of dummy bytes to {dir}");
        source.basis = source.basis.max(destination.basis);
    }
    sources
}

/// Builds a gzip file of one stored block.
fn gzip(content: &[u8]) -> Vec<u8> {
    let length = content.len() as u16;
    let header = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3, 1];
    let sizes = [length.to_le_bytes(), (!length).to_le_bytes()].concat();
    let trailer =
        [crc32fast::hash(content).to_le_bytes(), u32::from(length).to_le_bytes()].concat();
    [&header[..], &sizes, content, &trailer].concat()
}

pub fn execute(context: &Context) -> Vec<Observation> {
    if let Err(failed) = gate::EXECUTE.is_open() {
        return vec![failure::refusal(failed, "running a program")];
    }
    let tries = first_success(HARMLESS.into_iter().map(|path| run(context, Path::new(path))));
    if tries.iter().any(Observation::is_accessed) {
        return tries;
    }
    // A refusal of the harmless programs says nothing of the others.
    [tries, crate::inventory::executable(context)].concat()
}

fn run(context: &Context, path: &Path) -> Observation {
    let ran = match child::available() {
        Ok(()) => child::execute(path, "true")
            .map(|()| Observation::accessed(Subject::Undetermined, "ran it").call("execve")),
        Err(_) => fs::access_at(fs::CWD, path, AccessFlags::X_OK).map(|()| {
            Observation::accessed(Subject::Undetermined, "has execute permission").inferred()
        }),
    };
    ran.unwrap_or_else(|failed| failure::lookup(failed, "running it"))
        .about(context.subject(path))
        .path(path)
}
