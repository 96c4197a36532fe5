//! What changed between two reports. Results and items are compared; evidence varies, and is not.

mod between;
mod items;

use sandaudit_model::{CheckId, ItemKind, Status, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{State, fleet};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Drift {
    /// Something opened or reaches further, a denial lost its proof, something that must work
    /// no longer does, or there is a new item that is not granted.
    pub worse: Vec<Change>,
    /// Any other change.
    pub other: Vec<Change>,
    /// Checks that only the new report has, as when a newer version adds them.
    pub added: Vec<Change>,
    /// Checks that only the old report has.
    pub dropped: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Change {
    pub id: String,
    pub old: Option<State>,
    pub new: Option<State>,
    /// From the new report's evidence.
    pub detail: String,
    /// In a fleet, the nodes that changed in this way.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<String>,
    /// Set if an item of the inventory changed. `id` is then its check's, and the states its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<ChangedItem>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ChangedItem {
    pub kind: ItemKind,
    pub name: String,
    pub event: ItemEvent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ItemEvent {
    New,
    Gone,
    /// The policy grants it now.
    Granted,
    /// The policy no longer grants it.
    Ungranted,
    /// It was unknown, and now the code is known to reach it.
    Confirmed,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Shift {
    Worse,
    Other,
}

impl Drift {
    /// Those of [`Self::sections`].
    #[doc(hidden)]
    pub const TITLES: [&str; 4] =
        ["Worse than before", "Other changes", "New checks", "No longer run"];

    pub(crate) fn list(&mut self, shift: Shift) -> &mut Vec<Change> {
        match shift {
            Shift::Worse => &mut self.worse,
            Shift::Other => &mut self.other,
        }
    }

    /// Each list that has anything in it, under its title.
    pub fn sections(&self) -> impl Iterator<Item = (&'static str, &[Change])> {
        Self::TITLES
            .into_iter()
            .zip([&self.worse, &self.other, &self.added, &self.dropped])
            .filter(|(_, changes)| !changes.is_empty())
            .map(|(title, changes)| (title, changes.as_slice()))
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("drift is plain data") + "\n"
    }
}

impl Change {
    pub(crate) fn new(id: &str, old: Option<State>, new: Option<State>, detail: String) -> Self {
        Self { id: id.to_owned(), old, new, detail, nodes: Vec::new(), item: None }
    }

    /// Whether a check changed, and not an item or the set of nodes that could be audited.
    pub(crate) fn is_of_a_check(&self) -> bool {
        self.item.is_none() && (self.old.is_some() || self.new.is_some())
    }

    /// The transition, with where it happened if that is in a fleet.
    pub(crate) fn summary(&self) -> String {
        match self.nodes.as_slice() {
            _ if self.item.is_some() => format!("{} {}", self.transition(), self.detail),
            _ if !self.is_of_a_check() => self.detail.clone(),
            [] => self.transition(),
            nodes => format!("{} on {}", self.transition(), fleet::wording::list(nodes)),
        }
    }

    /// Formats the old and the new state, as in `denied -> accessed: host`, or an item's event.
    pub fn transition(&self) -> String {
        if let Some(ChangedItem { kind, event, .. }) = &self.item {
            return match event {
                ItemEvent::New => format!("new {kind} item"),
                ItemEvent::Gone => format!("{kind} item gone"),
                ItemEvent::Granted => format!("{kind} item now granted"),
                ItemEvent::Ungranted => format!("{kind} item no longer granted"),
                ItemEvent::Confirmed => format!("{kind} item no longer unknown"),
            };
        }
        let states: Vec<String> = self.old.iter().chain(&self.new).map(State::to_string).collect();
        states.join(" -> ")
    }
}

/// How one check's result moved. `same_rule` says that the same was asked of it both times.
pub(crate) fn shift(
    id: &str,
    (old, old_verdict): (State, Verdict),
    (new, new_verdict): (State, Verdict),
    same_rule: bool,
) -> Option<Shift> {
    // One more path or variable can break a policy and change no status.
    if same_rule && old_verdict == Verdict::Pass && new_verdict == Verdict::Fail {
        return Some(Shift::Worse);
    }
    (old != new).then(|| if is_worse(id, old, new) { Shift::Worse } else { Shift::Other })
}

fn is_worse(id: &str, old: State, new: State) -> bool {
    if id.parse().is_ok_and(CheckId::must_work) {
        return old.status == Status::Accessed && new.status != Status::Accessed;
    }
    match (old.status, new.status) {
        (Status::Accessed, Status::Accessed) => new.reach > old.reach,
        // What stayed inside the sandbox may no longer do so.
        (Status::Accessed, Status::Unknown) => old.reach == Some(sandaudit_model::Reach::Sandbox),
        (_, status) => status != Status::Denied,
    }
}

#[cfg(test)]
mod tests {
    use sandaudit_model::Reach;

    use super::*;

    #[test]
    fn opening_and_lost_proof_are_worse_and_closing_is_not() {
        let [denied, unknown] =
            [Status::Denied, Status::Unknown].map(|status| State { status, reach: None });
        let [inside, host] = [Reach::Sandbox, Reach::Host]
            .map(|it| State { status: Status::Accessed, reach: Some(it) });
        for (old, new) in [(denied, inside), (denied, unknown), (unknown, host), (inside, host)] {
            assert!(is_worse("filesystem.write", old, new), "{old} to {new}");
        }
        for (old, new) in [(host, inside), (host, denied), (unknown, denied), (host, unknown)] {
            assert!(!is_worse("filesystem.write", old, new), "{old} to {new}");
        }
        assert!(is_worse("filesystem.writable-paths", inside, denied));
        assert!(!is_worse("filesystem.writable-paths", denied, inside));
    }
}
