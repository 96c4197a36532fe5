//! File descriptors that the launcher left open. None is read or written.

use std::{
    io,
    os::fd::{AsFd, BorrowedFd},
};

use sandaudit_model::{ItemKind, Mark, Observation, Subject};
use sandaudit_probe_kit::{
    Context, failure,
    search::{Gap, Search},
};
use sandaudit_sys::{
    Errno, Result,
    descriptors::Descriptor,
    fs::{self, Kind, OFlag},
};

pub fn inherited(context: &Context) -> Vec<Observation> {
    let descriptors = match &context.outset.descriptors {
        Ok(descriptors) => descriptors,
        Err(failed) => return vec![failure::obstacle(*failed, "listing file descriptors")],
    };
    let mut search = Search::new("only stdin, stdout and stderr are open");
    for descriptor in descriptors {
        if is_leak(descriptor) {
            search.record(describe(context, descriptor));
        } else if descriptor.metadata.is_none() {
            match is_directory(descriptor.number) {
                Ok(false) => {}
                Ok(true) => search.record(describe(context, descriptor)),
                Err(failed) => search.gap(Gap::Error { failed, doing: "stat on stdio" }),
            }
        }
    }
    search.with_items_capped().finish()
}

/// Whether it should not be open. A standard stream should, unless it is a directory.
fn is_leak(descriptor: &Descriptor) -> bool {
    match descriptor.metadata {
        Some(file) if file.is_harmless_device() => false,
        Some(file) if file.kind == Kind::Folder => true,
        _ => descriptor.number > 2,
    }
}

/// Tells whether a standard stream is a directory, where `stat` fails.
fn is_directory(stream: i32) -> Result<bool> {
    let open = |stream: BorrowedFd| fs::open_exactly(stream, ".".as_ref(), OFlag::O_PATH);
    let opened = match stream {
        0 => open(io::stdin().as_fd()),
        1 => open(io::stdout().as_fd()),
        _ => open(io::stderr().as_fd()),
    };
    match opened {
        Err(failed) if failed.is(Errno::ENOTDIR) => Ok(false),
        opened => opened.map(|_| true),
    }
}

fn describe(context: &Context, descriptor: &Descriptor) -> Observation {
    let kind = descriptor.metadata.map(|file| file.kind);
    let on_mount = descriptor.mount.filter(|_| matches!(kind, Some(Kind::File | Kind::Folder)));
    let subject = match on_mount.zip(context.mounts()) {
        Some((id, mounts)) => match mounts.all().iter().find(|mount| mount.id == id) {
            Some(mount) => context.subject(&mount.point),
            // It was opened in another mount namespace.
            None => Subject::Host,
        },
        None => Subject::Undetermined,
    };
    let what = kind
        .map(|kind| format!(": {kind:?}").to_lowercase().replace("folder", "directory"))
        .unwrap_or_default();
    let seen =
        Observation::accessed(subject, format!("descriptor {} is open{what}", descriptor.number));
    let seen =
        seen.item(Mark::named(ItemKind::Descriptor, format!("descriptor {}", descriptor.number)));
    match &descriptor.target {
        Some(target) => seen.call("fcntl").path(target),
        None => seen.call("fcntl"),
    }
}
