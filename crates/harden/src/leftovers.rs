//! What the inventory leaves for the user to do.

use std::path::PathBuf;

use sandaudit_launch::{Needed, NeededAs};
use sandaudit_model::{Form, ItemKind, Origin, Verdict};
use sandaudit_report::{ItemRow, Report, terminal::plain};
use serde::Serialize;

use crate::names::is_mountable;

const MAX_NAMED: usize = 12;

/// An empty entry that the fix needs on the host, to mount something on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct MountPoint {
    pub path: PathBuf,
    pub is_directory: bool,
}

impl MountPoint {
    pub(crate) fn of(need: &Needed) -> Option<Self> {
        let is_directory = need.purpose == NeededAs::DirectoryPoint;
        (need.purpose != NeededAs::Source).then(|| Self { path: need.path(), is_directory })
    }
}

/// The shell line that makes them. Each path starts with `/` or `.`, so none reads as an option.
pub(crate) fn making(points: &[MountPoint]) -> Option<String> {
    let command = |program: &str, is_directory: bool| {
        let paths = points.iter().filter(|point| point.is_directory == is_directory);
        let paths: Vec<_> = paths.map(|point| point.path.to_string_lossy()).collect();
        (!paths.is_empty()).then(|| format!("{program} {}", shell_words::join(paths)))
    };
    let commands =
        Vec::from_iter(command("mkdir -p", true).into_iter().chain(command("touch", false)));
    (!commands.is_empty()).then(|| commands.join(" && "))
}

pub(crate) fn open_items(report: &Report) -> impl Iterator<Item = &ItemRow> {
    report.inventory.iter().flatten().filter(|item| item.verdict <= Verdict::Inconclusive)
}

pub(crate) fn image_secrets(report: &Report) -> impl Iterator<Item = &ItemRow> {
    let failing = open_items(report).filter(|item| item.verdict == Verdict::Fail);
    failing.filter(|item| item.kind == ItemKind::Secret && item.origin == Origin::Image)
}

/// Says why the items that are still open got no mount, where the user can change that.
pub(crate) fn notes(report: &Report) -> Vec<String> {
    let note = |text: &str, picks: &dyn Fn(&ItemRow) -> bool| {
        let names = open_items(report).filter(|item| picks(item)).map(|item| item.name.as_str());
        let names: Vec<&str> = names.collect();
        (!names.is_empty()).then(|| format!("{text}: {}.", listed(&names)))
    };
    let is_missing =
        |item: &ItemRow| matches!(item.form, Some(Form::MissingFile | Form::MissingDirectory));
    let notes = [
        note("No mount can name these exactly, so rename or remove them", &|item| {
            item.name.starts_with('/') && item.origin != Origin::Image && !is_mountable(&item.name)
        }),
        note("These are missing and not pinned. Create them empty, and harden again", &|item| {
            item.kind == ItemKind::HostExecuted && is_missing(item)
        }),
    ];
    notes.into_iter().flatten().collect()
}

pub(crate) fn listed(names: &[&str]) -> String {
    let shown = Vec::from_iter(names.iter().take(MAX_NAMED).map(|name| plain(name))).join(", ");
    match names.len().saturating_sub(MAX_NAMED) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
