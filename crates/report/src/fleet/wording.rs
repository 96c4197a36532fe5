//! What every format says about nodes. It is plain text, for each format to escape.

use super::{Fleet, NodeGroup, Unaudited, Unit};
use crate::{Conclusion, cluster::labelled};

/// A longer list is cut.
const MAX_LISTED: usize = 3;

impl Unit {
    pub fn plural(self) -> &'static str {
        match self {
            Self::Node => "nodes",
            Self::Sandbox => "sandboxes",
        }
    }

    pub fn heading(self) -> &'static str {
        match self {
            Self::Node => "Nodes",
            Self::Sandbox => "Sandboxes",
        }
    }

    pub fn count(self, number: usize) -> String {
        if number == 1 { format!("1 {self}") } else { format!("{number} {}", self.plural()) }
    }
}

impl Fleet {
    /// Counts a batch's verdicts, as in `100 sandboxes: 3 failed, 97 passed`.
    pub(crate) fn tally(&self) -> String {
        let audited = || self.batch.iter().filter(|entry| entry.error.is_none());
        let with = |verdict| audited().filter(|entry| entry.verdict == verdict).count();
        let counts = [
            (with(Conclusion::Fail), "failed"),
            (with(Conclusion::Inconclusive), "inconclusive"),
            (self.batch.len() - audited().count(), "not audited"),
            (with(Conclusion::Pass), "passed"),
        ];
        let counts = counts.iter().filter(|(count, _)| *count > 0);
        let counts = Vec::from_iter(counts.map(|(count, what)| format!("{count} {what}")));
        format!("{}: {}", self.unit().count(self.batch.len()), counts.join(", "))
    }

    /// Counts the nodes and groups, as in `500 nodes audited, in 3 groups by their results`.
    pub(crate) fn title(&self) -> String {
        let (unit, all) = (self.unit(), self.unit().count(self.audited_count()));
        match (self.audited_count(), self.groups.len()) {
            (0, _) => format!("No {unit} was audited"),
            (1, _) => format!("{all} audited"),
            (_, 1) => format!("{all} audited, all with the same results"),
            (_, groups) => format!("{all} audited, in {groups} groups by their results"),
        }
    }

    /// How many nodes the results do not speak for, unless the fleet is complete.
    pub(crate) fn gap(&self) -> Option<String> {
        let (audited, missed) = (self.audited_count(), self.unaudited_count());
        (!self.is_complete()).then(|| match audited + missed {
            0 => "there was no node to audit".to_owned(),
            all => format!("{missed} of {} could not be audited", self.unit().count(all)),
        })
    }

    /// The fleet's part of the headline.
    pub(crate) fn extent(&self) -> String {
        let failing = self.groups.iter().filter(|group| group.verdict == Conclusion::Fail);
        match failing.map(|group| group.nodes.len()).sum() {
            0 => format!("on {}", self.unit().count(self.audited_count())),
            failing => format!("on {failing} of {}", self.unit().count(self.audited_count())),
        }
    }
}

impl NodeGroup {
    pub(crate) fn versions(&self) -> String {
        let [kernels, kubelets, runtimes] =
            [&self.kernels, &self.kubelets, &self.container_runtimes].map(|list| {
                match list.len() {
                    ..=MAX_LISTED => list.join(" or "),
                    all => format!("{} or {} others", list[0], all - 1),
                }
            });
        labelled([
            ("kernel ", Some(&kernels)),
            ("kubelet ", Some(&kubelets)),
            ("", Some(&runtimes)),
        ])
    }
}

impl Unaudited {
    pub(crate) fn sentence(&self) -> String {
        format!("{}: {}", list(&self.nodes), self.cause)
    }
}

/// Abbreviates a list of nodes, as in `node-001 and 496 more`.
pub(crate) fn list(nodes: &[impl AsRef<str>]) -> String {
    match nodes.len() {
        ..=MAX_LISTED => nodes.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(", "),
        all => first_of(nodes[0].as_ref(), all),
    }
}

pub(super) fn first_of(first: &str, all: usize) -> String {
    if all > 1 { format!("{first} and {} more", all - 1) } else { first.to_owned() }
}

/// Takes an entry's name out of a message, so that it can match another entry's.
pub(crate) fn without_name(message: &str, name: &str) -> String {
    message.replace(&format!("`{name}`"), "`{}`")
}

/// Where something holds, such as `on node-007`.
pub(super) fn place(
    groups: &[NodeGroup],
    unit: Unit,
    holds: impl Fn(&NodeGroup) -> bool,
) -> String {
    let mut nodes: Vec<_> = groups.iter().filter(|it| holds(it)).flat_map(|it| &it.nodes).collect();
    if nodes.len() > 1 && groups.iter().all(holds) {
        return format!("on all {} audited {}", nodes.len(), unit.plural());
    }
    nodes.sort();
    format!("on {}", list(&nodes))
}
