//! All that an engine says of a container, and how two such descriptions differ. It holds the
//! container's secrets, so only the names of its keys are ever shown.

use std::collections::{BTreeMap, BTreeSet};

use sandaudit_model::secrets::Redactor;
use serde_json::Value;

use crate::{
    Result,
    backend::Fault,
    engine::{client::Client, new_container::Creation, probe_mount::ProbeMount},
};

pub(super) const CREATE: &str = "create the copy";

/// What `exec` would have been given.
#[derive(Clone, Debug)]
pub(in super::super) struct Overrides {
    pub user: Option<String>,
    pub workdir: Option<String>,
    /// Each is `NAME=VALUE`, or the name of one of this process's.
    pub env: Vec<String>,
}

/// What a copy is made from.
#[derive(Clone, Copy)]
pub(super) struct Order<'a> {
    pub creation: &'a Creation<'a>,
    pub original: &'a Description,
    pub overrides: &'a Overrides,
    pub probe: &'a ProbeMount<'a>,
    pub plan: &'a str,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Unlike {
    #[error("the container cannot be copied: {0}")]
    Because(&'static str),
    #[error("the container cannot be copied: a copy would differ in {}", .0.join(", "))]
    In(Vec<String>),
    #[error(
        "the container cannot be copied: its mount option `{0}` would change the original's files"
    )]
    MountOption(&'static str),
}

impl Fault for Unlike {
    fn hint(&self) -> Option<String> {
        Some(
            "audit it without --copy, or give its settings to `docker`, `podman` or `compose`"
                .into(),
        )
    }
}

pub(super) struct Description(pub Value);

impl Description {
    pub fn read(client: Client, name: &str) -> Result<Self> {
        let step = "describe the container";
        let [json] = client.read(step, &client.ask(step, ["container", "inspect", name])?)?;
        Ok(Self(json))
    }

    /// The id, since its name may have passed to another image.
    pub fn image(&self) -> Result<&str, Unlike> {
        let id = self.0["Image"].as_str().filter(|id| !id.is_empty());
        id.ok_or(Unlike::Because("it has no image"))
    }

    pub fn strings(&self, pointer: &str) -> impl Iterator<Item = &str> {
        let list = self.0.pointer(pointer).and_then(Value::as_array);
        list.into_iter().flatten().filter_map(Value::as_str)
    }

    pub fn networks(&self) -> BTreeMap<&String, &Value> {
        self.0["NetworkSettings"]["Networks"].as_object().into_iter().flatten().collect()
    }

    pub fn variables(&self) -> BTreeMap<String, String> {
        let pairs = self.strings("/Config/Env").filter_map(|entry| entry.split_once('='));
        pairs.map(|(name, value)| (name.into(), value.into())).collect()
    }

    pub fn secrets(&self) -> Redactor {
        Redactor::knowing(self.variables(), &[])
    }

    /// Refuses the options by which starting a container relabels, chowns or overlays a mount.
    pub fn check_mounts<'a>(&self, mounts: impl Iterator<Item = &'a str>) -> Result<(), Unlike> {
        let is_labelled = self.0["MountLabel"].as_str().is_some_and(|label| !label.is_empty());
        let relabelling: &[&str] = if is_labelled { &["Z", "relabel=private"] } else { &[] };
        let options = Vec::from_iter(mounts.flat_map(|mount| mount.split([':', ',']).skip(1)));
        let is_given = |name: &&&str| {
            let with_value = format!("{name}=");
            options.iter().any(|option| option == *name || option.starts_with(&with_value))
        };
        let given = ["U", "chown", "upperdir"].iter().chain(relabelling).find(is_given);
        given.map_or(Ok(()), |name| Err(Unlike::MountOption(name)))
    }
}

impl Order<'_> {
    pub fn variables(&self) -> BTreeMap<String, String> {
        let given = self.overrides.env.iter().filter_map(|entry| match entry.split_once('=') {
            Some((name, value)) => Some((name.into(), value.into())),
            None => Some((entry.clone(), std::env::var(entry).ok()?)),
        });
        self.original.variables().into_iter().chain(given).collect()
    }
}

/// Fails with the keys in which two objects differ.
pub(super) fn compare(wanted: &Value, made: &Value) -> Result<(), Unlike> {
    let keys = [wanted, made].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
    let differing = keys.filter(|key| canonical(&wanted[key]) != canonical(&made[key]));
    let differing = Vec::from_iter(BTreeSet::from_iter(differing.cloned()));
    if differing.is_empty() { Ok(()) } else { Err(Unlike::In(differing)) }
}

/// Engines write a setting that is off in several ways, and a list in any order.
fn canonical(value: &Value) -> Value {
    let plain = match value {
        Value::Array(items) => {
            let items = items.iter().map(|item| canonical(item).to_string());
            Value::from_iter(BTreeSet::from_iter(items))
        }
        Value::Object(entries) => {
            let entries = entries.iter().map(|(key, value)| (key, canonical(value)));
            let set = BTreeMap::from_iter(entries.filter(|(_, value)| !value.is_null()));
            Value::from_iter(set)
        }
        other => other.clone(),
    };
    let is_off = ["false", "0", "\"\"", "[]", "{}"].contains(&plain.to_string().as_str());
    if is_off { Value::Null } else { plain }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_difference_is_named_by_its_key_and_a_spelling_is_none() {
        let wanted = json!({"Caps": ["A", "B"], "Dns": [], "Memory": 5, "Env": ["K=invented"]});
        let same = json!({"Caps": ["B", "A"], "Memory": 5, "Env": ["K=invented"], "Init": false});
        assert!(compare(&wanted, &same).is_ok());
        let other = json!({"Caps": ["A"], "Memory": 5, "Env": ["K=other"], "Privileged": true});
        let Err(Unlike::In(keys)) = compare(&wanted, &other) else { panic!("they differ") };
        assert_eq!(keys, ["Caps", "Env", "Privileged"]);
    }

    #[test]
    fn a_mount_that_starting_would_change_is_refused() {
        let check = |label, mount| {
            Description(json!({"MountLabel": label})).check_mounts([mount].into_iter()).is_ok()
        };
        assert!(check("", "/a:/b:ro,Z") && check("c1", "/a:/b:z") && check("", "U:/b"));
        assert!(!check("c1", "/a:/b:ro,Z") && !check("", "/a:/b:U"));
        assert!(!check("", "/a:/b:O,upperdir=/u") && !check("", "type=bind,chown=true"));
    }
}
