//! The spellings of a mount: `--volume`, `--mount`, `--tmpfs` and `--use-api-socket`.

use std::path::{Path, PathBuf};

use sandaudit_launch::{Engine, RunOption};

use crate::{Mount, Storage};

pub(super) fn mount_of(RunOption { name, value }: &RunOption) -> Option<Mount> {
    if name == "--use-api-socket" {
        let is_on = value.as_deref().is_none_or(|flag| flag.starts_with(['1', 't', 'T']));
        return is_on.then(Mount::api_socket);
    }
    let value = value.as_deref()?;
    let storage_of = |source: &str| match source.starts_with(['/', '.']) {
        true => Storage::Host(source.into()),
        false => Storage::Volume,
    };
    let (storage, target, read_only) = match name.as_str() {
        "--tmpfs" => (Storage::Memory, value.split(':').next()?, false),
        "--volume" | "-v" => match value.split(':').collect::<Vec<_>>()[..] {
            [target] => (Storage::Volume, target, false),
            [source, target] => (storage_of(source), target, false),
            [source, target, modes] => {
                (storage_of(source), target, modes.split(',').any(|mode| mode == "ro"))
            }
            _ => return None,
        },
        "--mount" => {
            let mut fields = value.split(',').map(|it| it.split_once('=').unwrap_or((it, "true")));
            let field = |names: &[&str]| {
                fields.clone().find(|(key, _)| names.contains(key)).map(|(_, value)| value)
            };
            let storage = match field(&["type"]) {
                Some("tmpfs") => Storage::Memory,
                _ => field(&["source", "src"]).map_or(Storage::Volume, storage_of),
            };
            let target = field(&["target", "destination", "dst"])?;
            (storage, target, fields.any(|it| matches!(it, ("ro" | "readonly", "true" | "1"))))
        }
        _ => return None,
    };
    Some(Mount { storage, target: PathBuf::from(target), read_only })
}

/// A bind mount with the modes of `--volume`. `None` if no option can hold these paths and modes.
pub(super) fn bind(source: &Path, target: &Path, modes: &[&str]) -> Option<RunOption> {
    let (source, target) = (source.to_str()?, target.to_str()?);
    if !source.contains(':') && !target.contains(':') {
        let modes = if modes.is_empty() { String::new() } else { format!(":{}", modes.join(",")) };
        return Some(option("--volume", format!("{source}:{target}{modes}")));
    }
    let paths = [format!("source={source}"), format!("target={target}")];
    let flags = match modes {
        [] => None,
        ["ro"] => Some("readonly"),
        _ => return None,
    };
    long(["type=bind"].into_iter().chain(paths.iter().map(String::as_str)).chain(flags))
}

/// An empty, read-only directory.
pub(super) fn empty_dir(engine: Engine, target: &Path) -> Option<RunOption> {
    // Podman would fill it with what it is meant to hide.
    let copying = (engine == Engine::Podman).then_some("notmpcopyup");
    let target = target.to_str()?;
    if target.contains(':') {
        let target = format!("target={target}");
        return long(
            ["type=tmpfs", &target, "readonly", "tmpfs-size=4k"].into_iter().chain(copying),
        );
    }
    let modes = Vec::from_iter(["ro", "size=4k"].into_iter().chain(copying));
    Some(option("--tmpfs", format!("{target}:{}", modes.join(","))))
}

/// Mounts a part of a bind mount. It keeps that mount's modes, such as Podman's overlay.
pub(super) fn part_of(whole: &RunOption, target: &Path, writable: bool) -> Option<RunOption> {
    let part = mount_of(whole)?.part(target, writable)?;
    let (source, value) = (part.source_of(target)?, whole.value.as_deref()?);
    let is_kept =
        |mode: &&str| !(["", "ro", "rw"].contains(mode) || part.read_only && *mode == "O");
    if whole.name != "--mount" {
        let modes = value.split(':').nth(2).unwrap_or_default().split(',').filter(is_kept);
        return bind(&source, target, &Vec::from_iter(modes.chain(part.read_only.then_some("ro"))));
    }
    let own = ["source", "src", "target", "destination", "dst", "ro", "rw", "readonly"];
    let kept =
        value.split(',').filter(|it| !own.contains(&it.split('=').next().unwrap_or_default()));
    let paths = [format!("source={}", source.to_str()?), format!("target={}", target.to_str()?)];
    let flags = part.read_only.then_some("readonly");
    long(kept.clone().chain(paths.iter().map(String::as_str)).chain(flags)).or_else(|| {
        let modes = Vec::from_iter(part.read_only.then_some("ro"));
        kept.eq(["type=bind"]).then(|| bind(&source, target, &modes))?
    })
}

/// `None` if a field would end early.
fn long<'a>(fields: impl Iterator<Item = &'a str>) -> Option<RunOption> {
    let fields: Vec<&str> = fields.collect();
    let is_whole = fields.iter().all(|field| !field.contains([',', '"', '\n']));
    is_whole.then(|| option("--mount", fields.join(",")))
}

fn option(name: &str, value: String) -> RunOption {
    RunOption { name: name.into(), value: Some(value) }
}

pub(super) fn changes_owners(option: &RunOption) -> bool {
    let mut fields = option.value.iter().flat_map(|value| value.split([':', ',']));
    mount_of(option).is_some_and(|mount| mount.storage != Storage::Memory)
        && fields.any(|field| ["U", "U=true", "chown", "chown=true"].contains(&field))
}

pub(super) fn protect(RunOption { name, value }: &mut RunOption) {
    let Some(value) = value.as_mut().filter(|_| name != "--use-api-socket") else { return };
    let without = |list: &str, words: &[&str], last| {
        let is_kept = |field: &&str| !words.contains(&field.split('=').next().unwrap_or_default());
        list.split(',').filter(is_kept).chain([last]).collect::<Vec<_>>().join(",")
    };
    *value = match (name.as_str(), &value.split(':').collect::<Vec<_>>()[..]) {
        ("--mount", _) => without(value, &["ro", "rw", "readonly"], "readonly"),
        (_, [source, target]) => format!("{source}:{target}:ro"),
        (_, [source, target, modes]) => {
            format!("{source}:{target}:{}", without(modes, &["ro", "rw"], "ro"))
        }
        (_, [target]) => {
            *name = "--mount".into();
            format!("type=volume,target={target},readonly")
        }
        _ => return,
    };
}
