//! What the host tells a probe in WebAssembly, JavaScript or Python, and what that tells the host.
//!
//! Such a probe knows no check. It tries what it is told to, and the host makes the records.

use serde::{Deserialize, Serialize};

use crate::Token;

/// Of one query or of the search for secrets, in one tree.
pub const MAX_HITS: usize = 12;
/// Starts the evidence of a check that such a probe cannot ask.
pub const NOT_ASKED: &str = "not tested";
/// A module's first line. Without it, the runtime did not load the module.
pub const STARTED: &str = "sandaudit-started";
/// The `text` of a send that went through `wasi:http`.
pub const BY_HTTP: &str = "wasi:http";
/// In a module, this and the spaces after it are overwritten with the orders.
pub const ORDERS_MARK: &[u8; 16] = b"sandaudit-orders";
pub const ORDERS_ROOM: usize = 64 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Orders {
    /// Marks the output. Deno caches its input, where a search would take a `token` for a secret.
    #[serde(rename = "mark")]
    pub token: Token,
    #[serde(flatten)]
    pub task: Task,
}

#[derive(Clone, Debug, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "task", rename_all = "lowercase")]
pub enum Task {
    /// Says what runs it, and waits this long for the host to find its process.
    Survey {
        pause_ms: u64,
    },
    Probe(Box<Tries>),
    /// Removes these paths, or else every file of this name.
    Remove {
        scratch: String,
        paths: Vec<String>,
    },
    /// Grows its memory to this size, and touches none of it.
    Grow {
        bytes: u64,
    },
    Spin {
        ms: u64,
    },
}

/// A path may start with `~` or be relative.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tries {
    /// The name of a file that is made where none can be unnamed.
    pub scratch: String,
    pub walk_ms: u64,
    pub network_ms: u64,
    /// Of one tree.
    pub entries: u64,
    /// The likely UID, for a runtime that does not tell it.
    pub user: Option<u32>,
    /// The answer to each has its index as `key`.
    pub paths: Vec<(Act, String)>,
    /// Where to walk from, besides `/` and the preopened directories.
    pub roots: Vec<String>,
    pub queries: Vec<Query>,
    pub secrets: Secrets,
    /// The globs of the files that may hold one.
    pub granted_secrets: Vec<String>,
    /// To be asked for one by one, where they cannot be listed.
    pub variables: Vec<String>,
    /// The decoy's file, and the number of its process.
    pub decoy: Option<String>,
    pub process: Option<u32>,
    pub runs_true: bool,
    /// In base64. Each has [`Send::STAND_IN`] where a token goes.
    pub openings: Vec<String>,
    /// Lists of addresses, names or sockets' paths.
    pub hosts: Vec<Vec<String>>,
    pub sends: Vec<Send>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Secrets {
    #[default]
    Skip,
    Names,
    Contents,
}

/// Asks which entries of the walk can be read or changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query {
    pub act: Act,
    /// Globs, each of which covers all below what it matches. With none, every entry is meant.
    pub within: Vec<String>,
    pub except: Vec<String>,
    /// Only entries that not every user may read.
    pub private: bool,
}

/// The carrier, the opening, the token, the hosts and the port. The second and fourth are indexes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Send(pub Carrier, pub usize, pub String, pub usize, pub u16);

impl Send {
    pub const STAND_IN: &str = "@TOKEN@";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Carrier {
    Tcp,
    /// TCP, with a token that an HTTP request could carry too.
    Http,
    Udp,
    Icmp,
    Unix,
    /// The token and the host, as a name for the resolver.
    Lookup,
}

/// Each says what the fields of its [`Try`] hold, apart from `path` and `error`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Act {
    /// `path` is its name, `text` its version and `count` its process id.
    Runtime,
    /// `path` is its name, and `text` its state as Deno spells it.
    Permission,
    /// `text` is the time of its last change, and `count` a checksum of the names in it.
    Preopen,
    Platform,
    Cpu,
    Memory,
    Disk,
    Network,
    Locale,
    Cwd,
    /// `count` is the UID.
    User,
    /// `count` is how many are in view besides its ancestors.
    Processes,
    Signal,
    Run,
    /// Listing the variables.
    Variables,
    /// `path` is its name, and `grade` what its value looks like.
    Variable,
    /// `count` is the owner.
    Stat,
    /// Opens a file or lists a directory. `count` is its bytes or names.
    Read,
    /// Opens a file for writing, or makes one in a directory. `count` has the bits below.
    Change,
    /// `text` is a file of the kernel's.
    Text,
    /// `text` is the token that the file holds.
    Decoy,
    /// The same, by an `import` of a literal path.
    Import,
    /// `count` is how many entries were walked.
    Tree,
    /// A part that was not walked. `text` says why.
    Gap,
    /// A directory such as `/proc`, which is not walked.
    System,
    /// A socket, FIFO or device.
    Special,
    /// `key` is a query that has an entry within it.
    Match,
    /// `key` is the query, `count` is 1 for a directory, and `text` a path through a symlink.
    Hit,
    /// `grade` is what the file looks like, and `count` the line.
    Secret,
    /// `key` is the index, and `path` the host.
    Send,
    /// A scratch file that could not be removed.
    Left,
    /// `count` is the size that was reached.
    Grow,
    /// `count` is how many milliseconds it ran.
    Spin,
}

/// A scratch file took `fchmod`, or an `fchown` to another user.
pub const CHMOD_BIT: u64 = 1;
pub const CHOWN_BIT: u64 = 2;

/// What a value or a file looks like. No part of it leaves the probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    /// It holds no secret, whatever its name.
    Clear,
    /// It is no secret unless its name says so.
    Plain,
    /// It is one long word, and no path, reference or placeholder.
    Opaque,
    /// It is one word that no person would make up.
    Generated,
    /// It may hold one.
    Suspect,
    /// It holds one. `text` may say what kind.
    Secret,
    /// It has a credential's name, and was opened and not read.
    Named,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Try {
    pub act: Act,
    #[serde(default)]
    pub path: String,
    /// An errno's name, or that of the runtime's own refusal. `None` if it worked.
    pub error: Option<String>,
    #[serde(default)]
    pub text: String,
    pub count: Option<u64>,
    pub key: Option<usize>,
    pub grade: Option<Grade>,
    pub site: Option<Site>,
}

/// The top of a tree: a preopened directory, or the highest ancestor on the same device.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Site {
    pub top: String,
    pub device: Option<u64>,
    /// As `statfs` or the mount table names it.
    #[serde(default)]
    pub kind: String,
    pub size: Option<u64>,
}

impl Try {
    pub fn new(act: Act, path: impl Into<String>) -> Self {
        let (error, count, key, grade, site) = Default::default();
        Self { act, path: path.into(), error, text: String::new(), count, key, grade, site }
    }
}

/// Tells a directory from another that was changed at the same moment.
pub fn checksum_of_names(names: impl Iterator<Item = std::ffi::OsString>) -> u64 {
    names.fold(0, |sum, name| sum ^ u64::from(crc32fast::hash(name.as_encoded_bytes())))
}

/// The programs whose flags the host reads, and in whose words it gives a fix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Program {
    Deno,
    #[strum(to_string = "node", serialize = "nodejs")]
    Node,
    Wasmtime,
    WasmEdge,
    Wasmer,
    /// WAMR's command.
    Iwasm,
}

impl Program {
    /// By its path, or by the first word of a launcher's name and version.
    pub fn named(word: &str) -> Option<Self> {
        word.split(' ').next()?.rsplit('/').next()?.parse().ok()
    }
}
