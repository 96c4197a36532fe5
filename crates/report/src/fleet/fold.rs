//! Folds the nodes' reports as they arrive. Wherever one node must speak for several, it is the
//! first by name, so the order of arrival does not matter.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use sandaudit_model::{Reach, Status, Verdict};

use super::{
    Cell, Fleet, NodeGroup, Unaudited,
    items::Union,
    notes::{Notes, generalise},
    subject,
    worst::{self, Worst},
};
use crate::{Conclusion, Identity, Report, Row, ScenarioRow, Subject};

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
    /// With the first node that it speaks for.
    subject: Option<(String, Subject)>,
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

    /// Adds a node, once. An `Err` says why it could not be audited.
    pub fn add(&mut self, node: &str, outcome: Result<Report, String>) {
        let report = match outcome {
            Ok(report) => report,
            Err(cause) => {
                let nodes = self.unaudited.entry(generalise(&cause, node, None)).or_default();
                nodes.insert(node.to_owned());
                return;
            }
        };
        self.groups.entry(Signature::of(&report)).or_default().admit(node, &report);
        self.notes.add(node, &report);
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
        let (mut results, mut scenarios) = (self.results.finish(), self.scenarios.finish());
        let mut groups: Vec<NodeGroup> =
            self.groups.into_values().map(|members| members.finish(&results, &scenarios)).collect();
        groups.sort_by_cached_key(|it| (Reverse(it.nodes.len()), it.nodes.first().cloned()));
        results.iter_mut().for_each(|row| worst::settle_check(row, &mut groups));
        scenarios.iter_mut().for_each(|row| worst::settle_scenario(row, &mut groups));

        let cause = |(cause, nodes)| Unaudited { cause, nodes: Vec::from_iter(nodes) };
        let mut unaudited: Vec<Unaudited> = self.unaudited.into_iter().map(cause).collect();
        unaudited.sort_by_key(|missed| Reverse(missed.nodes.len()));
        let fleet = Fleet { groups, unaudited };

        let mut subject = self.subject.map_or(subject, |(_, merged)| merged);
        if let Some(view) = subject.cluster.as_mut().filter(|_| !fleet.is_complete()) {
            (view.pod, view.node) = (None, None);
        }
        let notes = self.notes.finish(fleet.audited_count());
        let items = self.items.finish(fleet.audited_count(), &mut results);
        let identity = self.identity.filter(|shared| *shared != Identity::default());
        let report = Report { scenarios, identity, ..Report::new(subject, policy, notes, results) };
        report.with_fleet(Some(fleet)).with_item_rows(items)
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
    fn finish(self, results: &[Row], scenarios: &[ScenarioRow]) -> NodeGroup {
        let cell = |row: &Row| {
            let own = self.cells.iter().find(|cell| cell.id == row.id);
            own.cloned().unwrap_or_else(|| Cell::from(&worst::check_not_run(row)))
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
