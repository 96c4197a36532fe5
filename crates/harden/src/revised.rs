//! The sandboxes whose fix is a settings file or a command line of their own.

mod bubblewrap;
mod codex;
mod devcontainer;
mod json;
mod parts;
mod paths;
mod revisable;
mod shown;
mod srt;
mod systemd;

use sandaudit_launch::{Needed, NeededAs, setup::Setup};
use sandaudit_model::{Form, sandboxes::Sandbox};

pub use self::{
    parts::revision,
    revisable::{Revisable, Revised},
};
use crate::{Change, Configuration, Mount, Rule, Storage, setup::holding};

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
