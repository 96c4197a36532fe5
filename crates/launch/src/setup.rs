//! How a sandbox that is not a plain container is configured, for `harden` to revise.

pub(crate) mod scripts;

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{Engine, Error, Result, process::executor::Executor};

const MAX_BYTES: u64 = 1 << 20;
/// In the temporary directory. They lead to srt's proxy.
pub const SRT_SOCKETS: &str = "claude-*.sock";

pub enum Setup {
    /// A wrapper's command line, secrets included.
    Command(Vec<String>),
    Codex(AgentSetup, Permissions),
    Srt(AgentSetup),
    DevContainer(DevSetup),
}

pub struct AgentSetup {
    pub file: SettingsFile,
    /// The command that it is started behind.
    pub behind: Vec<String>,
    /// The program, and those of its options that go on selecting `file`.
    pub command: Vec<String>,
    pub installed: PathBuf,
}

/// What Codex's settings and options select.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Permissions {
    Profile(String),
    /// The older `sandbox_mode`.
    Mode(String),
}

pub struct DevSetup {
    pub file: SettingsFile,
    pub engine: Engine,
    /// The file's content, with its variables filled in.
    pub resolved: serde_json::Value,
    pub workspace: PathBuf,
    /// The workspace's path in the container, and the `--mount` that shows it.
    pub folder: PathBuf,
    pub mount: Option<String>,
}

#[derive(Clone, Debug)]
pub struct SettingsFile {
    pub path: PathBuf,
    /// Secrets included. `None` if there is no such file.
    pub text: Option<String>,
}

impl SettingsFile {
    pub(crate) fn read(path: &Path, executor: Executor) -> Result<Self> {
        let read = |path: &Path| {
            let mut text = String::new();
            if !path.metadata()?.is_file() {
                return Err(io::Error::other("it is not a regular file"));
            }
            match File::open(path)?.take(MAX_BYTES + 1).read_to_string(&mut text)? as u64 {
                0..=MAX_BYTES => Ok(text),
                _ => Err(io::Error::other("it is larger than the limit of 1 MiB")),
            }
        };
        let file = Self { path: path.into(), text: None };
        match executor.on_path(path, read)? {
            Ok(text) => Ok(Self { text: Some(text), ..file }),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(file),
            Err(error) => Err(file.refusal(error)),
        }
    }

    /// `cause` must quote nothing of the file.
    pub(crate) fn refusal(&self, cause: impl std::fmt::Display) -> Error {
        Error::Usage(format!("could not read {}: {cause}", self.path.display()))
    }
}

/// What to try in place of the user's own settings and words.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    /// The text of the settings file.
    pub settings: String,
    /// A wrapper's command line, or the command that an agent is started behind.
    pub words: Vec<String>,
}

/// The sandbox's own files on the host, and what they say that no probe can find out.
#[derive(Clone, Debug, Default)]
pub struct OwnFiles {
    /// Whoever can change these decides what the next launch confines.
    pub obeyed: Vec<PathBuf>,
    /// The same, for those of them that exist. They are read from the words of a command.
    pub scripts: Vec<PathBuf>,
    /// It runs a part of itself inside, so this must be readable there.
    pub installed: Vec<PathBuf>,
    pub proxy: ProxyLists,
    /// The variables that they set, each with its key.
    pub variables: Vec<(String, &'static str)>,
}

/// The hosts that a sandbox's own proxy is given, as they are written.
#[derive(Clone, Debug, Default)]
pub struct ProxyLists {
    /// Each with the key that lists it.
    pub allowed: Vec<(String, String)>,
    pub denied: Vec<String>,
}
