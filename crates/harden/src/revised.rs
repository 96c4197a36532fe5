//! The sandboxes whose fix is a settings file or a command line of their own.

mod bubblewrap;
mod codex;
mod devcontainer;
mod json;
mod paths;
mod shown;
mod srt;
mod systemd;

use std::path::PathBuf;

use sandaudit_catalogue::Dialect;
use sandaudit_launch::{
    Needed, NeededAs,
    setup::{AgentSetup, Revision, Setup},
};
use sandaudit_model::{Form, sandboxes::Sandbox};
use serde::Serialize;

use crate::{Change, Configuration, Fix, Mount, Rule, Storage, setup::holding};

/// `None` for a wrapper that `harden` has no words for.
pub fn configuration(setup: Setup) -> Option<Box<dyn Configuration>> {
    Some(match setup {
        Setup::Codex(agent, selected) => Box::new(codex::Codex::new(agent, selected)),
        Setup::Srt(agent) => Box::new(srt::Srt::new(agent)),
        Setup::DevContainer(setup) => Box::new(devcontainer::DevContainer::new(setup)?),
        Setup::Command(words) => match Sandbox::in_command(&words)? {
            (at, _) if words[at].contains(' ') => return None,
            (at, Sandbox::Bubblewrap) => Box::new(bubblewrap::Bubblewrap::new(&words, at)),
            (_, Sandbox::Systemd) => Box::new(systemd::Systemd(words)),
            _ => return None,
        },
    })
}

/// What a fix of one of these holds. [`Fix`] has no variant for it, so it travels as JSON.
pub fn revision(fix: &Fix) -> Option<Revision> {
    let Fix::Override(text) = fix else { return None };
    serde_json::from_str(text).ok()
}

fn fix_of(settings: String, words: Vec<String>) -> Fix {
    Fix::Override(serde_json::to_string(&Revision { settings, words }).expect("it is plain data"))
}

/// A fix as it may be shown. A value that could be a secret is `[hidden]`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Revised {
    /// The settings file that is to be changed, or created.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings_path: Option<PathBuf>,
    /// Its whole new text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings_text: Option<String>,
    /// The same as a unified diff.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings_diff: Option<String>,
    /// How to start the sandbox, without the command that it is to run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<Vec<String>>,
    /// For systemd: the added properties, as a drop-in for a unit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drop_in: Option<String>,
}

/// What only these configurations have.
pub trait Revisable {
    fn dialect(&self) -> Dialect;

    fn revised(&self, revision: &Revision) -> Revised;

    /// Whether it takes [`Rule`]s, and not a container's mounts.
    fn has_rules(&self) -> bool {
        true
    }

    /// The sandbox's own package, which it must be able to read.
    fn installation(&self) -> Option<&std::path::Path> {
        None
    }

    /// Whether it pins a missing path by itself, and leaves nothing of that.
    fn makes_mount_points(&self) -> bool {
        false
    }
}

/// The mounts of a sandbox in which each path is the host's own.
fn same_paths() -> Vec<Mount> {
    vec![Mount { storage: Storage::Host("/".into()), target: "/".into(), read_only: false }]
}

/// What the pins among `changes` need on the host.
pub(crate) fn needed(mounts: &[Mount], changes: &[Change]) -> Vec<Needed> {
    let need = |change: &Change| {
        let Change::Rule(Rule::Pin { path, form }) = change else { return None };
        let Mount { storage: Storage::Host(root), target, .. } = holding(mounts, path)? else {
            return None;
        };
        let purpose = match form {
            Form::MissingFile => NeededAs::FilePoint,
            Form::MissingDirectory => NeededAs::DirectoryPoint,
            _ => NeededAs::Source,
        };
        Some(Needed { root: root.clone(), below: path.strip_prefix(target).ok()?.into(), purpose })
    };
    changes.iter().filter_map(need).collect()
}

/// An agent's file, and the line that starts the agent.
fn of_agent(agent: &AgentSetup, revision: &Revision, parse: shown::Parse) -> Revised {
    let command = shown::command(&[&revision.words[..], &agent.command].concat());
    Revised { command: Some(command), ..shown::file(&agent.file, &revision.settings, parse) }
}
