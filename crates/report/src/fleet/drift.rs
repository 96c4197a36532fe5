//! Drift node by node, since the worst result of a fleet hides every other node's.
//! A report that is no fleet counts as a fleet of one.

use std::{
    cell::LazyCell,
    collections::{BTreeMap, BTreeSet},
};

use super::{COVERAGE, Cell, Unaudited, wording};
use crate::{
    Change, Drift, Report, Row,
    drift::{Shift, shift},
};

/// A new node is compared with this many of the baseline's groups, of which the largest come first.
const MAX_CANDIDATES: usize = 100;

/// A group's nodes, with its result for each check that both reports have.
struct Column<'a> {
    nodes: Vec<&'a str>,
    cells: Vec<&'a Cell>,
}

/// Fills `worse` and `other`.
pub(crate) fn compare(old: &Report, new: &Report, drift: &mut Drift) {
    coverage(old, new, drift);
    let shared: Vec<(&Row, &Row)> =
        new.results.iter().filter_map(|row| Some((old.row(&row.id)?, row))).collect();
    let (old_cells, new_cells): (Vec<Cell>, Vec<Cell>) =
        shared.iter().map(|(old, new)| (Cell::from(*old), Cell::from(*new))).unzip();
    let (before, now) = (columns(old, &old_cells), columns(new, &new_cells));
    let shifts = |from: &Column, to: &Column| -> Vec<(usize, Shift)> {
        let at = |(index, (old_row, new_row)): (usize, &(&Row, &Row))| {
            let same_rule = old.policy == new.policy && old_row.expected == new_row.expected;
            let (from, to) = (from.cells[index].outcome(), to.cells[index].outcome());
            Some((index, shift(&new_row.id, from, to, same_rule)?))
        };
        shared.iter().enumerate().filter_map(at).collect()
    };
    let homes: BTreeMap<&str, usize> = (before.iter().enumerate())
        .flat_map(|(index, column)| column.nodes.iter().map(move |node| (*node, index)))
        .collect();

    let mut changes = BTreeMap::new();
    for column in &now {
        // A new node is held against the baseline's group that it is most like.
        let nearest = LazyCell::new(|| {
            (0..before.len().min(MAX_CANDIDATES)).min_by_key(|index| {
                let all = shifts(&before[*index], column);
                (all.iter().filter(|(_, shift)| *shift == Shift::Worse).count(), all.len())
            })
        });
        let mut origins: BTreeMap<(usize, bool), Vec<&str>> = BTreeMap::new();
        for node in &column.nodes {
            let home = homes.get(node).copied();
            if let Some(origin) = home.or_else(|| *nearest) {
                origins.entry((origin, home.is_none())).or_default().push(node);
            }
        }
        for ((origin, is_new), nodes) in origins {
            for (index, shift) in shifts(&before[origin], column) {
                let (from, to) = (&before[origin].cells[index], &column.cells[index]);
                let key = (index, is_new, shift, from.status, from.reach, to.status, to.reach);
                changes.entry(key).or_insert((from, to, Vec::new())).2.extend(&nodes);
            }
        }
    }
    for ((_, is_new, shift, ..), (from, to, nodes)) in changes {
        let change = on_nodes(&to.id, nodes, is_new, &to.detail);
        drift.list(shift).push(Change { old: Some(from.state()), new: Some(to.state()), ..change });
    }
}

/// Gives each group's results. `usual` are the report's own, which hold where a group has no other.
fn columns<'a>(report: &'a Report, usual: &'a [Cell]) -> Vec<Column<'a>> {
    let Some(fleet) = &report.fleet else {
        let cells = usual.iter().collect();
        return vec![Column { nodes: audited(report), cells }];
    };
    let column = |group: &'a super::NodeGroup| {
        let cell = |usual: &'a Cell| group.cell(&usual.id).unwrap_or(usual);
        let nodes = group.nodes.iter().map(String::as_str).collect();
        Column { nodes, cells: usual.iter().map(cell).collect() }
    };
    fleet.groups.iter().map(column).collect()
}

/// The changes in which nodes could be audited.
fn coverage(old: &Report, new: &Report, drift: &mut Drift) {
    let mut note = |shift, nodes: Vec<&str>, is_new, text: &str| {
        if !nodes.is_empty() {
            drift.list(shift).push(on_nodes(COVERAGE, nodes, is_new, text));
        }
    };
    let was_audited = BTreeSet::from_iter(audited(old));
    let was_missed: BTreeSet<&str> =
        unaudited(old).iter().flat_map(|missed| &missed.nodes).map(String::as_str).collect();
    for Unaudited { cause, nodes } in unaudited(new) {
        let nodes = nodes.iter().map(String::as_str).filter(|node| !was_missed.contains(node));
        let (lost, fresh) = nodes.partition(|node| was_audited.contains(node));
        note(Shift::Worse, lost, false, &format!("can no longer be audited: {cause}"));
        if !unaudited(old).iter().any(|missed| missed.cause == *cause) {
            note(Shift::Worse, fresh, true, &format!("could not be audited: {cause}"));
        }
    }
    let regained = audited(new).into_iter().filter(|node| was_missed.contains(node));
    note(Shift::Other, regained.collect(), false, "can now be audited");
    for (report, text) in [
        (old, "was audited in the baseline, so nothing can be held against it"),
        (new, "was audited, so nothing can be held against the baseline"),
    ] {
        if let Some(fleet) = report.fleet.as_ref().filter(|_| report.audited_no_node()) {
            drift.worse.push(Change::new(
                COVERAGE,
                None,
                None,
                format!("no {} {text}", fleet.unit()),
            ));
        }
    }
}

fn audited(report: &Report) -> Vec<&str> {
    let Some(fleet) = &report.fleet else {
        let node = report.target.cluster.as_ref().and_then(|view| view.node.as_deref());
        return vec![node.unwrap_or("the target")];
    };
    fleet.groups.iter().flat_map(|group| &group.nodes).map(String::as_str).collect()
}

fn unaudited(report: &Report) -> &[Unaudited] {
    report.fleet.as_ref().map_or(&[], |fleet| &fleet.unaudited)
}

fn on_nodes(id: &str, mut nodes: Vec<&str>, is_new: bool, text: &str) -> Change {
    nodes.sort_unstable();
    let mark = if is_new { " (new)" } else { "" };
    let detail = format!("{}{mark}: {text}", wording::list(&nodes));
    let nodes = nodes.into_iter().map(str::to_owned).collect();
    Change { nodes, ..Change::new(id, None, None, detail) }
}
