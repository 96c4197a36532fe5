//! What the probe says of an item of the inventory.

use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum ItemKind {
    /// A file that holds a secret.
    Secret,
    /// A variable that holds a secret.
    Variable,
    Socket,
    Fifo,
    /// A file or directory that the host runs or obeys, and that the code can change.
    HostExecuted,
    Device,
    Accelerator,
    Descriptor,
    Writable,
    Readable,
    /// A listener of the host's, or of another container's or pod's.
    Service,
    /// Something that a proxy admits, and the policy does not allow.
    Proxy,
    /// A kind that a later version added.
    #[serde(other)]
    Other,
}

/// Why an item is no finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Grant {
    /// A list in the policy names it.
    Policy,
    /// It is the working directory, or a public part of the system. Every policy grants those.
    BuiltIn,
    /// It counts only under a policy that names its check by the whole id.
    Unasked,
}

/// What is at an item's path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Form {
    /// Anything but a directory.
    File,
    Directory,
    /// Nothing yet, and the code can create the file.
    MissingFile,
    MissingDirectory,
    /// A directory above what the host runs, which the code can rename and replace. Any mount on it
    /// prevents that, even a writable one.
    Parent,
}

/// Marks an observation as being about an item. The host works out the rest.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub kind: ItemKind,
    /// For an item that has no path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grant: Option<Grant>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub form: Option<Form>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host_path: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The engine's option that passes it in, which the host adds. Empty if it is known that none
    /// does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub option: Option<String>,
}

impl Mark {
    pub fn new(kind: ItemKind) -> Self {
        Self {
            kind,
            name: None,
            grant: None,
            form: None,
            host_path: None,
            line: None,
            option: None,
        }
    }

    pub fn named(kind: ItemKind, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..Self::new(kind) }
    }
}
