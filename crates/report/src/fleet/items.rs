//! The union of the nodes' inventories.

use std::collections::{BTreeMap, BTreeSet};

use sandaudit_model::ItemKind;

use super::wording;
use crate::{
    ItemRow, Row,
    inventory::bounds::{LeftOut, MAX_ITEMS},
    v1::inventory::verdict_rank,
};

#[derive(Debug, Default)]
pub(super) struct Union {
    /// The gravest first. Dropping from the end keeps the same items in any order of arrival.
    held: BTreeMap<(u8, (ItemKind, String)), Held>,
    left_out: LeftOut,
    has_inventory: bool,
}

#[derive(Debug)]
struct Held {
    /// As `node` has it.
    item: ItemRow,
    /// The first by name of the nodes on which it has this verdict.
    node: String,
    nodes: usize,
}

impl Union {
    pub fn add(&mut self, node: &str, inventory: Option<Vec<ItemRow>>) {
        self.has_inventory |= inventory.is_some();
        let key = |item: &ItemRow| (verdict_rank(item.verdict), item.identity());
        let own: BTreeMap<_, _> =
            inventory.into_iter().flatten().map(|it| (key(&it), it)).collect();
        for (key, item) in own {
            match self.held.get_mut(&key) {
                Some(held) if held.node.as_str() < node => held.nodes += 1,
                Some(held) => *held = Held { item, node: node.to_owned(), nodes: held.nodes + 1 },
                None => drop(self.held.insert(key, Held { item, node: node.to_owned(), nodes: 1 })),
            }
            if self.held.len() > MAX_ITEMS
                && let Some((_, last)) = self.held.pop_last()
            {
                self.left_out.add(&last.item, last.nodes as u64);
            }
        }
    }

    /// Gives each item once, with its worst verdict. `results` are told of those left out.
    pub fn finish(self, audited: usize, results: &mut [Row]) -> Option<Vec<ItemRow>> {
        self.left_out.record(results);
        let mut seen = BTreeSet::new();
        let worst =
            self.held.into_iter().filter(|((_, identity), _)| seen.insert(identity.clone()));
        let placed = |(_, Held { item, node, nodes })| {
            let nodes = (nodes < audited).then(|| wording::first_of(&node, nodes));
            ItemRow { nodes, ..item }
        };
        let mut items: Vec<ItemRow> = worst.map(placed).collect();
        items.sort_by(|a, b| (a.kind, &a.name).cmp(&(b.kind, &b.name)));
        self.has_inventory.then_some(items)
    }
}
