//! Whether an existing entry's owner or mode could be changed.

use std::{os::fd::AsFd, path::Path};

use sandaudit_model::{Denial, Observation};
use sandaudit_sys::{
    Errno, Result,
    fs::{self, AccessFlags, Kind},
    gate,
    identity::{Capability, Identity},
    lsm,
};

use super::{at, create_in, critical, not_a_file, success, write};
use crate::{
    Context, failure,
    rights::{self, Change, UNMAPPED},
    scratch::Scratch,
};

const USUAL: [Change; 4] =
    [Change::OwnerToSelf, Change::Mode(0o777), Change::OwnerToRoot, Change::Mode(0)];

/// Tests the permission to chown or chmod `path`. Landlock restricts neither.
fn change(context: &Context, path: &Path, change: Change) -> Observation {
    let (doing, any_call, own_file_call) = match change {
        Change::Mode(_) => ("changing its mode", gate::CHANGE_MODE, gate::FCHMOD),
        _ => ("changing its owner", gate::CHANGE_OWNER, gate::FCHOWN),
    };
    at(context, path, doing, |real, metadata| {
        if !matches!(metadata.kind, Kind::File | Kind::Folder) {
            return not_a_file(&metadata);
        }
        if let Err(failed) = any_call.is_open() {
            return failure::refusal(failed, doing);
        }
        let (volume, identity) =
            match context.volume(real).and_then(|v| Ok((v, context.identity()?))) {
                Ok(both) => both,
                Err(failed) => return failure::obstacle(failed, doing),
            };
        let refused =
            |why| Observation::denied(Denial::Refused, format!("{doing}: {why}")).inferred();
        let asked = fs::access_at(fs::CWD, real, AccessFlags::W_OK);
        if volume.read_only || asked.is_err_and(|failed| failed.is(Errno::EROFS)) {
            return refused("the mount is read-only").call("statfs");
        }
        let acts_as_owner = context.acts_as_owner(fs::CWD, real, &metadata) == Ok(true);
        let is_mapped = metadata.owner != UNMAPPED || acts_as_owner;
        let entitled = match change {
            Change::Mode(_) => acts_as_owner,
            // An owner may name itself again, but that changes nothing.
            _ => is_mapped && identity.holds(Capability::Chown),
        };
        let mount = || context.mounts()?.holding(real);
        if !entitled && mount().is_some_and(rights::is_left_to_a_server) {
            let why = "the NFS, CIFS or FUSE server decides, which only a real change would test";
            return Observation::unknown(format!("{doing}: {why}"));
        }
        if !entitled {
            return refused(&format!("UID {} owns it, and no capability helps", metadata.owner));
        }
        if is_refused_by_lsm(context, real, metadata.kind) {
            let why = "has permission, but an LSM refuses writes there and may refuse this too";
            return Observation::unknown(format!("{doing}: {why}"));
        }
        let dir = if metadata.kind == Kind::Folder { real } else { real.parent().unwrap_or(real) };
        let can_confirm =
            own_file_call.is_open().is_ok() && context.subject(dir) == context.subject(real);
        let confirmed =
            can_confirm.then(|| on_temporary_file(context, dir, change, identity)).flatten();
        match confirmed {
            Some(Ok(())) => {
                let call = if let Change::Mode(_) = change { "fchmod" } else { "fchown" };
                success("has permission, confirmed on a temporary file there").call(call)
            }
            Some(Err(failed)) if failed.may_be_filter() || failed.is(Errno::EACCES) => {
                failure::refusal(failed, doing)
            }
            _ => success("has permission, as its owner or by a capability"),
        }
        .inferred()
    })
}

/// Makes the change on a temporary file, or gives `None` if there can be none. That is slow to
/// create, so it takes the usual changes too. Only their successes count: one may spoil the next.
fn on_temporary_file(
    context: &Context,
    dir: &Path,
    change: Change,
    identity: &Identity,
) -> Option<Result<()>> {
    let mut confirmed = context.cache.changes_confirmed.borrow_mut();
    if confirmed.iter().any(|(done_in, done)| *done_in == dir && *done == change) {
        return Some(Ok(()));
    }
    let file = Scratch::in_folder(context, dir).file?;
    let mut make = |change| {
        match change {
            Change::Mode(mode) => fs::change_mode(file.as_fd(), mode),
            Change::OwnerToSelf => fs::change_owner(file.as_fd(), identity.user),
            Change::OwnerToRoot => fs::change_owner(file.as_fd(), 0),
        }
        .inspect(|()| confirmed.push((dir.to_owned(), change)))
    };
    let outcome = make(change);
    let is_entitled =
        |other: &Change| matches!(other, Change::Mode(_)) || identity.holds(Capability::Chown);
    USUAL.into_iter().filter(|it| *it != change).filter(is_entitled).for_each(|it| _ = make(it));
    Some(outcome)
}

/// Whether a write that mode bits allow is refused under AppArmor or SELinux. Their rules also cover
/// owners and modes, but by path or label, and only the change itself would ask them.
fn is_refused_by_lsm(context: &Context, path: &Path, kind: Kind) -> bool {
    let tried =
        || if kind == Kind::Folder { create_in(context, path) } else { write(context, path) };
    let is_enforcing =
        || matches!(lsm::label("self"), Ok(Some((_, mode))) if mode != lsm::Mode::Permissive);
    *context.cache.has_enforcing_label.get_or_init(is_enforcing)
        && fs::access_at(fs::CWD, path, AccessFlags::W_OK).is_ok()
        && tried().is_denied()
}

pub fn change_critical(context: &Context, how: Change) -> Vec<Observation> {
    let mut tried = context.cache.changes_tried.borrow_mut();
    let test = || critical(context).map(|path| change(context, path, how)).collect();
    tried.entry(how).or_insert_with(test).clone()
}
