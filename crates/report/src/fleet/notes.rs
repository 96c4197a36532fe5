//! The nodes' notes, without repeats.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use super::{Unit, wording};
use crate::Report;

const MAX_KEPT: usize = 1000;
const MAX_SHOWN: usize = 20;
const MAX_TEXT: usize = 1000;

/// Each note, with the first node that gave it and the number that did.
#[derive(Debug, Default)]
pub(super) struct Notes(BTreeMap<String, (String, usize)>);

impl Notes {
    pub fn add(&mut self, node: &str, report: &Report, unit: Unit) {
        let pod = report.target.cluster.as_ref().and_then(|view| view.pod.as_deref());
        // An entry's name may be an ordinary word.
        let name = if unit == Unit::Node { node } else { "" };
        let notes: BTreeSet<_> = report.notes.iter().map(|it| generalise(it, name, pod)).collect();
        for note in notes {
            let (first, count) = self.0.entry(note).or_insert_with(|| (node.to_owned(), 0));
            *count += 1;
            if node < first.as_str() {
                node.clone_into(first);
            }
            // Dropping by sort order keeps the same notes whatever the order of arrival.
            if self.0.len() > MAX_KEPT {
                self.0.pop_last();
            }
        }
    }

    /// Lists the notes, the commonest first.
    pub fn finish(self, audited: usize, unit: Unit) -> Vec<String> {
        let mut all = Vec::from_iter(self.0);
        all.sort_by_key(|(_, (_, count))| Reverse(*count));
        let rest = (all.len() > MAX_SHOWN).then(|| {
            format!(
                "Only {MAX_SHOWN} of the {}' notes are kept. Audit one {unit} to see its own.",
                unit.plural()
            )
        });
        let placed = |(note, (first, count)): (String, (String, usize))| match count == audited {
            true => note,
            false => format!("On {}: {note}", wording::first_of(&first, count)),
        };
        all.into_iter().take(MAX_SHOWN).map(placed).chain(rest).collect()
    }
}

/// Bounds `text`, and takes out the names that would keep it from matching another node's.
pub(super) fn generalise(text: &str, node: &str, pod: Option<&str>) -> String {
    let text = pod.map_or_else(|| text.to_owned(), |pod| replace_name(text, pod, "POD"));
    replace_name(&text, node, "NODE").chars().take(MAX_TEXT).collect()
}

/// Replaces whole names only: `node-1` is not replaced inside `node-10`.
fn replace_name(text: &str, name: &str, stand_in: &str) -> String {
    let continues = |c: char| c.is_alphanumeric() || c == '-';
    let (mut replaced, mut done) = (String::new(), 0);
    for (start, _) in text.match_indices(name).filter(|_| !name.is_empty()) {
        let end = start + name.len();
        if !text[..start].ends_with(continues) && !text[end..].starts_with(continues) {
            replaced.extend([&text[done..start], stand_in]);
            done = end;
        }
    }
    replaced + &text[done..]
}
