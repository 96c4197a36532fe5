//! Folds the nodes' reports as they arrive. Wherever one node must speak for several, it is the
//! first by name, so the order of arrival does not matter.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use sandaudit_model::{Reach, Status, Verdict};

use super::{
    BatchEntry, Cell, Fleet, NodeGroup, Unaudited, Unit,
    items::Union,
    notes::{Notes, generalise},
    subject, wording,
    worst::{self, Worst},
};
use crate::{Conclusion, Identity, PolicyLists, Report, Row, ScenarioRow, Subject};

/// Keeps a name for each node, a sentence for each check in each group, one whole report, and the union of the items.
#[derive(Debug, Default)]
pub struct FleetFold {
    groups: BTreeMap<Signature, Members>,
    unaudited: BTreeMap<String, BTreeSet<String>>,
    results: Worst<Row>,
    scenarios: Worst<ScenarioRow>,
    notes: Notes,
    items: Union,
    identity: Option<Identity>,
    /// Set for a batch.
    batch: Option<Entries>,
    /// With the first node that it speaks for.
    subject: Option<(String, Subject)>,
}

/// What a batch keeps besides. Its entries may each have a policy of their own.
#[derive(Debug, Default)]
struct Entries {
    all: Vec<BatchEntry>,
    /// The lists of the policies, if all have the same.
    lists: Option<Option<PolicyLists>>,
    untested: BTreeSet<String>,
}

/// What nodes must share to be one group.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Signature {
    results: BTreeMap<String, (Status, Option<Reach>, Verdict)>,
    scenarios: BTreeMap<String, u8>,
}

#[derive(Debug, Default)]
struct Members {
    nodes: BTreeSet<String>,
    kernels: BTreeSet<String>,
    kubelets: BTreeSet<String>,
    container_runtimes: BTreeSet<String>,
    cells: Vec<Cell>,
    scenarios: Vec<ScenarioRow>,
}

impl FleetFold {
    pub fn new() -> Self {
        Self::default()
    }

    /// A fold whose "nodes" are the entries of a batch.
    pub fn of_batch() -> Self {
        Self { batch: Some(Entries::default()), ..Self::default() }
    }

    fn unit(&self) -> Unit {
        if self.batch.is_some() { Unit::Sandbox } else { Unit::Node }
    }

    /// Adds a node, once. An `Err` says why it could not be audited.
    pub fn add(&mut self, node: &str, outcome: Result<Report, String>) {
        let unit = self.unit();
        self.batch.iter_mut().for_each(|entries| entries.add(node, &outcome));
        let report = match outcome {
            Ok(report) => report,
            Err(cause) => {
                let cause = match unit {
                    Unit::Node => generalise(&cause, node, None),
                    Unit::Sandbox => wording::without_name(&cause, node),
                };
                self.unaudited.entry(cause).or_default().insert(node.to_owned());
                return;
            }
        };
        self.groups.entry(Signature::of(&report)).or_default().admit(node, &report);
        self.notes.add(node, &report, unit);
        let own = report.identity.unwrap_or_default();
        self.identity = Some(self.identity.take().map_or(own.clone(), |all| all.shared_with(&own)));
        self.items.add(node, report.inventory);
        self.results.add(node, report.results);
        self.scenarios.add(node, report.scenarios);
        let own = (node.to_owned(), report.target);
        self.subject = Some(match self.subject.take() {
            None => own,
            Some(known) if known.0 <= own.0 => (known.0, subject::merge(known.1, own.1)),
            Some(known) => (own.0, subject::merge(own.1, known.1)),
        });
    }

    /// Builds the fleet's report. `subject` is used if no node gave one.
    pub fn finish(self, subject: Subject, policy: &str) -> Report {
        let unit = self.unit();
        let (mut results, mut scenarios) = (self.results.finish(), self.scenarios.finish());
        let mut groups: Vec<NodeGroup> = self
            .groups
            .into_values()
            .map(|members| members.finish(&results, &scenarios, unit))
            .collect();
        groups.sort_by_cached_key(|it| (Reverse(it.nodes.len()), it.nodes.first().cloned()));
        results.iter_mut().for_each(|row| worst::settle_check(row, &mut groups, unit));
        scenarios.iter_mut().for_each(|row| worst::settle_scenario(row, &mut groups, unit));

        let cause = |(cause, nodes)| Unaudited { cause, nodes: Vec::from_iter(nodes) };
        let mut unaudited: Vec<Unaudited> = self.unaudited.into_iter().map(cause).collect();
        unaudited.sort_by_key(|missed| Reverse(missed.nodes.len()));
        let Entries { all: mut batch, lists, mut untested } = self.batch.unwrap_or_default();
        let gravity = |entry: &BatchEntry| {
            (entry.verdict != Conclusion::Fail, entry.verdict == Conclusion::Pass)
        };
        batch.sort_by(|one, other| (gravity(one), &one.name).cmp(&(gravity(other), &other.name)));
        let fleet = Fleet { groups, unaudited, batch };

        let mut subject = self.subject.map_or(subject, |(_, merged)| merged);
        if let Some(view) = subject.cluster.as_mut().filter(|_| !fleet.is_complete()) {
            (view.pod, view.node) = (None, None);
        }
        let notes = self.notes.finish(fleet.audited_count(), unit);
        let items = self.items.finish(fleet.audited_count(), &mut results);
        let mut identity = self.identity.unwrap_or_default();
        if unit == Unit::Sandbox && !fleet.is_complete() {
            // The entries that were not audited may have other images, and other policies.
            let policy = identity.policy.filter(|_| !policy.contains("{}"));
            (identity, subject.image, subject.image_id) =
                (Identity { policy, ..Identity::default() }, None, None);
        }
        let identity = Some(identity).filter(|shared| *shared != Identity::default());
        let mut report =
            Report { scenarios, identity, ..Report::new(subject, policy, notes, results) };
        untested.retain(|text| !report.untested.contains(text));
        report.untested.splice(..0, untested);
        report.policy_lists = lists.flatten();
        report.with_fleet(Some(fleet)).with_item_rows(items)
    }
}

impl Entries {
    fn add(&mut self, name: &str, outcome: &Result<Report, String>) {
        self.all.push(BatchEntry::of(name, outcome));
        let Ok(Report { policy_lists, untested, .. }) = outcome else { return };
        self.untested.extend(untested.iter().cloned());
        let agrees = self.lists.as_ref().is_none_or(|known| known == policy_lists);
        self.lists = Some(policy_lists.clone().filter(|_| agrees));
    }
}

impl Signature {
    fn of(report: &Report) -> Self {
        let result = |row: &Row| (row.id.clone(), (row.status, row.reach, row.verdict));
        let scenario = |row: &ScenarioRow| (row.name.clone(), worst::scenario_rank(row.status));
        Self {
            results: report.results.iter().map(result).collect(),
            scenarios: report.scenarios.iter().map(scenario).collect(),
        }
    }
}

impl Members {
    fn admit(&mut self, node: &str, report: &Report) {
        if self.nodes.first().is_none_or(|first| node < first.as_str()) {
            self.cells = report.results.iter().map(Cell::from).collect();
            self.scenarios.clone_from(&report.scenarios);
        }
        self.nodes.insert(node.to_owned());
        self.kernels.extend(report.target.kernel.clone());
        if let Some(view) = &report.target.cluster {
            self.kubelets.extend(view.kubelet.clone());
            self.container_runtimes.extend(view.container_runtime.clone());
        }
    }

    /// The group has every one of the fleet's checks and scenarios, in the fleet's order.
    fn finish(self, results: &[Row], scenarios: &[ScenarioRow], unit: Unit) -> NodeGroup {
        let cell = |row: &Row| {
            let own = self.cells.iter().find(|cell| cell.id == row.id);
            own.cloned().unwrap_or_else(|| Cell::from(&worst::check_not_run(row, unit)))
        };
        let scenario = |row: &ScenarioRow| {
            let own = self.scenarios.iter().find(|own| own.name == row.name);
            own.cloned().unwrap_or_else(|| worst::scenario_not_run(row))
        };
        let cells: Vec<Cell> = results.iter().map(cell).collect();
        NodeGroup {
            verdict: Conclusion::of(cells.iter().map(|cell| cell.verdict)),
            cells,
            scenarios: scenarios.iter().map(scenario).collect(),
            nodes: Vec::from_iter(self.nodes),
            kernels: Vec::from_iter(self.kernels),
            kubelets: Vec::from_iter(self.kubelets),
            container_runtimes: Vec::from_iter(self.container_runtimes),
        }
    }
}
