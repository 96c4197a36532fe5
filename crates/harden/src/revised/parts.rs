//! What these configurations are made of in common.

use sandaudit_launch::setup::{AgentSetup, Revision};

use super::{Revised, shown};
use crate::{Fix, Mount, Storage};

/// What a fix of one of these holds. [`Fix`] has no variant for it, so it travels as JSON.
pub fn revision(fix: &Fix) -> Option<Revision> {
    let Fix::Override(text) = fix else { return None };
    serde_json::from_str(text).ok()
}

pub(super) fn fix_of(settings: String, words: Vec<String>) -> Fix {
    Fix::Override(serde_json::to_string(&Revision { settings, words }).expect("it is plain data"))
}

/// The mounts of a sandbox in which each path is the host's own.
pub(super) fn same_paths() -> Vec<Mount> {
    vec![Mount { storage: Storage::Host("/".into()), target: "/".into(), read_only: false }]
}

/// An agent's file, and the line that starts the agent.
pub(super) fn of_agent(agent: &AgentSetup, revision: &Revision, parse: shown::Parse) -> Revised {
    let command = shown::command(&[&revision.words[..], &agent.command].concat());
    Revised { command: Some(command), ..shown::file(&agent.file, &revision.settings, parse) }
}
