//! The strategic merge patch from one pod spec to another. It repeats nothing that stays the same
//! but keys and ports, and so no variable's value.

use serde_json::{Map, Value, json};

use super::edit::items;

/// The lists that Kubernetes merges, each with the field that tells its items apart.
const MERGED: [(&str, &str); 5] = [
    ("containers", "name"),
    ("env", "name"),
    ("volumeDevices", "devicePath"),
    ("volumeMounts", "mountPath"),
    ("volumes", "name"),
];

/// Computes the patch. `None` if they are the same.
pub(super) fn between(old: &Value, new: &Value) -> Option<Value> {
    let (Value::Object(was), Value::Object(is)) = (old, new) else {
        return (old != new).then(|| new.clone());
    };
    let gone = was.keys().filter(|key| !is.contains_key(*key));
    let mut patch: Map<_, _> = gone.map(|key| (key.clone(), Value::Null)).collect();
    for (field, value) in is.iter().filter(|(field, value)| old[field] != **value) {
        let change = match MERGED.iter().find(|(list, _)| list == field) {
            Some((_, key)) => between_lists(&old[field], value, key),
            // These merge by number alone, which cannot tell TCP from UDP.
            None if field == "ports" => {
                Some(items(value).cloned().chain([json!({ "$patch": "replace" })]).collect())
            }
            None => between(&old[field], value),
        };
        patch.extend(change.map(|change| (field.clone(), change)));
    }
    (!patch.is_empty()).then_some(patch.into())
}

fn between_lists(old: &Value, new: &Value, key: &str) -> Option<Value> {
    let twin = |list, item: &Value| items(list).find(|other| other[key] == item[key]);
    let mut patch = Vec::new();
    for item in items(old).filter(|item| twin(new, item).is_none()) {
        let deletion = json!({ key: item[key], "$patch": "delete" });
        patch.extend((!patch.contains(&deletion)).then_some(deletion));
    }
    // A name may be listed twice, so an item that stays is not held against its namesake.
    for item in items(new).filter(|item| !items(old).any(|other| other == *item)) {
        if let Some(mut change) = between(twin(old, item).unwrap_or(&Value::Null), item) {
            change[key] = item[key].clone();
            patch.push(change);
        }
    }
    (!patch.is_empty()).then_some(patch.into())
}
