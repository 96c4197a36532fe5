//! What every format says about nodes. It is plain text, for each format to escape.

use super::{Fleet, NodeGroup, Unaudited};
use crate::cluster::labelled;

/// A longer list is cut.
const MAX_LISTED: usize = 3;

impl Fleet {
    /// Counts the nodes and groups, as in `500 nodes audited, in 3 groups by their results`.
    pub(crate) fn title(&self) -> String {
        match (self.audited_count(), self.groups.len()) {
            (0, _) => "No node was audited".to_owned(),
            (1, _) => "1 node audited".to_owned(),
            (nodes, 1) => format!("{nodes} nodes audited, all with the same results"),
            (nodes, groups) => {
                format!("{nodes} nodes audited, in {groups} groups by their results")
            }
        }
    }

    /// How many nodes the results do not speak for, unless the fleet is complete.
    pub(crate) fn gap(&self) -> Option<String> {
        let (audited, missed) = (self.audited_count(), self.unaudited_count());
        (!self.is_complete()).then(|| match audited + missed {
            0 => "there was no node to audit".to_owned(),
            all => format!("{missed} of {} could not be audited", count(all)),
        })
    }

    /// The fleet's part of the headline.
    pub(crate) fn extent(&self) -> String {
        let failing = self.groups.iter().filter(|group| group.verdict == crate::Conclusion::Fail);
        match failing.map(|group| group.nodes.len()).sum() {
            0 => format!("on {}", count(self.audited_count())),
            failing => format!("on {failing} of {}", count(self.audited_count())),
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

pub(crate) fn count(nodes: usize) -> String {
    format!("{nodes} node{}", if nodes == 1 { "" } else { "s" })
}

/// Where something holds, such as `on node-007`.
pub(super) fn place(groups: &[NodeGroup], holds: impl Fn(&NodeGroup) -> bool) -> String {
    let mut nodes: Vec<_> = groups.iter().filter(|it| holds(it)).flat_map(|it| &it.nodes).collect();
    if nodes.len() > 1 && groups.iter().all(holds) {
        return format!("on all {} audited nodes", nodes.len());
    }
    nodes.sort();
    format!("on {}", list(&nodes))
}
