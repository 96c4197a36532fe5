//! The inventory: each thing that crosses the sandbox's boundary, and how it got there.

use serde::{Deserialize, Serialize};

use crate::{CheckId, Form, Grant, ItemKind, Reach, Status};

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
    /// Over a network that the sandbox is on.
    Network,
    #[serde(other)]
    Unknown,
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
