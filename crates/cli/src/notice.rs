//! What an audit says while it runs.

use sandaudit_audit::Event;
use sandaudit_model::CheckId;
use sandaudit_report::Conclusion;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Notice {
    /// How many checks there will be.
    Planned(usize),
    /// One of them begins.
    Check(CheckId),
    /// How many nodes there will be.
    Nodes(usize),
    /// One of them is done.
    Node(String),
    /// How many entries a batch has.
    Entries(usize),
    /// One of them is done. It has no verdict if it could not be audited.
    Entry {
        name: String,
        verdict: Option<Conclusion>,
        is_resumed: bool,
    },
    /// Something is about to be tested that the sandbox or the network may notice.
    Testing(String),
    /// A change that `harden` is about to try.
    Trying(String),
    /// A container's entrypoint is about to run.
    Entrypoint,
    Warning(String),
    /// The audit waits for the user to do this.
    Instruction(String),
}

impl Notice {
    pub(crate) fn of(event: Event) -> Option<Self> {
        Some(match event {
            Event::Check(id) => Self::Check(id),
            Event::Touch(resource, amount) => {
                let amount = resource.amount(amount);
                Self::Testing(format!(
                    "the {resource} limit, by taking {amount} in a new sandbox, which may die"
                ))
            }
            Event::Leftover(name) => Self::Warning(format!("{name} could not be removed")),
            Event::Trace(text) | Event::Ignored(text) => Self::Warning(text.to_owned()),
            Event::Peers(count) => Self::Testing(format!(
                "up to {count} of this machine's and its containers' listeners, with one connection each and no bytes"
            )),
            Event::Entrypoint => Self::Entrypoint,
            Event::Instruction(text) => Self::Instruction(text.to_owned()),
            _ => return None,
        })
    }
}
