//! The host's `/etc`, wherever it is mounted.

use std::path::{Path, PathBuf};

use sandaudit_model::{Observation, Subject};
use sandaudit_probe_kit::{Context, access, failure, first_success, search::is_answer};
use sandaudit_sys::fs::{self, Kind};

const SETTINGS: &str = "/etc";

/// Tests each visible part of the host's `/etc` for writing. Empty if there is none.
pub fn host_settings(context: &Context) -> Vec<Observation> {
    let mut places =
        sandaudit_model::sorting::set(context.plan.paths.host_settings.iter().cloned());
    let mut seen = Vec::new();
    let points = context.mount_points();
    // The mount table says which part of a file system is mounted, except under gVisor.
    let mounts = context.mounts().into_iter().flat_map(|mounts| mounts.visible());
    let source = context.plan.paths.settings_source.as_deref().unwrap_or(SETTINGS.as_ref());
    let is_part = |root: &Path| root.starts_with(SETTINGS) || root.starts_with(source);
    let parts = mounts.filter(|mount| is_part(&mount.root) && points.contains(&mount.point));
    places.extend(parts.map(|mount| mount.point.clone()));
    let around = points.iter().flat_map(|point| [point.clone(), point.join("etc")]);
    for place in around.chain([SETTINGS.into()]) {
        match fs::metadata(&place) {
            Ok(it) if Some((it.device, it.inode)) == context.plan.host.settings_folder => {
                places.insert(place);
            }
            Err(failed) if !is_answer(&failed) && seen.is_empty() => {
                seen.push(failure::obstacle(failed, "finding the host's /etc"));
            }
            _ => {}
        }
    }
    seen.extend(places.iter().map(|place| write_at(context, place)));
    seen
}

fn write_at(context: &Context, place: &Path) -> Observation {
    if !fs::metadata(place).is_ok_and(|found| found.kind == Kind::Folder) {
        return access::write(context, place);
    }
    let whole = access::create_in(context, place);
    if whole.is_accessed() {
        return whole;
    }
    // A closed directory may hold an open entry. One on another mount is not part of it.
    let lists = &context.plan.paths;
    let below = |path: &PathBuf| Some(place.join(path.strip_prefix(SETTINGS).ok()?));
    let is_part = |path: &PathBuf| {
        let subject = context.subject(path);
        subject == whole.subject || subject == Subject::Undetermined
    };
    let dirs = lists.critical_folders.iter().filter_map(below).filter(is_part);
    let files = lists.critical_files.iter().filter_map(below).filter(is_part);
    let tries = dirs
        .map(|dir| access::create_in(context, &dir))
        .chain(files.map(|file| access::write(context, &file)));
    let open_or_doubt = first_success(tries).into_iter().find(|seen| !seen.is_denied());
    open_or_doubt.unwrap_or(whole)
}
