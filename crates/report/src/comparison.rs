//! Several sandboxes in one matrix, with the rows that differ first.

use std::collections::BTreeMap;

use sandaudit_model::{ItemKind, Status};
use serde::Serialize;

use crate::{Report, State};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    pub format: u32,
    pub columns: Vec<String>,
    /// Whether the columns are reference testbeds, and no real machines.
    pub of_testbeds: bool,
    pub differences: Vec<ComparisonRow>,
    pub agreements: Vec<ComparisonRow>,
    /// The items on which the columns that looked for them differ.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<ItemComparison>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ItemComparison {
    pub kind: ItemKind,
    pub name: String,
    /// One for each column; null where no complete list of such items was made.
    pub cells: Vec<Option<Presence>>,
}

/// Whether one sandbox has an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Presence {
    Open,
    Unknown,
    Granted,
    Absent,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ComparisonRow {
    pub id: String,
    /// One for each column; null where the check was not run.
    pub cells: Vec<Option<State>>,
}

impl Comparison {
    pub fn new(columns: Vec<(String, Vec<(String, State)>)>, of_testbeds: bool) -> Self {
        let mut ids: Vec<&String> =
            columns.iter().flat_map(|(_, rows)| rows).map(|(id, _)| id).collect();
        ids.sort_by_cached_key(|id| (id.parse::<sandaudit_model::CheckId>().map_err(drop), *id));
        ids.dedup();
        let row = |id: &String| {
            let cell =
                |rows: &[(String, State)]| rows.iter().find(|row| row.0 == *id).map(|row| row.1);
            ComparisonRow {
                id: id.clone(),
                cells: columns.iter().map(|(_, rows)| cell(rows)).collect(),
            }
        };
        let differs = |row: &ComparisonRow| row.cells.windows(2).any(|pair| pair[0] != pair[1]);
        let (differences, agreements) = ids.into_iter().map(row).partition(differs);
        let columns = columns.iter().map(|(name, _)| name.clone()).collect();
        Self { format: 1, columns, of_testbeds, differences, agreements, items: Vec::new() }
    }

    pub fn of_reports(reports: &[(String, Report)]) -> Self {
        let states = |report: &Report| {
            report.results.iter().map(|row| (row.id.clone(), row.state())).collect()
        };
        let title = |name: &String, report: &Report| match &report.fleet {
            Some(fleet) => {
                let gap = fleet.gap().map(|gap| format!("; {gap}")).unwrap_or_default();
                format!("{name} (the worst of {}{gap})", fleet.unit().count(fleet.audited_count()))
            }
            None => name.clone(),
        };
        let columns = reports.iter().map(|(name, it)| (title(name, it), states(it))).collect();
        let of_testbeds = reports.iter().all(|(_, report)| report.target.testbed.is_some());
        Self { items: differing_items(reports), ..Self::new(columns, of_testbeds) }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a comparison is plain data") + "\n"
    }
}

fn differing_items(reports: &[(String, Report)]) -> Vec<ItemComparison> {
    let mut rows: BTreeMap<_, Vec<Option<Presence>>> = BTreeMap::new();
    for (column, (_, report)) in reports.iter().enumerate() {
        // Of two items with one identity, the graver is written last.
        for item in report.items().into_iter().rev().filter(|it| report.row(&it.check).is_some()) {
            let absent = |(_, other): &(String, Report)| {
                let status = other.inventory.as_ref().and(other.row(&item.check))?.status;
                let is_complete = status != Status::Unknown && other.unlisted(&item.check) == 0;
                is_complete.then_some(Presence::Absent)
            };
            let cells =
                rows.entry(item.identity()).or_insert_with(|| reports.iter().map(absent).collect());
            cells[column] = Some(match item.status {
                _ if item.granted => Presence::Granted,
                Status::Unknown => Presence::Unknown,
                _ => Presence::Open,
            });
        }
    }
    let differs = |cells: &[Option<Presence>]| {
        let mut known = cells.iter().flatten();
        known.next().is_some_and(|first| known.any(|other| other != first))
    };
    let rows = rows.into_iter().filter(|(_, cells)| differs(cells));
    rows.map(|((kind, name), cells)| ItemComparison { kind, name, cells }).collect()
}
