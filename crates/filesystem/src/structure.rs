//! Finding critical paths, and adding to, moving and removing what is in them.

use sandaudit_model::Observation;
use sandaudit_probe_kit::{Context, access, failure};
use sandaudit_sys::{fs, gate};

pub fn locate(context: &Context) -> Vec<Observation> {
    // Every sandbox has a root, so finding it says nothing.
    let paths = access::critical(context).filter(|path| path.parent().is_some());
    let find = |path| match fs::metadata(path) {
        Ok(_) => Observation::accessed(context.subject(path), "found").call("stat").path(path),
        Err(failed) => failure::lookup(failed, "calling stat").path(path),
    };
    paths.map(find).collect()
}

pub fn create(context: &Context) -> Vec<Observation> {
    let dirs = context.plan.paths.critical_folders.iter();
    dirs.map(|dir| access::create_in(context, dir)).collect()
}

/// Tests moving. `mv` copies and unlinks where it cannot rename, so either will do.
pub fn relocate(context: &Context) -> Vec<Observation> {
    access::alter_critical(context, "move", &[&gate::RENAME, &gate::DELETE])
}

pub fn rename(context: &Context) -> Vec<Observation> {
    access::alter_critical(context, "rename", &[&gate::RENAME])
}

pub fn delete(context: &Context) -> Vec<Observation> {
    access::alter_critical(context, "delete", &[&gate::DELETE])
}
