//! The inventory: each thing that crosses the sandbox's boundary, and how it got there.

use serde::{Deserialize, Serialize};

use crate::{CheckId, Reach, Status};

/// One thing that the code can read, write, connect to or hold.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Item {
    pub kind: ItemKind,
    /// Its path in the sandbox, a variable's name, or `@` and an abstract socket's name.
    pub name: String,
    /// What it is, and what the probe did with it.
    pub what: String,
    /// The check whose result it is part of.
    pub check: CheckId,
    /// `Accessed`, or `Unknown` if it cannot be told whether the code can use it or whose it is.
    pub status: Status,
    pub reach: Option<Reach>,
    pub grant: Option<Grant>,
    pub origin: Origin,
    pub form: Option<Form>,
    /// Its path on the host, where that is known.
    pub host_path: Option<String>,
    /// The line of the first secret in a file.
    pub line: Option<u32>,
    /// How many entries it stands for.
    pub count: Option<u64>,
}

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

/// How an item got into the sandbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Origin {
    /// Through the mount at `point`, which shows the host's directory or the volume `source`.
    Mount { point: String, source: Option<String> },
    /// It is part of the image, so no change to the mounts removes it.
    Image,
    /// It is on the sandbox's own storage and not in the image, as what an entrypoint writes is.
    Sandbox,
    /// Through this option of the engine's, such as `--env-file` or `--device`.
    Option { option: String },
    /// It is inherited from the command that starts the sandbox.
    Launcher,
    /// Through a network namespace that the sandbox shares.
    NetworkNamespace,
    #[serde(other)]
    Unknown,
}

/// Marks an observation as being about an item. The host works out the rest of the [`Item`].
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

impl Item {
    /// An item that the code can use, with nothing more known of it.
    #[doc(hidden)]
    pub fn new(kind: ItemKind, check: CheckId, name: String, what: String) -> Self {
        Self {
            kind,
            name,
            what,
            check,
            status: Status::Accessed,
            reach: None,
            grant: None,
            origin: Origin::Unknown,
            form: None,
            host_path: None,
            line: None,
            count: None,
        }
    }
}
