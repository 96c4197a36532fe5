//! The spellings of a mount: `--volume`, `--mount`, `--tmpfs` and `--use-api-socket`.

use std::path::PathBuf;

use sandaudit_launch::RunOption;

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
