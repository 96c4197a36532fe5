//! The worst result of each check and scenario, and the nodes that have it.

use std::{cmp::Reverse, collections::BTreeMap};

use sandaudit_model::{
    Basis, CheckId, Evidence, Expectation, Reach, ScenarioStatus, Status, Trace, Verdict,
};

use super::{Cell, NodeGroup, Unit, wording};
use crate::{EvidenceRow, Row, ScenarioRow};

const NOT_RUN: &str = "not run";

pub(super) trait Ranked {
    fn name(&self) -> &str;
    /// The worst sorts first.
    fn rank(&self) -> impl Ord;
}

#[derive(Debug)]
pub(super) struct Worst<T>(BTreeMap<String, Held<T>>);

#[derive(Debug)]
struct Held<T> {
    /// Its earliest place in any report.
    position: usize,
    node: String,
    row: T,
}

impl<T> Default for Worst<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Ranked> Worst<T> {
    pub fn add(&mut self, node: &str, rows: Vec<T>) {
        for (position, row) in rows.into_iter().enumerate() {
            let Some(held) = self.0.get_mut(row.name()) else {
                self.0.insert(row.name().to_owned(), Held { position, node: node.to_owned(), row });
                continue;
            };
            held.position = held.position.min(position);
            if (row.rank(), node) < (held.row.rank(), held.node.as_str()) {
                (held.node, held.row) = (node.to_owned(), row);
            }
        }
    }

    pub fn finish(self) -> Vec<T> {
        let mut all: Vec<Held<T>> = self.0.into_values().collect();
        all.sort_by_key(|held| held.position);
        all.into_iter().map(|held| held.row).collect()
    }
}

impl Ranked for Row {
    fn name(&self) -> &str {
        &self.id
    }

    fn rank(&self) -> impl Ord {
        let must_work =
            self.expected == Expectation::Accessed || self.id.parse().is_ok_and(CheckId::must_work);
        let failure = must_work.then_some(Reverse(self.status));
        // What is unknown may be worse than what is known to stay inside.
        let stays_inside = self.reach == Some(Reach::Sandbox);
        let is_denied = self.status == Status::Denied;
        (self.verdict, failure, is_denied, stays_inside, self.status, Reverse(self.reach))
    }
}

impl Ranked for ScenarioRow {
    fn name(&self) -> &str {
        &self.name
    }

    fn rank(&self) -> impl Ord {
        scenario_rank(self.status)
    }
}

pub(super) fn scenario_rank(status: ScenarioStatus) -> u8 {
    match status {
        ScenarioStatus::Present => 0,
        ScenarioStatus::PossiblyAffected => 1,
        ScenarioStatus::Unknown => 2,
        ScenarioStatus::Absent => 3,
    }
}

/// Makes `row` say where it holds, and takes it out of the groups if all agree on it.
pub(super) fn settle_check(row: &mut Row, groups: &mut [NodeGroup], unit: Unit) {
    let has = |group: &NodeGroup, row: &Row| {
        group.cell(&row.id).map(Cell::outcome) == Some((row.state(), row.verdict))
    };
    let missing = check_not_run(row, unit);
    if missing.rank() < row.rank() && groups.iter().any(|group| has(group, &missing)) {
        *row = missing;
    }
    let place = wording::place(groups, unit, |group| has(group, row));
    match row.deciding() {
        Some(index) => row.evidence[index].detail += &format!(", {place}"),
        None => row.evidence.push(remark(row.status, row.basis, place)),
    }
    if groups.iter().all(|group| has(group, row)) {
        groups.iter_mut().for_each(|group| group.cells.retain(|cell| cell.id != row.id));
    }
}

/// As [`settle_check`].
pub(super) fn settle_scenario(row: &mut ScenarioRow, groups: &mut [NodeGroup], unit: Unit) {
    let has = |group: &NodeGroup, row: &ScenarioRow| {
        group.scenario(&row.name).is_some_and(|own| own.status == row.status)
    };
    let missing = scenario_not_run(row);
    if missing.rank() < row.rank() && groups.iter().any(|group| has(group, &missing)) {
        *row = missing;
    }
    let place = wording::place(groups, unit, |group| has(group, row));
    row.detail += &format!(", {place}");
    if groups.iter().all(|group| has(group, row)) {
        groups.iter_mut().for_each(|group| group.scenarios.retain(|own| own.name != row.name));
    }
}

/// Makes an `unknown` row for a node that lacks the check. In a batch, its own policy did not ask for it.
pub(super) fn check_not_run(like: &Row, unit: Unit) -> Row {
    let (status, basis) = (Status::Unknown, Basis::Inferred);
    let is_required = like.expected != Expectation::Any && unit == Unit::Node;
    Row {
        id: like.id.clone(),
        status,
        basis,
        reach: None,
        verdict: if is_required { Verdict::Inconclusive } else { Verdict::Info },
        expected: like.expected,
        waiver: None,
        evidence: vec![remark(status, basis, NOT_RUN.to_owned())],
    }
}

pub(super) fn scenario_not_run(like: &ScenarioRow) -> ScenarioRow {
    ScenarioRow { status: ScenarioStatus::Unknown, detail: NOT_RUN.to_owned(), ..like.clone() }
}

fn remark(status: Status, basis: Basis, detail: String) -> EvidenceRow {
    EvidenceRow { status, basis, ..Evidence::unknown(Trace::saying(detail)).into() }
}
