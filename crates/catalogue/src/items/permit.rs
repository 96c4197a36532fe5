//! The entry in a policy that grants one item, and nothing beside it.

use std::fmt;

use sandaudit_model::{CheckId, Item, ItemKind, allowlist::Entry};

use super::names::{is_exact, stable_name};

/// A list of the policy's that grants items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GrantList {
    Readable,
    Writable,
    Sockets,
    Secrets,
    Variables,
    Endpoints,
}

impl GrantList {
    /// Finds the list for an item. There is none for what the policy itself forbids by name.
    pub fn of(item: &Item) -> Option<Self> {
        match item.kind {
            _ if item.check.is_driven() => None,
            ItemKind::Readable => Some(Self::Readable),
            ItemKind::Writable | ItemKind::Device | ItemKind::Accelerator => Some(Self::Writable),
            ItemKind::Socket | ItemKind::Fifo => Some(Self::Sockets),
            ItemKind::Secret => Some(Self::Secrets),
            ItemKind::Variable => Some(Self::Variables),
            ItemKind::Service if item.check == CheckId::Peers => Some(Self::Endpoints),
            _ => None,
        }
    }

    fn section_and_key(self) -> (&'static str, &'static str) {
        match self {
            Self::Readable => ("paths", "readable"),
            Self::Writable => ("paths", "writable"),
            Self::Sockets => ("paths", "sockets"),
            Self::Secrets => ("paths", "secrets"),
            Self::Variables => ("environment", "allow"),
            Self::Endpoints => ("network", "allow"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Permit {
    list: GrantList,
    name: String,
}

impl Permit {
    /// `None` if no list grants the item, or if a policy would read its name as something else.
    pub fn of(item: &Item) -> Option<Self> {
        let (list, name) = (GrantList::of(item)?, item.name.as_str());
        let is_literal = match list {
            GrantList::Variables => {
                name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
            }
            GrantList::Endpoints => Entry::parse_one(name).is_ok(),
            GrantList::Sockets if name.starts_with('@') => name != "@" && is_plain_path(name),
            _ => name.strip_prefix('/').is_some_and(is_plain_path),
        };
        (is_literal && is_exact(name) && stable_name(name) == name)
            .then(|| Self { list, name: name.to_owned() })
    }

    /// The name as a TOML string, on one line.
    pub fn entry(&self) -> String {
        toml::Value::from(self.name.as_str()).to_string()
    }
}

impl fmt::Display for Permit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (section, key) = self.list.section_and_key();
        write!(formatter, "[{section}] {key} = [{}]", self.entry())
    }
}

/// Whether a policy takes a path as it is. It expands globs, trims, and refuses `$` and `\`.
fn is_plain_path(path: &str) -> bool {
    !path.contains(['*', '?', '$', '\\'])
        && !path.ends_with(' ')
        && path.split('/').all(|part| !["", ".", ".."].contains(&part))
}
